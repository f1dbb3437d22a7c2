#include "auth/base/printable.h"

#include "auth/base/public_words.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistr.h>

enum {
    ID_LENGTH = 6,
    ESCAPE_SIZE = 16,
};

/* Characters that show nothing, or that can reorder or break the text around them. */
static bool is_invisible(uint32_t point)
{
    static const struct {
        uint32_t first;
        uint32_t last;
    } ranges[] = {
        {0x80, 0xa0},     /* C1 controls, and the no-break space */
        {0x61c, 0x61c},   /* the Arabic letter mark */
        {0x200b, 0x200f}, /* zero-width characters and direction marks */
        {0x2028, 0x202e}, /* line and paragraph separators, and direction overrides */
        {0x2060, 0x206f}, /* invisible operators and direction isolates */
        {0xfeff, 0xfeff}, /* the byte order mark */
    };
    for (size_t i = 0; i < COUNT_OF(ranges); i++) {
        if (point >= ranges[i].first && point <= ranges[i].last)
            return true;
    }
    return false;
}

/* Takes one UTF-8 character, or else one byte, from the input. Returns it, or the escape to show for it. */
static struct span take_character(struct span *input, char escape[ESCAPE_SIZE])
{
    ucs4_t point = 0;
    int length = u8_mbtoucr(&point, (const uint8_t *)input->data, input->size);
    struct span character = {input->data, 1};
    if (length > 1)
        character.size = (size_t)length;
    input->data += character.size;
    input->size -= character.size;

    if (character.size > 1) {
        if (!is_invisible(point))
            return character;
        (void)snprintf(escape, ESCAPE_SIZE, "\\u%04x", point);
        return span_of(escape);
    }

    unsigned char byte = (unsigned char)character.data[0];
    if (byte >= ' ' && byte <= '~')
        return character;
    if (byte == '\n')
        return SPAN("\\n");
    (void)snprintf(escape, ESCAPE_SIZE, "\\x%02x", byte);
    return span_of(escape);
}

/* word is a whole run of letters and digits. */
static bool may_be_secret(struct span word, bool after_id, enum concealment concealment)
{
    if (word.size < SHORTEST_CONCEALED_WORD)
        return false;
    if (concealment == CONCEAL_LONG_RUNS)
        return true;
    if (!after_id)
        return false;
    if (concealment == CONCEAL_TOKENS_AND_NAMES)
        return true;
    return !is_public_word(word);
}

/* The input is copied in pieces, each a word or one other character. A piece is copied whole or not at all,
 * so a cut never splits a character or shows the start of a secret. */
void printable_write(char *out, size_t size, struct span input, enum concealment concealment)
{
    static const char ellipsis[] = "...";
    size_t used = 0;
    bool after_id = false; /* the last word could be a token's ID, and only dots have followed it */
    while (input.size > 0) {
        char escape[ESCAPE_SIZE];
        struct span word = span_take_while(&input, is_letter_or_digit);
        struct span piece = word;
        if (word.size > 0) {
            if (may_be_secret(word, after_id, concealment))
                piece = SPAN("[hidden]");
            after_id = word.size >= ID_LENGTH;
        } else {
            piece = take_character(&input, escape);
            if (!span_is(piece, "."))
                after_id = false;
        }

        /* Room for the ellipsis and its NUL is always kept. */
        if (piece.size > size - sizeof ellipsis - used) {
            memcpy(out + used, ellipsis, sizeof ellipsis);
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

/* Whether the key is only letters, and so hardly a secret in base64, with no 16 lower-case ones in a row,
 * which could be a secret inside a longer word. */
static bool is_camel_case(struct span key)
{
    size_t lower_case_run = 0;
    for (size_t i = 0; i < key.size; i++) {
        char byte = key.data[i];
        if (is_digit(byte) || !is_letter_or_digit(byte))
            return false;
        if (is_lower_or_digit(byte))
            lower_case_run++;
        else
            lower_case_run = 0;
        if (lower_case_run == SHORTEST_CONCEALED_WORD)
            return false;
    }
    return true;
}

struct excerpt excerpt_of_key(const char *key)
{
    if (!is_camel_case(span_of(key)))
        return excerpt_of(span_of(key));
    struct excerpt excerpt;
    printable_write(excerpt.text, sizeof excerpt.text, span_of(key), CONCEAL_TOKENS);
    return excerpt;
}
