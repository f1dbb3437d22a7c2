#include "server/tls/deny_list.h"

#include "cache/decode/unicode.h"
#include "cache/fingerprint.h"

#include <gnutls/gnutls.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/x509.h>
#include <stdlib.h>
#include <string.h>

enum {
    ED448_SIGNATURE_SIZE = 114,
    RSA_LONGEST_SIGNATURE = 2048,
    RSA_MOST_LEADING_ZEROS = 8, /* A CA makes a signature with more once in 2^64. */
};

struct deny_list {
    size_t count;
    struct fingerprint sorted[];
};

static int compare_fingerprints(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct fingerprint));
}

static bool parse_fingerprint(struct span text, struct fingerprint *out)
{
    /* openssl x509 prints "sha256 Fingerprint=" first. */
    const char *equals = memchr(text.data, '=', text.size);
    if (equals)
        text = span_trim((struct span){equals + 1, text.size - (size_t)(equals + 1 - text.data)});
    char hex[3 * sizeof out->bytes] = "";
    size_t size = 0;
    if (text.size >= sizeof hex)
        return false;
    memcpy(hex, text.data, text.size);
    if (OPENSSL_hexstr2buf_ex(out->bytes, sizeof out->bytes, &size, hex, ':') != 1)
        return false;
    return size == sizeof out->bytes;
}

static struct span line_without_comment(struct span line)
{
    const char *hash = memchr(line.data, '#', line.size);
    if (hash)
        line.size = (size_t)(hash - line.data);
    return span_trim(line);
}

static void *deny_list_parse(const struct span *texts, struct problem *problem)
{
    struct span text = texts[0];
    span_take_prefix(&text, BYTE_ORDER_MARK);
    /* Each fingerprint takes at least two hex digits a byte. One more slot is for a line that fails. */
    size_t most = text.size / (2 * sizeof(struct fingerprint)) + 1;
    struct deny_list *list = calloc(1, sizeof *list + most * sizeof(struct fingerprint));
    if (!list) {
        problem_no_memory(problem);
        return NULL;
    }
    struct splitter lines = span_split(text, '\n');
    struct span line;
    for (unsigned number = 1; splitter_next(&lines, &line); number++) {
        struct span entry = line_without_comment(line);
        if (entry.size == 0)
            continue;
        if (!parse_fingerprint(entry, &list->sorted[list->count])) {
            problem_at(problem, number,
                       "expected a SHA-256 fingerprint: 64 hex digits, with or without colons");
            free(list);
            return NULL;
        }
        list->count++;
    }
    qsort(list->sorted, list->count, sizeof *list->sorted, compare_fingerprints);
    return list;
}

const struct setting_type deny_list_type = {
    .kind = "deny-callers",
    .parse = deny_list_parse,
    .free = free,
};

/* Each lookup below returns true on an error, so that doubt refuses the caller. */

bool deny_list_names_exactly(const struct deny_list *list, struct span der)
{
    if (!list)
        return false;
    struct fingerprint fingerprint;
    if (!fingerprint_of(der, &fingerprint))
        return true;
    return bsearch(&fingerprint, list->sorted, list->count, sizeof fingerprint, compare_fingerprints) != NULL;
}

static bool certificate_is_listed(const struct deny_list *list, const X509 *certificate)
{
    unsigned char *der = NULL;
    int size = i2d_X509(certificate, &der);
    if (size <= 0)
        return true;
    bool listed = deny_list_names_exactly(list, (struct span){(const char *)der, (size_t)size});
    OPENSSL_free(der);
    return listed;
}

/* Replaces the certificate's signature, and looks the result up. */
static bool is_listed_with_bytes(const struct deny_list *list, X509 *certificate, unsigned char *signature,
                                 int size)
{
    /* OpenSSL has no setter for a certificate's signature. The certificate is our own copy. */
    const ASN1_BIT_STRING *bits;
    X509_get0_signature(&bits, NULL, certificate);
    if (!ASN1_BIT_STRING_set((ASN1_BIT_STRING *)bits, signature, size))
        return true;
    return certificate_is_listed(list, certificate);
}

static bool is_listed_with_signature(const struct deny_list *list, X509 *certificate,
                                     const ECDSA_SIG *signature)
{
    unsigned char *der = NULL;
    int size = i2d_ECDSA_SIG(signature, &der);
    if (size <= 0)
        return true;
    bool listed = is_listed_with_bytes(list, certificate, der, size);
    OPENSSL_free(der);
    return listed;
}

/* If (r, s) is a valid ECDSA signature, so is (r, n - s), where n is the order of the curve. Returns that
 * second signature for the caller to free, or NULL on an error. */
static ECDSA_SIG *ecdsa_negate_s(const ECDSA_SIG *signature, int curve)
{
    EC_GROUP *group = EC_GROUP_new_by_curve_name(curve);
    BIGNUM *r = BN_dup(ECDSA_SIG_get0_r(signature));
    BIGNUM *s = BN_new();
    ECDSA_SIG *negated = NULL;
    if (!group || !r || !s)
        goto out;
    if (!BN_sub(s, EC_GROUP_get0_order(group), ECDSA_SIG_get0_s(signature)))
        goto out;
    /* On a curve smaller than the signer's, n - s is negative and can't be encoded. Dropping the sign gives
     * a signature that is merely invalid. */
    BN_set_negative(s, 0);
    negated = ECDSA_SIG_new();
    if (!negated)
        goto out;
    (void)ECDSA_SIG_set0(negated, r, s); /* This takes ownership, and fails only on NULL. */
    r = NULL;
    s = NULL;
out:
    BN_free(r);
    BN_free(s);
    EC_GROUP_free(group);
    return negated;
}

