#include "cache/decode/document.h"

#include "support/heap.h"
#include "support/sample.h"
#include "support/suite.h"

#include <time.h>

static struct problem problem;

/* Notes the line of each document, and then of each of its keys. */
static bool note_lines(void *out, const struct document *document, struct problem *fault)
{
    buffer_printf(out, "@%u", document_line(document, document->root, "missing"));
    for (void *entry = json_object_iter(document->root); entry;
         entry = json_object_iter_next(document->root, entry))
        buffer_printf(out, " %s%u", json_object_iter_key(entry),
                      document_line(document, document->root, json_object_iter_key(entry)));
    return buffer_ok(out) ? !json_member(document->root, "stop") || problem_set(fault, "stopped")
                          : problem_no_memory(fault);
}

static const char *lines_of(const char *text, bool only)
{
    struct buffer out = buffer_with_limit(KIB);
    bool ok = only ? document_only(span_of(text), note_lines, &out, &problem)
                   : document_each(span_of(text), MIB, note_lines, &out, &problem);
    const char *lines = ok ? text_of("%s", buffer_text(&out)) : text_of("%u: %s", problem.line, problem.text);
    buffer_free(&out);
    return lines;
}

TEST(every_yaml_value_knows_its_line)
{
    EXPECT_TEXT(lines_of("# x\na: b\nc: true\n\nd:\ne: 1\nf: [g]\n---\r\n\r\nh: no", false),
                "@2 a2 c3 d5 e6 f7@10 h10");
}

TEST(every_json_value_knows_its_line)
{
    EXPECT_TEXT(
        lines_of(
            "\xef\xbb\xbf\n{\n\"a\": \"b\",\n\"c\": true,\n\n\"d\": 1\n}{\"e\": null}\r\n\n{\"f\": []}\n",
            false),
        "@2 a3 c4 d6@7 e7@9 f9");
}

TEST(lines_stay_right_in_a_long_document)
{
    EXPECT_TEXT(lines_of(text_of("a:\n%sb: c", repeated("- some text\n", 5000)), false), "@1 a2 b5002");
    EXPECT_TEXT(lines_of(text_of("{\"a\": \"%s\",\n\"b\": 1}", repeated("x", 5000)), false), "@1 a1 b2");
}

TEST(json_that_yaml_cannot_read_is_read_as_json)
{
    EXPECT_TEXT(lines_of("{\"\\ud83d\\ude00\":\n\t1}", false), "@1 \U0001f6002");
}

TEST(json_documents_may_be_separated_as_yaml_ones_are)
{
    EXPECT_TEXT(lines_of("{\"a\": 1}\n---\n{\"b\": 1}", false), "@1 a1@3 b3");
}

TEST(a_mistake_in_json_has_the_line_of_the_file)
{
    EXPECT_TEXT(lines_of("{}\n{\n\"a\" \"" SAMPLE_SECRET "\"}", false), "3: invalid JSON: bad syntax");
    EXPECT_TEXT(lines_of("{\"a\": 1,\n\"a\": 2}", false), "2: the key \"a\" is given twice");
}

TEST(a_visitor_can_stop_the_reading)
{
    EXPECT_TEXT(lines_of("{\"stop\": 1}\n{", false), "0: stopped");
    EXPECT_TEXT(lines_of("stop: 1\n---\n[", false), "0: stopped");
}

TEST(a_configuration_is_exactly_one_mapping)
{
    EXPECT_TEXT(lines_of("---\na: b\n---\n", true), "@2 a2");
    EXPECT_MENTION(lines_of("a: b\n---\nc: d", true), "3: a second document");
    EXPECT_MENTION(lines_of("\n- a", true), "2: expected keys and values");
    EXPECT_MENTION(lines_of("true", true), "expected keys and values");
    EXPECT_MENTION(lines_of(" \n", true), "nothing but comments");
}

TEST(each_document_has_a_budget_of_its_own)
{
    const char *large = text_of("{\"a\": [%s0]}", repeated("{},", 3000));
    EXPECT_TEXT(lines_of(repeated(large, 3), false), "@1 a1@1 a1@1 a1");
    EXPECT_MENTION(lines_of(text_of("{\"a\": [%s0]}", repeated("{},", 6000)), false), "more than 1 MiB");
    EXPECT(problem.too_large);
}

