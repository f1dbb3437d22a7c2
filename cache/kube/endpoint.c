#include "cache/kube/endpoint.h"

#include "cache/files/file_set.h"
#include "cache/files/pem.h"
#include "cache/kube/proxy.h"
#include "cache/kube/server_certificate.h"
#include "cache/kube/url.h"

#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <stdlib.h>
#include <string.h>

#define URL_LIMIT (8 * KIB)

/* OpenSSL's security level 2, which Debian sets. RSA reaches it at 2,048 bits. */
#define LEAST_SECURITY_BITS 112

/* The TLS 1.2 suites that have forward secrecy and authenticated encryption. They are named one by one,
 * because only OpenSSL understands patterns. */
#define TLS12_CIPHERS                                            \
    "ECDHE-ECDSA-AES256-GCM-SHA384:ECDHE-RSA-AES256-GCM-SHA384:" \
    "ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256:" \
    "ECDHE-ECDSA-CHACHA20-POLY1305:ECDHE-RSA-CHACHA20-POLY1305"

struct endpoint *endpoint_create(void)
{
    struct endpoint *endpoint = malloc(sizeof *endpoint);
    if (!endpoint)
        return NULL;
    struct buffer empty = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    *endpoint = (struct endpoint){.server = empty,
                                  .server_name = empty,
                                  .proxy = empty,
                                  .ca = empty,
                                  .certificate = empty,
                                  .key = empty,
                                  .token = empty,
                                  .base_url = buffer_with_limit(URL_LIMIT),
                                  .chosen_proxy = empty};
    return endpoint;
}

struct endpoint *endpoint_hold(struct endpoint *endpoint)
{
    endpoint->extra_holders++;
    return endpoint;
}

void endpoint_free(struct endpoint *endpoint)
{
    if (!endpoint)
        return;
    if (endpoint->extra_holders > 0) {
        endpoint->extra_holders--;
        return;
    }
    struct buffer *buffers[] = {&endpoint->server, &endpoint->server_name, &endpoint->proxy,
                                &endpoint->ca,     &endpoint->certificate, &endpoint->key,
                                &endpoint->token,  &endpoint->base_url,    &endpoint->chosen_proxy};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    X509_free(endpoint->client_leaf);
    sk_X509_pop_free(endpoint->client_issuers, X509_free);
    EVP_PKEY_free(endpoint->client_key);
    for (struct curl_slist *header = endpoint->headers; header; header = header->next)
        OPENSSL_cleanse(header->data, strlen(header->data));
    curl_slist_free_all(endpoint->headers);
    curl_slist_free_all(endpoint->connect_to);
    free(endpoint);
}

static bool is_server_name_character(char byte)
{
    return is_letter_or_digit(byte) || span_contains(SPAN(".-_:"), byte);
}

/* Appends the two texts to the list, joined as one item. */
static bool slist_append_joined(struct curl_slist **list, const char *prefix, const char *value)
{
    struct buffer item = buffer_with_limit(2 * CONFIGURATION_FILE_LIMIT);
    buffer_printf(&item, "%s%s", prefix, value);
    struct curl_slist *longer = NULL;
    if (buffer_ok(&item))
        longer = curl_slist_append(*list, buffer_text(&item));
    buffer_free(&item);
    if (!longer)
        return false;
    *list = longer;
    return true;
}

static bool uses_server_name(const struct endpoint *endpoint)
{
    return endpoint->is_https && endpoint->server_name.size > 0;
}

