#include "auth/pattern.h"

#include "auth/base/dns.h"

#include <fnmatch.h>
#include <string.h>

/* Whether a bracket expression matches any character of a name. [], [!] and [z-a] match none. */
static bool class_can_match(struct span class)
{
    char pattern[256] = "";
    if (class.size >= sizeof pattern)
        return false;
    memcpy(pattern, class.data, class.size);
    for (int character = '!'; character <= 'z'; character++) {
        const char name[] = {(char)character, '\0'};
        if (fnmatch(pattern, name, 0) == 0)
            return true;
    }
    return false;
}

bool pattern_brackets_valid(struct span pattern)
{
    const char *open_bracket = NULL;
    for (size_t i = 0; i < pattern.size; i++) {
        const char *at = &pattern.data[i];
        if (!open_bracket) {
            /* These have a meaning only inside brackets. */
            if (span_contains(SPAN("]!^"), *at))
                return false;
            if (*at == '[')
                open_bracket = at;
        } else if (*at == ']') {
            if (!class_can_match((struct span){open_bracket, (size_t)(at + 1 - open_bracket)}))
                return false;
            open_bracket = NULL;
        }
    }
    return open_bracket == NULL;
}

static bool is_name_character(char byte)
{
    return is_lower_or_digit(byte) || span_contains(SPAN(".-"), byte);
}

static bool is_name_or_wildcard_character(char byte)
{
    return is_name_character(byte) || span_contains(SPAN("*?[]!^"), byte);
}

bool node_pattern_valid(struct span pattern)
{
    if (pattern.size > LONGEST_NODE_PATTERN)
        return false;
    if (span_all(pattern, is_name_character))
        return dns_subdomain_valid(pattern);
    if (!span_all(pattern, is_name_or_wildcard_character))
        return false;
    return pattern_brackets_valid(pattern);
}

/* Tenants write patterns, so the time must be bounded. Both texts are short, and without FNM_EXTMATCH the
 * fnmatch of glibc and of musl never goes back past a star, so the time is at most the product of the two
 * lengths. tests/auth/pattern_test.c would never end on a library that does go back. */
bool node_pattern_matches(struct span pattern, struct span name)
{
    if (pattern.size == 0)
        return false;
    if (pattern.size > LONGEST_NODE_PATTERN)
        return false;
    if (!dns_subdomain_valid(name))
        return false;

    char pattern_text[LONGEST_NODE_PATTERN + 1] = "";
    char name_text[LONGEST_NODE_PATTERN + 1] = "";
    memcpy(pattern_text, pattern.data, pattern.size);
    memcpy(name_text, name.data, name.size);

    /* An error from fnmatch is no match. */
    return fnmatch(pattern_text, name_text, 0) == 0;
}

bool node_pattern_is_exact(struct span pattern)
{
    return dns_subdomain_valid(pattern);
}
