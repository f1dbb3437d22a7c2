#include "cache/store/public_words.h"

#include "auth/base/printable.h"
#include "auth/token.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

struct public_word {
    UT_hash_handle hh;
    size_t uses;
    char text[];
};

/* Any message may be made printable, anywhere, so the table is the process's. Nothing else is called under
 * its lock. */
static pthread_mutex_t words_lock = PTHREAD_MUTEX_INITIALIZER;
static struct public_word *words;

static struct public_word *find_public_word(struct span text)
{
    struct public_word *word;
    HASH_FIND(hh, words, text.data, (unsigned)text.size, word);
    return word;
}

static bool is_public_word(struct span text)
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
        if (word->size >= TOKEN_SECRET_LENGTH)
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
    word = calloc(1, sizeof *word + text.size);
    if (!word)
        return false;
    word->uses = 1;
    memcpy(word->text, text.data, text.size);
    HASH_ADD_KEYPTR(hh, words, word->text, (unsigned)text.size, word);
    if (word->hh.tbl)
        return true;
    free(word);
    return false;
}

static void remove_words_of(struct span name)
{
    struct span text;
    while (take_long_word(&name, &text)) {
        struct public_word *word = find_public_word(text);
        if (!word)
            continue;
        word->uses--;
        if (word->uses > 0)
            continue;
        HASH_DELETE(hh, words, word);
        free(word);
    }
}

bool public_words_add(const char *name)
{
    printable_set_public_words(is_public_word);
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
