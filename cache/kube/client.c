#include "cache/kube/client.h"

#define REPLY_LIMIT (32 * MIB)
#define URL_LIMIT (64 * KIB)
#define PARSE_BUDGET (256 * MIB)
enum {
    TIMEOUT_MS = 15000
};

static size_t append_reply_body(char *data, size_t size, size_t count, void *body)
{
    buffer_append(body, data, size * count);
    if (!buffer_ok(body))
        return CURL_WRITEFUNC_ERROR;
    return size * count;
}

bool client_open(struct client *client, const struct endpoint *endpoint, struct problem *problem)
{
    *client = (struct client){
        .endpoint = endpoint, .easy = curl_easy_init(), .body = buffer_with_limit(REPLY_LIMIT)};
    if (!client->easy)
        return problem_no_memory(problem);
    if (!endpoint_configure(endpoint, client->easy))
        return problem_no_memory(problem);
    if (curl_easy_setopt(client->easy, CURLOPT_TIMEOUT_MS, (long)TIMEOUT_MS) != CURLE_OK)
        return problem_no_memory(problem);
    if (curl_easy_setopt(client->easy, CURLOPT_WRITEFUNCTION, append_reply_body) != CURLE_OK)
        return problem_no_memory(problem);
    if (curl_easy_setopt(client->easy, CURLOPT_WRITEDATA, &client->body) != CURLE_OK)
        return problem_no_memory(problem);
    return true;
}

static void clear_last_reply(struct client *client)
{
    client->status = 0;
    buffer_free(&client->body);
    document_free(&client->json);
}

void client_close(struct client *client)
{
    clear_last_reply(client);
    curl_easy_cleanup(client->easy);
    client->easy = NULL;
}

static CURLcode set_url_and_method(const struct client *client, const char *path, const char *body)
{
    struct buffer url = buffer_with_limit(URL_LIMIT);
    buffer_printf(&url, "%s%s", buffer_text(&client->endpoint->base_url), path);
    CURLcode code = CURLE_OUT_OF_MEMORY;
    if (buffer_ok(&url))
        code = curl_easy_setopt(client->easy, CURLOPT_URL, buffer_text(&url));
    buffer_free(&url);
    if (code != CURLE_OK)
        return code;
    if (body)
        return curl_easy_setopt(client->easy, CURLOPT_POSTFIELDS, body);
    return curl_easy_setopt(client->easy, CURLOPT_HTTPGET, 1L);
}

bool client_request(struct client *client, const char *path, const char *body, struct problem *problem)
{
    clear_last_reply(client);
    char error[CURL_ERROR_SIZE] = "";
    client->result = set_url_and_method(client, path, body);
    if (client->result == CURLE_OK)
        client->result = curl_easy_setopt(client->easy, CURLOPT_ERRORBUFFER, error);
    if (client->result == CURLE_OK)
        client->result = curl_easy_perform(client->easy);
    (void)curl_easy_setopt(client->easy, CURLOPT_ERRORBUFFER, NULL);

    if (client->body.fault == BUFFER_FULL)
        return problem_too_large(problem, "the reply is over the limit of 32 MiB");
    if (client->result != CURLE_OK)
        return endpoint_transfer_problem(client->endpoint, client->easy, client->result, error, problem);
    (void)curl_easy_getinfo(client->easy, CURLINFO_RESPONSE_CODE, &client->status);

    /* A reply that is not JSON is still a reply: the caller sees its status and its body. */
    struct problem not_json;
    bool is_json = document_parse_json(&client->json, buffer_span(&client->body), PARSE_BUDGET, &not_json);
    if (!is_json && not_json.no_memory)
        return problem_no_memory(problem);
    return true;
}

const char *client_header(const struct client *client, const char *name)
{
    struct curl_header *header;
    if (curl_easy_header(client->easy, name, 0, CURLH_HEADER, -1, &header) != CURLHE_OK)
        return NULL;
    return header->value;
}
