#include "auth/token.h"

/* An ID is read as a number in base 36, plus one so that zero is left over. 36^6 fits in 32 bits. */
static const char id_digits[] = "0123456789abcdefghijklmnopqrstuvwxyz";
enum {
    RADIX = 36
};

/* Rule 1. The built-in matches the whole token against [a-z0-9]{6}\.[a-z0-9]{16}. */
bool token_parse(struct span text, struct token *out)
{
    if (text.size != TOKEN_ID_LENGTH + 1 + TOKEN_SECRET_LENGTH)
        return false;
    if (text.data[TOKEN_ID_LENGTH] != '.')
        return false;
    out->id = token_id_parse((struct span){text.data, TOKEN_ID_LENGTH});
    if (out->id == 0)
        return false;
    out->secret = (struct span){text.data + TOKEN_ID_LENGTH + 1, TOKEN_SECRET_LENGTH};
    return token_secret_valid(out->secret);
}

bool token_secret_valid(struct span secret)
{
    if (secret.size != TOKEN_SECRET_LENGTH)
        return false;

    /* No branch depends on a secret byte. A byte below '0' or 'a' wraps round to a large number. */
    unsigned valid = 1;
    for (size_t i = 0; i < TOKEN_SECRET_LENGTH; i++) {
        unsigned byte = (unsigned char)secret.data[i];
        unsigned digit = byte - '0' < 10;
        unsigned letter = byte - 'a' < 26;
        valid &= digit | letter;
    }
    return valid;
}

static token_id id_digit_value(char byte)
{
    if (is_digit(byte))
        return (token_id)(byte - '0');
    return (token_id)(byte - 'a' + 10);
}

token_id token_id_parse(struct span text)
{
    if (text.size != TOKEN_ID_LENGTH)
        return 0;
    if (!span_all(text, is_lower_or_digit))
        return 0;
    token_id number = 0;
    for (size_t i = 0; i < TOKEN_ID_LENGTH; i++)
        number = number * RADIX + id_digit_value(text.data[i]);
    return number + 1;
}

token_id token_id_of_secret_name(struct span name)
{
    if (!span_take_prefix(&name, BOOTSTRAP_SECRET_PREFIX))
        return 0;
    return token_id_parse(name);
}

static bool is_space_or_quote(char byte)
{
    return is_space(byte) || span_contains(SPAN("\"'`"), byte);
}

/* k3s writes K10, the hash of its CA and two colons in front of a bootstrap token. */
static struct span without_k3s_prefix(struct span text)
{
    struct span rest = text;
    if (!span_take_prefix(&rest, "K10"))
        return text;
    (void)span_take_while(&rest, is_letter_or_digit);
    if (!span_take_prefix(&rest, "::"))
        return text;
    return rest;
}

token_id token_id_of_malformed(struct span text)
{
    (void)span_take_while(&text, is_space_or_quote);
    text = without_k3s_prefix(text);

    /* Most tokens of other kinds are ruled out here, without reading more of them. */
    if (text.size < TOKEN_ID_LENGTH)
        return 0;
    struct span rest = {text.data + TOKEN_ID_LENGTH, text.size - TOKEN_ID_LENGTH};
    if (!span_starts_with(rest, ".") && !span_all(rest, is_space_or_quote))
        return 0;

    char lower_case[TOKEN_ID_LENGTH];
    for (size_t i = 0; i < TOKEN_ID_LENGTH; i++) {
        lower_case[i] = text.data[i];
        if (text.data[i] >= 'A' && text.data[i] <= 'Z')
            lower_case[i] = (char)(text.data[i] - 'A' + 'a');
    }
    return token_id_parse((struct span){lower_case, sizeof lower_case});
}

const char *token_shape_fault(struct span text)
{
    struct token token;
    if (token_parse(text, &token))
        return NULL;
    struct span secret = text;
    struct span id = span_take_while(&secret, is_letter_or_digit);
    if (id.size != TOKEN_ID_LENGTH)
        return "something comes before its ID, such as white space, a quote or k3s's prefix";
    if (!span_take_prefix(&secret, "."))
        return "it is cut short: no dot follows its ID";
    if (!span_all(secret, is_letter_or_digit))
        return "its secret has a character that is not a letter or digit";
    if (secret.size < TOKEN_SECRET_LENGTH)
        return "it is cut short: a secret has 16 characters";
    if (secret.size > TOKEN_SECRET_LENGTH)
        return "it is too long: a secret has 16 characters";
    return "it has capitals";
}

struct token_id_text token_id_format(token_id id)
{
    struct token_id_text out = {0};
    token_id number = id - 1;
    for (size_t i = TOKEN_ID_LENGTH; i > 0; i--) {
        out.text[i - 1] = id_digits[number % RADIX];
        number /= RADIX;
    }
    return out;
}
