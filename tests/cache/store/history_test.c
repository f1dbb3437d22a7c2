#include "cache/store/history.h"

#include "support/heap.h"
#include "support/suite.h"

#include <stdlib.h>

static struct history history;

static struct instant at(int64_t micros)
{
    return (struct instant){micros};
}

static void review(token_id id, enum reason reason, int64_t time)
{
    history_reviewed(&history, &(struct history_review){.id = id, .reason = reason}, at(time));
}

static void note_deletion_of_size(token_id id, int64_t time, size_t description_size)
{
    static const char description[HISTORY_LARGEST_RECORD];
    struct record *record = record_create(&(struct secret){.id = id, .expires = at(7)}, SPAN(""),
                                          (struct span){description, description_size}, SPAN(""));
    history_deleted(&history, record, at(time));
    record_release(record);
}

static void note_deletion(token_id id, int64_t time)
{
    note_deletion_of_size(id, time, 0);
}

TEST(the_last_grant_and_the_last_refusal_are_both_kept)
{
    history_init(&history, at(1));
    review(5, REASON_NOT_FOUND, 10);
    review(5, REASON_OK, 20);
    review(5, REASON_EXPIRED, 30);
    struct token_history recalled = history_of_token(&history, 5, at(40));
    EXPECT(recalled.granted.micros == 20 && recalled.refused.micros == 30 &&
           recalled.refusal == REASON_EXPIRED);
    EXPECT_EQUAL(history_of_token(&history, 6, at(40)).refused.micros, 0);
}

TEST(a_token_of_another_shape_is_only_counted)
{
    history_init(&history, at(1));
    review(0, REASON_NOT_BOOTSTRAP_TOKEN, 10);
    EXPECT_EQUAL(history_totals(&history).reviews[REASON_NOT_BOOTSTRAP_TOKEN], 1);
    EXPECT_EQUAL(history_of_token(&history, 0, at(10)).refused.micros, 0);
}

TEST(past_1024_ids_the_one_longest_unseen_is_forgotten_and_since_moves_on)
{
    history_init(&history, at(1));
    note_deletion(2, 50);
    for (token_id id = 1; id <= 1024; id++)
        review(id, REASON_OK, 100 + id);
    review(1, REASON_OK, 2000);
    EXPECT_EQUAL(history_totals(&history).since.micros, 1);
    review(1025, REASON_OK, 2001);
    EXPECT_EQUAL(history_totals(&history).since.micros, 102);
    EXPECT_EQUAL(history_of_token(&history, 1, at(3000)).granted.micros, 2000);
    EXPECT_EQUAL(history_of_token(&history, 2, at(3000)).granted.micros, 0);
    EXPECT_EQUAL(history_of_token(&history, 2, at(3000)).deleted.micros, 50);
    EXPECT_EQUAL(history_of_token(&history, 1025, at(3000)).granted.micros, 2001);
}

static void note_kind(enum history_kind kind, token_id id, int64_t time)
{
    static const enum reason reasons[HISTORY_KIND_COUNT] = {
        [HISTORY_UNKNOWN_ID] = REASON_CACHE_STALE,    [HISTORY_MALFORMED] = REASON_NOT_BOOTSTRAP_TOKEN,
        [HISTORY_WRONG_SECRET] = REASON_WRONG_SECRET, [HISTORY_UNCHECKED] = REASON_CACHE_STALE,
        [HISTORY_REFUSED] = REASON_EXPIRED,           [HISTORY_GRANTED] = REASON_OK};
    struct history_review reviewed = {
        .id = id, .reason = reasons[kind], .stored = kind != HISTORY_UNKNOWN_ID};
    if (kind == HISTORY_DELETED)
        note_deletion(id, time);
    else
        history_reviewed(&history, &reviewed, at(time));
}

TEST(a_flood_erases_only_its_own_kind)
{
    for (enum history_kind flooded = 0; flooded <= HISTORY_DELETED; flooded++) {
        history_init(&history, at(1));
        for (enum history_kind kind = 0; kind <= HISTORY_DELETED; kind++)
            note_kind(kind, kind + 1, 10);
        for (token_id id = 100; id < 1200; id++)
            note_kind(flooded, id, id);
        for (enum history_kind kind = 0; kind <= HISTORY_DELETED; kind++) {
            struct token_history past = history_of_token(&history, kind + 1, at(2000));
            bool kept = past.granted.micros + past.refused.micros + past.deleted.micros == 10;
            EXPECT_THAT(kept == (kind != flooded), "kind %d after a flood of kind %d", kind, flooded);
        }
        history_destroy(&history);
    }
}

