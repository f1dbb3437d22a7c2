/* `bootgate token new`: the one command that prints a secret. */
#include "auth/base/printable.h"
#include "auth/groups.h"
#include "auth/token.h"
#include "cache/clock.h"
#include "cache/decode/document.h"
#include "server/command.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <stdio.h>

#define KUBEADM_GROUP BOOTSTRAPPERS_GROUP ":kubeadm:default-node-token"
#define OUTPUT_LIMIT (4 * MIB)

enum {
    FLAG_TTL,
    FLAG_GROUPS,
    FLAG_DESCRIPTION,
};

static const struct flag flags[] = {
    [FLAG_TTL] = {.name = "ttl",
                  .value = "DURATION",
                  .help = "how long it works; default 24h; 0 never expires"},
    [FLAG_GROUPS] = {.name = "groups", .value = "A,B", .help = "extra groups; default " KUBEADM_GROUP},
    [FLAG_DESCRIPTION] = {.name = "description", .value = "TEXT", .help = "what it is for"},
};

struct order {
    int64_t ttl;
    const char *groups;
    json_t *description; /* or NULL */
};

static bool read_order(const struct arguments *arguments, struct order *order, struct problem *problem)
{
    const char *ttl = argument(arguments, FLAG_TTL);
    const char *groups = argument(arguments, FLAG_GROUPS);
    const char *description = argument(arguments, FLAG_DESCRIPTION);
    *order = (struct order){.ttl = 24 * HOUR, .groups = groups ? groups : KUBEADM_GROUP};
    struct span bad;
    if (ttl && (!duration_parse(span_of(ttl), &order->ttl) ||
                (order->ttl < SECOND && !span_is(span_of(ttl), "0") && !span_is(span_of(ttl), "0s"))))
        return problem_set(problem,
                           "--ttl: expected a duration of at least 1s, such as 24h or 1h30m, or 0 for never");
    if (!groups_valid(span_of(order->groups), &bad))
        return problem_set(problem, "--groups: \"%s\" is not allowed; " GROUP_RULE, excerpt_of(bad).text);
    order->description = json_string(description);
    return !description || order->description || problem_set(problem, "--description: the text is not UTF-8");
}

/* Bytes past the last whole multiple of the alphabet are thrown away, so that no character is likelier. */
static bool fill_random(char *out, size_t size)
{
    static const char alphabet[] = "0123456789abcdefghijklmnopqrstuvwxyz";
    const unsigned radix = sizeof alphabet - 1;
    for (size_t filled = 0; filled < size;) {
        unsigned char byte;
        if (RAND_priv_bytes(&byte, 1) != 1)
            return false;
        if (byte < 256 / radix * radix)
            out[filled++] = alphabet[byte % radix];
    }
    return true;
}

/* JSON's quoting is YAML's too, once the few characters that YAML forbids or folds are escaped as well. */
static void append_quoted(struct buffer *out, const json_t *text)
{
    static const char *const escapes[][2] = {{"\x7f", "\\x7f"},           {"\xe2\x80\xa8", "\\u2028"},
                                             {"\xe2\x80\xa9", "\\u2029"}, {"\xef\xbb\xbf", "\\ufeff"},
                                             {"\xef\xbf\xbe", "\\ufffe"}, {"\xef\xbf\xbf", "\\uffff"}};
    struct buffer quoted = buffer_with_limit(OUTPUT_LIMIT);
    json_append(&quoted, text, 0);
    for (struct span rest = buffer_span(&quoted); rest.size > 0;) {
        size_t escape = 0;
        while (escape < COUNT_OF(escapes) && !span_take_prefix(&rest, escapes[escape][0]))
            escape++;
        if (escape < COUNT_OF(escapes)) {
            buffer_append_text(out, escapes[escape][1]);
            continue;
        }
        /* U+0080 to U+00BF take in the C1 controls. */
        bool is_latin = span_take_prefix(&rest, "\xc2");
        buffer_printf(out, is_latin ? "\\x%02x" : "%c", (unsigned char)rest.data[0]);
        rest = (struct span){rest.data + 1, rest.size - 1};
    }
    if (!buffer_ok(&quoted))
        out->fault = quoted.fault;
    buffer_free(&quoted);
}

static void write_manifest(struct buffer *out, const struct order *order, const char *id, const char *secret)
{
    struct instant now = clock_wall();
    /* An API server sets its own creationTimestamp. Under --tokens, a policy's maxAge needs this one. */
    buffer_printf(out,
                  "---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: " TOKEN_SECRET_PREFIX "%s\n"
                  "  namespace: " TOKEN_SECRET_NAMESPACE "\n  creationTimestamp: \"%s\"\n"
                  "type: " TOKEN_SECRET_TYPE "\nstringData:\n  token-id: \"%s\"\n  token-secret: \"%s\"\n"
                  "  usage-bootstrap-authentication: \"true\"\n  usage-bootstrap-signing: \"true\"\n",
                  id, instant_format(now).text, id, secret);
    if (order->ttl > 0)
        buffer_printf(out, "  expiration: \"%s\"\n",
                      instant_format((struct instant){now.micros + order->ttl}).text);
    if (order->groups[0] != '\0')
        buffer_printf(out, "  auth-extra-groups: \"%s\"\n", order->groups);
    if (order->description) {
        buffer_append_text(out, "  description: ");
        append_quoted(out, order->description);
        buffer_append_text(out, "\n");
    }
}

static enum outcome run(const struct arguments *arguments, struct problem *problem)
{
    struct order order;
    if (!read_order(arguments, &order, problem))
        return OUTCOME_USAGE;
    char id[TOKEN_ID_LENGTH + 1] = "";
    char secret[TOKEN_SECRET_LENGTH + 1] = "";
    struct buffer manifest = buffer_with_limit(OUTPUT_LIMIT);
    bool ok = (fill_random(id, TOKEN_ID_LENGTH) && fill_random(secret, TOKEN_SECRET_LENGTH)) ||
              problem_set(problem, "no random bytes are to be had");
    write_manifest(&manifest, &order, id, secret);
    ok = ok && (buffer_ok(&manifest) || problem_no_memory(problem));
    if (ok)
        (void)fputs(buffer_text(&manifest), stdout);
    buffer_free(&manifest);
    OPENSSL_cleanse(secret, sizeof secret);
    json_decref(order.description);
    return ok ? OUTCOME_OK : OUTCOME_FAILED;
}

const struct command token_new_command = {
    "token new", "", "Print a Secret manifest with a fresh token", flags, COUNT_OF(flags), 0, 0, run};
