/* `bootgate token new`: the one command that prints a secret. */
#include "auth/base/printable.h"
#include "auth/groups.h"
#include "auth/join.h"
#include "auth/pattern.h"
#include "auth/token.h"
#include "cache/clock.h"
#include "cache/decode/document.h"
#include "server/command.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <unistd.h>
#include <unistr.h>

#define KUBEADM_GROUP BOOTSTRAPPERS_GROUP ":kubeadm:default-node-token"
#define OUTPUT_LIMIT (4 * MIB)

enum {
    FLAG_TTL,
    FLAG_GROUPS,
    FLAG_DESCRIPTION,
    FLAG_NODE,
};

static const struct flag flags[] = {
    [FLAG_TTL] = {.name = "ttl",
                  .value = "DURATION",
                  .help = "how long it works; default 24h; 0 never expires"},
    [FLAG_GROUPS] = {.name = "groups", .value = "A,B", .help = "extra groups; default " KUBEADM_GROUP},
    [FLAG_DESCRIPTION] = {.name = "description", .value = "TEXT", .help = "what it is for"},
    [FLAG_NODE] = {.name = "node",
                   .value = "PATTERN",
                   .help = "the name or names that the join gate lets it ask for; default any"},
};

struct token_options {
    int64_t ttl; /* Zero means that the token never expires. */
    const char *groups;
    const char *node;    /* NULL if none was given. */
    json_t *description; /* NULL if none was given. */
};

static bool parse_ttl(struct span text, int64_t *out)
{
    if (!duration_parse(text, out))
        return false;
    /* Only these spellings mean "never", so that a tiny duration can't round down to it. */
    if (span_is(text, "0") || span_is(text, "0s"))
        return true;
    return *out >= SECOND;
}

/* On success, the caller releases options->description. */
static bool read_token_options(const struct arguments *arguments, struct token_options *options,
                               struct problem *problem)
{
    *options = (struct token_options){.ttl = 24 * HOUR, .groups = KUBEADM_GROUP};

    const char *ttl = argument(arguments, FLAG_TTL);
    if (ttl) {
        if (!parse_ttl(span_of(ttl), &options->ttl))
            return problem_set(
                problem, "--ttl: expected a duration of at least 1s, such as 24h or 1h30m, or 0 for never");
    }

    const char *groups = argument(arguments, FLAG_GROUPS);
    if (groups)
        options->groups = groups;
    struct span bad;
    if (!groups_valid(span_of(options->groups), &bad))
        return problem_set(problem, "--groups: \"%s\" is not allowed; " GROUP_RULE, excerpt_of(bad).text);

    options->node = argument(arguments, FLAG_NODE);
    if (options->node) {
        if (!node_pattern_valid(span_of(options->node)))
            return problem_set(problem, "--node: \"%s\" can match no name; " NODE_PATTERN_RULE,
                               excerpt_of(span_of(options->node)).text);
    }

    const char *description = argument(arguments, FLAG_DESCRIPTION);
    if (description) {
        options->description = json_string(description);
        if (!options->description)
            return problem_set(problem, "--description: the text is not UTF-8");
    }
    return true;
}

static bool fill_random(char *out, size_t size, struct problem *problem)
{
    static const char alphabet[] = "0123456789abcdefghijklmnopqrstuvwxyz";
    const unsigned radix = sizeof alphabet - 1;
    /* Bytes from here up are thrown away, so that every character is equally likely. */
    const unsigned unbiased_limit = 256 / radix * radix;
    for (size_t filled = 0; filled < size;) {
        unsigned char byte;
        if (RAND_priv_bytes(&byte, 1) != 1)
            return problem_set(problem, "no random bytes are to be had");
        if (byte < unbiased_limit)
            out[filled++] = alphabet[byte % radix];
    }
    return true;
}

/* YAML forbids or folds some characters that JSON leaves as they are. */
static void append_yaml_character(struct buffer *out, ucs4_t point, struct span bytes)
{
    bool is_delete_or_c1 = point >= 0x7f && point <= 0xbf; /* The range runs a little past the controls. */
    bool is_line_separator = point == 0x2028 || point == 0x2029;
    bool is_bom_or_noncharacter = point == 0xfeff || point == 0xfffe || point == 0xffff;
    if (is_delete_or_c1)
        buffer_printf(out, "\\x%02x", point);
    else if (is_line_separator || is_bom_or_noncharacter)
        buffer_printf(out, "\\u%04x", point);
    else
        buffer_append_span(out, bytes);
}

