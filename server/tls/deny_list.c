#include "server/tls/deny_list.h"

#include "cache/decode/unicode.h"
#include "cache/fingerprint.h"

#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/x509.h>
#include <stdlib.h>
#include <string.h>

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

static bool der_is_listed(const struct deny_list *list, struct span der)
{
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
    bool listed = der_is_listed(list, (struct span){(const char *)der, (size_t)size});
    OPENSSL_free(der);
    return listed;
}

/* Replaces the certificate's signature, and looks the result up. */
static bool is_listed_with_signature(const struct deny_list *list, X509 *certificate,
                                     const ECDSA_SIG *signature)
{
    unsigned char *der = NULL;
    int size = i2d_ECDSA_SIG(signature, &der);
    if (size <= 0)
        return true;
    /* OpenSSL has no setter for a certificate's signature. The certificate is our own copy. */
    const ASN1_BIT_STRING *bits;
    X509_get0_signature(&bits, NULL, certificate);
    int replaced = ASN1_BIT_STRING_set((ASN1_BIT_STRING *)bits, der, size);
    OPENSSL_free(der);
    if (!replaced)
        return true;
    return certificate_is_listed(list, certificate);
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

    /* A certificate does not say which curve its issuer used, so try each. */
    static const int curves[] = {NID_X9_62_prime256v1, NID_secp384r1, NID_secp521r1};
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

    /* Only an ECDSA signature has other forms. */
    int key_type = NID_undef;
    if (!OBJ_find_sigid_algs(X509_get_signature_nid(certificate), NULL, &key_type))
        return false;
    if (key_type != EVP_PKEY_EC)
        return false;

    const unsigned char *der = ASN1_STRING_get0_data(bits);
    ECDSA_SIG *signature = d2i_ECDSA_SIG(NULL, &der, ASN1_STRING_length(bits));
    if (!signature)
        return true;
    bool listed = is_listed_with_either_s(list, certificate, signature);
    ECDSA_SIG_free(signature);
    return listed;
}

bool deny_list_names(const struct deny_list *list, struct span der)
{
    if (!list || list->count == 0)
        return false;
    if (der_is_listed(list, der))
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
