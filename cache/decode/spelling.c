#include "cache/decode/spelling.h"

enum {
    LONGEST_WORD = 48, /* well above any key that is meant */
    SHORT_WORD = 7,
    SHORTEST_ENDING = 6,
};

/* Keeps a key's letters and digits, in lower case, and cuts them at LONGEST_WORD. */
static struct span fold_key(const char *key, char out[LONGEST_WORD])
{
    size_t size = 0;
    for (; *key != '\0' && size < LONGEST_WORD; key++) {
        if (!is_letter_or_digit(*key))
            continue;
        out[size] = (char)(*key | 0x20); /* This bit is already set in a digit. */
        size++;
    }
    return (struct span){out, size};
}

static struct span span_after(struct span span, size_t count)
{
    return (struct span){span.data + count, span.size - count};
}

/* A slip is a character added, dropped or replaced, or two neighbors swapped. */
static bool is_within_slips(struct span typed, struct span meant, size_t slips)
{
    if (typed.size > meant.size + slips || meant.size > typed.size + slips)
        return false;
    while (typed.size > 0 && meant.size > 0 && typed.data[0] == meant.data[0]) {
        typed = span_after(typed, 1);
        meant = span_after(meant, 1);
    }
    if (typed.size == 0 || meant.size == 0)
        return true;
    if (slips == 0)
        return false;

    if (is_within_slips(span_after(typed, 1), meant, slips - 1))
        return true;
    if (is_within_slips(typed, span_after(meant, 1), slips - 1))
        return true;
    if (is_within_slips(span_after(typed, 1), span_after(meant, 1), slips - 1))
        return true;
    if (typed.size < 2 || meant.size < 2)
        return false;
    if (typed.data[0] != meant.data[1] || typed.data[1] != meant.data[0])
        return false;
    return is_within_slips(span_after(typed, 2), span_after(meant, 2), slips - 1);
}

static bool reads_like(struct span typed, struct span meant)
{
    if (typed.size >= SHORTEST_ENDING && typed.size < meant.size) {
        if (span_equal(typed, span_after(meant, meant.size - typed.size)))
            return true;
    }
    if (meant.size <= SHORT_WORD)
        return is_within_slips(typed, meant, 1);
    return is_within_slips(typed, meant, 2);
}

const char *spelling_find_similar_key(const json_t *mapping, const char *meant)
{
    char meant_letters[LONGEST_WORD];
    char typed_letters[LONGEST_WORD];
    struct span folded = fold_key(meant, meant_letters);
    json_t *object = (json_t *)mapping; /* jansson's iterators take no const. */
    for (void *entry = json_object_iter(object); entry; entry = json_object_iter_next(object, entry)) {
        const char *key = json_object_iter_key(entry);
        if (reads_like(fold_key(key, typed_letters), folded))
            return key;
    }
    return NULL;
}
