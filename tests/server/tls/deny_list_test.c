#include "server/tls/deny_list.h"

#include "support/certificate.h"
#include "support/heap.h"
#include "support/suite.h"

#include <openssl/ec.h>
#include <openssl/sha.h>
#include <openssl/x509.h>

static struct deny_list *list;
static struct problem problem;

static bool parses(const char *text)
{
    deny_list_type.free(list);
    list = deny_list_type.parse((struct span[]){span_of(text)}, &problem);
    return list;
}

static const char *fingerprint_of(struct span der, bool as_openssl_prints)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)der.data, der.size, digest);
    const char *text = as_openssl_prints ? "sha256 Fingerprint=" : "";
    for (size_t i = 0; i < sizeof digest; i++)
        text = as_openssl_prints ? text_of("%s%s%02X", text, i > 0 ? ":" : "", digest[i])
                                 : text_of("%s%02x", text, digest[i]);
    return text;
}

TEST(fingerprints_are_found_in_either_spelling_among_comments)
{
    struct span first = pair_create("P-256").der;
    struct span second = pair_create(NULL).der;
    EXPECT(parses(text_of("\xef\xbb\xbf# lost\r\n\r\n%s # why\r\n%s\n  %s", fingerprint_of(first, true),
                          repeated("f", 64), fingerprint_of(second, false))));
    EXPECT(deny_list_names(list, first) && deny_list_names(list, second));
    EXPECT(!deny_list_names(list, pair_create("P-256").der) && !deny_list_names(list, pair_create(NULL).der));
    EXPECT(deny_list_names(list, SPAN("not a certificate")));
    EXPECT(parses("# none") && !deny_list_names(list, first) && !deny_list_names(NULL, first));
}

TEST(a_line_that_is_no_sha256_fingerprint_is_an_error_with_its_number)
{
    const char *bad[] = {repeated("a", 63),     repeated("a", 65),
                         repeated("a", 66),     repeated("a", 40),
                         repeated("g", 64),     repeated("a", 500),
                         "sha256 Fingerprint=", text_of("%s %s", repeated("a", 64), repeated("b", 64))};
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        EXPECT_THAT(!parses(text_of("%s\n%s", repeated("0", 64), bad[i])) && problem.line == 2, "%s", bad[i]);
}

/* What a holder can make without the CA: (r, n - s) verifies just as (r, s) does. */
static struct span twin_of(struct span der, const char *curve)
{
    const unsigned char *in = (const unsigned char *)der.data;
    X509 *certificate = d2i_X509(NULL, &in, (long)der.size);
    const ASN1_BIT_STRING *bits;
    X509_get0_signature(&bits, NULL, certificate);
    in = ASN1_STRING_get0_data(bits);
    ECDSA_SIG *signature = d2i_ECDSA_SIG(NULL, &in, ASN1_STRING_length(bits));
    EC_GROUP *group = EC_GROUP_new_by_curve_name(EC_curve_nist2nid(curve));
    BIGNUM *s = (BIGNUM *)ECDSA_SIG_get0_s(signature);
    EXPECT(BN_sub(s, EC_GROUP_get0_order(group), s));
    unsigned char *bytes = (unsigned char *)repeated(" ", 2 * KIB);
    int size = i2d_ECDSA_SIG(signature, &(unsigned char *){bytes});
    EXPECT(ASN1_BIT_STRING_set((ASN1_BIT_STRING *)bits, bytes, size));
    EXPECT(X509_verify(certificate, X509_get0_pubkey(certificate)) == 1);
    struct span twin = {(char *)bytes, (size_t)i2d_X509(certificate, &(unsigned char *){bytes})};
    EXPECT(!span_equal(twin, der));
    EC_GROUP_free(group);
    ECDSA_SIG_free(signature);
    X509_free(certificate);
    return twin;
}

TEST(a_certificate_is_still_denied_with_its_twin_ecdsa_signature)
{
    const char *curves[] = {"P-192", "P-224", "P-256", "P-384", "P-521"};
    for (size_t i = 0; i < 4 * COUNT_OF(curves); i++) {
        const char *curve = curves[i % COUNT_OF(curves)];
        struct span der = pair_create(curve).der;
        EXPECT(parses(fingerprint_of(der, false)));
        EXPECT_THAT(deny_list_names(list, twin_of(der, curve)), "%s", curve);
        EXPECT(!deny_list_names(list, twin_of(pair_create(curve).der, curve)));
    }
}

TEST(a_certificate_is_still_denied_with_its_length_spelled_loosely)
{
    struct span der = pair_create("P-384").der;
    EXPECT(span_take_prefix(&(struct span){der.data, der.size}, "\x30\x82"));
    char *loose = (char *)repeated(" ", der.size + 1);
    memcpy(mempcpy(loose, "\x30\x83\x00", 3), der.data + 2, der.size - 2);
    EXPECT(parses(fingerprint_of(der, false)) && deny_list_names(list, (struct span){loose, der.size + 1}));
    EXPECT(parses(repeated("0", 64)) && !deny_list_names(list, (struct span){loose, der.size + 1}));
}

static struct span twin;

static void look_up_short_of_memory(void)
{
    faults_begin();
    EXPECT(deny_list_names(list, twin));
    faults_end();
}

TEST(short_of_memory_a_denied_certificate_is_still_denied)
{
    struct span der = pair_create("P-256").der;
    twin = twin_of(der, "P-256");
    EXPECT(parses(fingerprint_of(der, false)));
    fail_each_allocation("deny list", HEAP_OWN | HEAP_OPENSSL, look_up_short_of_memory);
}
