/* Reads libyaml's events one at a time, and words its errors. No problem from here quotes the input.
 * One thread at a time may use a stream. */
#pragma once

#include "auth/base/problem.h"

#include <yaml.h>

#define NO_BREAK_SPACE "\xc2\xa0"
#define ADVICE_RETYPE_SPACES "the file has no-break spaces, as if from a web page; retype them"
#define ADVICE_QUOTE_A_STAR "quote a value that starts with *"

enum {
    YAML_DEEPEST = 100 /* A caller must stop reading where values nest deeper than this. */
};

struct yaml_stream {
    yaml_parser_t parser;
    yaml_event_t event; /* the latest, valid until the next call */
    struct span text;
};

/* Refuses a text with a %TAG directive. After success the stream borrows the text and must not move,
 * and the caller calls yaml_stream_close. */
MUST_CHECK bool yaml_stream_open(struct yaml_stream *stream, struct span text, struct problem *problem);
MUST_CHECK bool yaml_stream_next(struct yaml_stream *stream, struct problem *problem);

/* Each scalar is wiped as it is released. libyaml's input buffers are private, and are freed unwiped. */
void yaml_stream_close(struct yaml_stream *stream);
