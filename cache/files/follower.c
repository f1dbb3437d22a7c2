#include "cache/files/follower.h"

#include "cache/clock.h"
#include "cache/files/job.h"

#include <stdlib.h>
#include <utlist.h>

enum {
    /* Each batch costs a thread and a turn of the event loop, so it may be large. It is cut short in time, so
     * that neither a held review nor shutdown waits long for it. */
    LOADS_PER_BATCH = 512,
    LONGEST_BATCH_MS = 50,
    /* Checking a kubeconfig's key takes milliseconds, so a large folder is worth several cores. */
    MOST_QUEUED_BATCHES = 4,
    MOST_HURRIED_LOADS = 8,
};

/* One load. Only its thread may write to it until it has finished. */
struct load {
    struct follower *follower;
    struct file_set files;
    void *loaded;
    bool outdated; /* the files changed while it read them, or just before */
    struct problem problem;
};

enum batch_kind {
    BATCH_NAMED,
    BATCH_QUEUED,
    BATCH_HURRIED,
};

/* The loads that one thread runs. */
struct load_batch {
    struct job job;
    struct followers *followers;
    enum batch_kind kind;
    size_t count;
    size_t done; /* how many were run */
    struct load loads[];
};

void follower_free(struct follower *follower)
{
    follower->type->release(follower->context);
    file_set_free(&follower->files);
    free(follower);
}

void follower_leave_queue(struct follower *follower)
{
    DL_DELETE2(follower->followers->queue, follower, prev_queued, next_queued);
    follower->queued = false;
}

bool follower_end_busy(struct follower *follower)
{
    follower->busy = false;
    if (!follower->stopped)
        return true;
    follower_free(follower);
    return false;
}

void follower_report_reload(struct follower *follower, const struct problem *fault)
{
    follower->is_failing = fault != NULL;
    observer_reload(follower->followers->observer, follower->type->kind, follower->source, fault);
}

/* Its source is then its path, and it will be stopped if that goes. */
static bool is_in_folder(const struct follower *follower)
{
    return follower->poller == &follower->followers->in_folder;
}

static void run_load(struct load *load)
{
    const struct follower *follower = load->follower;
    load->loaded = follower->type->load(follower->context, &load->files, &load->problem);
    if (follower->type->next_load)
        return;
    load->outdated = file_set_signature_now(&load->files) != load->files.signature;
    if (load->files.was_still_changing)
        load->outdated = true;
    if (is_in_folder(follower) && file_is_gone(follower->source))
        load->outdated = true;
}

/* From now on, polls look at the files that this load read. */
static void adopt_files(struct follower *follower, struct load *load)
{
    struct file_set old = follower->files;
    follower->files = load->files;
    load->files = old;
    follower->seen = follower->files.signature;
}

static bool apply_load(struct follower *follower, struct load *load)
{
    adopt_files(follower, load);
    follower->loaded_once = true;
    follower->settling_since = 0;
    follower->reported_unsettled = false;
    void *loaded = load->loaded;
    load->loaded = NULL;
    if (!loaded)
        return false;
    if (!follower->type->apply(follower->context, loaded, &load->problem))
        return false;
    follower->retry = (struct retry){0};
    return true;
}

static void release_load(struct load *load)
{
    if (load->loaded)
        load->follower->type->discard(load->loaded);
    file_set_free(&load->files);
}

/* A retry that fails is not logged again. */
static void note_load_failure(struct follower *follower, const struct problem *problem)
{
    if (follower->retry.delay == 0)
        follower_report_reload(follower, problem);
    retry_later(&follower->retry, clock_monotonic());
    if (follower->type->failed)
        follower->type->failed(follower->context, problem);
}

static void finish_load(struct load *load)
{
    struct follower *follower = load->follower;
    if (follower->stopped)
        return;
    bool is_first = !follower->loaded_once;
    if (load->outdated) {
        if (is_first)
            adopt_files(follower, load);
        return;
    }
    if (load->files.signature != follower->files.signature)
        follower->retry = (struct retry){0};
    if (!apply_load(follower, load))
        note_load_failure(follower, &load->problem);
    else if (follower->is_failing || (!is_first && !follower->type->next_load))
        follower_report_reload(follower, NULL);
}

static void run_batch(void *context)
{
    struct load_batch *batch = context;
    int64_t deadline = clock_monotonic() + LONGEST_BATCH_MS * MILLISECOND;
    do {
        run_load(&batch->loads[batch->done]);
        batch->done++;
    } while (batch->done < batch->count && clock_monotonic() < deadline);
}

