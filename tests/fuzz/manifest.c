/* Manifests: each record is consistent, and is the same when its Secret comes as JSON from an API server. */
#include "cache/decode/manifest.h"

#include "cache/decode/inspect.h"
#include "fuzz.h"

static void require_alike(const struct record *a, const struct record *b)
{
    REQUIRE(a->facts.id == b->facts.id && a->facts.readable == b->facts.readable);
    REQUIRE(a->facts.expires.micros == b->facts.expires.micros);
    REQUIRE(a->facts.may_authenticate == b->facts.may_authenticate);
    REQUIRE(a->facts.has_digest == record_same_token(a, b));
    REQUIRE(span_equal(record_groups(a), record_groups(b)));
}

/* YAML can hold bytes that JSON can't, and aliases that make it too long to try. */
static void compare_with_wire(const struct secret_object *object, const struct record *secret)
{
    static char json[64 * KIB];
    size_t size = json_dumpb(object->json, json, sizeof json, JSON_COMPACT);
    if (size == 0 || size > sizeof json)
        return;
    struct document document;
    REQUIRE(document_parse_json(&document, (struct span){json, size}, 64 * MIB, &(struct problem){0}));
    struct record *twin =
        record_decode(&(struct secret_object){&document, document.root, object->kind_implied});
    require_alike(secret, twin);
    record_release(twin);
    document_free(&document);
}

static bool visit(void *context, const struct secret_object *object, struct problem *problem)
{
    (void)problem;
    const struct span *input = context;
    struct record *secret = record_decode(object);
    REQUIRE(secret && secret->line >= 1 && secret->line <= input->size + 1);
    require_consistent(secret);
    compare_with_wire(object, secret);
    record_release(secret);
    return true;
}

void fuzz_one(struct span input)
{
    struct problem problem = {0};
    if (!manifest_each_token(input, visit, &input, &problem))
        require_explained(&problem, input);
}
