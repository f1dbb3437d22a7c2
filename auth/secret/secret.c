#include "auth/secret/secret.h"

#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

struct secret_text {
    atomic_uint holders;
    unsigned groups_size;
    unsigned description_size;
    unsigned size;
    char bytes[];
};

struct secret *secret_create(const struct secret_facts *facts, struct span groups, struct span description,
                             struct span findings)
{
    size_t size = groups.size + description.size + findings.size;
    struct secret *secret = malloc(sizeof *secret);
    struct secret_text *text = secret ? malloc(sizeof *text + size) : NULL;
    if (!text) {
        free(secret);
        return NULL;
    }
    *secret = (struct secret){*facts, 1, text};
    *text = (struct secret_text){1, (unsigned)groups.size, (unsigned)description.size, (unsigned)size};
    char *end = mempcpy(text->bytes, groups.data, groups.size);
    end = mempcpy(end, description.data, description.size);
    memcpy(end, findings.data, findings.size);
    return secret;
}

static void release_text(struct secret_text *text)
{
    if (atomic_fetch_sub(&text->holders, 1) == 1)
        free(text);
}

void secret_share_text(struct secret *secret, const struct secret *other)
{
    if (!span_equal(secret_groups(secret), secret_groups(other)) ||
        !span_equal(secret_description(secret), secret_description(other)) ||
        !span_equal(secret_packed_findings(secret), secret_packed_findings(other)))
        return;
    atomic_fetch_add(&other->text->holders, 1);
    release_text(secret->text);
    secret->text = other->text;
}

struct secret *secret_hold(struct secret *secret)
{
    atomic_fetch_add(&secret->holders, 1);
    return secret;
}

void secret_release(struct secret *secret)
{
    if (!secret || atomic_fetch_sub(&secret->holders, 1) > 1)
        return;
    release_text(secret->text);
    OPENSSL_cleanse(&secret->facts, sizeof secret->facts);
    free(secret);
}

struct span secret_groups(const struct secret *secret)
{
    return (struct span){secret->text->bytes, secret->text->groups_size};
}

struct span secret_description(const struct secret *secret)
{
    return (struct span){secret->text->bytes + secret->text->groups_size, secret->text->description_size};
}

struct span secret_packed_findings(const struct secret *secret)
{
    size_t start = secret->text->groups_size + secret->text->description_size;
    return (struct span){secret->text->bytes + start, secret->text->size - start};
}

size_t secret_size(const struct secret *secret)
{
    return sizeof *secret + sizeof *secret->text + secret->text->size;
}

bool secret_expired(const struct secret *secret, struct instant now)
{
    const struct secret_facts *facts = &secret->facts;
    return facts->expiration_valid && !facts->never_expires && now.micros >= facts->expires.micros;
}

bool secret_same_token(const struct secret *a, const struct secret *b)
{
    return a->facts.id == b->facts.id && a->facts.has_digest && b->facts.has_digest &&
           digest_equal(&a->facts.digest, &b->facts.digest);
}
