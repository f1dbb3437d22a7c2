#include "cache/decode/document.h"

#include "support/heap.h"
#include "support/sample.h"
#include "support/suite.h"

#include <time.h>

static struct problem problem;

static bool dump(void *out, const struct document *document, struct problem *fault)
{
    json_append(out, document->root, JSON_COMPACT | JSON_SORT_KEYS);
    return buffer_ok(out) || problem_no_memory(fault);
}

/* The documents as JSON, with ' for ". */
static const char *as_json(const char *text)
{
    struct buffer out = buffer_with_limit(MIB);
    bool ok = document_each(span_of(text), MIB, dump, &out, &problem);
    for (size_t i = 0; i < out.size; i++)
        if (out.data[i] == '"')
            out.data[i] = '\'';
    const char *json = text_of("%s", ok ? buffer_text(&out) : problem.text);
    buffer_free(&out);
    return json;
}

static bool ignore(void *context, const struct document *document, struct problem *fault)
{
    (void)context, (void)document, (void)fault;
    return true;
}

static bool parses(const char *text, size_t budget)
{
    return document_each(span_of(text), budget, ignore, NULL, &problem);
}

static void expect_scalars(const char *words, const char *json)
{
    struct span word;
    for (struct splitter all = span_split(span_of(words), ' '); splitter_next(&all, &word);) {
        const char *text = text_of("%.*s", (int)word.size, word.data);
        EXPECT_TEXT(as_json(text_of("- %s", text)), json ? json : text_of("['%s']", text));
        EXPECT_TEXT(as_json(text_of("- '%s'", text)), text_of("['%s']", text));
    }
}

TEST(plain_scalars_mean_what_they_do_to_kubectl)
{
    expect_scalars("~ null Null NULL", "[null]");
    expect_scalars("true True TRUE y Y yes Yes YES on On ON", "[true]");
    expect_scalars("false False FALSE n N no No NO off Off OFF", "[false]");
    expect_scalars(
        "0 012345 089999 -1 +1 1_000 1.5 .5 5. 1234e5 1e-999 0x1F +0x1 0o17 0b101 0xffffffffffffffff "
        "-0x8000000000000000 .5_5 0b-1 0b+1 .inf -.INF .NaN",
        "[0.0]");
    expect_scalars(
        "tRUE nULL abcdef 12345a 0x 0xg 0b102 0o8 1e e5 1e9999 1.2.3 + . 1:30 inf 0x1p3 "
        "._5 .5_ .5_e1 0x10000000000000000 -0x8000000000000001 2099-03-10T03:22:11Z " SAMPLE_SECRET,
        NULL);
    expect_scalars(repeated("1", 308), "[0.0]");
    expect_scalars(repeated("1", 321), NULL);
}

TEST(tags_choose_the_type)
{
    EXPECT_TEXT(as_json("[!!str 012, !!int '12', !!bool 'yes', !!binary YWJj, !!binary '', !mine 12]"),
                "['012',0.0,true,'abc','','12']");
}

TEST(a_key_keeps_its_spelling)
{
    EXPECT_TEXT(as_json("on: a\n8080: b\n~: c"), "{'8080':'b','on':'a','~':'c'}");
}

TEST(files_as_people_save_them_read_like_clean_ones)
{
    const char *forms[] = {"a: [b]",
                           "a:\r\n- b\r\n",
                           "\ufeffa: [b]\n",
                           "# one\na: [b] # two\n# three",
                           "---\n---\na: [b]\n...\n---\n# none\n",
                           "{a: [b],}",
                           "%YAML 1.1\n---\na: [\"\\x62\"]",
                           "a:\n- |-\n  b\n",
                           "---\n---\n\ufeffa: [b]",
                           "{\"a\": [\"b\"]} # JSON, nearly"};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        EXPECT_TEXT(as_json(forms[i]), "{'a':['b']}");
}

TEST(an_alias_gives_the_latest_anchor_of_its_name)
{
    EXPECT_TEXT(as_json("[&x a, *x, &x [b], *x, &x {c: d}, *x]"),
                "['a','a',['b'],['b'],{'c':'d'},{'c':'d'}]");
}

