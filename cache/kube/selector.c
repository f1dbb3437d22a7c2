#include "cache/kube/selector.h"

#include "auth/base/dns.h"
#include "auth/base/printable.h"

enum {
    LONGEST_NAME = 63
};

static bool is_label_name_character(char byte)
{
    return is_letter_or_digit(byte) || byte == '-' || byte == '_' || byte == '.';
}

/* This is the rule for a value, and for the part of a key after its prefix. */
static bool label_name_valid(struct span name)
{
    if (name.size == 0 || name.size > LONGEST_NAME)
        return false;
    if (!is_letter_or_digit(name.data[0]))
        return false;
    if (!is_letter_or_digit(name.data[name.size - 1]))
        return false;
    return span_all(name, is_label_name_character);
}

/* A key is NAME or PREFIX/NAME. */
static bool label_key_valid(struct span key)
{
    if (!span_contains(key, '/'))
        return label_name_valid(key);
    struct splitter parts = span_split(key, '/');
    struct span prefix;
    if (!splitter_next(&parts, &prefix))
        return false;
    if (!dns_subdomain_valid(prefix))
        return false;
    return label_name_valid(parts.rest);
}

static bool is_selector_space(char byte)
{
    return span_contains(SPAN(" \t\r\n"), byte);
}

static bool is_word_character(char byte)
{
    return !is_selector_space(byte) && !span_contains(SPAN("=!(),<>"), byte);
}

static bool take_symbol(struct span *text, const char *symbol)
{
    span_take_while(text, is_selector_space);
    return span_take_prefix(text, symbol);
}

static struct span take_word(struct span *text)
{
    span_take_while(text, is_selector_space);
    return span_take_while(text, is_word_character);
}

static bool check_label_value(struct span value, struct problem *problem)
{
    if (value.size == 0 || label_name_valid(value))
        return true;
    return problem_set(
        problem, "the value \"%s\" must be at most 63 of [A-Za-z0-9._-], with a letter or digit at each end",
        excerpt_of(value).text);
}

static bool take_value_set(struct span *text, struct problem *problem)
{
    if (!take_symbol(text, "("))
        return problem_set(problem, "expected ( after in or notin");
    size_t trailing_commas = 0;
    for (;;) {
        struct span value = take_word(text);
        if (!check_label_value(value, problem))
            return false;
        if (value.size > 0)
            trailing_commas = 0;
        if (!take_symbol(text, ","))
            break;
        trailing_commas++;
    }
    if (!take_symbol(text, ")"))
        return problem_set(problem, "expected a comma or ) in the set");
    /* Kubernetes reads adjacent commas in pairs, and allows no ) directly after a pair. */
    if (trailing_commas > 0 && trailing_commas % 2 == 0)
        return problem_set(problem, "expected a value between ,, and ) in the set");
    return true;
}

static bool take_integer(struct span *text, struct problem *problem)
{
    struct span digits = take_word(text);
    uint64_t value;
    bool is_number = span_to_number(digits, INT64_MAX, &value);
    if (!is_number || digits.size > LONGEST_NAME)
        return problem_set(problem, "expected a whole number after < or >");
    return true;
}

static bool take_requirement(struct span *text, struct problem *problem)
{
    static const struct {
        const char *symbol;
        bool is_numeric;
    } operators[] = {{"==", false}, {"=", false}, {"!=", false}, {"<", true}, {">", true}};

    bool negated = take_symbol(text, "!");
    struct span key = take_word(text);
    if (!label_key_valid(key))
        return problem_set(problem, "expected a label key, like app or example.com/app, and found \"%s\"",
                           excerpt_of(key).text);
    if (negated)
        return true;

    for (size_t i = 0; i < COUNT_OF(operators); i++) {
        if (!take_symbol(text, operators[i].symbol))
            continue;
        if (operators[i].is_numeric)
            return take_integer(text, problem);
        return check_label_value(take_word(text), problem);
    }
    struct span word = take_word(text);
    if (span_is(word, "in") || span_is(word, "notin"))
        return take_value_set(text, problem);
    if (word.size > 0)
        return problem_set(problem, "expected =, ==, !=, <, >, in or notin after a key");
    return true;
}

bool selector_check(struct span selector, struct problem *problem)
{
    if (span_all(selector, is_selector_space))
        return problem_set(problem, "the selector is empty");
    do {
        if (!take_requirement(&selector, problem))
            return false;
    } while (take_symbol(&selector, ","));
    if (!span_all(selector, is_selector_space))
        return problem_set(problem, "expected a comma between requirements");
    return true;
}
