#include "auth/base/printable.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistr.h>

enum {
    ID_LENGTH = 6,
    SECRET_LENGTH = 16,
    ESCAPE_SIZE = 16,
};

static bool is_invisible(uint32_t point)
{
    static const uint32_t ranges[][2] = {{0x80, 0xa0},     {0x61c, 0x61c},   {0x200b, 0x200f},
                                         {0x2028, 0x202e}, {0x2060, 0x206f}, {0xfeff, 0xfeff}};
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (point >= ranges[i][0] && point <= ranges[i][1])
            return true;
    return false;
}

/* Takes one character, and returns it or its escape. */
static struct span take_character(struct span *input, char escape[ESCAPE_SIZE])
{
    unsigned char byte = (unsigned char)input->data[0];
    ucs4_t point = 0;
    int decoded = u8_mbtoucr(&point, (const uint8_t *)input->data, input->size);
    size_t length = decoded > 1 ? (size_t)decoded : 0;
    struct span character = {input->data, length > 0 ? length : 1};
    *input = (struct span){input->data + character.size, input->size - character.size};

    if (byte == '\n')
        return SPAN("\\n");
    if (length > 0 && is_invisible(point))
        (void)snprintf(escape, ESCAPE_SIZE, "\\u%04x", point);
    else if (length == 0 && (byte < ' ' || byte > '~'))
        (void)snprintf(escape, ESCAPE_SIZE, "\\x%02x", byte);
    else
        return character;
    return span_of(escape);
}

void printable_write(char *out, size_t size, struct span input, enum concealment concealment)
{
    static const char cut[] = "...";
    size_t used = 0;
    bool after_id = false;
    while (input.size > 0) {
        char escape[ESCAPE_SIZE];
        struct span piece = span_take_while(&input, is_letter_or_digit);
        if (piece.size == 0) {
            piece = take_character(&input, escape);
            after_id = after_id && span_is(piece, ".");
        } else {
            bool conceal = piece.size >= SECRET_LENGTH && (after_id || concealment == CONCEAL_LONG_RUNS);
            after_id = piece.size >= ID_LENGTH;
            piece = conceal ? SPAN("[hidden]") : piece;
        }
        if (piece.size > size - sizeof cut - used) {
            memcpy(out + used, cut, sizeof cut);
            return;
        }
        memcpy(out + used, piece.data, piece.size);
        used += piece.size;
    }
    out[used] = '\0';
}

void printable_format(char *out, size_t size, const char *format, va_list arguments)
{
    /* Longer than any result, so that a token is hidden before the text is cut. */
    char raw[4 * KIB];
    (void)vsnprintf(raw, sizeof raw, format, arguments);
    printable_write(out, size, span_of(raw), CONCEAL_TOKENS);
}

struct excerpt excerpt_of(struct span value)
{
    struct excerpt excerpt;
    printable_write(excerpt.text, sizeof excerpt.text, value, CONCEAL_LONG_RUNS);
    return excerpt;
}

/* Letters alone, so not a secret's base64; and no 16 in lower case, so not a secret within a word. */
static bool is_camel_case(const char *key)
{
    size_t run = 0;
    for (; is_letter_or_digit(*key) && !is_digit(*key) && run < SECRET_LENGTH; key++)
        run = is_lower_or_digit(*key) ? run + 1 : 0;
    return *key == '\0' && run < SECRET_LENGTH;
}

struct excerpt excerpt_of_key(const char *key)
{
    struct excerpt excerpt;
    printable_write(excerpt.text, sizeof excerpt.text, span_of(key),
                    is_camel_case(key) ? CONCEAL_TOKENS : CONCEAL_LONG_RUNS);
    return excerpt;
}
