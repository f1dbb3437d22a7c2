/* Certificate requests, against OpenSSL's own reader of them, and node patterns. */
#include "cache/decode/csr.h"

#include "auth/pattern.h"
#include "fuzz.h"

#include <openssl/err.h>
#include <openssl/x509.h>

static void append_base64(struct buffer *out, struct span bytes)
{
    size_t size = (bytes.size + 2) / 3 * 4;
    unsigned char *text = buffer_extend(out, size + 1);
    REQUIRE(text);
    EVP_EncodeBlock(text, (const unsigned char *)bytes.data, (int)bytes.size);
    buffer_truncate(out, out->size - 1);
}

static struct csr_subject read_pem(struct span pem, struct buffer *name)
{
    struct buffer text = buffer_with_limit(MIB);
    struct csr_subject subject;
    append_base64(&text, pem);
    REQUIRE(csr_read_subject(buffer_span(&text), &subject, name));
    REQUIRE(subject.readable || subject.common_name_count == 0);
    buffer_free(&text);
    return subject;
}

/* d2i_X509_REQ also reads the parts that bootgate leaves opaque, so it may refuse. It must not disagree. */
static void require_same_subject(struct span der, const struct csr_subject *subject)
{
    const unsigned char *cursor = (const unsigned char *)der.data;
    X509_REQ *request = d2i_X509_REQ(NULL, &cursor, (long)der.size);
    ERR_clear_error();
    if (!request)
        return;
    const X509_NAME *name = X509_REQ_get_subject_name(request);
    size_t count = 0;
    for (int i = 0; i < X509_NAME_entry_count(name); i++) {
        const X509_NAME_ENTRY *entry = X509_NAME_get_entry(name, i);
        if (OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry)) != NID_commonName)
            continue;
        const ASN1_STRING *value = X509_NAME_ENTRY_get_data(entry);
        struct span text = {(const char *)ASN1_STRING_get0_data(value), (size_t)ASN1_STRING_length(value)};
        REQUIRE(count > 0 || span_equal(text, subject->common_name));
        count++;
    }
    REQUIRE(count == subject->common_name_count);
    X509_REQ_free(request);
}

static void check_as_der(struct span der)
{
    struct buffer pem = buffer_with_limit(MIB);
    struct buffer name = buffer_with_limit(KIB);
    buffer_append_text(&pem, "-----BEGIN CERTIFICATE REQUEST-----\n");
    append_base64(&pem, der);
    buffer_append_text(&pem, "\n-----END CERTIFICATE REQUEST-----\n");
    struct csr_subject subject = read_pem(buffer_span(&pem), &name);
    if (subject.readable)
        require_same_subject(der, &subject);
    buffer_free(&pem);
    buffer_free(&name);
}

/* A readable text has the four runs of five dashes of one block, and so no other block for Go to prefer. */
static void check_as_pem(struct span pem)
{
    struct buffer name = buffer_with_limit(KIB);
    size_t dashes = 0;
    for (size_t i = 0; i < pem.size; i++)
        dashes += pem.data[i] == '-';
    if (read_pem(pem, &name).readable)
        REQUIRE(dashes == 20 && !span_contains(pem, ':'));
    buffer_free(&name);
}

static void check_as_node_pattern(struct span pattern)
{
    if (!node_pattern_valid(pattern))
        return;
    REQUIRE(span_all(pattern, is_visible_ascii));
    REQUIRE(!span_contains(pattern, '"') && !span_contains(pattern, '\\'));
    REQUIRE(node_pattern_matches(pattern, pattern) == node_pattern_is_exact(pattern));
    if (node_pattern_matches(pattern, SPAN("worker-1.example")))
        REQUIRE(!node_pattern_is_exact(pattern) || span_is(pattern, "worker-1.example"));
}

void fuzz_one(struct span input)
{
    check_as_der(input);
    check_as_pem(input);
    check_as_node_pattern(input);
}
