#include "server/tls/recent_chains.h"

#include <gnutls/crypto.h>
#include <string.h>

/* Each size is hashed too, so that no two ways of splitting the same bytes have one key. */
static bool hash_certificate(gnutls_hash_hd_t hash, const gnutls_datum_t *certificate)
{
    if (gnutls_hash(hash, &certificate->size, sizeof certificate->size) < 0)
        return false;
    return gnutls_hash(hash, certificate->data, certificate->size) == 0;
}

bool chain_key_of(const gnutls_datum_t *chain, unsigned length, unsigned generation, struct chain_key *out)
{
    gnutls_hash_hd_t hash;
    if (gnutls_hash_init(&hash, GNUTLS_DIG_SHA256) < 0)
        return false;
    bool hashed = true;
    for (unsigned i = 0; i < length && hashed; i++)
        hashed = hash_certificate(hash, &chain[i]);
    gnutls_hash_deinit(hash, out->sha256);
    out->generation = generation;
    return hashed;
}

static size_t slot_of(const struct chain_key *key)
{
    return key->sha256[0] % RECENT_CHAIN_SLOTS;
}

void recent_chains_add(struct recent_chains *recent, const struct chain_key *key,
                       const struct identity *identity, struct instant now)
{
    recent->slots[slot_of(key)] = (struct recent_chain){.key = *key, .verified = now, .identity = *identity};
}

const struct identity *recent_chains_find(const struct recent_chains *recent, const struct chain_key *key,
                                          struct instant now)
{
    const struct recent_chain *chain = &recent->slots[slot_of(key)];
    if (memcmp(chain->key.sha256, key->sha256, sizeof key->sha256) != 0)
        return NULL;
    if (chain->key.generation != key->generation)
        return NULL;
    /* If the clock has been set back, the chain may not be valid yet. */
    if (now.micros < chain->verified.micros)
        return NULL;
    if (now.micros - chain->verified.micros >= RECENT_CHAIN_LIFETIME)
        return NULL;
    if (now.micros >= chain->identity.expires.micros)
        return NULL;
    return &chain->identity;
}
