/* Certificate chains that were accepted a moment ago. In a join storm an API server opens hundreds of
 * connections with one chain, and verifying it again is a third of the cost of each.
 * The handshake still proves on every connection that the caller holds the key. A table is for one thread. */
#pragma once

#include "server/tls/identity.h"

#define RECENT_CHAIN_LIFETIME MINUTE

enum {
    RECENT_CHAIN_SLOTS = 64
};

/* The bytes of a whole chain, and the settings that it is judged by. */
struct chain_key {
    unsigned char sha256[32];
    unsigned generation;
};

/* This starts zeroed. A caller that pushes another's chain out costs it only the plain verification. */
struct recent_chains {
    struct recent_chain {
        struct chain_key key;
        struct instant verified;
        struct identity identity;
    } slots[RECENT_CHAIN_SLOTS];
};

MUST_CHECK bool chain_key_of(const gnutls_datum_t *chain, unsigned length, unsigned generation,
                             struct chain_key *out);

/* Call this only for a chain that has just been verified and accepted. */
void recent_chains_add(struct recent_chains *recent, const struct chain_key *key,
                       const struct identity *identity, struct instant now);

/* Returns NULL unless the chain was accepted under the same settings, and is still valid. */
const struct identity *recent_chains_find(const struct recent_chains *recent, const struct chain_key *key,
                                          struct instant now);