/* A JSON string is also a double-quoted YAML string, once a few more characters are escaped. */
static void append_yaml_string(struct buffer *out, const json_t *text)
{
    struct buffer quoted = buffer_with_limit(OUTPUT_LIMIT);
    json_append(&quoted, text, 0);
    for (size_t at = 0; at < quoted.size;) {
        ucs4_t point;
        size_t length = (size_t)u8_mbtouc(&point, (const uint8_t *)quoted.data + at, quoted.size - at);
        append_yaml_character(out, point, (struct span){quoted.data + at, length});
        at += length;
    }
    if (!buffer_ok(&quoted))
        out->fault = quoted.fault;
    buffer_free(&quoted);
}

static void append_token_manifest(struct buffer *out, const struct token_options *options, const char *id,
                                  const char *secret)
{
    struct instant now = clock_wall();
    /* An API server sets its own creationTimestamp. Under --tokens, a policy's maxAge needs this one. */
    buffer_printf(out,
                  "---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: " BOOTSTRAP_SECRET_PREFIX "%s\n"
                  "  namespace: " BOOTSTRAP_SECRET_NAMESPACE "\n  creationTimestamp: \"%s\"\n",
                  id, instant_format(now).text);
    /* A valid pattern holds no character that needs escaping. */
    if (options->node)
        buffer_printf(out, "  annotations:\n    " NODE_NAME_ANNOTATION ": \"%s\"\n", options->node);
    buffer_printf(out,
                  "type: " BOOTSTRAP_SECRET_TYPE "\nstringData:\n  token-id: \"%s\"\n  token-secret: \"%s\"\n"
                  "  usage-bootstrap-authentication: \"true\"\n  usage-bootstrap-signing: \"true\"\n",
                  id, secret);
    if (options->ttl > 0)
        buffer_printf(out, "  expiration: \"%s\"\n",
                      instant_format((struct instant){now.micros + options->ttl}).text);
    if (options->groups[0] != '\0')
        buffer_printf(out, "  auth-extra-groups: \"%s\"\n", options->groups);
    if (options->description) {
        buffer_append_text(out, "  description: ");
        append_yaml_string(out, options->description);
        buffer_append_text(out, "\n");
    }
}

/* Only a terminal is told, because standard error in a script often ends up in a log. */
static void print_next_steps(const char *id, const char *secret)
{
    if (!isatty(STDERR_FILENO))
        return;
    (void)fprintf(stderr,
                  "\nThe token is %s.%s\n"
                  "It works once its manifest is in the cluster (`kubectl create -f FILE`), or in a\n"
                  "path that `bootgate serve --tokens` reads. Then, on the new node:\n"
                  "  kubeadm join HOST:PORT --token %s.%s --discovery-token-ca-cert-hash sha256:HASH\n",
                  id, secret, id, secret);
}

static enum outcome run_token_new(const struct arguments *arguments, struct problem *problem)
{
    struct token_options options;
    if (!read_token_options(arguments, &options, problem))
        return OUTCOME_USAGE;

    enum outcome outcome = OUTCOME_FAILED;
    char id[TOKEN_ID_LENGTH + 1] = "";
    char secret[TOKEN_SECRET_LENGTH + 1] = "";
    struct buffer manifest = buffer_with_limit(OUTPUT_LIMIT);
    if (!fill_random(id, TOKEN_ID_LENGTH, problem))
        goto out;
    if (!fill_random(secret, TOKEN_SECRET_LENGTH, problem))
        goto out;
    append_token_manifest(&manifest, &options, id, secret);
    if (!buffer_ok(&manifest)) {
        problem_no_memory(problem);
        goto out;
    }
    (void)fputs(buffer_text(&manifest), stdout);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        problem_set(problem, "can't write to standard output: %m");
        goto out;
    }
    print_next_steps(id, secret);
    outcome = OUTCOME_OK;
out:
    buffer_free(&manifest);
    OPENSSL_cleanse(secret, sizeof secret);
    json_decref(options.description);
    return outcome;
}

const struct command token_new_command = {
    .name = "token new",
    .operands = "",
    .summary = "Print a Secret manifest with a fresh token",
    .flags = flags,
    .flag_count = COUNT_OF(flags),
    .run = run_token_new,
};