static bool is_listed_with_either_s(const struct deny_list *list, X509 *certificate,
                                    const ECDSA_SIG *signature)
{
    /* The signature itself may have been encoded loosely, so look it up in strict DER too. */
    if (is_listed_with_signature(list, certificate, signature))
        return true;

    /* A certificate does not say which curve its issuer used, so try each that GnuTLS can verify. */
    static const int curves[] = {NID_X9_62_prime192v1, NID_secp224r1, NID_X9_62_prime256v1, NID_secp384r1,
                                 NID_secp521r1};
    for (size_t i = 0; i < COUNT_OF(curves); i++) {
        ECDSA_SIG *negated = ecdsa_negate_s(signature, curves[i]);
        if (!negated)
            return true;
        bool listed = is_listed_with_signature(list, certificate, negated);
        ECDSA_SIG_free(negated);
        if (listed)
            return true;
    }
    return false;
}

/* DSA and ECDSA signatures are encoded alike, as two integers. */
static bool is_listed_as_integer_pair(const struct deny_list *list, X509 *certificate,
                                      const ASN1_BIT_STRING *bits)
{
    const unsigned char *der = ASN1_STRING_get0_data(bits);
    ECDSA_SIG *signature = d2i_ECDSA_SIG(NULL, &der, ASN1_STRING_length(bits));
    if (!signature)
        return true;
    bool listed = is_listed_with_either_s(list, certificate, signature);
    ECDSA_SIG_free(signature);
    return listed;
}

/* An RSA signature is a number, which leading zeros don't change. */
static bool is_listed_with_any_padding(const struct deny_list *list, X509 *certificate,
                                       const ASN1_BIT_STRING *bits)
{
    const unsigned char *number = ASN1_STRING_get0_data(bits);
    int size = ASN1_STRING_length(bits);
    while (size > 0 && number[0] == 0) {
        number++;
        size--;
    }
    if (size == 0 || size > RSA_LONGEST_SIGNATURE)
        return true;
    unsigned char padded[RSA_MOST_LEADING_ZEROS + RSA_LONGEST_SIGNATURE] = {0};
    memcpy(padded + RSA_MOST_LEADING_ZEROS, number, (size_t)size);
    for (int zeros = 0; zeros <= RSA_MOST_LEADING_ZEROS; zeros++)
        if (is_listed_with_bytes(list, certificate, padded + RSA_MOST_LEADING_ZEROS - zeros, size + zeros))
            return true;
    return false;
}

/* The last byte of an Ed448 signature is always zero, and Nettle 3.8 does not look at it. */
static bool ed448_signature_is_altered(const ASN1_BIT_STRING *bits)
{
    if (ASN1_STRING_length(bits) != ED448_SIGNATURE_SIZE)
        return true;
    return ASN1_STRING_get0_data(bits)[ED448_SIGNATURE_SIZE - 1] != 0;
}

/* GnuTLS is asked because it verifies the chain, and knows algorithms that OpenSSL can't classify. */
static gnutls_pk_algorithm_t signer_key_type(const X509_ALGOR *algorithm)
{
    char oid[128];
    if (OBJ_obj2txt(oid, sizeof oid, algorithm->algorithm, 1) <= 0)
        return GNUTLS_PK_UNKNOWN;
    return gnutls_sign_get_pk_algorithm(gnutls_oid_to_sign(oid));
}

/* A fingerprint covers bytes that the CA did not sign, and the holder can change those without making the
 * certificate invalid. So this looks up each form in which the CA could have issued it. It changes the
 * certificate as it goes. */
static bool is_listed_in_any_form(const struct deny_list *list, X509 *certificate)
{
    /* Restore the unsigned copy of the algorithm from the signed one, and encode the whole in strict DER. */
    const ASN1_BIT_STRING *bits;
    const X509_ALGOR *algorithm;
    X509_get0_signature(&bits, &algorithm, certificate);
    if (!X509_ALGOR_copy((X509_ALGOR *)algorithm, X509_get0_tbs_sigalg(certificate)))
        return true;
    if (certificate_is_listed(list, certificate))
        return true;

    switch (signer_key_type(algorithm)) {
    case GNUTLS_PK_ECDSA:
    case GNUTLS_PK_DSA:
        return is_listed_as_integer_pair(list, certificate, bits);
    case GNUTLS_PK_RSA:
    case GNUTLS_PK_RSA_PSS:
        return is_listed_with_any_padding(list, certificate, bits);
    case GNUTLS_PK_EDDSA_ED448:
        return ed448_signature_is_altered(bits);
    case GNUTLS_PK_EDDSA_ED25519:
    case GNUTLS_PK_GOST_01:
    case GNUTLS_PK_GOST_12_256:
    case GNUTLS_PK_GOST_12_512:
        /* These have a fixed size and only one valid form. */
        return false;
    default:
        /* Nothing is known of this algorithm's other forms. */
        return true;
    }
}

bool deny_list_names(const struct deny_list *list, struct span der)
{
    if (!list || list->count == 0)
        return false;
    if (deny_list_names_exactly(list, der))
        return true;

    const unsigned char *bytes = (const unsigned char *)der.data;
    X509 *certificate = d2i_X509(NULL, &bytes, (long)der.size);
    bool listed = true;
    if (certificate)
        listed = is_listed_in_any_form(list, certificate);
    X509_free(certificate);
    ERR_clear_error();
    return listed;
}
