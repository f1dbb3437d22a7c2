#include "cache/decode/base64.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

static bool is_line_break(char byte)
{
    return byte == '\r' || byte == '\n';
}

static bool is_base64_symbol(char byte)
{
    return is_letter_or_digit(byte) || byte == '+' || byte == '/';
}

/* OpenSSL's decoder is laxer about white space and padding than an API server is. */
bool base64_valid(struct span text)
{
    size_t symbols = 0;
    size_t padding = 0;
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        if (is_line_break(byte))
            continue;
        if (byte == '=') {
            padding++;
            continue;
        }
        if (!is_base64_symbol(byte))
            return false;
        /* Padding may come only at the end. */
        if (padding > 0)
            return false;
        symbols++;
    }
    if (padding > 2)
        return false;
    return (symbols + padding) % 4 == 0;
}

/* Decodes four symbols at a time, because EVP_DecodeBlock can't skip line breaks. It decodes each "=" as a
 * zero byte, which is left out. */
void base64_decode(struct span text, struct buffer *out)
{
    unsigned char symbols[4];
    unsigned char bytes[3];
    size_t filled = 0;
    size_t padding = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (is_line_break(text.data[i]))
            continue;
        if (text.data[i] == '=')
            padding++;
        symbols[filled] = (unsigned char)text.data[i];
        filled++;
        if (filled == sizeof symbols) {
            (void)EVP_DecodeBlock(bytes, symbols, sizeof symbols);
            buffer_append(out, bytes, sizeof bytes - padding);
            filled = 0;
        }
    }
    OPENSSL_cleanse(symbols, sizeof symbols);
    OPENSSL_cleanse(bytes, sizeof bytes);
}
