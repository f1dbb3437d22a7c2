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
    return OPENSSL_hexstr2buf_ex(out->bytes, sizeof out->bytes, &size, hex, ':') == 1 &&
           size == sizeof out->bytes;
}

static void *parse_list(const struct span *texts, struct problem *problem)
{
    struct span text = texts[0];
    span_take_prefix(&text, BYTE_ORDER_MARK);
    size_t most = text.size / (2 * sizeof(struct fingerprint)) + 1;
    struct deny_list *list = calloc(1, sizeof *list + most * sizeof(struct fingerprint));
    if (!list) {
        problem_no_memory(problem);
        return NULL;
    }
    struct splitter lines = span_split(text, '\n');
    struct span line;
    for (unsigned number = 1; splitter_next(&lines, &line); number++) {
        struct splitter comment = span_split(line, '#');
        if (!splitter_next(&comment, &line) || span_trim(line).size == 0)
            continue;
        if (!parse_fingerprint(span_trim(line), &list->sorted[list->count++])) {
            problem_at(problem, number,
                       "expected a SHA-256 fingerprint: 64 hex digits, with or without colons");
            free(list);
            return NULL;
        }
    }
    qsort(list->sorted, list->count, sizeof *list->sorted, compare_fingerprints);
    return list;
}

const struct setting_type deny_list_type = {"deny-callers", parse_list, free};

static bool names_encoding(const struct deny_list *list, const unsigned char *der, size_t size)
{
    struct fingerprint fingerprint;
    return !fingerprint_of((struct span){(const char *)der, size}, &fingerprint) ||
           bsearch(&fingerprint, list->sorted, list->count, sizeof fingerprint, compare_fingerprints);
}

static bool names_certificate(const struct deny_list *list, const X509 *certificate)
{
    unsigned char *der = NULL;
    int size = i2d_X509(certificate, &der);
    bool named = size <= 0 || names_encoding(list, der, (size_t)size);
    OPENSSL_free(der);
    return named;
}

/* With the signature (r, s) where curve is NID_undef, else (r, n - s) for that curve's order n. */
static bool names_with_signature(const struct deny_list *list, X509 *certificate, ASN1_BIT_STRING *bits,
                                 const ECDSA_SIG *signature, int curve)
{
    EC_GROUP *group = curve != NID_undef ? EC_GROUP_new_by_curve_name(curve) : NULL;
    BIGNUM *r = BN_dup(ECDSA_SIG_get0_r(signature));
    BIGNUM *s = BN_dup(ECDSA_SIG_get0_s(signature));
    ECDSA_SIG *twin = ECDSA_SIG_new();
    unsigned char *der = NULL;
    bool named = true;
    if (r && s && twin && (curve == NID_undef || (group && BN_sub(s, EC_GROUP_get0_order(group), s)))) {
        BN_set_negative(s, 0); /* on too small a curve; this twin is then merely invalid */
        (void)ECDSA_SIG_set0(twin, r, s);
        r = s = NULL;
        int size = i2d_ECDSA_SIG(twin, &der);
        named = size <= 0 || !ASN1_BIT_STRING_set(bits, der, size) || names_certificate(list, certificate);
    }
    OPENSSL_free(der);
    ECDSA_SIG_free(twin);
    BN_free(r);
    BN_free(s);
    EC_GROUP_free(group);
    return named;
}

/* A fingerprint covers bytes that the CA did not sign. The holder can encode those loosely, or swap an ECDSA
 * signature for its equally valid twin, so each form in which it could have been issued is looked up. */
static bool names_any_form(const struct deny_list *list, X509 *certificate)
{
    static const int curves[] = {NID_undef, NID_X9_62_prime256v1, NID_secp384r1, NID_secp521r1};
    const ASN1_BIT_STRING *bits;
    const X509_ALGOR *algorithm;
    X509_get0_signature(&bits, &algorithm, certificate);
    if (!X509_ALGOR_copy((X509_ALGOR *)algorithm, X509_get0_tbs_sigalg(certificate)) ||
        names_certificate(list, certificate))
        return true;
    int key_type = NID_undef;
    if (!OBJ_find_sigid_algs(X509_get_signature_nid(certificate), NULL, &key_type) || key_type != EVP_PKEY_EC)
        return false;
    const unsigned char *der = ASN1_STRING_get0_data(bits);
    ECDSA_SIG *signature = d2i_ECDSA_SIG(NULL, &der, ASN1_STRING_length(bits));
    bool named = signature == NULL;
    for (size_t i = 0; i < COUNT_OF(curves) && !named; i++)
        named = names_with_signature(list, certificate, (ASN1_BIT_STRING *)bits, signature, curves[i]);
    ECDSA_SIG_free(signature);
    return named;
}

bool deny_list_names(const struct deny_list *list, struct span der)
{
    if (!list || list->count == 0)
        return false;
    const unsigned char *bytes = (const unsigned char *)der.data;
    if (names_encoding(list, bytes, der.size))
        return true;
    X509 *certificate = d2i_X509(NULL, &bytes, (long)der.size);
    bool named = !certificate || names_any_form(list, certificate);
    X509_free(certificate);
    ERR_clear_error();
    return named;
}
