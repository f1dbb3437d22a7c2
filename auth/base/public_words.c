#include "auth/base/public_words.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>

struct public_word {
    struct span text; /* first, so that a span can be compared with a word */
    size_t uses;
    char bytes[];
};

/* Any message may be made printable, anywhere, so the tree is the process's. */
static pthread_mutex_t words_lock = PTHREAD_MUTEX_INITIALIZER;
static void *words;

static int compare_words(const void *first, const void *second)
{
    const struct span *a = first;
    const struct span *b = second;
    if (a->size != b->size)
        return (a->size > b->size) - (a->size < b->size);
    return memcmp(a->data, b->data, a->size);
}

static struct public_word *find_public_word(struct span text)
{
    struct public_word **found = tfind(&text, &words, compare_words);
    if (!found)
        return NULL;
    return *found;
}

bool is_public_word(struct span text)
{
    pthread_mutex_lock(&words_lock);
    bool found = find_public_word(text) != NULL;
    pthread_mutex_unlock(&words_lock);
    return found;
}

/* Takes the next run of letters and digits that follows a dot and is as long as a secret. */
static bool take_long_word(struct span *name, struct span *word)
{
    for (;;) {
        const char *dot = memchr(name->data, '.', name->size);
        if (!dot)
            return false;
        *name = (struct span){dot + 1, name->size - (size_t)(dot + 1 - name->data)};
        *word = span_take_while(name, is_letter_or_digit);
        if (word->size >= SHORTEST_CONCEALED_WORD)
            return true;
    }
}

static bool add_public_word(struct span text)
{
    struct public_word *word = find_public_word(text);
    if (word) {
        word->uses++;
        return true;
    }
    word = malloc(sizeof *word + text.size);
    if (!word)
        return false;
    *word = (struct public_word){.text = {word->bytes, text.size}, .uses = 1};
    memcpy(word->bytes, text.data, text.size);
    if (tsearch(word, &words, compare_words))
        return true;
    free(word);
    return false;
}

static void remove_words_of(struct span name)
{
    struct span text;
    while (take_long_word(&name, &text)) {
        struct public_word *word = find_public_word(text);
        word->uses--;
        if (word->uses > 0)
            continue;
        (void)tdelete(word, &words, compare_words);
        free(word);
    }
}

bool public_words_add(const char *name)
{
    struct span rest = span_of(name);
    struct span text;
    bool added = true;
    pthread_mutex_lock(&words_lock);
    while (take_long_word(&rest, &text)) {
        added = add_public_word(text);
        if (!added) {
            remove_words_of((struct span){name, (size_t)(text.data - name)});
            break;
        }
    }
    pthread_mutex_unlock(&words_lock);
    return added;
}

void public_words_remove(const char *name)
{
    pthread_mutex_lock(&words_lock);
    remove_words_of(span_of(name));
    pthread_mutex_unlock(&words_lock);
}
