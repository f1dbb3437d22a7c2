/* One blocking request, for the commands. The server never uses it. */
#pragma once

#include "cache/decode/document.h"
#include "cache/kube/endpoint.h"

/* It keeps its connection between requests. Only one thread may use it at a time. */
struct client {
    const struct endpoint *endpoint; /* borrowed */
    CURL *easy;
    CURLcode result; /* this and the fields below describe the last request */
    long status;
    struct buffer body;
    struct document json; /* root is NULL unless the body is JSON */
};

/* Close the client, whatever the result. */
MUST_CHECK bool client_open(struct client *client, const struct endpoint *endpoint, struct problem *problem);
void client_close(struct client *client);

/* GET, or POST where body is not NULL. path follows the endpoint's own. True for a reply of any status. */
MUST_CHECK bool client_request(struct client *client, const char *path, const char *body,
                               struct problem *problem);

/* A header of the last reply, or NULL. Borrowed until the next call. */
const char *client_header(const struct client *client, const char *name);