TEST(a_deleted_token_is_still_a_known_id)
{
    history_init(&history, at(1));
    note_deletion(1, 10);
    for (token_id id = 1; id < 1200; id++)
        review(id, REASON_NOT_FOUND, 20);
    EXPECT_EQUAL(history_of_token(&history, 1, at(30)).refused.micros, 20);
    EXPECT_EQUAL(history_of_token(&history, 2, at(30)).refused.micros, 0);
}

TEST(a_relist_that_deletes_a_million_tokens_makes_only_the_entries_that_are_kept)
{
    history_init(&history, at(1));
    for (token_id id = 1; id <= 1000000; id++)
        note_deletion(id, 100);
    EXPECT_EQUAL(history.updates, 1024);
    EXPECT_EQUAL(history_totals(&history).since.micros, 100);
}

TEST(a_deletion_is_remembered_for_24_hours_or_1024_deletions)
{
    history_init(&history, at(1));
    for (token_id id = 1; id <= 1024; id++)
        note_deletion(id, 100);
    EXPECT_EQUAL(history_of_token(&history, 1, at(100 + 24 * HOUR)).expires.micros, 7);
    EXPECT_EQUAL(history_of_token(&history, 1, at(101 + 24 * HOUR)).deleted.micros, 0);
    note_deletion(1025, 200);
    EXPECT_EQUAL(history_of_token(&history, 1, at(200)).deleted.micros, 0);
    EXPECT_EQUAL(history_of_token(&history, 2, at(200)).deleted.micros, 100);
}

TEST(since_moves_on_when_a_deletion_is_forgotten_for_its_age)
{
    history_init(&history, at(1));
    note_deletion(1, 100);
    note_deletion(2, 200);
    EXPECT_EQUAL(history_whole_since(&history, at(100 + 24 * HOUR)).micros, 1);
    EXPECT_EQUAL(history_whole_since(&history, at(101 + 24 * HOUR)).micros, 100);
}

static bool record_is_kept(token_id id, int64_t time)
{
    struct record *record = history_deleted_record(&history, id, at(time));
    bool kept = record != NULL;
    record_release(record);
    return kept;
}

TEST(deleted_records_are_bounded_in_bytes_and_age_but_the_deletions_stay)
{
    history_init(&history, at(1));
    for (token_id id = 1; id <= 100; id++)
        note_deletion_of_size(id, 100, 8 * KIB);
    note_deletion_of_size(101, 100, HISTORY_LARGEST_RECORD);
    for (token_id id = 1; id <= 101; id++) {
        EXPECT_THAT(record_is_kept(id, 100) == (id >= 70 && id <= 100), "record %u", id);
        EXPECT_EQUAL(history_of_token(&history, id, at(100)).deleted.micros, 100);
    }
    EXPECT(!record_is_kept(100, 101 + 24 * HOUR));

    size_t bytes = history.record_bytes;
    note_deletion_of_size(100, 200, 8 * KIB);
    EXPECT_EQUAL(history.record_bytes, bytes);
    history_destroy(&history);
}

TEST(activity_is_newest_first_even_if_the_clock_goes_back_and_omits_old_deletions)
{
    history_init(&history, at(1));
    note_deletion(1, 100);
    review(2, REASON_OK, 300);
    review(3, REASON_NOT_FOUND, 300);
    review(2, REASON_OK, 200);
    struct activity activity;
    EXPECT(history_activity(&history, at(101 + 24 * HOUR), &activity));
    EXPECT_EQUAL(activity.count, 2);
    EXPECT(activity.items[0].id == 2 && activity.items[0].count == 2 && activity.items[1].id == 3);
    free(activity.items);
    history_destroy(&history);
}

static int64_t caller_expiry_after(int64_t expires, int64_t time)
{
    history_reviewed(&history, &(struct history_review){.caller_expires = at(expires)}, at(time));
    return history_totals(&history).caller_expires.micros;
}

TEST(the_caller_that_expires_first_is_reported_until_it_has_been_silent_ten_minutes)
{
    history_init(&history, at(HOUR));
    EXPECT_EQUAL(caller_expiry_after(900, HOUR), 900);
    EXPECT_EQUAL(caller_expiry_after(500, HOUR), 500);
    EXPECT_EQUAL(caller_expiry_after(900, HOUR + 10 * MINUTE), 500);
    EXPECT_EQUAL(caller_expiry_after(900, HOUR + 10 * MINUTE + 1), 900);
}