/* libcurl verifies the certificate against the URL's host, so tls-server-name goes into the URL. */
static bool build_base_url(struct endpoint *endpoint, const struct url *url, struct problem *problem)
{
    struct span host = span_of(url->host);
    if (uses_server_name(endpoint))
        host = buffer_span(&endpoint->server_name);
    struct host_text bracketed = host_with_brackets(host);
    if (bracketed.text[0] == '\0')
        return problem_too_large(problem,
                                 "the host in server or tls-server-name is too long for a host name");
    struct span path = span_of(url->path);
    while (path.size > 0 && path.data[path.size - 1] == '/')
        path.size--;

    buffer_printf(&endpoint->base_url, "%s://%s:%s%.*s", url->scheme, bracketed.text, url->port,
                  (int)path.size, path.data);
    if (endpoint->base_url.fault == BUFFER_FULL)
        return problem_too_large(problem, "server is longer than 8 KiB");
    if (!buffer_ok(&endpoint->base_url))
        return problem_no_memory(problem);
    return true;
}

/* With tls-server-name in the URL, the connection and the Host header must still name the real server. */
static bool connect_to_real_host(struct endpoint *endpoint, const struct url *url)
{
    struct buffer authority = buffer_with_limit(2 * CONFIGURATION_FILE_LIMIT);
    buffer_printf(&authority, "%s:%s", url->host, url->port);
    bool ok = buffer_ok(&authority);
    if (ok)
        ok = slist_append_joined(&endpoint->connect_to, "::", buffer_text(&authority));
    if (ok)
        ok = slist_append_joined(&endpoint->headers, "Host: ", buffer_text(&authority));
    buffer_free(&authority);
    return ok;
}

static bool build_request_headers(struct endpoint *endpoint, const struct url *url)
{
    if (!slist_append_joined(&endpoint->headers, "Accept: ", "application/json"))
        return false;
    if (!slist_append_joined(&endpoint->headers, "Content-Type: ", "application/json"))
        return false;
    if (uses_server_name(endpoint)) {
        if (!connect_to_real_host(endpoint, url))
            return false;
    }
    if (endpoint->token.size == 0)
        return true;
    return slist_append_joined(&endpoint->headers, "Authorization: Bearer ", buffer_text(&endpoint->token));
}

static bool url_is_http_or_https(const struct url *url)
{
    return strcmp(url->scheme, "http") == 0 || strcmp(url->scheme, "https") == 0;
}

/* One port can pass each tls-server-name to another server, and a proxy can lead anywhere. */
static bool identify_server(struct endpoint *endpoint, const struct url *url)
{
    struct buffer route = buffer_with_limit(3 * CONFIGURATION_FILE_LIMIT);
    buffer_printf(&route, "%s %s %s %s", url->host, url->port, buffer_text(&endpoint->server_name),
                  buffer_text(&endpoint->chosen_proxy));
    bool ok = buffer_ok(&route);
    if (ok)
        ok = fingerprint_of(buffer_span(&route), &endpoint->server_id);
    buffer_free(&route);
    return ok;
}

/* The caller frees url, whatever the result. */
static bool check_server_url(struct endpoint *endpoint, struct url *url, struct problem *problem)
{
    bool well_formed = url_split(&endpoint->server, CURLU_DEFAULT_SCHEME, url);
    if (!well_formed || !url_is_http_or_https(url) || !url->port || url->user)
        return problem_set(problem,
                           "server must be a URL like https://HOST:PORT, with no user name or query");
    endpoint->is_https = strcmp(url->scheme, "https") == 0;

    bool stays_on_this_machine = host_is_loopback(span_of(url->host)) && endpoint->proxy.size == 0;
    if (!endpoint->is_https && !stays_on_this_machine)
        return problem_set(
            problem, "server is http:// beyond loopback, which would send tokens in clear; use https://");
    if (!span_all(buffer_span(&endpoint->server_name), is_server_name_character))
        return problem_set(problem, "tls-server-name is not a host name");
    if (!build_base_url(endpoint, url, problem))
        return false;
    if (!build_request_headers(endpoint, url))
        return problem_no_memory(problem);
    if (!proxy_choose(&endpoint->proxy, url, &endpoint->chosen_proxy, problem))
        return false;
    if (!identify_server(endpoint, url))
        return problem_no_memory(problem);
    return true;
}

