#include "server/tls/recent_chains.h"

#include "support/suite.h"

#include <string.h>

static const struct instant verified = {1000 * HOUR};

static struct instant later(int64_t micros)
{
    return (struct instant){verified.micros + micros};
}

static struct chain_key key_of(const char *leaf, const char *issuer, unsigned generation)
{
    const gnutls_datum_t chain[] = {{(unsigned char *)leaf, (unsigned)strlen(leaf)},
                                    {(unsigned char *)issuer, (unsigned)strlen(issuer)}};
    struct chain_key key;
    EXPECT(chain_key_of(chain, COUNT_OF(chain), generation, &key));
    return key;
}

static void add_cluster(struct recent_chains *recent, struct chain_key key, const char *name,
                        int64_t lifetime)
{
    struct identity identity = identity_parse(span_of(text_of(IDENTITY_CLUSTERS "%s", name)));
    identity.expires = later(lifetime);
    recent_chains_add(recent, &key, &identity, verified);
}

static bool is_known(const struct recent_chains *recent, struct chain_key key, struct instant now)
{
    return recent_chains_find(recent, &key, now) != NULL;
}

TEST(only_the_same_bytes_under_the_same_settings_are_known)
{
    struct recent_chains recent = {0};
    EXPECT(!is_known(&recent, (struct chain_key){0}, (struct instant){0}));
    add_cluster(&recent, key_of("leaf", "issuer", 2), "east", HOUR);
    EXPECT(is_known(&recent, key_of("leaf", "issuer", 2), verified));
    EXPECT(!is_known(&recent, key_of("leaf", "issuer", 3), verified));
    EXPECT(!is_known(&recent, key_of("leaf", "other", 2), verified));
    EXPECT(!is_known(&recent, key_of("lea", "fissuer", 2), verified));
}

TEST(a_chain_is_known_for_a_minute_and_never_past_its_expiry)
{
    struct recent_chains recent = {0};
    struct chain_key key = key_of("leaf", "issuer", 1);
    add_cluster(&recent, key, "east", HOUR);
    EXPECT(!is_known(&recent, key, later(-1)));
    EXPECT(is_known(&recent, key, later(MINUTE - 1)));
    EXPECT(!is_known(&recent, key, later(MINUTE)));
    add_cluster(&recent, key, "east", SECOND);
    EXPECT(is_known(&recent, key, later(SECOND - 1)));
    EXPECT(!is_known(&recent, key, later(SECOND)));
}

TEST(chains_that_share_a_slot_never_get_each_others_identity)
{
    struct recent_chains recent = {0};
    const unsigned callers = 10 * RECENT_CHAIN_SLOTS;
    for (unsigned i = 0; i < callers; i++)
        add_cluster(&recent, key_of(text_of("leaf %u", i), "issuer", 1), text_of("c%u", i), HOUR);
    unsigned known = 0;
    for (unsigned i = 0; i < callers; i++) {
        struct chain_key key = key_of(text_of("leaf %u", i), "issuer", 1);
        const struct identity *identity = recent_chains_find(&recent, &key, verified);
        if (!identity)
            continue;
        known++;
        EXPECT_TEXT(identity_cluster(identity), text_of("c%u", i));
    }
    EXPECT_EQUAL(known, RECENT_CHAIN_SLOTS);
}
