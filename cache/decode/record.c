#include "cache/decode/record.h"

#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

struct record_text {
    atomic_uint holders;
    unsigned groups_size;
    unsigned description_size;
    unsigned size;
    char bytes[];
};

struct record *record_create(const struct secret *facts, struct span groups, struct span description,
                             struct span findings)
{
    size_t size = groups.size + 1 + description.size + findings.size;
    struct record *secret = malloc(sizeof *secret);
    struct record_text *text = secret ? malloc(sizeof *text + size) : NULL;
    if (!text) {
        free(secret);
        return NULL;
    }
    *secret = (struct record){.facts = *facts, .holders = 1, .text = text};
    secret->facts.extra_groups = text->bytes;
    *text = (struct record_text){1, (unsigned)groups.size, (unsigned)description.size, (unsigned)size};
    char *end = mempcpy(text->bytes, groups.data, groups.size);
    *end++ = '\0';
    end = mempcpy(end, description.data, description.size);
    memcpy(end, findings.data, findings.size);
    return secret;
}

static void release_text(struct record_text *text)
{
    if (atomic_fetch_sub(&text->holders, 1) == 1)
        free(text);
}

void record_share_text(struct record *secret, const struct record *other)
{
    if (!span_equal(record_groups(secret), record_groups(other)) ||
        !span_equal(record_description(secret), record_description(other)) ||
        !span_equal(record_packed_findings(secret), record_packed_findings(other)))
        return;
    atomic_fetch_add(&other->text->holders, 1);
    release_text(secret->text);
    secret->text = other->text;
    secret->facts.extra_groups = other->text->bytes;
}

struct record *record_hold(struct record *secret)
{
    atomic_fetch_add(&secret->holders, 1);
    return secret;
}

void record_release(struct record *secret)
{
    if (!secret || atomic_fetch_sub(&secret->holders, 1) > 1)
        return;
    release_text(secret->text);
    OPENSSL_cleanse(&secret->facts, sizeof secret->facts);
    free(secret);
}

struct span record_groups(const struct record *secret)
{
    return (struct span){secret->text->bytes, secret->text->groups_size};
}

struct span record_description(const struct record *secret)
{
    return (struct span){secret->text->bytes + secret->text->groups_size + 1, secret->text->description_size};
}

struct span record_packed_findings(const struct record *secret)
{
    size_t start = secret->text->groups_size + 1 + secret->text->description_size;
    return (struct span){secret->text->bytes + start, secret->text->size - start};
}

size_t record_size(const struct record *secret)
{
    return sizeof *secret + sizeof *secret->text + secret->text->size;
}

bool record_same_token(const struct record *a, const struct record *b)
{
    return a->facts.id == b->facts.id && a->facts.has_digest && b->facts.has_digest &&
           digest_equal(&a->facts.digest, &b->facts.digest);
}