static bool check_ca_bundle(struct endpoint *endpoint, struct problem *problem)
{
    if (endpoint->ca.size == 0)
        return true;
    STACK_OF(X509) *bundle = pem_read_certificates(buffer_span(&endpoint->ca), problem);
    if (!bundle)
        return problem_locate(problem, "certificate-authority");
    /* libcurl parses PEM by its own rules, on the event loop that all clusters share. Given the original
     * text, it could pick a block that we and Go pass over. So it gets a fresh encoding of exactly these. */
    buffer_free(&endpoint->ca);
    endpoint->ca = buffer_with_limit(2 * CONFIGURATION_FILE_LIMIT);
    bool ok = pem_write_certificates(bundle, &endpoint->ca);
    sk_X509_pop_free(bundle, X509_free);
    if (!ok)
        return problem_no_memory(problem);
    return true;
}

/* OpenSSL would refuse these at each connection, in words that name no cause. */
static bool check_certificate_strength(X509 *certificate, struct problem *problem)
{
    const EVP_PKEY *key = X509_get0_pubkey(certificate);
    if (key && EVP_PKEY_get_security_bits(key) < LEAST_SECURITY_BITS)
        return problem_set(problem, "its %d-bit %s key is too weak; use RSA of at least 2,048 bits, or P-256",
                           EVP_PKEY_get_bits(key), EVP_PKEY_get0_type_name(key));
    /* Nothing rests on the signature of a root. */
    if (X509_get_extension_flags(certificate) & EXFLAG_SS)
        return true;
    int signature_bits = 0;
    (void)X509_get_signature_info(certificate, NULL, NULL, &signature_bits, NULL);
    if (signature_bits < LEAST_SECURITY_BITS)
        return problem_set(problem, "it is signed with a hash that is unknown or too weak, such as SHA-1");
    return true;
}

/* What it decodes belongs to the endpoint, whatever the result. */
static bool check_client_pair(struct endpoint *endpoint, struct problem *problem)
{
    STACK_OF(X509) *chain = pem_read_certificates(buffer_span(&endpoint->certificate), problem);
    if (!chain)
        return problem_locate(problem, "client-certificate");
    endpoint->certificate_expires = pem_expiry(chain).earliest;
    endpoint->client_leaf = sk_X509_shift(chain);
    endpoint->client_issuers = chain;
    if (!check_certificate_strength(endpoint->client_leaf, problem))
        return problem_locate(problem, "client-certificate");
    for (int i = 0; i < sk_X509_num(chain); i++) {
        if (!check_certificate_strength(sk_X509_value(chain, i), problem))
            return problem_locate(problem, "a CA in client-certificate");
    }
    endpoint->client_key = pem_read_key_of(endpoint->client_leaf, buffer_span(&endpoint->key), problem);
    if (!endpoint->client_key)
        return problem_locate(problem, "client-key");
    endpoint->key_bits = EVP_PKEY_get_bits(endpoint->client_key);
    if (!fingerprint_of(buffer_span(&endpoint->certificate), &endpoint->certificate_fingerprint))
        return problem_no_memory(problem);
    return true;
}

static bool check_endpoint_credentials(struct endpoint *endpoint, struct problem *problem)
{
    if (!span_all(buffer_span(&endpoint->token), is_visible_ascii))
        return problem_set(problem, "the token holds white space or a character that no header can carry");
    if (!check_ca_bundle(endpoint, problem))
        return false;
    if (endpoint->certificate.size == 0 && endpoint->key.size == 0)
        return true;
    if (endpoint->certificate.size == 0 || endpoint->key.size == 0)
        return problem_set(problem, "client-certificate and client-key must be given together");
    return check_client_pair(endpoint, problem);
}

