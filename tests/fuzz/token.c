/* Tokens and group lists, against the patterns that Kubernetes documents. */
#include "auth/groups.h"
#include "fuzz.h"

#include <regex.h>
#include <stdlib.h>

static bool matches(regex_t *compiled, const char *pattern, struct span text)
{
    REQUIRE(compiled->re_nsub > 0 || regcomp(compiled, pattern, REG_EXTENDED) == 0);
    char *copy = span_copy(text);
    bool match = !span_contains(text, '\0') && regexec(compiled, copy, 0, NULL, 0) == 0;
    free(copy);
    return match;
}

static void check_token(struct span input)
{
    static regex_t pattern;
    struct token token;
    bool parsed = token_parse(input, &token);
    REQUIRE(parsed == matches(&pattern, "^([a-z0-9]{6})\\.([a-z0-9]{16})$", input));
    REQUIRE(!parsed || (memcmp(token_id_format(token.id).text, input.data, TOKEN_ID_LENGTH) == 0 &&
                        span_equal(token.secret, (struct span){input.data + 7, 16})));
}

static size_t occurrences(struct span list, struct span wanted)
{
    size_t count = 0;
    struct span item;
    for (struct splitter items = span_split(list, ','); splitter_next(&items, &item);)
        count += span_equal(item, wanted);
    return count;
}

static void check_groups(struct span input)
{
    static regex_t pattern;
    struct buffer normal = buffer_with_limit(input.size);
    groups_normalize(input, &normal);
    REQUIRE(buffer_ok(&normal));
    bool valid = groups_valid(input, &(struct span){0});
    bool all_match = true;
    struct span item;
    for (struct splitter items = span_split(input, ','); all_match && splitter_next(&items, &item);) {
        all_match = matches(&pattern, "^(system:bootstrappers:)[a-z0-9:-]*[a-z0-9]$", item) &&
                    item.size <= sizeof BOOTSTRAPPERS_GROUP + 256;
        REQUIRE(!valid || occurrences(buffer_span(&normal), item) == 1);
    }
    REQUIRE(valid == all_match);
    for (struct splitter items = span_split(buffer_span(&normal), ',');
         valid && splitter_next(&items, &item);)
        REQUIRE(occurrences(input, item) > 0);
    buffer_free(&normal);
}

void fuzz_one(struct span input)
{
    check_token(input);
    check_groups(input);
}
