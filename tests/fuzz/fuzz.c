#include "fuzz.h"

#include "auth/authenticate.h"
#include "auth/groups.h"
#include "cache/decode/finding.h"
#include "cache/decode/inspect.h"
#include "cache/decode/manifest.h"

#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool started;
    if (!started) {
        arena_install();
        REQUIRE(digest_choose_key());
        started = true;
    }
    fuzz_one((struct span){(const char *)data, size});
    return 0;
}

void broken_promise(const char *file, int line, const char *condition)
{
    (void)fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
    abort();
}

void require_printable(struct span text)
{
    for (size_t i = 0; i < text.size; i++)
        REQUIRE((unsigned char)text.data[i] >= ' ' && text.data[i] != '\x7f');
    json_t *utf8 = json_stringn(text.data, text.size);
    REQUIRE(utf8);
    json_decref(utf8);
    REQUIRE(!memmem(text.data, text.size, SEED_SECRET, TOKEN_SECRET_LENGTH));
}

void require_explained(const struct problem *problem, struct span input)
{
    REQUIRE(problem->text[0] != '\0' && !problem->no_memory);
    require_printable(span_of(problem->text));
    REQUIRE(problem->line <= input.size + 2);
}

static struct lookup find_it(void *secret, token_id id)
{
    (void)id;
    return (struct lookup){.outcome = LOOKUP_FOUND, .secret = &((const struct record *)secret)->facts};
}

void require_consistent(const struct record *secret)
{
    const struct instant now = {INT64_C(1900000000) * SECOND};
    bool has_error = false;
    struct finding finding;
    for (size_t cursor = 0; findings_next(secret, now, &cursor, &finding);) {
        require_printable(span_of(finding.message));
        has_error =
            has_error || (finding.severity == SEVERITY_ERROR && finding.code != FINDING_EXPIRED_WHEN_MADE);
    }
    require_printable(record_description(secret));
    REQUIRE(groups_valid(record_groups(secret), &(struct span){0}));

    /* lint's promise: an error exactly where a token that is meant to authenticate cannot. */
    struct authenticator authenticator = {.lister = {find_it, (void *)secret}};
    bool works =
        secret->facts.id != 0 && authenticate_preview(&authenticator, secret->facts.id, now) == REASON_OK;
    REQUIRE(has_error == (secret->meant_to_authenticate && !works));
}

static bool keep(void *record, const struct secret_object *object, struct problem *problem)
{
    (void)problem;
    *(struct record **)record = record_decode(object);
    return true;
}

struct record *seed_record(void)
{
    static const char manifest[] =
        "{apiVersion: v1, kind: Secret, type: " BOOTSTRAP_SECRET_TYPE
        ", metadata: {name: bootstrap-token-abcdef, "
        "creationTimestamp: '2030-01-01T00:00:00Z'}, stringData: {token-id: abcdef, "
        "token-secret: " SEED_SECRET ", "
        "usage-bootstrap-authentication: 'true', auth-extra-groups: 'system:bootstrappers:workers'}}";
    static struct record *record;
    REQUIRE(record ||
            (manifest_each_token(span_of(manifest), keep, &record, &(struct problem){0}) && record));
    return record;
}
