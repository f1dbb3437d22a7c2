#include "cache/kube/endpoint.h"

#include "cache/files/file_set.h"
#include "cache/files/pem.h"
#include "cache/kube/url.h"

#include <arpa/inet.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

#define URL_LIMIT (8 * KIB)

struct endpoint *endpoint_create(void)
{
    struct endpoint *endpoint = malloc(sizeof *endpoint);
    struct buffer empty = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    if (endpoint)
        *endpoint = (struct endpoint){.server = empty,
                                      .server_name = empty,
                                      .proxy = empty,
                                      .ca = empty,
                                      .certificate = empty,
                                      .key = empty,
                                      .token = empty,
                                      .base_url = buffer_with_limit(URL_LIMIT)};
    return endpoint;
}

void endpoint_free(struct endpoint *endpoint)
{
    if (!endpoint)
        return;
    struct buffer *buffers[] = {&endpoint->server, &endpoint->server_name, &endpoint->proxy,
                                &endpoint->ca,     &endpoint->certificate, &endpoint->key,
                                &endpoint->token,  &endpoint->base_url};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
    for (struct curl_slist *header = endpoint->headers; header; header = header->next)
        OPENSSL_cleanse(header->data, strlen(header->data));
    curl_slist_free_all(endpoint->headers);
    curl_slist_free_all(endpoint->connect_to);
    free(endpoint);
}

static bool is_host_character(char byte)
{
    return is_letter_or_digit(byte) || span_contains(SPAN(".-_:"), byte);
}

static bool append_line(struct curl_slist **list, const char *start, const char *rest, const char *port)
{
    struct buffer line = buffer_with_limit(2 * CONFIGURATION_FILE_LIMIT);
    buffer_printf(&line, "%s%s%s%s", start, rest, port ? ":" : "", port ? port : "");
    struct curl_slist *longer = buffer_ok(&line) ? curl_slist_append(*list, buffer_text(&line)) : NULL;
    buffer_free(&line);
    *list = longer ? longer : *list;
    return longer != NULL;
}

/* libcurl verifies the URL's host, so tls-server-name goes there, and the connection is sent to the real one.
 */
static bool route_requests(struct endpoint *endpoint, const struct url *url, struct problem *problem)
{
    bool renamed = endpoint->is_https && endpoint->server_name.size > 0;
    bool bracket = renamed && span_contains(buffer_span(&endpoint->server_name), ':');
    struct span path = span_of(url->path);
    while (span_take_suffix(&path, "/")) {
    }
    buffer_printf(&endpoint->base_url, "%s://%s%s%s:%s%.*s", url->scheme, bracket ? "[" : "",
                  renamed ? buffer_text(&endpoint->server_name) : url->host, bracket ? "]" : "", url->port,
                  (int)path.size, path.data);
    if (endpoint->base_url.fault == BUFFER_FULL)
        return problem_too_large(problem, "server is longer than 8 KiB");
    bool ok = buffer_ok(&endpoint->base_url) &&
              append_line(&endpoint->headers, "Accept: ", "application/json", NULL) &&
              append_line(&endpoint->headers, "Content-Type: ", "application/json", NULL);
    if (renamed)
        ok = ok && append_line(&endpoint->connect_to, "::", url->host, url->port) &&
             append_line(&endpoint->headers, "Host: ", url->host, url->port);
    if (endpoint->token.size > 0)
        ok = ok &&
             append_line(&endpoint->headers, "Authorization: Bearer ", buffer_text(&endpoint->token), NULL);
    return ok || problem_no_memory(problem);
}

static bool check_server(struct endpoint *endpoint, struct problem *problem)
{
    struct url url;
    bool ok = url_split(&endpoint->server, CURLU_DEFAULT_SCHEME, &url) && url.port && !url.has_user;
    endpoint->is_https = ok && strcmp(url.scheme, "https") == 0;
    endpoint->is_loopback = ok && host_is_loopback(span_of(url.host));
    if (!ok || (!endpoint->is_https && strcmp(url.scheme, "http") != 0))
        ok = problem_set(problem, "server must be a URL like https://HOST:PORT, with no user name or query");
    else if (!endpoint->is_https && (!endpoint->is_loopback || endpoint->proxy.size > 0))
        ok = problem_set(problem,
                         "server is http:// beyond loopback, which would send tokens in clear; use https://");
    else if (!span_all(buffer_span(&endpoint->server_name), is_host_character))
        ok = problem_set(problem, "tls-server-name is not a host name");
    else
        ok = route_requests(endpoint, &url, problem);
    url_free(&url);
    return ok;
}

static bool check_proxy(const struct endpoint *endpoint, struct problem *problem)
{
    if (endpoint->proxy.size == 0)
        return true;
    struct url url;
    bool ok = url_split(&endpoint->proxy, CURLU_NON_SUPPORT_SCHEME, &url) &&
              (strcmp(url.scheme, "http") == 0 || strcmp(url.scheme, "https") == 0 ||
               strcmp(url.scheme, "socks5") == 0);
    url_free(&url);
    return ok || problem_set(problem, "proxy-url must be an http://, https:// or socks5:// URL");
}

