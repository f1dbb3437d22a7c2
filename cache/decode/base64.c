#include "cache/decode/base64.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>

static bool is_ignored(char byte)
{
    return byte == '\r' || byte == '\n';
}

/* OpenSSL's decoder is laxer about white space and padding than an API server is. */
bool base64_valid(struct span text)
{
    size_t symbols = 0;
    size_t padding = 0;
    for (size_t i = 0; i < text.size; i++) {
        char byte = text.data[i];
        if (byte == '=')
            padding++;
        else if (padding == 0 && (is_letter_or_digit(byte) || byte == '+' || byte == '/'))
            symbols++;
        else if (!is_ignored(byte))
            return false;
    }
    return padding <= 2 && (symbols + padding) % 4 == 0;
}

void base64_decode(struct span text, struct buffer *out)
{
    unsigned char symbols[4];
    unsigned char bytes[3];
    size_t filled = 0;
    size_t padding = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (is_ignored(text.data[i]))
            continue;
        padding += text.data[i] == '=';
        symbols[filled++] = (unsigned char)text.data[i];
        if (filled == sizeof symbols) {
            (void)EVP_DecodeBlock(bytes, symbols, sizeof symbols);
            buffer_append(out, bytes, sizeof bytes - padding);
            filled = 0;
        }
    }
    OPENSSL_cleanse(symbols, sizeof symbols);
    OPENSSL_cleanse(bytes, sizeof bytes);
}
