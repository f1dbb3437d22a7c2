#include "auth/authenticate.h"

#include "cache/decode/policy_decoder.h"
#include "support/heap.h"
#include "support/sample.h"
#include "support/suite.h"

#define NOW time_of("2030-06-01T00:00:00Z")

/* What the lister says, and how often it was asked. */
static struct lookup scripted;
static struct record *scripted_record;
static unsigned lookups;

static struct lookup get(void *context, token_id id)
{
    (void)context;
    EXPECT_EQUAL(id, id_of(SAMPLE_ID));
    lookups++;
    return scripted;
}

static struct authenticator authenticator = {.lister = {get, NULL}, .cluster = "east"};

static void script(enum lookup_outcome outcome, enum reason failure, struct record *secret)
{
    record_release(scripted_record);
    scripted_record = secret;
    scripted = (struct lookup){outcome, failure, secret ? &secret->facts : NULL};
}

static void store(struct sample sample)
{
    script(LOOKUP_FOUND, REASON_INTERNAL, record_of(sample_json(sample)));
}

static const char *judge(const char *token, struct instant now)
{
    struct verdict verdict = authenticate(&authenticator, span_of(token), now);
    enum reason reason = verdict.reason;
    EXPECT(verdict.granted == (reason == REASON_OK ? scripted.secret : NULL));
    EXPECT_EQUAL(verdict.id, reason == REASON_NOT_BOOTSTRAP_TOKEN ? 0 : id_of(SAMPLE_ID));
    EXPECT(!scripted_record || scripted_record->holders == 1);
    return reason_info(reason)->name;
}

TEST(each_rule_refuses_by_itself)
{
    static const struct {
        struct sample sample;
        const char *reason;
    } cases[] = {
        {{0}, "ok"},
        {{.expiration = ABSENT}, "ok"},
        {{.expiration = ""}, "ok"},
        {{.namespace = ABSENT, .created = ABSENT, .signing = ABSENT}, "ok"},
        {{.groups = ""}, "ok"},
        {{.groups = SAMPLE_GROUP}, "ok"},
        {{.created = "yesterday"}, "internal"},
        {{.deleted = "2099-01-01T00:00:00Z"}, "deleting"},
        {{.type = ABSENT}, "wrong-type"},
        {{.type = "Opaque"}, "wrong-type"},
        {{.type = BOOTSTRAP_SECRET_TYPE "\\u0000"}, "wrong-type"},
        {{.secret = ABSENT}, "wrong-secret"},
        {{.secret = "0123456789abcdee"}, "wrong-secret"},
        {{.secret = "0123456789ABCDEF"}, "wrong-secret"},
        {{.secret = SAMPLE_SECRET "\\n"}, "wrong-secret"},
        {{.secret = SAMPLE_SECRET "\\u0000"}, "wrong-secret"},
        {{.token_id = ABSENT}, "wrong-id"},
        {{.token_id = "abcdeg"}, "wrong-id"},
        {{.token_id = SAMPLE_ID " "}, "wrong-id"},
        {{.expiration = "2030-05-31T23:59:59Z"}, "expired"},
        {{.expiration = "1970-01-01T00:00:00Z"}, "expired"},
        {{.expiration = "2099-01-01"}, "bad-expiration"},
        {{.expiration = SAMPLE_EXPIRES "\\n"}, "bad-expiration"},
        {{.usage = ABSENT}, "no-auth-usage"},
        {{.usage = "false"}, "no-auth-usage"},
        {{.usage = "True"}, "no-auth-usage"},
        {{.usage = "true\\n"}, "no-auth-usage"},
        {{.groups = "system:masters"}, "bad-groups"},
        {{.groups = SAMPLE_GROUP ","}, "bad-groups"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        store(cases[i].sample);
        const char *reason = judge(SAMPLE_TOKEN, NOW);
        EXPECT_THAT(strcmp(reason, cases[i].reason) == 0, "%s: %s", reason, sample_json(cases[i].sample));
    }
}

TEST(rules_are_judged_in_the_built_in_order_and_policy_last)
{
    struct policy *policy =
        policy_parse(SPAN("rules: [{clusters: [east], frozen: true}]"), &(struct problem){0});
    authenticator.policy = policy;
    struct sample sample = {.created = "never",
                            .deleted = SAMPLE_CREATED,
                            .type = "Opaque",
                            .secret = "aaaaaaaaaaaaaaaa",
                            .token_id = "zzzzzz",
                            .expiration = SAMPLE_CREATED,
                            .usage = "false",
                            .groups = "system:masters"};
    const struct {
        const char *reason;
        const char **fault;
    } order[] = {{"internal", &sample.created},    {"deleting", &sample.deleted},
                 {"wrong-type", &sample.type},     {"wrong-secret", &sample.secret},
                 {"wrong-id", &sample.token_id},   {"expired", &sample.expiration},
                 {"no-auth-usage", &sample.usage}, {"bad-groups", &sample.groups}};
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        store(sample);
        EXPECT_TEXT(judge(SAMPLE_TOKEN, NOW), order[i].reason);
        *order[i].fault = NULL;
    }
    store(sample);
    EXPECT_TEXT(judge(SAMPLE_TOKEN, NOW), "policy-frozen");
    policy_free(policy);
}