/* on_tls_context takes what libcurl hands it for OpenSSL's, so no other TLS library will do. */
static bool check_libcurl_uses_openssl(struct problem *problem)
{
    if (!span_starts_with(span_of(curl_version_info(CURLVERSION_NOW)->ssl_version), "OpenSSL/"))
        return problem_set(problem, "this libcurl has another TLS library; use one built with OpenSSL");
    return true;
}

bool endpoint_check(struct endpoint *endpoint, struct problem *problem)
{
    const struct buffer *settings[] = {&endpoint->server, &endpoint->server_name, &endpoint->proxy,
                                       &endpoint->ca,     &endpoint->certificate, &endpoint->key,
                                       &endpoint->token};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        if (!buffer_ok(settings[i]))
            return problem_no_memory(problem);
    }
    struct url url;
    bool server_ok = check_server_url(endpoint, &url, problem);
    url_free(&url);
    if (!server_ok)
        return false;
    if (endpoint->is_https) {
        if (!check_libcurl_uses_openssl(problem))
            return false;
    }
    return check_endpoint_credentials(endpoint, problem);
}

static bool setting_equal(const struct buffer *a, const struct buffer *b)
{
    return span_equal(buffer_span(a), buffer_span(b));
}

bool endpoint_same_server(const struct endpoint *a, const struct endpoint *b)
{
    return setting_equal(&a->server, &b->server) && setting_equal(&a->server_name, &b->server_name) &&
           setting_equal(&a->ca, &b->ca);
}

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
    if (!endpoint_same_server(a, b))
        return false;
    /* Each key has been checked against its certificate, so the same certificate means the same key. */
    if (!fingerprint_equal(&a->certificate_fingerprint, &b->certificate_fingerprint))
        return false;
    return setting_equal(&a->proxy, &b->proxy) && setting_equal(&a->token, &b->token);
}

void endpoint_drop_client_pem(struct endpoint *endpoint)
{
    buffer_free(&endpoint->certificate);
    buffer_free(&endpoint->key);
}

static bool configure_trusted_roots(const struct endpoint *endpoint, CURL *easy)
{
    if (endpoint->ca.size == 0)
        return true;
    /* Given only a CA blob, libcurl 7.88 to 8.14 goes on trusting the system's roots too. */
    if (curl_easy_setopt(easy, CURLOPT_CAPATH, NULL) != CURLE_OK)
        return false;
    if (curl_easy_setopt(easy, CURLOPT_CAINFO, NULL) != CURLE_OK)
        return false;
    struct curl_blob blob = {endpoint->ca.data, endpoint->ca.size, CURL_BLOB_NOCOPY};
    return curl_easy_setopt(easy, CURLOPT_CAINFO_BLOB, &blob) == CURLE_OK;
}

/* libcurl would decode the certificate and the key anew for each connection, which is slow in OpenSSL 3.0.
 * An HTTPS proxy that asks for a certificate is shown this one too, as it is by Go. */
static bool use_client_pair(const struct endpoint *endpoint, SSL_CTX *tls_context)
{
    if (!endpoint->client_key)
        return true;
    int used = SSL_CTX_use_cert_and_key(tls_context, endpoint->client_leaf, endpoint->client_key,
                                        endpoint->client_issuers, 1);
    ERR_clear_error();
    return used == 1;
}

static CURLcode on_tls_context(CURL *easy, void *tls_context, void *endpoint)
{
    (void)easy;
    /* OpenSSL would otherwise stay in one read for as long as a server sent key updates or session tickets.
     */
    SSL_CTX_clear_mode(tls_context, SSL_MODE_AUTO_RETRY);
    /* libcurl 7.88 sets this itself. With 8.14, each quiet watch would keep its record buffers. */
    SSL_CTX_set_mode(tls_context, SSL_MODE_RELEASE_BUFFERS);
    server_certificate_use_go_rules(tls_context);
    if (!use_client_pair(endpoint, tls_context))
        return CURLE_SSL_CERTPROBLEM;
    return CURLE_OK;
}