static void load_from_queue(struct followers *followers);

/* For a follower whose batch ended before its turn. */
static void return_to_queue(struct follower *follower)
{
    if (!follower_end_busy(follower))
        return;
    follower->queued = true;
    DL_PREPEND2(follower->followers->queue, follower, prev_queued, next_queued);
    if (follower->hurried)
        follower_hurry(follower);
}

static void finish_batch(void *context)
{
    struct load_batch *batch = context;
    struct followers *followers = batch->followers;
    for (size_t i = batch->count; i > batch->done; i--)
        return_to_queue(batch->loads[i - 1].follower);
    for (size_t i = 0; i < batch->done; i++) {
        struct follower *follower = batch->loads[i].follower;
        finish_load(&batch->loads[i]);
        release_load(&batch->loads[i]);
        (void)follower_end_busy(follower);
    }
    followers->loading_threads--;
    if (batch->kind == BATCH_QUEUED)
        followers->queued_batches--;
    if (batch->kind == BATCH_HURRIED)
        followers->hurried_loads--;
    free(batch);
    load_from_queue(followers);
}

/* If no thread can be had, each of the members has failed to load. */
static bool start_batch(struct follower **members, size_t count, enum batch_kind kind)
{
    struct followers *followers = members[0]->followers;
    struct problem problem;
    struct load_batch *batch = calloc(1, sizeof *batch + count * sizeof *batch->loads);
    if (!batch) {
        problem_no_memory(&problem);
        goto fail;
    }
    batch->job = (struct job){.work = run_batch, .finish = finish_batch, .context = batch};
    batch->followers = followers;
    batch->kind = kind;
    batch->count = count;
    for (size_t i = 0; i < count; i++) {
        batch->loads[i].follower = members[i];
        batch->loads[i].files = file_set_empty();
        /* A file that was just written is left for a later try, so that it holds up no other. */
        if (!members[i]->loaded_once)
            batch->loads[i].files.wait_until = clock_monotonic();
    }
    if (!job_start(&batch->job, followers->loop, &problem))
        goto fail;
    for (size_t i = 0; i < count; i++) {
        members[i]->busy = true;
        members[i]->lacked_thread = false;
    }
    followers->loading_threads++;
    return true;
fail:
    free(batch);
    for (size_t i = 0; i < count; i++) {
        members[i]->lacked_thread = true;
        note_load_failure(members[i], &problem);
    }
    return false;
}

static void load_from_queue(struct followers *followers)
{
    while (followers->queue && followers->queued_batches < MOST_QUEUED_BATCHES) {
        struct follower *members[LOADS_PER_BATCH];
        size_t count = 0;
        for (; followers->queue && count < LOADS_PER_BATCH; count++) {
            members[count] = followers->queue;
            follower_leave_queue(members[count]);
        }
        if (start_batch(members, count, BATCH_QUEUED))
            followers->queued_batches++;
    }
}

void follower_request_load(struct follower *follower)
{
    if (!is_in_folder(follower)) {
        (void)start_batch(&follower, 1, BATCH_NAMED);
        return;
    }
    follower->queued = true;
    DL_APPEND2(follower->followers->queue, follower, prev_queued, next_queued);
    load_from_queue(follower->followers);
}

void follower_hurry(struct follower *follower)
{
    struct followers *followers = follower->followers;
    /* It may be far back in a batch. If that ends before its turn, return_to_queue hurries it. */
    follower->hurried = follower->busy;
    if (follower->busy)
        return;
    if (follower->loaded_once && !follower->queued)
        return;
    if (followers->hurried_loads == MOST_HURRIED_LOADS)
        return;
    if (follower->queued)
        follower_leave_queue(follower);
    if (start_batch(&follower, 1, BATCH_HURRIED))
        followers->hurried_loads++;
}

bool follower_load_first(struct follower *follower, struct problem *problem)
{
    int64_t deadline = clock_monotonic() + LONGEST_WAIT_AT_START;
    struct load load;
    for (;;) {
        load = (struct load){.follower = follower, .files = file_set_empty()};
        load.files.wait_until = deadline;
        run_load(&load);
        if (!load.outdated || load.files.was_still_changing)
            break;
        release_load(&load);
        if (clock_monotonic() >= deadline)
            return problem_set(problem, "%s: " NEVER_STILL, follower->source);
    }
    bool ok = apply_load(follower, &load);
    release_load(&load);
    if (!ok)
        *problem = load.problem;
    return ok;
}
