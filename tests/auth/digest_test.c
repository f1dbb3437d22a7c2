#include "auth/digest.h"

#include "support/sample.h"
#include "support/suite.h"

#include <openssl/evp.h>

int real_random(unsigned char *out, int size) __asm__("__real_RAND_priv_bytes");
int wrap_random(unsigned char *out, int size) __asm__("__wrap_RAND_priv_bytes");

static bool no_entropy;

int wrap_random(unsigned char *out, int size)
{
    return no_entropy ? 0 : real_random(out, size);
}

TEST(digests_depend_on_a_key_of_this_process)
{
    struct digest before;
    struct digest after;
    EXPECT(digest_compute(SPAN(SAMPLE_SECRET), &before));
    EXPECT(digest_choose_key());
    EXPECT(digest_compute(SPAN(SAMPLE_SECRET), &after));
    EXPECT(!digest_equal(&before, &after));
}

TEST(no_key_is_chosen_without_random_bytes)
{
    no_entropy = true;
    EXPECT(!digest_choose_key());
}

TEST(no_key_is_chosen_without_sha256)
{
    EXPECT(EVP_set_default_properties(NULL, "provider=none") == 1);
    EXPECT(!digest_choose_key());
}

TEST(a_secret_of_another_length_has_no_digest)
{
    EXPECT(!digest_compute(SPAN("0123456789abcde"), &(struct digest){0}));
    EXPECT(!digest_compute(SPAN("0123456789abcdef0"), &(struct digest){0}));
}
