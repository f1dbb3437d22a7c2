#include "auth/secret.h"

#include "support/heap.h"
#include "support/sample.h"
#include "support/suite.h"

static struct secret_fields good_fields(void)
{
    return (struct secret_fields){.name = SPAN(BOOTSTRAP_SECRET_PREFIX SAMPLE_ID),
                                  .type = SPAN(BOOTSTRAP_SECRET_TYPE),
                                  .token_secret = SPAN(SAMPLE_SECRET),
                                  .token_id = SPAN(SAMPLE_ID),
                                  .usage_bootstrap_authentication = SPAN("true"),
                                  .auth_extra_groups = SPAN(SAMPLE_GROUP "," SAMPLE_GROUP)};
}

static struct secret facts_of(struct secret_fields fields)
{
    struct secret secret;
    struct buffer groups = buffer_with_limit(KIB);
    EXPECT(secret_read(&fields, &secret, &groups));
    buffer_free(&groups);
    secret.extra_groups = "";
    return secret;
}

TEST(a_name_with_no_id_does_not_match_a_token_id_that_is_not_one)
{
    struct secret_fields fields = good_fields();
    fields.name = SPAN("my-token");
    fields.token_id = SPAN("");
    struct secret secret = facts_of(fields);
    EXPECT_EQUAL(secret_judge(&secret, &secret.digest, (struct instant){0}), REASON_WRONG_ID);
}

TEST(only_an_expiration_that_is_a_time_can_have_passed)
{
    struct secret_fields fields = good_fields();
    fields.expiration = SPAN("24h");
    struct secret secret = facts_of(fields);
    EXPECT(!secret_expiration_passed(&secret, time_of(SAMPLE_EXPIRES)));
    EXPECT_EQUAL(secret_judge(&secret, &secret.digest, (struct instant){0}), REASON_BAD_EXPIRATION);
}

static void read_short_of_memory(void)
{
    struct secret_fields fields = good_fields();
    struct secret secret;
    struct buffer groups = buffer_with_limit(KIB);
    faults_begin();
    bool read = secret_read(&fields, &secret, &groups);
    EXPECT(faults_end() == !read);
    EXPECT_EQUAL(secret_judge(&secret, &secret.digest, (struct instant){0}),
                 read ? REASON_OK : REASON_INTERNAL);
    if (read)
        EXPECT_TEXT(secret.extra_groups, SAMPLE_GROUP);
    buffer_free(&groups);
}

TEST(short_of_memory_a_secret_is_read_whole_or_grants_nothing)
{
    fail_each_allocation("secret", HEAP_OWN | HEAP_OPENSSL, read_short_of_memory);
}
