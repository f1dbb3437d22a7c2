/* kubectl reads YAML 1.1 as go-yaml does: `no` is a boolean, and `012345` and `1234e5` are numbers. */
#include "cache/decode/yaml_scalar.h"

#include <errno.h>
#include <math.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_NUMBER = 320 /* past this, digits overflow a double */
};

/* The words are separated by spaces. */
static bool is_one_of(struct span text, const char *words)
{
    struct splitter splitter = span_split(span_of(words), ' ');
    for (struct span word; splitter_next(&splitter, &word);)
        if (span_equal(word, text))
            return true;
    return false;
}

/* Whether this is an integer such as 0x1f, 0o17 or 0b101 that fits in 64 bits. */
static bool is_prefixed_integer(const char *text)
{
    static const struct {
        const char *letters;
        const char *digits;
        int base;
    } forms[] = {
        {.letters = "xX", .digits = "0123456789abcdefABCDEF", .base = 16},
        {.letters = "oO", .digits = "01234567", .base = 8},
        {.letters = "bB", .digits = "01", .base = 2},
    };
    bool negative = text[0] == '-';
    if (negative || text[0] == '+')
        text++;
    if (strlen(text) < 3 || text[0] != '0')
        return false;
    const char *digits = text + 2;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (!strchr(forms[i].letters, text[1]))
            continue;
        if (strspn(digits, forms[i].digits) != strlen(digits))
            return false;
        errno = 0;
        unsigned long long value = strtoull(digits, NULL, forms[i].base);
        if (errno != 0)
            return false;
        if (negative)
            return value <= 1ULL << 63;
        return true;
    }
    return false;
}

static bool is_decimal(const char *text)
{
    /* strtod alone would also take hexadecimal, "inf" and "nan". */
    if (strspn(text, "0123456789+-.eE") != strlen(text))
        return false;
    char *end;
    double value = strtod(text, &end);
    if (end == text || *end != '\0')
        return false;
    return isfinite(value);
}

/* go-yaml drops every underscore from a number. But in one that starts with a dot, each underscore must
 * stand between two digits. */
static bool has_stray_underscore(struct span text)
{
    if (text.data[0] != '.')
        return false;
    for (size_t i = 1; i < text.size; i++) {
        if (text.data[i] != '_')
            continue;
        if (i + 1 == text.size)
            return true;
        if (!is_digit(text.data[i - 1]) || !is_digit(text.data[i + 1]))
            return true;
    }
    return false;
}

/* The text is not empty. */
static bool is_number(struct span text)
{
    if (text.size > LONGEST_NUMBER)
        return false;
    if (!span_contains(SPAN("0123456789+-."), text.data[0]))
        return false;
    if (is_one_of(text, ".inf .Inf .INF +.inf +.Inf +.INF -.inf -.Inf -.INF .nan .NaN .NAN"))
        return true;
    if (has_stray_underscore(text))
        return false;

    char bare[LONGEST_NUMBER + 1] = ""; /* the text without its underscores */
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] != '_')
            bare[size++] = text.data[i];
    /* go-yaml also takes a sign that follows 0b, so "0b-1" is read as "-0b1". */
    if (strncmp(bare, "0b-", 3) == 0 || strncmp(bare, "0b+", 3) == 0) {
        bare[0] = bare[2];
        bare[1] = '0';
        bare[2] = 'b';
    }
    bool number = is_decimal(bare);
    if (!number)
        number = is_prefixed_integer(bare);
    /* A token secret may start with a digit. */
    OPENSSL_cleanse(bare, size);
    return number;
}

json_t *yaml_plain_scalar(struct span text)
{
    if (text.size == 0)
        return json_null();
    if (text.size <= sizeof "false" - 1) {
        if (is_one_of(text, "~ null Null NULL"))
            return json_null();
        if (is_one_of(text, "true True TRUE y Y yes Yes YES on On ON"))
            return json_true();
        if (is_one_of(text, "false False FALSE n N no No NO off Off OFF"))
            return json_false();
    }
    if (is_number(text))
        return json_real(0);
    return json_stringn_nocheck(text.data, text.size);
}
