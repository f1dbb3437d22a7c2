#include "server/log/log.h"

#include "cache/clock.h"
#include "support/suite.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

/* Returns what the audit log writes for these decisions. */
static const char *audit_lines(const struct decision *decisions, size_t count)
{
    int ends[2];
    struct problem problem;
    int saved = dup(STDOUT_FILENO);
    EXPECT(saved >= 0);
    EXPECT(pipe(ends) == 0);
    EXPECT(dup2(ends[1], STDOUT_FILENO) >= 0);
    close(ends[1]);
    EXPECT(log_start(&problem));
    struct last_line last = {0};
    for (size_t i = 0; i < count; i++)
        log_decision(&decisions[i], &last);
    log_stop();
    EXPECT(dup2(saved, STDOUT_FILENO) >= 0);
    close(saved);
    char line[4096] = "";
    EXPECT(read(ends[0], line, sizeof line - 1) >= 0);
    close(ends[0]);
    return text_of("%s", line);
}

TEST(an_audit_line_has_its_keys_in_order_and_its_values_escaped)
{
    struct decision decision = {.cluster = "a\"b", .id = 1, .reason = REASON_OK, .caller = "c", .peer = "p"};
    const char *line = audit_lines(&decision, 1);
    const char *start =
        text_of("{\"time\":\"1970-01-01T00:00:00.000Z\",\"cluster\":\"a\\\"b\",\"tokenID\":\"%s\","
                "\"answer\":\"grant\",\"reason\":\"ok\",\"caller\":\"c\",\"peer\":\"p\",\"replica\":\"%s\"",
                token_id_format(1).text, log_replica());
    EXPECT_TEXT(line, text_of("%s}\n", start));
    decision.observed = true;
    line = audit_lines(&decision, 1);
    EXPECT_TEXT(line, text_of("%s,\"observe\":true}\n", start));
}

TEST(an_audit_line_keeps_nothing_of_the_one_before)
{
    const struct decision both[] = {
        {{SECOND}, "east", 1, REASON_OK, "a", "1", .observed = true, .held = true},
        {{MINUTE}, "west", 2, REASON_EXPIRED, "", "2", .observed = false, .held = false},
    };
    const char *first = audit_lines(&both[0], 1);
    const char *second = audit_lines(&both[1], 1);
    const char *together = audit_lines(both, 2);
    EXPECT_TEXT(together, text_of("%s%s", first, second));
}

TEST(an_audit_line_that_is_too_long_is_counted_and_never_cut)
{
    struct decision decision = {
        .cluster = repeated("a", 4096), .id = 1, .reason = REASON_OK, .caller = "c", .peer = "p"};
    const char *line = audit_lines(&decision, 1);
    EXPECT_TEXT(line, "");
    EXPECT_EQUAL(log_drops().decisions, 1);
}

static int saved_stderr;
static FILE *stderr_reader;
static struct buffer stderr_text = {.limit = 16 * MIB};

/* Nothing reads standard error until stop_and_read_stderr. */
static void start_with_stderr_blocked(void)
{
    int ends[2];
    struct problem problem;
    saved_stderr = dup(STDERR_FILENO);
    EXPECT(saved_stderr >= 0);
    EXPECT(pipe(ends) == 0);
    EXPECT(dup2(ends[1], STDERR_FILENO) >= 0);
    close(ends[1]);
    stderr_reader = fdopen(ends[0], "r");
    EXPECT(log_start(&problem));
}

static void *read_short_lines(void *unused)
{
    char line[32 * KIB];
    while (fgets(line, sizeof line, stderr_reader))
        if (strlen(line) < KIB)
            buffer_append_text(&stderr_text, line);
    return unused;
}

static const char *stop_and_read_stderr(void)
{
    pthread_t reader;
    EXPECT(pthread_create(&reader, NULL, read_short_lines, NULL) == 0);
    log_stop();
    EXPECT(dup2(saved_stderr, STDERR_FILENO) >= 0);
    EXPECT(pthread_join(reader, NULL) == 0);
    return text_of("%.*s", (int)stderr_text.size, stderr_text.data);
}

static int64_t occurrences(const char *text, const char *part)
{
    int64_t count = 0;
    for (text = strstr(text, part); text; text = strstr(text + 1, part))
        count++;
    return count;
}

TEST(one_clusters_events_do_not_crowd_out_anothers)
{
    const struct log_field noisy[] = {{"cluster", "noisy"}, {"name", repeated("n", 16 * KIB)}};
    const struct log_field quiet[] = {{"cluster", "quiet"}};
    start_with_stderr_blocked();
    for (int i = 0; i < 600; i++)
        log_event(LOG_ERROR, "bad-object", "bad", noisy, COUNT_OF(noisy));
    for (int i = 0; i < 500; i++)
        log_event(LOG_ERROR, "bad-object", "bad", quiet, COUNT_OF(quiet));
    const char *text = stop_and_read_stderr();
    EXPECT_EQUAL(occurrences(text, "\"cluster\":\"quiet\""), 500);
    EXPECT_MENTION(text, "\"stream\":\"stderr\",\"owner\":\"noisy\",\"count\":");
}

TEST(each_client_has_a_throttle_of_its_own)
{
    start_with_stderr_blocked();
    int64_t started = clock_monotonic();
    for (int i = 0; i < 500; i++) {
        log_client_event("caller-refused", "forbidden", "192.0.2.1:1", "noisy");
        log_client_event("caller-refused", "expired", text_of("192.0.2.2:%d", i), NULL);
        log_client_event("caller-refused", "absent", text_of("[2001:db8::%d]:1", i), NULL);
        log_client_event("http-error", "malformed", NULL, NULL);
    }
    log_client_event("caller-refused", "forbidden", "192.0.2.1:1", "quiet");
    log_client_event("caller-refused", "expired", "192.0.2.3:1", NULL);
    log_client_event("http-error", "handshake", NULL, NULL);
    int64_t seconds = clock_monotonic() / SECOND - started / SECOND + 1;
    const char *text = stop_and_read_stderr();
    EXPECT_MENTION(text, "quiet");
    EXPECT_MENTION(text, "192.0.2.3");
    EXPECT_MENTION(text, "handshake");
    EXPECT(occurrences(text, "noisy") <= 10 * seconds);
    EXPECT(occurrences(text, "192.0.2.2") <= 10 * seconds);
    EXPECT(occurrences(text, "malformed") <= 10 * seconds);
    EXPECT(occurrences(text, "absent") <= 100 * seconds);
}
