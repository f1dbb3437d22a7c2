#include "auth/base/dns.h"

#include "support/suite.h"

TEST(a_label_is_lower_case_with_a_letter_or_digit_at_each_end)
{
    const char *good[] = {"a", "0", "kube-system", "a--0"};
    const char *bad[] = {"", "-", "-a", "a-", "A", "a.b", "a_b", "a b", "a\n", "\u00e9"};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        EXPECT_THAT(dns_label_valid(span_of(good[i])), "%s", good[i]);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        EXPECT_THAT(!dns_label_valid(span_of(bad[i])), "%s", bad[i]);
    EXPECT(!dns_label_valid(SPAN("a\0b")));
}

TEST(a_subdomain_is_labels_joined_by_single_dots)
{
    const char *good[] = {"a", "a.b", "cluster.x-k8s.io"};
    const char *bad[] = {"", ".", ".a", "a.", "a..b", "a.-b", "a-.b", "a.B"};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        EXPECT_THAT(dns_subdomain_valid(span_of(good[i])), "%s", good[i]);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        EXPECT_THAT(!dns_subdomain_valid(span_of(bad[i])), "%s", bad[i]);
}

TEST(a_label_has_at_most_63_characters_and_a_subdomain_253)
{
    EXPECT(dns_label_valid(span_of(repeated("a", 63))));
    EXPECT(!dns_label_valid(span_of(repeated("a", 64))));
    EXPECT(dns_subdomain_valid(span_of(repeated("a", 253))));
    EXPECT(!dns_subdomain_valid(span_of(repeated("a", 254))));
}
