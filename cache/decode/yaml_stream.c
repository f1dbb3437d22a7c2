/* Of yaml_parser_t, this reads only the fields that describe an error, as libyaml's own examples do. */
#include "cache/decode/yaml_stream.h"

#include "cache/decode/unicode.h"

#include <openssl/crypto.h>
#include <string.h>

static bool start_yaml_parser(yaml_parser_t *parser, struct span text, struct problem *problem)
{
    if (!yaml_parser_initialize(parser))
        return problem_no_memory(problem);
    /* libyaml asserts that its input is not NULL. */
    if (text.size == 0)
        text = SPAN("");
    yaml_parser_set_input_string(parser, (const unsigned char *)text.data, text.size);
    return true;
}

/* libyaml describes every failure except running out of memory. */
static bool ran_out_of_memory(const yaml_parser_t *parser)
{
    return parser->problem == NULL;
}

static void release_yaml_token(yaml_token_t *token)
{
    if (token->type == YAML_SCALAR_TOKEN)
        OPENSSL_cleanse(token->data.scalar.value, token->data.scalar.length);
    yaml_token_delete(token);
}

/* Stops early at bad syntax or deep nesting, where the parse that follows will stop too and say why.
 * Going on would be slow, because the scanner's cost for each token grows with the number of open brackets.
 */
static bool scan_for_tag_directive(yaml_parser_t *scanner, struct problem *problem)
{
    unsigned open_brackets = 0;
    while (open_brackets <= YAML_DEEPEST) {
        yaml_token_t token;
        if (!yaml_parser_scan(scanner, &token)) {
            if (ran_out_of_memory(scanner))
                return problem_no_memory(problem);
            return true;
        }
        yaml_token_type_t type = token.type;
        unsigned line = (unsigned)token.start_mark.line + 1;
        release_yaml_token(&token);
        switch (type) {
        case YAML_TAG_DIRECTIVE_TOKEN:
            return problem_at(problem, line, "invalid YAML: %%TAG directives are not supported");
        case YAML_STREAM_END_TOKEN:
            return true;
        case YAML_FLOW_SEQUENCE_START_TOKEN:
        case YAML_FLOW_MAPPING_START_TOKEN:
            open_brackets++;
            break;
        case YAML_FLOW_SEQUENCE_END_TOKEN:
        case YAML_FLOW_MAPPING_END_TOKEN:
            if (open_brackets == 0)
                return true;
            open_brackets--;
            break;
        default:
            break;
        }
    }
    return true;
}

/* libyaml's parser compares each %TAG directive with all those before it, and gives no event until it has
 * read them all, so a file of 1 MiB could take many seconds. Its scanner reports the first one at once, and
 * can tell a directive from the same letters inside a string. */
static bool check_no_tag_directive(struct span text, struct problem *problem)
{
    /* Only the percent sign is looked for, because the text may be UTF-16. */
    if (!span_contains(text, '%'))
        return true;
    yaml_parser_t scanner;
    if (!start_yaml_parser(&scanner, text, problem))
        return false;
    bool ok = scan_for_tag_directive(&scanner, problem);
    yaml_parser_delete(&scanner);
    return ok;
}

/* Explains the common mistakes that libyaml's own words would not. */
static const char *advice_for_error(const struct yaml_stream *stream)
{
    const yaml_parser_t *parser = &stream->parser;
    if (parser->error == YAML_READER_ERROR) {
        /* A NUL byte suggests UTF-16 without a byte order mark. */
        if (parser->problem_value == 0)
            return "; save the file as UTF-8";
        return "";
    }
    if (parser->error == YAML_SCANNER_ERROR) {
        uint32_t token_start = unicode_character_at(stream->text, parser->context_mark.index);
        if (parser->context && token_start == '*')
            return "; " ADVICE_QUOTE_A_STAR;
        uint32_t unexpected = unicode_character_at(stream->text, parser->problem_mark.index);
        if (unexpected == '\t')
            return "; indent with spaces, not tabs";
        if (unexpected == '`')
            return "; remove the Markdown backticks";
    }
    if (memmem(stream->text.data, stream->text.size, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)))
        return "; " ADVICE_RETYPE_SPACES;
    return "";
}

static unsigned line_of_error(const struct yaml_stream *stream)
{
    const yaml_parser_t *parser = &stream->parser;
    if (parser->error != YAML_READER_ERROR)
        return (unsigned)parser->problem_mark.line + 1;
    /* An error in the encoding comes with a byte offset instead of a line. */
    unsigned line = 1;
    for (size_t i = 0; i < parser->problem_offset && i < stream->text.size; i++)
        if (stream->text.data[i] == '\n')
            line++;
    return line;
}

/* libyaml's messages are fixed strings that never quote the input. */
static bool report_yaml_error(const struct yaml_stream *stream, struct problem *problem)
{
    const yaml_parser_t *parser = &stream->parser;
    if (ran_out_of_memory(parser))
        return problem_no_memory(problem);
    unsigned line = line_of_error(stream);
    const char *advice = advice_for_error(stream);
    if (!parser->context)
        return problem_at(problem, line, "invalid YAML: %s%s", parser->problem, advice);
    return problem_at(problem, line, "invalid YAML: %s, %s from line %zu%s", parser->problem, parser->context,
                      parser->context_mark.line + 1, advice);
}

static void release_yaml_event(yaml_event_t *event)
{
    if (event->type == YAML_SCALAR_EVENT)
        OPENSSL_cleanse(event->data.scalar.value, event->data.scalar.length);
    yaml_event_delete(event);
}

bool yaml_stream_open(struct yaml_stream *stream, struct span text, struct problem *problem)
{
    *stream = (struct yaml_stream){.text = text};
    if (!check_no_tag_directive(text, problem))
        return false;
    return start_yaml_parser(&stream->parser, text, problem);
}

bool yaml_stream_next(struct yaml_stream *stream, struct problem *problem)
{
    release_yaml_event(&stream->event);
    if (!yaml_parser_parse(&stream->parser, &stream->event))
        return report_yaml_error(stream, problem);
    return true;
}

void yaml_stream_close(struct yaml_stream *stream)
{
    release_yaml_event(&stream->event);
    yaml_parser_delete(&stream->parser);
}
