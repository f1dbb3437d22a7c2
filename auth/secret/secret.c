#include "auth/secret/secret.h"

#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

struct secret *secret_create(const struct secret_facts *facts, struct span groups, struct span description,
                             struct span findings)
{
    struct secret *secret = malloc(sizeof *secret + groups.size + description.size + findings.size);
    if (!secret)
        return NULL;
    secret->facts = *facts;
    atomic_init(&secret->holders, 1);
    secret->groups_size = (unsigned)groups.size;
    secret->description_size = (unsigned)description.size;
    secret->findings_size = (unsigned)findings.size;
    char *end = mempcpy(secret->text, groups.data, groups.size);
    end = mempcpy(end, description.data, description.size);
    memcpy(end, findings.data, findings.size);
    return secret;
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
    OPENSSL_cleanse(&secret->facts, sizeof secret->facts);
    free(secret);
}

struct span secret_groups(const struct secret *secret)
{
    return (struct span){secret->text, secret->groups_size};
}

struct span secret_description(const struct secret *secret)
{
    return (struct span){secret->text + secret->groups_size, secret->description_size};
}

struct span secret_packed_findings(const struct secret *secret)
{
    return (struct span){secret->text + secret->groups_size + secret->description_size,
                         secret->findings_size};
}

size_t secret_size(const struct secret *secret)
{
    return sizeof *secret + secret->groups_size + secret->description_size + secret->findings_size;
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
