/* kubectl reads YAML 1.1 as go-yaml does: `no` is a boolean, and `012345` and `1234e5` are numbers. */
#include "cache/decode/parsers.h"

#include <errno.h>
#include <math.h>
#include <openssl/crypto.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_NUMBER = 320 /* past this, digits overflow a double */
};

static bool is_one_of(struct span text, const char *words)
{
    struct splitter splitter = span_split(span_of(words), ' ');
    for (struct span word; splitter_next(&splitter, &word);)
        if (span_equal(word, text))
            return true;
    return false;
}

static bool is_prefixed_integer(const char *text)
{
    bool negative = *text == '-';
    text += negative || *text == '+';
    static const struct {
        const char *letters;
        const char *digits;
        int base;
    } forms[] = {{"xX", "0123456789abcdefABCDEF", 16}, {"oO", "01234567", 8}, {"bB", "01", 2}};
    if (text[0] != '0' || strlen(text) < 3)
        return false;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        if (!strchr(forms[i].letters, text[1]) || text[2 + strspn(text + 2, forms[i].digits)] != '\0')
            continue;
        errno = 0;
        unsigned long long value = strtoull(text + 2, NULL, forms[i].base);
        return errno == 0 && (!negative || value <= 1ULL << 63);
    }
    return false;
}

static bool is_decimal(const char *text)
{
    if (text[strspn(text, "0123456789+-.eE")] != '\0')
        return false;
    char *end;
    double value = strtod(text, &end);
    return end != text && *end == '\0' && isfinite(value);
}

/* go-yaml drops every underscore from a number, unless it starts with a dot. */
static bool has_stray_underscore(struct span text)
{
    for (size_t i = 1; text.data[0] == '.' && i < text.size; i++)
        if (text.data[i] == '_' &&
            !(is_digit(text.data[i - 1]) && i + 1 < text.size && is_digit(text.data[i + 1])))
            return true;
    return false;
}

static bool is_number(struct span text)
{
    if (text.size > LONGEST_NUMBER || !span_contains(SPAN("0123456789+-."), text.data[0]) ||
        has_stray_underscore(text))
        return false;
    char bare[LONGEST_NUMBER + 1];
    size_t size = 0;
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] != '_')
            bare[size++] = text.data[i];
    bare[size] = '\0';
    /* go-yaml also takes a sign that follows 0b. */
    if (strncmp(bare, "0b-", 3) == 0 || strncmp(bare, "0b+", 3) == 0)
        memcpy(bare, (char[]){bare[2], '0', 'b'}, 3);
    bool number = is_decimal(bare) || is_prefixed_integer(bare) ||
                  is_one_of(text, ".inf .Inf .INF +.inf +.Inf +.INF -.inf -.Inf -.INF .nan .NaN .NAN");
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
    return is_number(text) ? json_real(0) : json_stringn_nocheck(text.data, text.size);
}