TEST(a_token_expires_at_the_very_microsecond)
{
    store((struct sample){.expiration = "2030-06-01T02:00:00.000001+02:00"});
    EXPECT_TEXT(judge(SAMPLE_TOKEN, NOW), "ok");
    EXPECT_TEXT(judge(SAMPLE_TOKEN, (struct instant){NOW.micros + 1}), "expired");
}

TEST(one_wrong_character_anywhere_in_the_secret_is_refused)
{
    store((struct sample){0});
    for (size_t at = TOKEN_ID_LENGTH + 1; at < sizeof SAMPLE_TOKEN - 1; at++) {
        char token[] = SAMPLE_TOKEN;
        token[at] = 'z';
        EXPECT_TEXT(judge(token, NOW), "wrong-secret");
    }
}

TEST(a_token_of_another_shape_is_skipped_without_a_lookup)
{
    EXPECT_TEXT(judge("eyJhbGciOiJSUzI1NiJ9.e30.c2ln", NOW), "not-bootstrap-token");
    EXPECT_EQUAL(lookups, 0);
}

TEST(not_found_is_a_skip_after_one_lookup)
{
    script(LOOKUP_NOT_FOUND, REASON_INTERNAL, NULL);
    EXPECT_TEXT(judge(SAMPLE_TOKEN, NOW), "not-found");
    EXPECT_EQUAL(lookups, 1);
}

TEST(a_lister_error_is_a_failure_whatever_reason_it_carries)
{
    for (unsigned reason = 0; reason < REASON_COUNT; reason++) {
        script(LOOKUP_ERROR, reason, NULL);
        const char *name = reason_info(reason)->name;
        EXPECT_TEXT(judge(SAMPLE_TOKEN, NOW), strncmp(name, "cache-", 6) == 0 ? name : "internal");
    }
}

TEST(an_outcome_that_is_none_of_the_four_is_a_failure)
{
    script(LOOKUP_FOUND_OUTDATED + 1, REASON_OK, SAMPLE_RECORD(0));
    EXPECT_TEXT(judge(SAMPLE_TOKEN, NOW), "internal");
}

TEST(a_lister_that_claims_a_find_and_gives_none_causes_a_failure)
{
    script(LOOKUP_FOUND, REASON_OK, NULL);
    EXPECT_TEXT(judge(SAMPLE_TOKEN, NOW), "internal");
}

TEST(an_earlier_copy_can_grant_but_never_skip)
{
    script(LOOKUP_FOUND_OUTDATED, REASON_CACHE_INTERRUPTED, SAMPLE_RECORD(0));
    EXPECT_TEXT(judge(SAMPLE_TOKEN, NOW), "ok");
    EXPECT_TEXT(judge(SAMPLE_ID ".aaaaaaaaaaaaaaaa", NOW), "cache-interrupted");
    EXPECT_TEXT(judge(SAMPLE_TOKEN, time_of(SAMPLE_EXPIRES)), "cache-interrupted");
}

TEST(a_zeroed_record_or_verdict_grants_nothing)
{
    script(LOOKUP_FOUND, REASON_INTERNAL, record_create(&(struct secret){0}, SPAN(""), SPAN(""), SPAN("")));
    EXPECT_TEXT(judge(SAMPLE_TOKEN, NOW), "internal");
    EXPECT_EQUAL(reason_info((struct verdict){0}.reason)->answer, ANSWER_FAILURE);
}

TEST(a_preview_assumes_the_right_secret_where_one_could_exist)
{
    store((struct sample){0});
    EXPECT_EQUAL(authenticate_preview(&authenticator, id_of(SAMPLE_ID), NOW), REASON_OK);
    EXPECT_EQUAL(scripted_record->holders, 1);
    store((struct sample){.secret = "short"});
    EXPECT_EQUAL(authenticate_preview(&authenticator, id_of(SAMPLE_ID), NOW), REASON_WRONG_SECRET);
}

static void judge_short_of_memory(void)
{
    faults_begin();
    const char *reason = judge(SAMPLE_ID ".aaaaaaaaaaaaaaaa", NOW);
    EXPECT_TEXT(reason, faults_end() ? "internal" : "wrong-secret");
}

TEST(a_digest_that_cannot_be_made_is_a_failure)
{
    store((struct sample){0});
    fail_each_allocation("digest", HEAP_OPENSSL, judge_short_of_memory);
}

TEST(a_preview_of_an_unknown_id_is_not_found)
{
    script(LOOKUP_NOT_FOUND, REASON_INTERNAL, NULL);
    EXPECT_EQUAL(authenticate_preview(&authenticator, id_of(SAMPLE_ID), NOW), REASON_NOT_FOUND);
}
