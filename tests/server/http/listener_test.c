/* A real listener on loopback, over TLS, with a service of the test's own. */
#include "server/http/listener.h"

#include "server/tls/serving_pair.h"
#include "support/certificate.h"
#include "support/rig.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <unistd.h>

static void admit_with_body(void *context, struct exchange *exchange)
{
    (void)context;
    exchange->wants_body = true;
}

/* With no body, the whole reply is one record, as it would be if libmicrohttpd joined head and body. */
static void answer_with_head_alone(void *context, struct exchange *exchange)
{
    (void)context;
    (void)exchange_reply(exchange, MHD_HTTP_OK, CONTENT_TEXT);
}

TEST(a_held_head_is_sent_when_no_record_follows_it)
{
    static struct tls tls;
    static struct listener listener;
    struct problem problem;
    struct pair pair = pair_create("P-256");
    rig_start();
    EXPECT(setting_follow(&tls.serving_pair, &serving_pair_type, scratch_write("crt", pair.certificate),
                          scratch_write("key", pair.key), &fleet.followers, &problem));
    struct port_options options = {.tls = &tls, .limits = {8, 8, 8}, .threads = 1};
    options.service = (struct service){.admit = admit_with_body,
                                       .answer = answer_with_head_alone,
                                       .request_state_size = 1,
                                       .connection_state_size = 1};
    EXPECT(address_parse("127.0.0.1:0", &options.address, &problem));
    EXPECT(listener_start(&listener, &options, &problem));

    int client = socket(AF_INET, SOCK_STREAM, 0);
    EXPECT(connect(client, &listener.port.options.address.any, sizeof options.address.v4) == 0);
    gnutls_session_t session;
    gnutls_certificate_credentials_t credentials;
    EXPECT(gnutls_certificate_allocate_credentials(&credentials) == 0);
    EXPECT(gnutls_init(&session, GNUTLS_CLIENT) == 0);
    EXPECT(gnutls_set_default_priority(session) == 0);
    EXPECT(gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, credentials) == 0);
    gnutls_transport_set_int(session, client);
    gnutls_record_set_timeout(session, 5000);
    EXPECT_EQUAL(gnutls_handshake(session), 0);

    static const char request[] = "POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 0\r\n\r\n";
    for (int i = 0; i < 3; i++) {
        char reply[KIB] = "";
        EXPECT(gnutls_record_send(session, request, strlen(request)) > 0);
        EXPECT(gnutls_record_recv(session, reply, sizeof reply - 1) > 0);
        EXPECT_MENTION(reply, "HTTP/1.1 200 OK");
    }

    gnutls_deinit(session);
    gnutls_certificate_free_credentials(credentials);
    close(client);
    listener_stop(&listener);
    rig_stop();
    setting_destroy(&tls.serving_pair);
}