static bool check_credentials(struct endpoint *endpoint, struct problem *problem)
{
    struct expiry expiry;
    struct span certificate = buffer_span(&endpoint->certificate);
    if (!span_all(buffer_span(&endpoint->token), is_visible_ascii))
        return problem_set(problem, "the token holds white space or a character that no header can carry");
    if (endpoint->ca.size > 0 && !pem_check_certificates(buffer_span(&endpoint->ca), &expiry, problem))
        return problem_locate(problem, "certificate-authority");
    if ((certificate.size > 0) != (endpoint->key.size > 0))
        return problem_set(problem, "client-certificate and client-key must be given together");
    if (certificate.size == 0)
        return true;
    if (!pem_check_certificates(certificate, &expiry, problem))
        return problem_locate(problem, "client-certificate");
    endpoint->certificate_expires = expiry.earliest;
    return pem_check_key(certificate, buffer_span(&endpoint->key), problem) ||
           problem_locate(problem, "client-key");
}

bool endpoint_check(struct endpoint *endpoint, struct problem *problem)
{
    if (!buffer_ok(&endpoint->server) || !buffer_ok(&endpoint->server_name) || !buffer_ok(&endpoint->proxy) ||
        !buffer_ok(&endpoint->ca) || !buffer_ok(&endpoint->certificate) || !buffer_ok(&endpoint->key) ||
        !buffer_ok(&endpoint->token))
        return problem_no_memory(problem);
    return check_proxy(endpoint, problem) && check_server(endpoint, problem) &&
           check_credentials(endpoint, problem);
}

static bool same(const struct buffer *a, const struct buffer *b)
{
    return span_equal(buffer_span(a), buffer_span(b));
}

bool endpoint_same_server(const struct endpoint *a, const struct endpoint *b)
{
    return same(&a->server, &b->server) && same(&a->server_name, &b->server_name) && same(&a->ca, &b->ca);
}

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
    return endpoint_same_server(a, b) && same(&a->proxy, &b->proxy) &&
           same(&a->certificate, &b->certificate) && same(&a->key, &b->key) && same(&a->token, &b->token);
}

static bool configure_tls(const struct endpoint *endpoint, CURL *easy)
{
    struct curl_blob ca = {endpoint->ca.data, endpoint->ca.size, CURL_BLOB_NOCOPY};
    /* A CA blob alone would leave the system's roots trusted too. */
    if (endpoint->ca.size > 0 &&
        (curl_easy_setopt(easy, CURLOPT_CAPATH, NULL) || curl_easy_setopt(easy, CURLOPT_CAINFO, NULL) ||
         curl_easy_setopt(easy, CURLOPT_CAINFO_BLOB, &ca)))
        return false;
    return (endpoint->certificate.size == 0 ||
            (!curl_easy_setopt(easy, CURLOPT_SSLCERT_BLOB,
                               (&(struct curl_blob){endpoint->certificate.data, endpoint->certificate.size,
                                                    CURL_BLOB_NOCOPY})) &&
             !curl_easy_setopt(
                 easy, CURLOPT_SSLKEY_BLOB,
                 (&(struct curl_blob){endpoint->key.data, endpoint->key.size, CURL_BLOB_NOCOPY})))) &&
           !curl_easy_setopt(easy, CURLOPT_SSL_CIPHER_LIST, "ECDHE+AESGCM:ECDHE+CHACHA20") &&
           !curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2) &&
           !curl_easy_setopt(easy, CURLOPT_SSL_SESSIONID_CACHE, 0L);
}

/* As in Go: proxy-url wins over the environment, which never applies to loopback. */
static bool configure_proxy(const struct endpoint *endpoint, CURL *easy)
{
    if (endpoint->proxy.size == 0)
        return !endpoint->is_loopback || !curl_easy_setopt(easy, CURLOPT_NOPROXY, "*");
    return !curl_easy_setopt(easy, CURLOPT_PROXY, buffer_text(&endpoint->proxy)) &&
           !curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
}

/* HTTP/1.1, because HTTP/2 costs more memory and can hand a retry the connection that has just died.
 * QUICK_EXIT, or ending a transfer would wait for a name lookup that hangs. */
bool endpoint_configure(const struct endpoint *endpoint, CURL *easy)
{
    return configure_tls(endpoint, easy) && configure_proxy(endpoint, easy) &&
           !curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, endpoint->is_https ? "https" : "http") &&
           !curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1) &&
           !curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L) && !curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) &&
           !curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L) &&
           !curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, ENDPOINT_CONNECT_TIMEOUT_MS) &&
           !curl_easy_setopt(easy, CURLOPT_USERAGENT, "bootgate/" BOOTGATE_VERSION) &&
           !curl_easy_setopt(easy, CURLOPT_HTTPHEADER, endpoint->headers) &&
           !curl_easy_setopt(easy, CURLOPT_CONNECT_TO, endpoint->connect_to);
}
