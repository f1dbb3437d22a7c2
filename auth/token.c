#include "auth/token.h"

enum {
    RADIX = 36
};

bool token_parse(struct span text, struct token *out)
{
    if (text.size != TOKEN_ID_LENGTH + 1 + TOKEN_SECRET_LENGTH || text.data[TOKEN_ID_LENGTH] != '.')
        return false;
    out->id = token_id_parse((struct span){text.data, TOKEN_ID_LENGTH});
    out->secret = (struct span){text.data + TOKEN_ID_LENGTH + 1, TOKEN_SECRET_LENGTH};
    return token_secret_valid(out->secret) && out->id != 0;
}

bool token_secret_valid(struct span secret)
{
    if (secret.size != TOKEN_SECRET_LENGTH)
        return false;
    /* No branch depends on a secret byte. */
    unsigned valid = 1;
    for (size_t i = 0; i < TOKEN_SECRET_LENGTH; i++) {
        unsigned byte = (unsigned char)secret.data[i];
        valid &= (unsigned)(byte - '0' < 10) | (unsigned)(byte - 'a' < 26);
    }
    return valid;
}

token_id token_id_parse(struct span text)
{
    if (text.size != TOKEN_ID_LENGTH || !span_all(text, is_lower_or_digit))
        return 0;
    token_id id = 0;
    for (size_t i = 0; i < TOKEN_ID_LENGTH; i++)
        id = id * RADIX + (token_id)(is_digit(text.data[i]) ? text.data[i] - '0' : text.data[i] - 'a' + 10);
    return id + 1;
}

token_id token_id_of_secret_name(struct span name)
{
    return span_take_prefix(&name, TOKEN_SECRET_PREFIX) ? token_id_parse(name) : 0;
}

struct token_id_text token_id_format(token_id id)
{
    struct token_id_text out = {0};
    id--;
    for (size_t i = TOKEN_ID_LENGTH; i > 0; i--, id /= RADIX)
        out.text[i - 1] = "0123456789abcdefghijklmnopqrstuvwxyz"[id % RADIX];
    return out;
}
