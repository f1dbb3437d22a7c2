#include "cache/kube/client.h"

#include "cache/kube/feed.h"

#define URL_LIMIT (64 * KIB)
#define PARSE_BUDGET (256 * MIB)
enum {
    TIMEOUT_MS = 15000
};

static size_t on_body(char *data, size_t size, size_t count, void *body)
{
    buffer_append(body, data, size * count);
    return buffer_ok(body) ? size * count : CURL_WRITEFUNC_ERROR;
}

bool client_open(struct client *client, const struct endpoint *endpoint, struct problem *problem)
{
    *client = (struct client){
        .endpoint = endpoint, .easy = curl_easy_init(), .body = buffer_with_limit(FEED_PAGE_LIMIT)};
    return (client->easy && endpoint_configure(endpoint, client->easy) &&
            !curl_easy_setopt(client->easy, CURLOPT_TIMEOUT_MS, (long)TIMEOUT_MS) &&
            !curl_easy_setopt(client->easy, CURLOPT_WRITEFUNCTION, on_body) &&
            !curl_easy_setopt(client->easy, CURLOPT_WRITEDATA, &client->body)) ||
           problem_no_memory(problem);
}

static void forget_reply(struct client *client)
{
    client->status = 0;
    buffer_free(&client->body);
    document_free(&client->json);
}

void client_close(struct client *client)
{
    forget_reply(client);
    curl_easy_cleanup(client->easy);
    client->easy = NULL;
}

bool client_request(struct client *client, const char *path, const char *body, struct problem *problem)
{
    forget_reply(client);
    CURL *easy = client->easy;
    char error[CURL_ERROR_SIZE] = "";
    struct buffer url = buffer_with_limit(URL_LIMIT);
    buffer_printf(&url, "%s%s", buffer_text(&client->endpoint->base_url), path);
    bool ready = buffer_ok(&url) && !curl_easy_setopt(easy, CURLOPT_URL, buffer_text(&url)) &&
                 !curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, error) &&
                 !(body ? curl_easy_setopt(easy, CURLOPT_POSTFIELDS, body)
                        : curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L));
    client->result = ready ? curl_easy_perform(easy) : CURLE_OUT_OF_MEMORY;
    (void)curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, NULL);
    buffer_free(&url);
    if (client->body.fault == BUFFER_FULL)
        return problem_too_large(problem, "the reply is over the limit of 32 MiB");
    if (client->result != CURLE_OK)
        return problem_set(problem, "%s", error[0] ? error : curl_easy_strerror(client->result));
    (void)curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &client->status);
    struct problem not_json;
    return document_parse_json(&client->json, buffer_span(&client->body), PARSE_BUDGET, &not_json) ||
           !not_json.no_memory || problem_no_memory(problem);
}

const char *client_header(const struct client *client, const char *name)
{
    struct curl_header *header;
    return curl_easy_header(client->easy, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value
                                                                                           : NULL;
}
