/* An API server's reply to a GET of the Node w1, under each status whose body is read. */
#include "cache/decode/node.h"

#include "fuzz.h"

static enum node_outcome checked_outcome(long status, const json_t *body, struct span name, struct span input)
{
    struct problem problem = {0};
    struct node node = node_decode(status, body, name, &problem);
    if (node.outcome == NODE_UNREADABLE)
        require_explained(&problem, input);
    if (node.outcome != NODE_FOUND)
        REQUIRE(!node.ready && !node.control_plane && node.created.micros == 0);
    return node.outcome;
}

void fuzz_one(struct span input)
{
    struct document document = {0};
    struct problem problem = {0};
    if (!document_parse_json(&document, input, MIB, &problem)) {
        require_explained(&problem, input);
        document_free(&document);
        return;
    }
    enum node_outcome with_200 = checked_outcome(200, document.root, SPAN("w1"), input);
    enum node_outcome with_404 = checked_outcome(404, document.root, SPAN("w1"), input);
    REQUIRE(with_200 == NODE_FOUND || with_200 == NODE_UNREADABLE);
    REQUIRE(with_404 == NODE_NOT_FOUND || with_404 == NODE_UNREADABLE);

    /* No reply says both that a Node exists and that it doesn't, and none speaks for two names. */
    REQUIRE(with_200 == NODE_UNREADABLE || with_404 == NODE_UNREADABLE);
    if (with_200 == NODE_FOUND)
        REQUIRE(checked_outcome(200, document.root, SPAN("w"), input) == NODE_UNREADABLE);
    if (with_404 == NODE_NOT_FOUND)
        REQUIRE(checked_outcome(404, document.root, SPAN("w"), input) == NODE_UNREADABLE);
    document_free(&document);
}