static bool configure_tls_context(const struct endpoint *endpoint, CURL *easy)
{
    if (!endpoint->is_https)
        return true;
    if (curl_easy_setopt(easy, CURLOPT_SSL_CTX_DATA, endpoint) != CURLE_OK)
        return false;
    return curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, on_tls_context) == CURLE_OK;
}

/* With both options set, even to nothing, libcurl reads no proxy variable. */
static bool configure_proxy(const struct endpoint *endpoint, CURL *easy)
{
    if (curl_easy_setopt(easy, CURLOPT_PROXY, buffer_text(&endpoint->chosen_proxy)) != CURLE_OK)
        return false;
    return curl_easy_setopt(easy, CURLOPT_NOPROXY, "") == CURLE_OK;
}

bool endpoint_configure(const struct endpoint *endpoint, CURL *easy)
{
    static const struct {
        CURLoption option;
        long value;
    } fixed[] = {
        {CURLOPT_SSLVERSION, CURL_SSLVERSION_TLSv1_2},
        {CURLOPT_SSL_SESSIONID_CACHE, 0},
        /* HTTP/2 costs more memory, and can hand a retry the connection that has just died. */
        {CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1},
        /* Without this, libcurl 7.88 to 8.14 blocks on a pending name lookup when a transfer is ended. */
        {CURLOPT_QUICK_EXIT, 1},
        {CURLOPT_NOSIGNAL, 1},
        {CURLOPT_SUPPRESS_CONNECT_HEADERS, 1},
        {CURLOPT_CONNECTTIMEOUT_MS, ENDPOINT_CONNECT_TIMEOUT_MS},
    };
    for (size_t i = 0; i < COUNT_OF(fixed); i++) {
        if (curl_easy_setopt(easy, fixed[i].option, fixed[i].value) != CURLE_OK)
            return false;
    }
    if (curl_easy_setopt(easy, CURLOPT_SSL_CIPHER_LIST, TLS12_CIPHERS) != CURLE_OK)
        return false;
    if (curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, endpoint->is_https ? "https" : "http") != CURLE_OK)
        return false;
    if (curl_easy_setopt(easy, CURLOPT_USERAGENT, "bootgate/" BOOTGATE_VERSION) != CURLE_OK)
        return false;
    if (curl_easy_setopt(easy, CURLOPT_HTTPHEADER, endpoint->headers) != CURLE_OK)
        return false;
    if (curl_easy_setopt(easy, CURLOPT_CONNECT_TO, endpoint->connect_to) != CURLE_OK)
        return false;
    if (!configure_tls_context(endpoint, easy))
        return false;
    if (!configure_trusted_roots(endpoint, easy))
        return false;
    return configure_proxy(endpoint, easy);
}

bool endpoint_transfer_problem(const struct endpoint *endpoint, CURL *easy, CURLcode result,
                               const char *detail, struct problem *problem)
{
    long proxy_result = X509_V_OK;
    long server_result = X509_V_OK;
    (void)curl_easy_getinfo(easy, CURLINFO_PROXY_SSL_VERIFYRESULT, &proxy_result);
    (void)curl_easy_getinfo(easy, CURLINFO_SSL_VERIFYRESULT, &server_result);
    if (result == CURLE_PEER_FAILED_VERIFICATION && proxy_result != X509_V_OK)
        return problem_set(problem, "the proxy's certificate was refused: %s", detail);
    if (result == CURLE_PEER_FAILED_VERIFICATION)
        return server_certificate_problem(server_result, endpoint->ca.size > 0, problem);
    if (result == CURLE_SSL_CERTPROBLEM)
        return problem_set(problem, "OpenSSL would not use client-certificate; its key or signature may be "
                                    "below this system's security level");
    if (detail[0] != '\0')
        return problem_set(problem, "%s", detail);
    return problem_set(problem, "%s", curl_easy_strerror(result));
}