TEST(a_merge_overrides_the_keys_above_it_and_yields_to_those_below)
{
    EXPECT_TEXT(as_json("{a: own, <<: {a: m, b: m, c: m}, b: own}"), "{'a':'m','b':'own','c':'m'}");
    EXPECT_TEXT(as_json("{<<: [{a: first}, {a: second, b: second}], <<: {c: m}}"),
                "{'a':'first','b':'second','c':'m'}");
    EXPECT_TEXT(as_json("[&x {a: old}, {<<: *x, a: new}, *x]"), "[{'a':'old'},{'a':'new'},{'a':'old'}]");
}

TEST(a_mistake_is_named_with_its_line_and_never_quoted)
{
    static const struct {
        const char *text;
        unsigned line;
        const char *mention;
    } cases[] = {
        {"a: b\nc: d\na: " SAMPLE_SECRET, 3, "given twice"},
        {"a: b\n<<: {c: d}\na: e", 3, "given twice"},
        {"<<: {c: d}\na: b\na: e", 3, "given twice"},
        {"a: b\nc: *" SAMPLE_SECRET, 2, "no finished anchor"},
        {"a: &x\n- *x", 2, "no finished anchor"},
        {"a: &x b\n---\nc: *x", 3, "no finished anchor"},
        {"a: b\n<<: c", 2, "<< needs a mapping"},
        {"a: b\n<<: [~]", 2, "<< needs a mapping"},
        {"a: b\n[c]: d", 2, "not plain text"},
        {"a: b\n\"c\\0\": d", 2, "not plain text"},
        {"a: b\n!!binary metadata: d", 2, "not plain text"},
        {"a: b\n*c : d", 2, "no finished anchor"},
        {"a: b\nc: !!binary " SAMPLE_TOKEN, 2, "not base64"},
        {"a: b\nc: '" SAMPLE_SECRET "\n\n", 4, "quoted scalar from line 2"},
        {"a: b\nc: d: " SAMPLE_SECRET, 2, "mapping values are not allowed"},
        {"a:\n\t- b", 2, "cannot start any token"},
        {"a: b\n\nc: \xff", 3, "UTF-8"},
        {"a:\n\t- b", 2, "not tabs"},
        {"\u00e9: \U0001f600\r\na:\r\n\t- b", 3, "not tabs"},
        {"\u20ac: b\nc: *.d", 2, "quote a value"},
        {"a: b\n...\n%TAG ! x\n---\nc: d", 3, "%TAG"},
        {"```yaml\na: b", 1, "Markdown"},
        {"a: b\nc: *", 2, "quote a value"},
        {"a:\n\u00a0\u00a0b: c", 2, "no-break spaces"},
        {"a:\n\u00a0\u00a0- b\nc: d", 3, "no-break spaces"},
        {"[a]\n]", 2, "document start"},
        {"[a,\nb]\n@", 3, "cannot start any token"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        EXPECT_THAT(!parses(cases[i].text, MIB), "%s", cases[i].text);
        EXPECT_MENTION(problem.text, cases[i].mention);
        EXPECT_THAT(problem.line == cases[i].line, "line %u of %s", problem.line, cases[i].text);
        EXPECT(!strstr(problem.text, "0123") && !problem.no_memory);
    }
}

TEST(wide_characters_with_no_mark_are_told_from_other_control_characters)
{
    EXPECT(!document_each(SPAN("a\0:\0"), MIB, ignore, NULL, &problem));
    EXPECT_MENTION(problem.text, "save the file as UTF-8");
    EXPECT(!parses("a: \x1b[0m", MIB) && !strstr(problem.text, "UTF-8"));
}

static const char *nested(const char *inside, size_t depth)
{
    return text_of("%s%s%s", repeated("[", depth), inside, repeated("]", depth));
}

TEST(yaml_nests_100_deep_and_no_more)
{
    EXPECT(parses(nested("a", 100), MIB));
    EXPECT(!parses(nested("{}", 100), MIB));
    EXPECT_MENTION(problem.text, "100 deep");
}

TEST(an_alias_counts_toward_the_depth_of_its_place)
{
    const char *anchors = text_of("%s, &x [%s, a], &y [*x]", nested("a", 99), nested("a", 48));
    EXPECT(parses(text_of("[%s, %s]", anchors, nested("*y", 49)), MIB));
    EXPECT(!parses(text_of("[%s, %s]", anchors, nested("*y", 50)), MIB));
    EXPECT_MENTION(problem.text, "100 deep");
}

static const char *aliased(size_t size, size_t times)
{
    return text_of("[&x %s%s]", repeated("a", size), repeated(",*x", times));
}

TEST(aliases_may_expand_to_16_mib_more_than_ten_times_the_file)
{
    /* Each alias stands for 64 KiB, and the file is a little over that. */
    EXPECT(parses(aliased(64 * KIB - 8, 256 + 10), MIB));
    EXPECT(!parses(aliased(64 * KIB - 8, 256 + 11), MIB) && problem.too_large);
}

TEST(aliases_of_aliases_are_charged_in_full)
{
    EXPECT(!parses(text_of("- &x a\n%s", repeated("- &x [*x, *x]\n", 64)), MIB) && problem.too_large);
}

TEST(tag_directives_are_refused_before_they_cost_much)
{
    struct buffer text = buffer_with_limit(4 * MIB);
    for (int i = 0; i < 200000; i++)
        buffer_printf(&text, "%%TAG !t%d! x\n", i);
    clock_t started = clock();
    EXPECT_MENTION(as_json(buffer_text(&text)), "%TAG directives are not supported");
    EXPECT(clock() - started < CLOCKS_PER_SEC);
    buffer_free(&text);
}

TEST(no_tag_handle_can_be_given_a_prefix)
{
    EXPECT_MENTION(as_json("%TAG !t! x\n---\n!t!a b"), "%TAG");
    EXPECT_MENTION(as_json("%TAG ! x\n---\n!a b"), "%TAG");
}

TEST(the_letters_of_a_tag_directive_may_stand_in_a_string)
{
    EXPECT_TEXT(as_json("a: 'b\n  %TAG ! x'"), "{'a':'b %TAG ! x'}");
}

TEST(utf16_gets_the_same_refusal_and_advice)
{
    EXPECT(!document_each(SPAN("\xff\xfe%\0T\0A\0G\0 \0!\0 \0x\0\n\0"), MIB, ignore, NULL, &problem));
    EXPECT_MENTION(problem.text, "%TAG directives");
    EXPECT(!document_each(SPAN("\xff\xfex\0:\0\n\0\t\0y\0"), MIB, ignore, NULL, &problem));
    EXPECT_MENTION(problem.text, "not tabs");
}

TEST(the_search_for_tag_directives_stops_at_deep_nesting)
{
    EXPECT_MENTION(as_json(text_of("%s\n%%TAG ! x\n", repeated("[", MIB))), "100 deep");
}

#define EVERY_FEATURE \
    "a: &long-name {b: !!binary YWJj, c: [d, e, f, g, h, i, j, k, 1]}\nl: m\n<<: *long-name\nn: o\n"

TEST(any_budget_gives_the_whole_tree_or_says_that_it_is_too_small)
{
    size_t budget = 0;
    for (; !parses(EVERY_FEATURE, budget); budget += 8)
        EXPECT_THAT(problem.too_large || budget < 16, "%zu: %s", budget, problem.text);
    struct buffer out = buffer_with_limit(KIB);
    EXPECT(document_each(SPAN(EVERY_FEATURE), budget, dump, &out, &problem));
    EXPECT_EQUAL(out.size, strlen(as_json(EVERY_FEATURE)));
    buffer_free(&out);
}

static void parse_short_of_memory(void)
{
    const char *text = text_of("p:\n%s" EVERY_FEATURE "---\n[q]", repeated("- r\n", 40));
    const char *whole = as_json(text);
    faults_begin();
    const char *got = as_json(text);
    EXPECT_TEXT(got, faults_end() ? "out of memory" : whole);
}

TEST(short_of_memory_yaml_is_whole_or_not_at_all)
{
    fail_each_allocation("YAML", HEAP_OWN, parse_short_of_memory);
}
