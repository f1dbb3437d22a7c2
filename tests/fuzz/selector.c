/* Label selectors, against their grammar as one regular expression. */
#include "cache/kube/selector.h"

#include "fuzz.h"

#include <regex.h>
#include <stdlib.h>

#define GAP "[ \t\r\n]*"
#define NAME "[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?"
#define LABEL "[a-z0-9]([a-z0-9-]*[a-z0-9])?"
#define KEY GAP "(" LABEL "(\\." LABEL ")*/)?" NAME
#define VALUE GAP "(" NAME ")?" GAP
#define COMMA "," GAP
#define UP_TO_LAST_NAME "(" VALUE ",)*" GAP NAME
#define ODD_COMMAS COMMA "(" COMMA COMMA ")*"
#define SET "[ \t\r\n]+(not)?in" GAP "\\((" UP_TO_LAST_NAME ")?" GAP "(" ODD_COMMAS ")?\\)"
#define REQUIREMENT GAP "(!" KEY "|" KEY "(" GAP "(=|==|!=)" VALUE "|" GAP "[<>]" GAP "[0-9]+|" SET ")?)" GAP

enum {
    LONGEST_SAFE_WORD = 18 /* a longer one may pass a limit that the grammar leaves out */
};

static bool has_long_word(const char *text)
{
    for (; *text; text++)
        if (strcspn(text, " \t\r\n=!(),<>") > LONGEST_SAFE_WORD)
            return true;
    return false;
}

void fuzz_one(struct span input)
{
    static regex_t grammar;
    REQUIRE(grammar.re_nsub > 0 ||
            regcomp(&grammar, "^" REQUIREMENT "(," REQUIREMENT ")*$", REG_EXTENDED | REG_NOSUB) == 0);
    char *text = span_copy(input);
    bool grammatical = !span_contains(input, '\0') && regexec(&grammar, text, 0, NULL, 0) == 0;
    struct problem problem = {0};
    if (selector_check(input, &problem)) {
        REQUIRE(grammatical);
    } else {
        REQUIRE(!grammatical || has_long_word(text));
        require_explained(&problem, input);
    }
    free(text);
}
