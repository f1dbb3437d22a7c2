#include "cache/decode/csr.h"

#include "support/heap.h"
#include "support/suite.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <stdlib.h>

#define BEGIN "-----BEGIN CERTIFICATE REQUEST-----"
#define END "-----END CERTIFICATE REQUEST-----"
#define UNREADABLE "unreadable"

/* DER is built here as hexadecimal text. */
#define COMMON_NAME "0603550403"
#define ORGANIZATION "060355040a"
#define UTF8 "0c"
#define PRINTABLE "13"
#define VERSION "020100"
#define KEY_AND_ATTRIBUTES "3000a000"
#define SIGNATURE "3000030100"

static const char *element(const char *tag, const char *content)
{
    size_t size = strlen(content) / 2;
    if (size < 0x80)
        return text_of("%s%02zx%s", tag, size, content);
    if (size < 0x100)
        return text_of("%s81%02zx%s", tag, size, content);
    return text_of("%s82%04zx%s", tag, size, content);
}

static const char *attribute(const char *type, const char *tag, const char *value)
{
    return element("30", text_of("%s%s", type, element(tag, value)));
}

static const char *rdn(const char *tag, const char *value)
{
    return element("31", attribute(COMMON_NAME, tag, value));
}

static const char *request_of(const char *rdns)
{
    const char *info = element("30", text_of(VERSION "%s" KEY_AND_ATTRIBUTES, element("30", rdns)));
    return element("30", text_of("%s" SIGNATURE, info));
}

static const char *base64_of(struct span bytes)
{
    static unsigned char text[4 * CSR_LIMIT];
    EVP_EncodeBlock(text, (const unsigned char *)bytes.data, (int)bytes.size);
    return text_of("%s", (const char *)text);
}

static const char *body_of(const char *hex)
{
    static unsigned char der[CSR_LIMIT];
    size_t size;
    EXPECT(OPENSSL_hexstr2buf_ex(der, sizeof der, &size, hex, '\0'));
    return base64_of((struct span){(const char *)der, size});
}

static const char *read_base64(const char *text)
{
    struct buffer name = buffer_with_limit(KIB);
    struct csr_subject subject;
    EXPECT(csr_read_subject(span_of(text), &subject, &name));
    EXPECT_EQUAL(ERR_peek_error(), 0);
    const char *result = UNREADABLE;
    if (subject.readable)
        result = text_of("%zu %.*s", subject.common_name_count, (int)subject.common_name.size,
                         subject.common_name.data);
    buffer_free(&name);
    return result;
}

static const char *read_pem(const char *pem)
{
    return read_base64(base64_of(span_of(pem)));
}

static const char *pem_of(const char *hex)
{
    return text_of(BEGIN "\n%s\n" END "\n", body_of(hex));
}

static const char *read_rdns(const char *rdns)
{
    return read_pem(pem_of(request_of(rdns)));
}

TEST(a_signed_request_from_openssl_is_read)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509_REQ *request = X509_REQ_new();
    X509_NAME *subject = X509_REQ_get_subject_name(request);
    EXPECT(X509_NAME_add_entry_by_txt(subject, "O", MBSTRING_ASC, (const unsigned char *)"system:nodes", -1,
                                      -1, 0));
    EXPECT(X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, (const unsigned char *)"system:node:w-1",
                                      -1, -1, 0));
    EXPECT(X509_REQ_set_pubkey(request, key));
    EXPECT(X509_REQ_sign(request, key, EVP_sha256()));
    BIO *pem = BIO_new(BIO_s_mem());
    EXPECT(PEM_write_bio_X509_REQ(pem, request));
    char *data;
    long size = BIO_get_mem_data(pem, &data);
    EXPECT_TEXT(read_pem(text_of("%.*s", (int)size, data)), "1 system:node:w-1");
    BIO_free(pem);
    X509_REQ_free(request);
    EVP_PKEY_free(key);
}

TEST(common_names_are_counted_in_every_rdn)
{
    const char *a = attribute(COMMON_NAME, PRINTABLE, "61");
    EXPECT_TEXT(read_rdns(""), "0 ");
    EXPECT_TEXT(read_rdns(rdn(UTF8, "")), "1 ");
    EXPECT_TEXT(read_rdns(rdn("16", "61")), "1 a");
    EXPECT_TEXT(read_rdns(text_of("%s3100%s", rdn(UTF8, "61"), rdn(UTF8, "62"))), "2 a");
    EXPECT_TEXT(read_rdns(element("31", text_of("%s%s", a, attribute(COMMON_NAME, PRINTABLE, "62")))), "2 a");
    EXPECT_TEXT(read_rdns(element("31", text_of("%s%s", a, attribute(ORGANIZATION, UTF8, "c3a9")))), "1 a");
    EXPECT_TEXT(read_rdns(element("31", attribute("060455040300", UTF8, "61"))), "0 ");
}