static bool parses_off_the_wire(const char *text, size_t budget, size_t *used)
{
    struct document document;
    bool ok = document_parse_json(&document, span_of(text), budget, &problem);
    EXPECT_EQUAL(document_line(&document, document.root, NULL), 0);
    *used = document.arena.used;
    document_free(&document);
    return ok;
}

TEST(json_nests_2048_deep_and_no_more)
{
    size_t used;
    EXPECT(parses_off_the_wire(text_of("%s%s", repeated("[", 2048), repeated("]", 2048)), MIB, &used));
    EXPECT(!parses_off_the_wire(text_of("%s%s", repeated("[", 2049), repeated("]", 2049)), MIB, &used));
    EXPECT_MENTION(problem.text, "2048 deep");
}

TEST(a_budget_holds_to_the_byte_wherever_it_runs_out)
{
    const char *text = SAMPLE_JSON(.description = repeated("long ", 20));
    size_t needed;
    size_t used;
    EXPECT(parses_off_the_wire(text, MIB, &needed) && parses_off_the_wire(text, needed, &used));
    for (size_t budget = 0; budget < needed; budget++)
        EXPECT(!parses_off_the_wire(text, budget, &used) && problem.too_large && used <= budget);
}

/* Long numbers and strings make jansson's lexer grow its buffer, which is where it ignores a failure. */
TEST(the_jump_out_of_jansson_gives_what_plain_jansson_does_or_nothing)
{
    const char *text = text_of("[0.%s, \"%s\"]", repeated("1", 100), repeated("\\u00e9", 100));
    json_t *plain = json_loads(text, 0, NULL);
    bool parsed = false;
    for (size_t budget = 0; !parsed; budget += 8) {
        struct document document;
        parsed = document_parse_json(&document, span_of(text), budget, &problem);
        if (parsed)
            EXPECT(json_equal(document.root, plain));
        else
            EXPECT(problem.too_large && !document.root);
        document_free(&document);
    }
    json_decref(plain);
}

TEST(jansson_memory_is_wiped_inside_and_outside_a_document)
{
    heap_watch_for(SAMPLE_SECRET);
    json_decref(json_loads("{\"" SAMPLE_TOKEN "\": [\"" SAMPLE_TOKEN "\"]}", 0, NULL));
    EXPECT_TEXT(lines_of("{\"a\": \"" SAMPLE_TOKEN "\"}", false), "@1 a1");
    EXPECT_EQUAL(heap_unwiped_blocks(), 0);
}

/* The secret is spelled with an escape, so that libyaml's input buffers, which are not wiped, don't hold it.
 */
TEST(a_yaml_scalar_is_wiped)
{
    const char *text =
        text_of("a: \"%c\\x%02x%s\"\nb: 5%%", SAMPLE_SECRET[0], SAMPLE_SECRET[1], &SAMPLE_SECRET[2]);
    heap_watch_for(SAMPLE_SECRET);
    EXPECT_TEXT(lines_of(text, false), "@1 a1 b2");
    EXPECT_EQUAL(heap_unwiped_blocks(), 0);
}

static void parse_short_of_memory(void)
{
    const char *text = text_of("{\"a\": [%s0]}\n{\"b\": 1}", repeated("{},\n", 40));
    faults_begin();
    const char *lines = lines_of(text, false);
    EXPECT_TEXT(lines, faults_end() ? "0: out of memory" : "@1 a1@42 b42");
}

TEST(short_of_memory_json_is_whole_or_not_at_all)
{
    fail_each_allocation("JSON", HEAP_OWN, parse_short_of_memory);
}

TEST(white_space_after_many_json_documents_is_not_read_again_for_each)
{
    const char *text = text_of("%s%s", repeated("{}", 400), repeated(" ", 8 * MIB));
    clock_t started = clock();
    EXPECT_TEXT(lines_of(text, false), repeated("@1", 400));
    EXPECT(clock() - started < CLOCKS_PER_SEC);
}
