/* document->repeats maps the address of a mapping or list to a note about it. A note is a jansson array, so
 * that it is charged to the arena. */
#include "cache/decode/repeated_keys.h"

#include "auth/base/printable.h"

#include <stdio.h>

enum {
    NOTE_FIRST_KEY, /* the first repeat at any depth */
    NOTE_FIRST_LINE,
    NOTE_OWN_LINES, /* the line of each of the mapping's own repeats, by key */
};

struct address_text {
    char text[24];
};

static struct address_text address_of_value(const json_t *value)
{
    struct address_text address;
    (void)snprintf(address.text, sizeof address.text, "%p", (const void *)value);
    return address;
}

static json_t *find_repeat_note(const struct document *document, const json_t *value)
{
    if (!document->repeats)
        return NULL;
    return json_object_get(document->repeats, address_of_value(value).text);
}

/* Returns the value's note, which is made with this key and line if it has none. NULL without room. */
static json_t *ensure_repeat_note(struct document *document, const json_t *value, json_t *key, json_t *line)
{
    json_t *note = find_repeat_note(document, value);
    if (note)
        return note;
    if (!document->repeats)
        document->repeats = json_object();
    if (!document->repeats)
        return NULL;
    note = json_pack("[OO{}]", key, line);
    if (json_object_set_new_nocheck(document->repeats, address_of_value(value).text, note) != 0)
        return NULL;
    return note;
}

bool repeated_keys_add(struct document *document, const json_t *mapping, const char *key, unsigned line)
{
    json_t *name = json_string_nocheck(key);
    json_t *number = json_integer(line);
    if (!name || !number)
        return false;
    json_t *note = ensure_repeat_note(document, mapping, name, number);
    if (!note)
        return false;
    return json_object_set_new_nocheck(json_array_get(note, NOTE_OWN_LINES), key, number) == 0;
}

bool repeated_keys_inherit(struct document *document, const json_t *parent, const json_t *child)
{
    const json_t *note = find_repeat_note(document, child);
    if (!note)
        return true;
    return ensure_repeat_note(document, parent, json_array_get(note, NOTE_FIRST_KEY),
                              json_array_get(note, NOTE_FIRST_LINE)) != NULL;
}

static bool refuse_repeated_key(const char *key, const json_t *line, struct problem *problem)
{
    return problem_at(problem, (unsigned)json_integer_value(line), "the key \"%s\" is given twice",
                      excerpt_of_key(key).text);
}

bool repeated_keys_check_all(const struct document *document, const json_t *value, struct problem *problem)
{
    const json_t *note = find_repeat_note(document, value);
    if (!note)
        return true;
    return refuse_repeated_key(json_string_value(json_array_get(note, NOTE_FIRST_KEY)),
                               json_array_get(note, NOTE_FIRST_LINE), problem);
}

bool repeated_keys_check_one(const struct document *document, const json_t *mapping, const char *key,
                             struct problem *problem)
{
    const json_t *note = find_repeat_note(document, mapping);
    const json_t *line = json_object_get(json_array_get(note, NOTE_OWN_LINES), key);
    if (!line)
        return true;
    return refuse_repeated_key(key, line, problem);
}