static void review_short_of_memory(void)
{
    history_init(&history, at(1));
    faults_begin();
    review(5, REASON_OK, 10);
    bool lost = faults_end();
    EXPECT_EQUAL(history_of_token(&history, 5, at(10)).granted.micros, lost ? 0 : 10);
    EXPECT_EQUAL(history_totals(&history).since.micros, lost ? 10 : 1);
    history_destroy(&history);
}

TEST(what_could_not_be_remembered_is_admitted)
{
    fail_each_allocation("history", HEAP_OWN, review_short_of_memory);
}

static void note_gate_kind(enum history_kind kind, const char *node, int64_t time)
{
    static const enum reason reasons[HISTORY_KIND_COUNT] = {[HISTORY_ADMITTED] = REASON_OK,
                                                            [HISTORY_NODE_TAKEN] = REASON_NODE_TAKEN,
                                                            [HISTORY_DENIED] = REASON_NODE_NAME,
                                                            [HISTORY_DRY_RUN] = REASON_OK};
    struct history_admission admission = {.judged = true,
                                          .id = 1,
                                          .reason = reasons[kind],
                                          .node = span_of(node),
                                          .dry_run = kind == HISTORY_DRY_RUN};
    history_admitted(&history, &admission, at(time));
}

TEST(one_token_asking_for_endless_names_erases_only_that_kind)
{
    for (enum history_kind flooded = HISTORY_ADMITTED; flooded <= HISTORY_DRY_RUN; flooded++) {
        history_init(&history, at(1));
        review(1, REASON_OK, 10);
        for (enum history_kind kind = HISTORY_ADMITTED; kind <= HISTORY_DRY_RUN; kind++)
            note_gate_kind(kind, "first", 10);
        for (int i = 100; i < 1200; i++)
            note_gate_kind(flooded, text_of("n%d", i), i);
        struct activity activity;
        EXPECT(history_activity(&history, at(2000), &activity));
        EXPECT_EQUAL(activity.count, HISTORY_MOST_OF_A_KIND + 4);
        EXPECT_TEXT(activity.items[0].node, "n1199");
        EXPECT_TEXT(activity.items[HISTORY_MOST_OF_A_KIND].node, "first");
        free(activity.items);
        struct token_history past = history_of_token(&history, 1, at(2000));
        EXPECT_TEXT(past.gate_node, flooded == HISTORY_DRY_RUN ? "first" : "n1199");
        EXPECT_EQUAL(past.refused.micros, 0);
        history_destroy(&history);
    }
}

static void admit_node(token_id id, const char *node, int64_t time)
{
    struct history_admission admission = {
        .judged = true, .id = id, .reason = REASON_OK, .node = span_of(node)};
    history_admitted(&history, &admission, at(time));
}

TEST(one_token_asking_for_endless_names_erases_nothing_of_another_token)
{
    history_init(&history, at(1));
    for (int i = 0; i < 300; i++) {
        admit_node(1, text_of("early%d", i), 10);
        admit_node(1, "early0", 10);
    }
    for (int i = 0; i < 2000; i++)
        admit_node(2, text_of("n%d", i), 20);
    for (int i = 0; i < 100; i++)
        admit_node(3, text_of("late%d", i), 30);

    struct activity activity;
    EXPECT(history_activity(&history, at(40), &activity));
    size_t kept[4] = {0};
    for (size_t i = 0; i < activity.count; i++)
        kept[activity.items[i].id]++;
    EXPECT_EQUAL(kept[1], 300);
    EXPECT_EQUAL(kept[2], HISTORY_MOST_OF_A_KIND - 400);
    EXPECT_EQUAL(kept[3], 100);
    EXPECT_TEXT(activity.items[100].node, "n1999");
    free(activity.items);
    history_destroy(&history);
}

static void admit_short_of_memory(void)
{
    history_init(&history, at(1));
    faults_begin();
    note_gate_kind(HISTORY_ADMITTED, "w-1", 10);
    bool struck = faults_end();
    EXPECT_EQUAL(history_totals(&history).admissions[false][REASON_OK], 1);
    EXPECT_EQUAL(history_totals(&history).since.micros, struck ? 10 : 1);
    struct token_history past = history_of_token(&history, 1, at(20));
    EXPECT_TEXT(past.gate_node, past.gated.micros == 0 ? "" : "w-1");
    history_destroy(&history);
}

TEST(short_of_memory_a_gate_decision_is_counted_and_the_gap_is_shown)
{
    fail_each_allocation("gate history", HEAP_OWN, admit_short_of_memory);
}
