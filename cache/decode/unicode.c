/* This uses libunistring and not iconv, whose UTF-16 is a module that a small image lacks. */
#include "cache/decode/unicode.h"

#include <unistr.h>

enum {
    REPLACEMENT_CHARACTER = 0xfffd,
    BYTE_ORDER_CHARACTER = 0xfeff,
    LONGEST_UTF8_CHARACTER = 4,
};

enum encoding {
    ENCODING_UTF8,
    ENCODING_UTF16_LITTLE_ENDIAN,
    ENCODING_UTF16_BIG_ENDIAN,
};

bool utf8_is_valid(struct span text)
{
    return u8_check((const uint8_t *)text.data, text.size) == NULL;
}

static enum encoding take_byte_order_mark(struct span *file)
{
    if (span_take_prefix(file, "\xff\xfe"))
        return ENCODING_UTF16_LITTLE_ENDIAN;
    if (span_take_prefix(file, "\xfe\xff"))
        return ENCODING_UTF16_BIG_ENDIAN;
    span_take_prefix(file, BYTE_ORDER_MARK);
    return ENCODING_UTF8;
}

/* Both decoders return how many bytes they used, which is at least one. The text is not empty. */
static size_t decode_utf8(struct span text, ucs4_t *character)
{
    int size = u8_mbtoucr(character, (const uint8_t *)text.data, text.size);
    if (size > 0)
        return (size_t)size;
    *character = REPLACEMENT_CHARACTER;
    return 1;
}

static size_t decode_utf16(struct span text, enum encoding encoding, ucs4_t *character)
{
    if (text.size == 1) {
        *character = REPLACEMENT_CHARACTER;
        return 1;
    }
    /* libunistring needs aligned units in this machine's byte order. A character has one or two. */
    uint16_t units[2] = {0};
    size_t count = 0;
    for (; count < COUNT_OF(units) && count < text.size / 2; count++) {
        const uint8_t *bytes = (const uint8_t *)text.data + 2 * count;
        if (encoding == ENCODING_UTF16_BIG_ENDIAN)
            units[count] = (uint16_t)(bytes[0] << 8 | bytes[1]);
        else
            units[count] = (uint16_t)(bytes[1] << 8 | bytes[0]);
    }
    int used = u16_mbtoucr(character, units, count);
    if (used > 0)
        return 2 * (size_t)used;
    *character = REPLACEMENT_CHARACTER;
    return 2;
}

static ucs4_t take_character(struct span *text, enum encoding encoding)
{
    ucs4_t character;
    size_t size;
    if (encoding == ENCODING_UTF8)
        size = decode_utf8(*text, &character);
    else
        size = decode_utf16(*text, encoding, &character);
    text->data += size;
    text->size -= size;
    return character;
}

static void append_character(struct buffer *out, ucs4_t character)
{
    bool at_line_start = out->size == 0 || out->data[out->size - 1] == '\n';
    if (character == BYTE_ORDER_CHARACTER && at_line_start)
        return;
    /* This can't fail: the decoders give only valid characters, and each fits. */
    uint8_t bytes[LONGEST_UTF8_CHARACTER];
    int size = u8_uctomb(bytes, character, sizeof bytes);
    buffer_append(out, bytes, (size_t)size);
}

static bool is_ascii(char byte)
{
    return (unsigned char)byte < 0x80;
}

struct span utf8_of_file(struct span file, struct buffer *spare)
{
    if (span_all(file, is_ascii))
        return file;
    enum encoding encoding = take_byte_order_mark(&file);
    while (file.size > 0) {
        if (encoding == ENCODING_UTF8 && is_ascii(file.data[0]))
            buffer_append_span(spare, span_take_while(&file, is_ascii));
        else
            append_character(spare, take_character(&file, encoding));
    }
    return buffer_span(spare);
}

uint32_t unicode_character_at(struct span file, size_t index)
{
    enum encoding encoding = take_byte_order_mark(&file);
    for (size_t i = 0; file.size > 0; i++) {
        ucs4_t character = take_character(&file, encoding);
        if (i == index)
            return character;
    }
    return 0;
}
