#include "server/api/envelope.h"

#include <string.h>

/* No early exit, so that the compiler can test many bytes at once, and no branch depends on a secret. */
static bool needs_no_unescaping(struct span text)
{
    unsigned char special = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        special |= (unsigned char)((byte < ' ') | (byte > '~') | (byte == '\\'));
    }
    return special == 0;
}

bool envelope_cut(struct span body, struct cut *out)
{
    struct span key = SPAN("\"token\":\"");
    const char *end = body.data + body.size;
    const char *start = memmem(body.data, body.size, key.data, key.size);
    if (!start)
        return false;
    start += key.size;
    const char *quote = memchr(start, '"', (size_t)(end - start));
    if (!quote)
        return false;
    *out = (struct cut){{body.data, (size_t)(start - body.data)},
                        {start, (size_t)(quote - start)},
                        {quote, (size_t)(end - quote)}};
    return body.size - out->token.size <= sizeof(struct envelope){0}.bytes && needs_no_unescaping(out->token);
}

void envelope_keep(struct envelope *envelope, const struct cut *cut, const char *api_version)
{
    *envelope = (struct envelope){api_version, cut->before.size, cut->after.size, ""};
    memcpy(mempcpy(envelope->bytes, cut->before.data, cut->before.size), cut->after.data, cut->after.size);
}

bool envelope_matches(const struct envelope *envelope, const struct cut *cut)
{
    return span_equal(cut->before, (struct span){envelope->bytes, envelope->before_size}) &&
           span_equal(cut->after,
                      (struct span){envelope->bytes + envelope->before_size, envelope->after_size});
}
