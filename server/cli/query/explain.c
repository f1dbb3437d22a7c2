/* `bootgate explain`: reads the token that a person gives, and decides how much of it may leave the command.
 */
#include "server/cli/query/explain.h"

#include <ctype.h>
#include <stdio.h>

enum {
    FLAG_CHECK_SECRET = QUERY_FLAG_COUNT,
    LONGEST_INPUT = 1024,
};

static const struct flag explain_flags[] = {
    QUERY_FLAGS,
    [FLAG_CHECK_SECRET] = {.name = "check-secret",
                           .help = "also send the token's secret, for the server to compare"},
};

static bool is_not_dot(char byte)
{
    return byte != '.';
}

/* People paste an ID, a token, a Secret's name, or k3s's K10<hash of the CA>::<token>. */
static struct span unwrap_token(struct span text)
{
    span_take_prefix(&text, "\xef\xbb\xbf"); /* a byte order mark */
    text = span_trim(text);
    span_take_prefix(&text, BOOTSTRAP_SECRET_PREFIX);
    struct span rest = text;
    if (!span_take_prefix(&rest, "K10"))
        return text;
    span_take_while(&rest, is_letter_or_digit);
    if (!span_take_prefix(&rest, "::"))
        return text;
    return rest;
}

static token_id parse_id_in_any_case(struct span text)
{
    if (text.size != TOKEN_ID_LENGTH)
        return 0;
    char lower[TOKEN_ID_LENGTH];
    for (size_t i = 0; i < TOKEN_ID_LENGTH; i++)
        lower[i] = (char)tolower((unsigned char)text.data[i]);
    return token_id_parse((struct span){lower, sizeof lower});
}

/* The body gets the secret only where it is to be checked and is well formed, so it needs no escaping. */
static bool parse_given_token(struct span text, bool check_secret, struct explain_request *request,
                              struct buffer *body, struct problem *problem)
{
    struct span token = unwrap_token(text);
    struct span rest = token;
    struct span id = span_take_while(&rest, is_not_dot);
    request->id = parse_id_in_any_case(id);
    if (request->id == 0)
        return problem_set(problem, "give a bootstrap token, or its ID: the six of [a-z0-9] before its dot");
    request->has_secret = span_take_prefix(&rest, ".");
    if (!request->has_secret)
        return true;
    request->shape_fault = token_shape_fault(token);
    if (request->shape_fault || !check_secret)
        return true;
    buffer_append_text(body, "{\"secret\":\"");
    buffer_append_span(body, rest);
    buffer_append_text(body, "\"}");
    if (!buffer_ok(body))
        return problem_no_memory(problem);
    request->check_body = buffer_text(body);
    return true;
}

/* Reads one line, so that a person who pastes a token need only press Enter. */
static bool read_token_line(struct buffer *line, struct problem *problem)
{
    for (;;) {
        int byte = getchar();
        if (ferror(stdin))
            return problem_set(problem, "can't read standard input: %m");
        if (byte == EOF)
            return true;
        if (byte == '\n' && span_trim(buffer_span(line)).size > 0)
            return true;
        buffer_append(line, &(char){(char)byte}, 1);
        if (line->fault == BUFFER_FULL)
            return problem_set(problem, "standard input is too long to be a token");
        if (!buffer_ok(line))
            return problem_no_memory(problem);
    }
}

static enum outcome run_explain(const struct arguments *arguments, struct problem *problem)
{
    enum outcome outcome = OUTCOME_USAGE;
    struct explain_request request = {.cluster = arguments->operands[0]};
    bool check_secret = argument(arguments, FLAG_CHECK_SECRET) != NULL;
    struct buffer line = buffer_with_limit(LONGEST_INPUT);
    struct buffer body = buffer_with_limit(LONGEST_INPUT);
    replicas_query *query = explain_cluster;
    if (arguments->operand_count == 2) {
        query = explain_token;
        struct span text = span_of(arguments->operands[1]);
        if (span_is(text, "-")) {
            if (!read_token_line(&line, problem))
                goto out;
            text = buffer_span(&line);
        }
        if (!parse_given_token(text, check_secret, &request, &body, problem))
            goto out;
    }
    if (check_secret && !request.has_secret) {
        problem_set(problem, "--check-secret needs the whole token, or - to read it from standard input");
        goto out;
    }
    outcome = replicas_run(arguments, query, &request, problem);
out:
    buffer_free(&line);
    buffer_free(&body);
    return outcome;
}

const struct command explain_command = {
    .name = "explain",
    .operands = "CLUSTER [ID|TOKEN|-]",
    .summary = "Say why joins fail in a cluster, or with one token, and what to do",
    .flags = explain_flags,
    .flag_count = COUNT_OF(explain_flags),
    .least_operands = 1,
    .most_operands = 2,
    .run = run_explain,
};
