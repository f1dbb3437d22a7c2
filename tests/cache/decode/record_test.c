#include "cache/decode/record.h"

#include "cache/decode/finding.h"
#include "support/sample.h"
#include "support/suite.h"

static bool same_token(struct sample first, struct sample second)
{
    struct record *a = record_of(sample_json(first));
    struct record *b = record_of(sample_json(second));
    bool same = record_same_token(a, b);
    record_release(a);
    record_release(b);
    return same;
}

TEST(two_records_share_a_token_only_by_id_and_a_usable_secret)
{
    EXPECT(same_token((struct sample){0}, (struct sample){.expiration = ABSENT}));
    EXPECT(!same_token((struct sample){0}, (struct sample){.id = "ghijkl"}));
    EXPECT(!same_token((struct sample){0}, (struct sample){.secret = "aaaaaaaaaaaaaaaa"}));
    EXPECT(!same_token((struct sample){0}, (struct sample){.secret = ABSENT}));
    EXPECT(!same_token((struct sample){.secret = ABSENT}, (struct sample){.secret = ABSENT}));
}

static bool shares_text(struct sample sample)
{
    struct record *first = SAMPLE_RECORD(.id = "ghijkl");
    struct record *second = record_of(sample_json(sample));
    size_t size = record_size(second);
    record_share_text(second, first);
    bool shared = second->facts.extra_groups == first->facts.extra_groups;
    record_release(first);
    EXPECT_EQUAL(record_size(second), size);
    record_release(second);
    return shared;
}

TEST(records_share_their_text_only_where_all_of_it_is_equal)
{
    EXPECT(shares_text((struct sample){0}));
    EXPECT(!shares_text((struct sample){.groups = SAMPLE_GROUP}));
    EXPECT(!shares_text((struct sample){.description = "other"}));
    EXPECT(!shares_text((struct sample){.node = "w-1"}));
    EXPECT(!shares_text((struct sample){.signing = ABSENT}));
}

/* All that can be read from a record, as one text. */
static const char *everything_in(const struct record *record)
{
    struct instant now = time_of("2030-06-01T00:00:00Z");
    struct span groups = record_groups(record);
    struct span description = record_description(record);
    const char *text = text_of("%s|%.*s|%.*s|%zu|%d", record->facts.extra_groups, (int)groups.size,
                               groups.data, (int)description.size, description.data, record_size(record),
                               (int)secret_judge(&record->facts, &record->facts.digest, now));
    struct span node = secret_node_pattern(&record->facts);
    text = text_of("%s|%d%.*s", text, record->facts.any_node_name, (int)node.size, node.data);
    struct finding finding;
    for (size_t cursor = 0; findings_next(record, now, &cursor, &finding);)
        text = text_of("%s|%s:%u:%s", text, severity_name(finding.severity), finding.line, finding.message);
    return text;
}

TEST(a_record_reads_the_same_whether_or_not_it_shares_text)
{
    static const struct sample samples[] = {
        {0},
        {.expiration = "2030-02-01T00:00:00Z"},
        {.expiration = "2030-03-01T00:00:00Z"},
        {.expiration = ABSENT},
        {.groups = SAMPLE_GROUP},
        {.groups = SAMPLE_GROUP, .id = "ghijkl"},
        {.description = SAMPLE_GROUP},
        {.usage = "false"},
        {.created = "never"},
        {.node = "w-1"},
        {.node = "w-2"},
        {.node = ""},
    };
    size_t shared = 0;
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        for (size_t j = 0; j < COUNT_OF(samples); j++) {
            struct record *record = record_of(sample_json(samples[i]));
            struct record *other = record_of(sample_json(samples[j]));
            const char *plain = everything_in(record);
            record_share_text(record, other);
            shared += record->facts.extra_groups == other->facts.extra_groups;
            record_release(other);
            EXPECT_TEXT(everything_in(record), plain);
            record_release(record);
        }
    }
    EXPECT(shared > COUNT_OF(samples));
}

TEST(the_text_of_a_kubeadm_token_is_about_half_of_its_memory)
{
    struct record *record = SAMPLE_RECORD(.groups = "system:bootstrappers:kubeadm:default-node-token");
    EXPECT_EQUAL(record_size(record) - sizeof *record, 70);
    record_release(record);
}
