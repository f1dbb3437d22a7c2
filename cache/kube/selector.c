#include "cache/kube/selector.h"

#include "auth/base/printable.h"

enum {
    LONGEST_NAME = 63,
    LONGEST_PREFIX = 253,
};

static bool is_dns_character(char byte)
{
    return is_lower_or_digit(byte) || byte == '-';
}

static bool is_name_character(char byte)
{
    return is_letter_or_digit(byte) || byte == '-' || byte == '_' || byte == '.';
}

static bool made_of(struct span text, bool (*accept)(char))
{
    return text.size > 0 && span_all(text, accept) && is_letter_or_digit(text.data[0]) &&
           is_letter_or_digit(text.data[text.size - 1]);
}

static bool name_valid(struct span name)
{
    return name.size <= LONGEST_NAME && made_of(name, is_name_character);
}

static bool key_valid(struct span key)
{
    struct splitter parts = span_split(key, '/');
    struct span first;
    if (!splitter_next(&parts, &first) || parts.done)
        return name_valid(key);
    struct span label;
    for (struct splitter labels = span_split(first, '.'); splitter_next(&labels, &label);)
        if (!made_of(label, is_dns_character))
            return false;
    return first.size > 0 && first.size <= LONGEST_PREFIX && name_valid(parts.rest);
}

static bool is_blank(char byte)
{
    return span_contains(SPAN(" \t\r\n"), byte);
}

static bool is_word_character(char byte)
{
    return !is_blank(byte) && !span_contains(SPAN("=!(),<>"), byte);
}

static bool take_symbol(struct span *text, const char *symbol)
{
    span_take_while(text, is_blank);
    return span_take_prefix(text, symbol);
}

static struct span take_word(struct span *text)
{
    span_take_while(text, is_blank);
    return span_take_while(text, is_word_character);
}

static bool check_value(struct span value, struct problem *problem)
{
    return value.size == 0 || name_valid(value) ||
           problem_set(
               problem,
               "the value \"%s\" must be at most 63 of [A-Za-z0-9._-], with a letter or digit at each end",
               excerpt_of(value).text);
}

static bool take_set(struct span *text, struct problem *problem)
{
    if (!take_symbol(text, "("))
        return problem_set(problem, "expected ( after in or notin");
    do {
        if (!check_value(take_word(text), problem))
            return false;
    } while (take_symbol(text, ","));
    return take_symbol(text, ")") || problem_set(problem, "expected a comma or ) in the set");
}

static bool take_integer(struct span *text, struct problem *problem)
{
    struct span digits = take_word(text);
    uint64_t value;
    return (digits.size <= LONGEST_NAME && span_to_number(digits, INT64_MAX, &value)) ||
           problem_set(problem, "expected a whole number after < or >");
}

static bool take_requirement(struct span *text, struct problem *problem)
{
    bool negated = take_symbol(text, "!");
    struct span key = take_word(text);
    if (!key_valid(key))
        return problem_set(problem, "expected a label key, like app or example.com/app, and found \"%s\"",
                           excerpt_of(key).text);
    if (negated)
        return true;
    if (take_symbol(text, "==") || take_symbol(text, "=") || take_symbol(text, "!="))
        return check_value(take_word(text), problem);
    if (take_symbol(text, "<") || take_symbol(text, ">"))
        return take_integer(text, problem);
    struct span word = take_word(text);
    if (span_is(word, "in") || span_is(word, "notin"))
        return take_set(text, problem);
    return word.size == 0 || problem_set(problem, "expected =, ==, !=, <, >, in or notin after a key");
}

bool selector_check(struct span selector, struct problem *problem)
{
    if (span_all(selector, is_blank))
        return problem_set(problem, "the selector is empty");
    do {
        if (!take_requirement(&selector, problem))
            return false;
    } while (take_symbol(&selector, ","));
    return span_all(selector, is_blank) || problem_set(problem, "expected a comma between requirements");
}
