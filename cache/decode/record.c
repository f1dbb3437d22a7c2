/* One shortcut lives here: records with equal text can share one copy of it.
 *
 * The tokens that one tool makes have the same groups, description and findings. For a token with kubeadm's
 * group and no description that text is 70 bytes, beside a record of 72, so sharing about halves the memory
 * of a cluster with many tokens. tests/cache/decode/record_test.c shows that it changes no answer. */
#include "cache/decode/record.h"

#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(struct record) <= 72, "past 72 bytes, malloc takes 16 more for each token");

/* bytes holds the groups, a NUL, the description, the packed findings and then the node pattern, whose size
 * is in the record's facts. It never changes. */
struct record_text {
    atomic_uint holders;
    unsigned groups_size;
    unsigned description_size;
    unsigned findings_size;
    char bytes[];
};

static struct record_text *record_text_create(struct span groups, struct span description,
                                              struct span findings, struct span node_pattern)
{
    struct record_text *text =
        malloc(sizeof *text + groups.size + 1 + description.size + findings.size + node_pattern.size);
    if (!text)
        return NULL;
    atomic_init(&text->holders, 1);
    text->groups_size = (unsigned)groups.size;
    text->description_size = (unsigned)description.size;
    text->findings_size = (unsigned)findings.size;

    char *end = mempcpy(text->bytes, groups.data, groups.size);
    end = mempcpy(end, "", 1);
    end = mempcpy(end, description.data, description.size);
    end = mempcpy(end, findings.data, findings.size);
    memcpy(end, node_pattern.data, node_pattern.size);
    return text;
}

static void record_text_release(struct record_text *text)
{
    if (atomic_fetch_sub(&text->holders, 1) == 1)
        free(text);
}

/* facts.extra_groups points to the text's first byte, so a record needs no other pointer to it. */
static struct record_text *record_text_of(const struct record *record)
{
    return (void *)(record->facts.extra_groups - offsetof(struct record_text, bytes));
}

static void record_set_text(struct record *record, struct record_text *text)
{
    record->facts.extra_groups = text->bytes;
    struct span findings = record_packed_findings(record);
    record->facts.node_pattern = findings.data + findings.size;
}

struct record *record_create(const struct secret *facts, struct span groups, struct span description,
                             struct span findings)
{
    struct record *record = malloc(sizeof *record);
    if (!record)
        return NULL;
    struct record_text *text = record_text_create(groups, description, findings, secret_node_pattern(facts));
    if (!text) {
        free(record);
        return NULL;
    }
    *record = (struct record){.facts = *facts, .holders = 1};
    record_set_text(record, text);
    return record;
}

void record_share_text(struct record *record, const struct record *other)
{
    if (!span_equal(record_groups(record), record_groups(other)))
        return;
    if (!span_equal(record_description(record), record_description(other)))
        return;
    if (!span_equal(record_packed_findings(record), record_packed_findings(other)))
        return;
    if (!span_equal(secret_node_pattern(&record->facts), secret_node_pattern(&other->facts)))
        return;
    atomic_fetch_add(&record_text_of(other)->holders, 1);
    record_text_release(record_text_of(record));
    record_set_text(record, record_text_of(other));
}

struct record *record_hold(struct record *record)
{
    atomic_fetch_add(&record->holders, 1);
    return record;
}

void record_release(struct record *record)
{
    if (!record)
        return;
    if (atomic_fetch_sub(&record->holders, 1) > 1)
        return;
    record_text_release(record_text_of(record));
    OPENSSL_cleanse(&record->facts, sizeof record->facts);
    free(record);
}

struct span record_groups(const struct record *record)
{
    const struct record_text *text = record_text_of(record);
    return (struct span){text->bytes, text->groups_size};
}

struct span record_description(const struct record *record)
{
    const struct record_text *text = record_text_of(record);
    return (struct span){text->bytes + text->groups_size + 1, text->description_size};
}

struct span record_packed_findings(const struct record *record)
{
    struct span description = record_description(record);
    return (struct span){description.data + description.size, record_text_of(record)->findings_size};
}

size_t record_size(const struct record *record)
{
    const struct record_text *text = record_text_of(record);
    return sizeof *record + sizeof *text + text->groups_size + 1 + text->description_size +
           text->findings_size + record->facts.node_pattern_size;
}

bool record_same_token(const struct record *a, const struct record *b)
{
    if (a->facts.id != b->facts.id)
        return false;
    if (!a->facts.has_digest)
        return false;
    if (!b->facts.has_digest)
        return false;
    return digest_equal(&a->facts.digest, &b->facts.digest);
}
