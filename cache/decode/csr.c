/* The gate judges the name that this file reads, and Kubernetes signs the name that Go reads. The two must
 * never differ, so only the plainest form of a request is readable:
 *
 *   Go                                                  Here
 *   skips text and broken blocks before the first PEM   The text is one block, with no headers and nothing
 *   block, and ignores headers and later blocks.        around it but final white space.
 *   reads DER, and ignores the extra members of a       The bytes must be just what OpenSSL would write for
 *   sequence. OpenSSL also reads BER.                   what it read.
 *   converts some string types, and ignores a common    A common name is printable ASCII, in a type that
 *   name of any other type.                             holds ASCII as it is.
 *   takes the last common name, from any RDN.           All are counted, and join.c allows only one.
 */
#include "cache/decode/csr.h"

#include "cache/decode/base64.h"

#include <errno.h>
#include <openssl/asn1t.h>
#include <openssl/err.h>
#include <openssl/objects.h>

#define PEM_BEGIN "-----BEGIN CERTIFICATE REQUEST-----"
#define PEM_END "-----END CERTIFICATE REQUEST-----"

/* PKCS #10 (RFC 2986), with all but the subject left opaque. d2i_X509_REQ would also decode the public key,
 * which is slow in OpenSSL 3.0, and it keeps the bytes that it read, so writing them again proves nothing. */
typedef struct {
    ASN1_OBJECT *type;
    ASN1_TYPE *value;
} name_attribute;

typedef struct {
    ASN1_INTEGER *version;
    OPENSSL_STACK *subject; /* of RDNs, each a stack of name_attribute */
    ASN1_TYPE *public_key;
    ASN1_TYPE *attributes;
} request_info;

typedef struct {
    request_info *info;
    ASN1_TYPE *signature_algorithm;
    ASN1_TYPE *signature;
} signed_request;

/* clang-format off */
ASN1_SEQUENCE(name_attribute) = {
    ASN1_SIMPLE(name_attribute, type, ASN1_OBJECT),
    ASN1_SIMPLE(name_attribute, value, ASN1_ANY),
} static_ASN1_SEQUENCE_END(name_attribute)

ASN1_ITEM_TEMPLATE(rdn) = ASN1_EX_TEMPLATE_TYPE(ASN1_TFLG_SET_OF, 0, rdn, name_attribute)
static_ASN1_ITEM_TEMPLATE_END(rdn)

ASN1_SEQUENCE(request_info) = {
    ASN1_SIMPLE(request_info, version, ASN1_INTEGER),
    ASN1_SEQUENCE_OF(request_info, subject, rdn),
    ASN1_SIMPLE(request_info, public_key, ASN1_ANY),
    ASN1_SIMPLE(request_info, attributes, ASN1_ANY),
} static_ASN1_SEQUENCE_END(request_info)

ASN1_SEQUENCE(signed_request) = {
    ASN1_SIMPLE(signed_request, info, request_info),
    ASN1_SIMPLE(signed_request, signature_algorithm, ASN1_ANY),
    ASN1_SIMPLE(signed_request, signature, ASN1_ANY),
} static_ASN1_SEQUENCE_END(signed_request)

/* Finds the base64 text between the two marker lines. It can hold neither a header nor another marker,
 * since ":" and "-" are not base64. */
static bool find_pem_body(struct span pem, struct span *body)
/* clang-format on */
{
    if (!span_take_prefix(&pem, PEM_BEGIN))
        return false;
    span_take_prefix(&pem, "\r");
    if (!span_take_prefix(&pem, "\n"))
        return false;
    pem = span_trim(pem);
    if (!span_take_suffix(&pem, "\n" PEM_END))
        return false;
    *body = pem;
    return base64_valid(pem);
}

