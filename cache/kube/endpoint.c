#include "cache/kube/endpoint.h"

#include "cache/files/file_set.h"
#include "cache/files/pem.h"
#include "cache/kube/url.h"

#include <openssl/crypto.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <string.h>

#define URL_LIMIT (8 * KIB)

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
                                  .checked_chain = buffer_with_limit(2 * CONFIGURATION_FILE_LIMIT),
                                  .checked_key = empty};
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
    struct buffer *buffers[] = {&endpoint->server,     &endpoint->server_name, &endpoint->proxy,
                                &endpoint->ca,         &endpoint->certificate, &endpoint->key,
                                &endpoint->token,      &endpoint->base_url,    &endpoint->checked_chain,
                                &endpoint->checked_key};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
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

/* The caller frees url, whatever the result. */
static bool check_server_url(struct endpoint *endpoint, struct url *url, struct problem *problem)
{
    bool well_formed = url_split(&endpoint->server, CURLU_DEFAULT_SCHEME, url);
    if (!well_formed || !url_is_http_or_https(url) || !url->port || url->has_user)
        return problem_set(problem,
                           "server must be a URL like https://HOST:PORT, with no user name or query");
    endpoint->is_https = strcmp(url->scheme, "https") == 0;
    endpoint->is_loopback = host_is_loopback(span_of(url->host));

    bool stays_on_this_machine = endpoint->is_loopback && endpoint->proxy.size == 0;
    if (!endpoint->is_https && !stays_on_this_machine)
        return problem_set(
            problem, "server is http:// beyond loopback, which would send tokens in clear; use https://");
    if (!span_all(buffer_span(&endpoint->server_name), is_server_name_character))
        return problem_set(problem, "tls-server-name is not a host name");
    if (!build_base_url(endpoint, url, problem))
        return false;
    if (!build_request_headers(endpoint, url))
        return problem_no_memory(problem);
    return true;
}

static bool check_proxy_url(const struct endpoint *endpoint, struct problem *problem)
{
    if (endpoint->proxy.size == 0)
        return true;
    struct url url;
    bool supported = false;
    if (url_split(&endpoint->proxy, CURLU_NON_SUPPORT_SCHEME, &url))
        supported = url_is_http_or_https(&url) || strcmp(url.scheme, "socks5") == 0;
    url_free(&url);
    if (!supported)
        return problem_set(problem, "proxy-url must be an http://, https:// or socks5:// URL");
    return true;
}

/* Moves what a memory BIO holds to the end of out. */
static bool drain_memory_bio(BIO *bio, struct buffer *out)
{
    int size = BIO_pending(bio);
    void *bytes = buffer_extend(out, (size_t)size);
    if (!bytes)
        return false;
    return BIO_read(bio, bytes, size) == size;
}

/* libcurl parses PEM by its own rules, on the event loop that all clusters share. Given the original text, it
 * could pick a block that pem.c passed over, such as a key that takes minutes to decode. So it gets a fresh
 * encoding of exactly the certificates and the key that were checked. */
static bool encode_checked_pair(struct endpoint *endpoint, struct problem *problem)
{
    bool ok = false;
    STACK_OF(X509) *chain = pem_read_certificates(buffer_span(&endpoint->certificate), problem);
    EVP_PKEY *key = pem_read_key(buffer_span(&endpoint->key), problem);
    BIO *pem = BIO_new(BIO_s_secmem());
    if (!chain || !key || !pem)
        goto out;
    for (int i = 0; i < sk_X509_num(chain); i++) {
        if (PEM_write_bio_X509(pem, sk_X509_value(chain, i)) != 1)
            goto out;
    }
    if (!drain_memory_bio(pem, &endpoint->checked_chain))
        goto out;
    if (PEM_write_bio_PrivateKey(pem, key, NULL, NULL, 0, NULL, NULL) != 1)
        goto out;
    ok = drain_memory_bio(pem, &endpoint->checked_key);
out:
    BIO_free(pem);
    EVP_PKEY_free(key);
    sk_X509_pop_free(chain, X509_free);
    if (!ok)
        return problem_no_memory(problem);
    return true;
}

