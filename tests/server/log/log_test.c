#include "server/log/log.h"

#include "support/suite.h"

#include <unistd.h>

/* Returns what the audit log writes for this decision. */
static const char *audit_line(const struct decision *decision)
{
    int ends[2];
    struct problem problem;
    int saved = dup(STDOUT_FILENO);
    EXPECT(saved >= 0);
    EXPECT(pipe(ends) == 0);
    EXPECT(dup2(ends[1], STDOUT_FILENO) >= 0);
    close(ends[1]);
    EXPECT(log_start(&problem));
    log_decision(decision);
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
    const char *line = audit_line(&decision);
    const char *start =
        text_of("{\"time\":\"1970-01-01T00:00:00.000Z\",\"cluster\":\"a\\\"b\",\"tokenID\":\"%s\","
                "\"answer\":\"grant\",\"reason\":\"ok\",\"caller\":\"c\",\"peer\":\"p\",\"replica\":\"%s\"",
                token_id_format(1).text, log_replica());
    EXPECT_TEXT(line, text_of("%s}\n", start));
    decision.observed = true;
    line = audit_line(&decision);
    EXPECT_TEXT(line, text_of("%s,\"observe\":true}\n", start));
}

TEST(an_audit_line_that_is_too_long_is_counted_and_never_cut)
{
    struct decision decision = {
        .cluster = repeated("a", 2048), .id = 1, .reason = REASON_OK, .caller = "c", .peer = "p"};
    const char *line = audit_line(&decision);
    EXPECT_TEXT(line, "");
    EXPECT_EQUAL(log_drops().decisions, 1);
}