/* Whether der is the one DER encoding of the request, with nothing after it. */
static bool is_der_of_request(struct span der, const ASN1_VALUE *request)
{
    unsigned char *written = NULL;
    int size = ASN1_item_i2d(request, &written, ASN1_ITEM_rptr(signed_request));
    if (size <= 0)
        return false;
    bool same = span_equal(der, (struct span){(const char *)written, (size_t)size});
    OPENSSL_free(written);
    return same;
}

static bool is_printable_ascii(char byte)
{
    return byte == ' ' || is_visible_ascii(byte);
}

static bool read_ascii_string(const ASN1_TYPE *value, struct span *out)
{
    int type = ASN1_TYPE_get(value);
    if (type != V_ASN1_UTF8STRING && type != V_ASN1_PRINTABLESTRING && type != V_ASN1_IA5STRING)
        return false;
    const ASN1_STRING *string = value->value.asn1_string;
    *out = (struct span){(const char *)ASN1_STRING_get0_data(string), (size_t)ASN1_STRING_length(string)};
    return span_all(*out, is_printable_ascii);
}

/* The common name in the result is borrowed from info. */
static struct csr_subject subject_of_request(const request_info *info)
{
    struct csr_subject subject = {.readable = true, .common_name = SPAN("")};
    for (int i = 0; i < OPENSSL_sk_num(info->subject); i++) {
        const OPENSSL_STACK *rdn = OPENSSL_sk_value(info->subject, i);
        for (int j = 0; j < OPENSSL_sk_num(rdn); j++) {
            const name_attribute *attribute = OPENSSL_sk_value(rdn, j);
            if (OBJ_cmp(attribute->type, OBJ_nid2obj(NID_commonName)) != 0)
                continue;
            struct span text;
            if (!read_ascii_string(attribute->value, &text))
                return (struct csr_subject){0};
            if (subject.common_name_count == 0)
                subject.common_name = text;
            subject.common_name_count++;
        }
    }
    return subject;
}

/* Leaves *out as it is unless the subject is readable. False only when memory has run out. */
static bool read_der_subject(struct span der, struct csr_subject *out, struct buffer *name)
{
    /* OpenSSL's error codes don't always tell a lack of memory from bad input, but malloc sets errno. */
    errno = 0;
    const unsigned char *cursor = (const unsigned char *)der.data;
    ASN1_VALUE *request = ASN1_item_d2i(NULL, &cursor, (long)der.size, ASN1_ITEM_rptr(signed_request));
    bool is_der = false;
    if (request)
        is_der = is_der_of_request(der, request);
    bool had_memory = errno != ENOMEM;
    if (!is_der)
        goto out;

    struct csr_subject subject = subject_of_request(((const signed_request *)request)->info);
    if (!subject.readable)
        goto out;
    buffer_append_span(name, subject.common_name);
    had_memory = name->fault != BUFFER_NO_MEMORY;
    if (!buffer_ok(name))
        goto out;
    subject.common_name = buffer_span(name);
    *out = subject;

out:
    ASN1_item_free(request, ASN1_ITEM_rptr(signed_request));
    ERR_clear_error();
    return had_memory;
}

bool csr_read_subject(struct span base64_request, struct csr_subject *out, struct buffer *name)
{
    *out = (struct csr_subject){0};
    if (base64_request.size > CSR_LIMIT)
        return true;
    if (!base64_valid(base64_request))
        return true;

    bool had_memory = false;
    struct buffer pem = buffer_with_limit(CSR_LIMIT);
    struct buffer der = buffer_with_limit(CSR_LIMIT);
    base64_decode(base64_request, &pem);
    if (!buffer_ok(&pem))
        goto out;

    struct span body;
    if (!find_pem_body(buffer_span(&pem), &body)) {
        had_memory = true;
        goto out;
    }
    base64_decode(body, &der);
    if (!buffer_ok(&der))
        goto out;
    had_memory = read_der_subject(buffer_span(&der), out, name);

out:
    buffer_free(&pem);
    buffer_free(&der);
    return had_memory;
}
