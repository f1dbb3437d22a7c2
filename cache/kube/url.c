#include "cache/kube/url.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <stdio.h>
#include <string.h>

static bool url_has_part(CURLU *handle, CURLUPart part, CURLUcode code_if_absent)
{
    char *text = NULL;
    CURLUcode code = curl_url_get(handle, part, &text, 0);
    curl_free(text);
    return code != code_if_absent;
}

static bool url_read_parts(CURLU *handle, struct url *out)
{
    if (url_has_part(handle, CURLUPART_QUERY, CURLUE_NO_QUERY))
        return false;
    if (url_has_part(handle, CURLUPART_FRAGMENT, CURLUE_NO_FRAGMENT))
        return false;
    if (curl_url_get(handle, CURLUPART_SCHEME, &out->scheme, 0) != CURLUE_OK)
        return false;
    if (curl_url_get(handle, CURLUPART_HOST, &out->host, 0) != CURLUE_OK)
        return false;
    if (curl_url_get(handle, CURLUPART_PATH, &out->path, 0) != CURLUE_OK)
        return false;
    CURLUcode code = curl_url_get(handle, CURLUPART_USER, &out->user, 0);
    if (code != CURLUE_OK && code != CURLUE_NO_USER)
        return false;
    code = curl_url_get(handle, CURLUPART_PASSWORD, &out->password, 0);
    if (code != CURLUE_OK && code != CURLUE_NO_PASSWORD)
        return false;
    (void)curl_url_get(handle, CURLUPART_PORT, &out->port, CURLU_DEFAULT_PORT);
    return true;
}

bool url_split(const struct buffer *text, unsigned flags, struct url *out)
{
    *out = (struct url){0};
    if (!span_all(buffer_span(text), is_visible_ascii))
        return false;
    CURLU *handle = curl_url();
    if (!handle)
        return false;
    bool ok = false;
    if (curl_url_set(handle, CURLUPART_URL, buffer_text(text), flags) == CURLUE_OK)
        ok = url_read_parts(handle, out);
    curl_url_cleanup(handle);
    return ok;
}

void url_free(struct url *url)
{
    curl_free(url->scheme);
    curl_free(url->host);
    curl_free(url->port);
    curl_free(url->path);
    curl_free(url->user);
    if (url->password)
        explicit_bzero(url->password, strlen(url->password));
    curl_free(url->password);
    *url = (struct url){0};
}

void url_append_escaped(struct buffer *url, struct span text)
{
    char *escaped = curl_easy_escape(NULL, text.data, (int)text.size);
    if (!escaped)
        url->fault = BUFFER_NO_MEMORY;
    buffer_append_text(url, escaped);
    curl_free(escaped);
}

struct span host_without_brackets(struct span host)
{
    struct span inside = host;
    if (!span_take_prefix(&inside, "["))
        return host;
    if (!span_take_suffix(&inside, "]"))
        return host;
    return inside;
}

struct host_text host_with_brackets(struct span host)
{
    struct host_text out = {""};
    struct span bare = host_without_brackets(host);
    /* A host that was cut short could be somebody else's, whereas an empty one fails in any URL. */
    if (bare.size + sizeof "[]" > sizeof out.text)
        return out;
    if (span_contains(bare, ':'))
        (void)snprintf(out.text, sizeof out.text, "[%.*s]", (int)bare.size, bare.data);
    else
        (void)snprintf(out.text, sizeof out.text, "%.*s", (int)host.size, host.data);
    return out;
}

bool host_is_loopback(struct span host)
{
    struct span bare = host_without_brackets(host);
    char text[INET6_ADDRSTRLEN] = "";
    if (bare.size >= sizeof text)
        return false;
    if (span_contains(bare, '\0'))
        return false;
    memcpy(text, bare.data, bare.size);

    struct in_addr v4;
    if (inet_pton(AF_INET, text, &v4) == 1)
        return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
    struct in6_addr v6;
    if (inet_pton(AF_INET6, text, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6);
    return strcasecmp(text, "localhost") == 0;
}