TEST(a_common_name_that_go_would_convert_or_ignore_is_unreadable)
{
    const char *const values[][2] = {
        {"14", "61"}, {"1e", "0061"}, {"1c", "00000061"}, {"1a", "61"},     {"04", "61"},   {"80", "61"},
        {"05", ""},   {"01", "ff"},   {"2c", "0c0161"},   {UTF8, "610062"}, {UTF8, "610a"}, {UTF8, "c1a1"},
    };
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        const char *odd = rdn(values[i][0], values[i][1]);
        EXPECT_TEXT(read_rdns(odd), UNREADABLE);
        EXPECT_TEXT(read_rdns(text_of("%s%s", rdn(UTF8, "61"), odd)), UNREADABLE);
    }
}

TEST(anything_but_exact_der_is_unreadable)
{
    const char *const attributes[] = {
        "3009" COMMON_NAME "0c810161",     /* a length in more bytes than it needs */
        "3080" COMMON_NAME "0c01610000",   /* an indefinite length */
        "3009" COMMON_NAME "1f0c0161",     /* a tag in more bytes than it needs */
        "300b" COMMON_NAME "0c01610c0162", /* an extra member */
        "30090604558004030c0161",          /* a padded object identifier */
    };
    for (size_t i = 0; i < COUNT_OF(attributes); i++)
        EXPECT_TEXT(read_rdns(element("31", attributes[i])), UNREADABLE);

    const char *good = request_of(rdn(UTF8, "61"));
    EXPECT_TEXT(read_pem(pem_of(text_of("%s00", good))), UNREADABLE);
    for (int size = 0; size < (int)strlen(good); size += 2)
        EXPECT_TEXT(read_pem(pem_of(text_of("%.*s", size, good))), UNREADABLE);
}

TEST(the_text_must_be_one_plain_pem_block)
{
    const char *der = request_of(rdn(UTF8, "61"));
    const char *body = body_of(der);
    EXPECT_TEXT(read_pem(text_of(BEGIN "\n%s\n" END, body)), "1 a");
    EXPECT_TEXT(read_pem(text_of(BEGIN "\r\n%s\r\n" END "\r\n\r\n", body)), "1 a");

    const char *const frames[][2] = {
        {"junk\n" BEGIN "\n", "\n" END},
        {" " BEGIN "\n", "\n" END},
        {BEGIN, "\n" END},
        {BEGIN "\nKey: value\n\n", "\n" END},
        {BEGIN "\n", END},
        {BEGIN "\n", "\n" END "junk"},
        {BEGIN "\n", "\n"},
        {BEGIN "\n", "!\n" END},
        {BEGIN "\n" BEGIN "\n", "\n" END},
        {BEGIN "\n", text_of("\n" END "\n%s", pem_of(der))},
        {"-----BEGIN NEW CERTIFICATE REQUEST-----\n", "\n-----END NEW CERTIFICATE REQUEST-----"},
    };
    for (size_t i = 0; i < COUNT_OF(frames); i++)
        EXPECT_TEXT(read_pem(text_of("%s%s%s", frames[i][0], body, frames[i][1])), UNREADABLE);
    EXPECT_TEXT(read_base64(pem_of(der)), UNREADABLE);
    EXPECT_TEXT(read_base64(""), UNREADABLE);
}

TEST(a_request_or_a_name_past_its_limit_is_unreadable)
{
    const char *text = base64_of(span_of(pem_of(request_of(rdn(UTF8, "61")))));
    const char *longest = text_of("%s%s", text, repeated("\n", CSR_LIMIT - strlen(text)));
    EXPECT_TEXT(read_base64(longest), "1 a");
    EXPECT_TEXT(read_base64(text_of("%s\n", longest)), UNREADABLE);
    EXPECT_TEXT(read_rdns(rdn(UTF8, repeated("61", KIB + 1))), UNREADABLE);
}

static void read_short_of_memory(void)
{
    const char *text = base64_of(span_of(pem_of(request_of(rdn(UTF8, "61")))));
    struct buffer name = buffer_with_limit(KIB);
    struct csr_subject subject;
    faults_begin();
    bool had_memory = csr_read_subject(span_of(text), &subject, &name);
    bool struck = faults_end();
    EXPECT(had_memory || struck);
    EXPECT_EQUAL(subject.readable, had_memory);
    if (had_memory)
        EXPECT_SPAN(subject.common_name, "a");
    buffer_free(&name);
}

TEST(a_lack_of_memory_is_never_taken_for_a_bad_request)
{
    EXPECT_TEXT(read_rdns("00"), UNREADABLE); /* OpenSSL sets itself up at its first error. */
    fail_each_allocation("csr", HEAP_OWN | HEAP_OPENSSL, read_short_of_memory);
}
