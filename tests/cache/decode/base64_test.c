#include "cache/decode/base64.h"

#include "support/suite.h"

#include <openssl/evp.h>

TEST(base64_is_as_strict_as_go)
{
    const char *good[] = {"", "YQ==", "YWI=", "YWJj", "+/+/", "Y\r\nQ=\n=\n", "YR=="};
    const char *bad[] = {"YQ", "YQ=", "Y===", "====", "YQ==YQ==", "YW Jj", "YWJj\t", "-_-_", "YWJj=", "=YWJ"};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        EXPECT_THAT(base64_valid(span_of(good[i])), "%s", good[i]);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        EXPECT_THAT(!base64_valid(span_of(bad[i])), "%s", bad[i]);
}

TEST(any_bytes_come_back_wherever_the_text_is_wrapped)
{
    for (int size = 0; size < 200; size++) {
        unsigned char bytes[200];
        char text[300];
        for (int i = 0; i < size; i++)
            bytes[i] = (unsigned char)random_below(256);
        int cut = (int)random_below((uint32_t)EVP_EncodeBlock((unsigned char *)text, bytes, size) + 1);
        struct span wrapped = span_of(text_of("%.*s\r\n%s", cut, text, text + cut));
        struct buffer decoded = buffer_with_limit(KIB);
        EXPECT(base64_valid(wrapped));
        base64_decode(wrapped, &decoded);
        EXPECT(span_equal(buffer_span(&decoded), (struct span){(char *)bytes, (size_t)size}));
        buffer_free(&decoded);
    }
}
