/* Two real GnuTLS sessions over a socket pair, with the server's sendmsg made to take only a few bytes. */
#include "server/http/tls_transport.h"

#include "support/certificate.h"
#include "support/suite.h"

#include <errno.h>
#include <sys/socket.h>

ssize_t real_sendmsg(int socket, const struct msghdr *message, int flags) __asm__("__real_sendmsg");
ssize_t wrap_sendmsg(int socket, const struct msghdr *message, int flags) __asm__("__wrap_sendmsg");

static struct tls_transport transport;
static gnutls_session_t server;
static gnutls_session_t client;
static bool rationed;
static size_t ration;
static unsigned sends;
static unsigned arrivals;
static unsigned blocks;
static unsigned holds;

ssize_t wrap_sendmsg(int socket, const struct msghdr *message, int flags)
{
    if (!rationed)
        return real_sendmsg(socket, message, flags);
    sends++;
    ssize_t sent = 0;
    for (size_t i = 0; i < message->msg_iovlen && ration > 0; i++) {
        size_t size = message->msg_iov[i].iov_len < ration ? message->msg_iov[i].iov_len : ration;
        sent += send(socket, message->msg_iov[i].iov_base, size, flags);
        ration -= size;
    }
    errno = EAGAIN;
    return sent > 0 ? sent : -1;
}

static void count_arrival(void *context)
{
    (void)context;
    arrivals++;
}

static void count_block(void *context)
{
    (void)context;
    blocks++;
}

static void count_hold(void *context)
{
    (void)context;
    holds++;
}

static gnutls_session_t session_with(unsigned side, const char *priorities,
                                     gnutls_certificate_credentials_t credentials)
{
    gnutls_session_t session;
    EXPECT(gnutls_init(&session, side | GNUTLS_NONBLOCK | GNUTLS_NO_TICKETS) == 0 &&
           gnutls_priority_set_direct(session, priorities, NULL) == 0 &&
           gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, credentials) == 0);
    return session;
}

static gnutls_datum_t datum_of(const char *text)
{
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

/* The socket takes step bytes in each round, or else any number if that is zero. */
static void shake_hands_with(const char *priorities, size_t step)
{
    static gnutls_certificate_credentials_t of_server;
    static gnutls_certificate_credentials_t of_client;
    struct pair serving = pair_create("P-256");
    gnutls_datum_t certificate = datum_of(serving.certificate);
    gnutls_datum_t key = datum_of(serving.key);
    int pair[2];
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    EXPECT(gnutls_certificate_allocate_credentials(&of_server) == 0);
    EXPECT(gnutls_certificate_set_x509_key_mem(of_server, &certificate, &key, GNUTLS_X509_FMT_PEM) == 0);
    EXPECT(gnutls_certificate_allocate_credentials(&of_client) == 0);
    server = session_with(GNUTLS_SERVER, priorities, of_server);
    client = session_with(GNUTLS_CLIENT, priorities, of_client);
    transport = (struct tls_transport){.socket = pair[0],
                                       .on_request_bytes = count_arrival,
                                       .on_would_block = count_block,
                                       .on_held = count_hold};
    tls_transport_attach(&transport, server);
    gnutls_transport_set_int(client, pair[1]);
    int results[2] = {GNUTLS_E_AGAIN, GNUTLS_E_AGAIN};
    rationed = step > 0;
    for (int round = 0; round < 1000; round++) {
        ration = step;
        for (int side = 0; side < 2; side++)
            if (results[side] == GNUTLS_E_AGAIN)
                results[side] = gnutls_handshake(side ? server : client);
    }
    rationed = false;
    EXPECT(results[0] == 0 && results[1] == 0 && transport.handshake_done && arrivals == 0 && holds == 0);
}

static void shake_hands(void)
{
    shake_hands_with("NORMAL", 0);
}

static const char *received(gnutls_session_t session)
{
    static char text[16 * KIB];
    size_t size = 0;
    ssize_t got;
    while ((got = gnutls_record_recv(session, text + size, sizeof text - 1 - size)) > 0)
        size += (size_t)got;
    EXPECT_EQUAL(got, GNUTLS_E_AGAIN);
    text[size] = '\0';
    return text;
}

/* The socket takes step bytes, is then full, and so on. */
static void reply(const char *head, const char *body, size_t step)
{
    rationed = transport.hold_next = true;
    ration = step;
    const char *records[] = {head, body};
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        ssize_t result;
        while ((result = gnutls_record_send(server, records[i], strlen(records[i]))) == GNUTLS_E_AGAIN)
            ration = step;
        EXPECT_EQUAL(result, strlen(records[i]));
    }
    rationed = false;
    EXPECT_TEXT(received(client), text_of("%s%s", head, body));
}

TEST(the_answer_to_a_client_hello_leaves_in_one_call)
{
    shake_hands_with("NORMAL", MIB);
    EXPECT_EQUAL(sends, 1);
}

TEST(a_handshake_ends_although_sends_stop_short)
{
    shake_hands_with("NORMAL", 7);
    reply("head", "body", MIB);
}

TEST(a_tls_1_2_handshake_ends_although_sends_stop_short)
{
    shake_hands_with("NORMAL:-VERS-TLS1.3", 7);
    reply("head", "body", MIB);
}

TEST(a_replys_head_and_body_leave_in_one_call)
{
    shake_hands();
    reply("head", "body", MIB);
    EXPECT_EQUAL(sends, 1);
}

TEST(a_reply_arrives_whole_wherever_a_send_stops_short)
{
    shake_hands();
    for (size_t step = 1; step < 200; step++)
        reply("HTTP/1.1 200 OK\r\n\r\n", "{\"authenticated\":false}", step);
}

TEST(a_head_too_long_to_hold_is_sent_at_once)
{
    shake_hands();
    for (size_t size = sizeof transport.held - 64; size <= sizeof transport.held; size++)
        reply(repeated("h", size), "body", 300);
}

TEST(records_of_any_size_are_read_whole_and_the_connection_is_told)
{
    shake_hands();
    for (size_t size = 1; size < 6000; size += 97) {
        const char *text = repeated("r", size);
        arrivals = blocks = 0;
        EXPECT(gnutls_record_send(client, text, size) > 0 && gnutls_record_send(client, "end", 3) > 0);
        EXPECT_TEXT(received(server), text_of("%send", text));
        EXPECT(arrivals > 0 && blocks == 1);
    }
}

TEST(a_held_record_is_flushed_whole_wherever_a_send_stops_short)
{
    shake_hands();
    rationed = true;
    for (size_t step = 1; step < 50; step++) {
        transport.hold_next = true;
        EXPECT_EQUAL(gnutls_record_send(server, "head and body", 13), 13);
        EXPECT_EQUAL(holds, step);
        EXPECT_TEXT(received(client), "");
        while (transport.held_size > 0) {
            ration = step;
            tls_transport_flush(&transport);
        }
        EXPECT_TEXT(received(client), "head and body");
    }
}