static bool check_endpoint_credentials(struct endpoint *endpoint, struct problem *problem)
{
    struct expiry expiry;
    if (!span_all(buffer_span(&endpoint->token), is_visible_ascii))
        return problem_set(problem, "the token holds white space or a character that no header can carry");
    if (endpoint->ca.size > 0) {
        if (!pem_check_certificates(buffer_span(&endpoint->ca), &expiry, problem))
            return problem_locate(problem, "certificate-authority");
    }

    struct span certificate = buffer_span(&endpoint->certificate);
    struct span key = buffer_span(&endpoint->key);
    if (certificate.size == 0 && key.size == 0)
        return true;
    if (certificate.size == 0 || key.size == 0)
        return problem_set(problem, "client-certificate and client-key must be given together");
    if (!pem_check_certificates(certificate, &expiry, problem))
        return problem_locate(problem, "client-certificate");
    endpoint->certificate_expires = expiry.earliest;
    /* libcurl 7.88 reuses a connection whose certificate matches, whatever the key. So a kubeconfig must
     * prove here that it has the key. */
    if (!pem_check_key(certificate, key, problem))
        return problem_locate(problem, "client-key");
    return encode_checked_pair(endpoint, problem);
}

/* With GnuTLS or NSS, libcurl 7.88 refuses a CA held in memory and silently ignores a client certificate. */
static bool check_libcurl_takes_blobs(struct problem *problem)
{
    CURL *easy = curl_easy_init();
    if (!easy)
        return problem_no_memory(problem);
    CURLcode code = curl_easy_setopt(easy, CURLOPT_CAINFO_BLOB, NULL);
    curl_easy_cleanup(easy);
    if (code != CURLE_OK)
        return problem_set(problem,
                           "this libcurl can't take certificates from memory; use one built with OpenSSL");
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
    if (!check_proxy_url(endpoint, problem))
        return false;
    struct url url;
    bool server_ok = check_server_url(endpoint, &url, problem);
    url_free(&url);
    if (!server_ok)
        return false;
    if (endpoint->is_https) {
        if (!check_libcurl_takes_blobs(problem))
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
    return setting_equal(&a->proxy, &b->proxy) && setting_equal(&a->certificate, &b->certificate) &&
           setting_equal(&a->key, &b->key) && setting_equal(&a->token, &b->token);
}

static bool set_blob_option(CURL *easy, CURLoption option, const struct buffer *pem)
{
    struct curl_blob blob = {pem->data, pem->size, CURL_BLOB_NOCOPY};
    return curl_easy_setopt(easy, option, &blob) == CURLE_OK;
}

static bool configure_trusted_roots(const struct endpoint *endpoint, CURL *easy)
{
    if (endpoint->ca.size == 0)
        return true;
    /* Given only a CA blob, libcurl 7.88 goes on trusting the system's roots too. */
    if (curl_easy_setopt(easy, CURLOPT_CAPATH, NULL) != CURLE_OK)
        return false;
    if (curl_easy_setopt(easy, CURLOPT_CAINFO, NULL) != CURLE_OK)
        return false;
    return set_blob_option(easy, CURLOPT_CAINFO_BLOB, &endpoint->ca);
}

static bool configure_client_certificate(const struct endpoint *endpoint, CURL *easy)
{
    if (endpoint->certificate.size == 0)
        return true;
    if (!set_blob_option(easy, CURLOPT_SSLCERT_BLOB, &endpoint->checked_chain))
        return false;
    return set_blob_option(easy, CURLOPT_SSLKEY_BLOB, &endpoint->checked_key);
}

/* As in Go, proxy-url wins over the proxy variables, and those never apply to loopback. */
static bool configure_proxy(const struct endpoint *endpoint, CURL *easy)
{
    if (endpoint->proxy.size > 0) {
        if (curl_easy_setopt(easy, CURLOPT_PROXY, buffer_text(&endpoint->proxy)) != CURLE_OK)
            return false;
        return curl_easy_setopt(easy, CURLOPT_NOPROXY, "") == CURLE_OK;
    }
    if (endpoint->is_loopback)
        return curl_easy_setopt(easy, CURLOPT_NOPROXY, "*") == CURLE_OK;
    return true;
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
        /* Without this, libcurl 7.88 blocks on a pending name lookup when a transfer is ended. */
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
    if (!configure_trusted_roots(endpoint, easy))
        return false;
    if (!configure_client_certificate(endpoint, easy))
        return false;
    return configure_proxy(endpoint, easy);
}
