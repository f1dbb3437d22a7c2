#include "cache/decode/unicode.h"

enum {
    REPLACEMENT = 0xfffd,
    MARK = 0xfeff,
};

size_t utf8_decode(struct span input, uint32_t *point)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)input.data[0];
    size_t length = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
    if (lead < 0xc0 || lead >= 0xf8 || length > input.size)
        return 0;
    *point = lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        unsigned char next = (unsigned char)input.data[i];
        if ((next & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (next & 0x3fU);
    }
    bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point >= least[length] && *point <= 0x10ffff && !surrogate ? length : 0;
}

static bool is_ascii(char byte)
{
    return (unsigned char)byte < 0x80;
}

static void skip(struct span *text, size_t size)
{
    *text = (struct span){text->data + size, text->size - size};
}

static void append_point(struct buffer *out, uint32_t point)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    if (point == MARK && (out->size == 0 || out->data[out->size - 1] == '\n'))
        return;
    unsigned more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    unsigned char bytes[4] = {(unsigned char)(leads[more] | point >> 6 * more)};
    for (unsigned i = 1; i <= more; i++)
        bytes[i] = (unsigned char)(0x80 | (point >> 6 * (more - i) & 0x3f));
    buffer_append(out, bytes, more + 1);
}

static void append_utf8(struct buffer *out, struct span text)
{
    while (text.size > 0) {
        buffer_append_span(out, span_take_while(&text, is_ascii));
        if (text.size == 0)
            break;
        uint32_t point;
        size_t length = utf8_decode(text, &point);
        append_point(out, length > 0 ? point : REPLACEMENT);
        skip(&text, length > 0 ? length : 1);
    }
}

/* high is the place of a unit's high byte. */
static uint32_t unit_of(struct span text, size_t high)
{
    return text.size < 2 ? REPLACEMENT
                         : (unsigned char)text.data[high] * 256U + (unsigned char)text.data[1 - high];
}

/* Not iconv, whose UTF-16 is a module that a small image lacks. */
static void append_utf16(struct buffer *out, struct span text, size_t high)
{
    while (text.size > 0) {
        uint32_t point = unit_of(text, high);
        skip(&text, text.size < 2 ? 1 : 2);
        if (point >> 10 == 0xd800 >> 10 && unit_of(text, high) >> 10 == 0xdc00 >> 10) {
            point = 0x10000 + ((point & 0x3ff) << 10 | (unit_of(text, high) & 0x3ff));
            skip(&text, 2);
        }
        append_point(out, point >> 11 == 0xd800 >> 11 ? REPLACEMENT : point);
    }
}

struct span utf8_of_file(struct span file, struct buffer *spare)
{
    if (span_all(file, is_ascii))
        return file;
    if (span_take_prefix(&file, "\xff\xfe"))
        append_utf16(spare, file, 1);
    else if (span_take_prefix(&file, "\xfe\xff"))
        append_utf16(spare, file, 0);
    else
        append_utf8(spare, file);
    return buffer_span(spare);
}
