#include "cache/files/follow.h"

#include "cache/clock.h"
#include "cache/files/job.h"
#include "cache/files/settling.h"

#include <stdlib.h>
#include <utlist.h>

enum {
    NAMED_POLL_MS = 100,
    FOLDER_POLL_MS = 1000,
    /* With very many files, polls slow down to take a twentieth of a core, but never to under two a second.
     */
    PAUSE_PER_POLL = 20,
    LONGEST_PAUSE_MS = 400,
    /* Each batch costs a thread and a turn of the event loop, so it may be large. It is cut short in time, so
     * that neither a held review nor shutdown waits long for it. */
    LOADS_PER_BATCH = 512,
    LONGEST_BATCH_MS = 50,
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

struct follower {
    struct followers *followers;
    struct poller *poller;
    const struct follower_type *type;
    void *context;
    const char *source;
    struct file_set files;  /* as last loaded */
    uint64_t polled;        /* the signature that the poll under way found */
    uint64_t seen;          /* the signature at the last poll or load */
    int64_t still_since;    /* when that was first seen */
    int64_t settling_since; /* when the files were first seen to differ from those loaded; or zero */
    bool reported_unsettled;
    struct retry retry;
    bool lacked_thread; /* its last load could not start, so even a change waits for the retry */
    bool loaded_once;
    bool queued;
    bool hurried; /* while it was busy */
    bool busy;    /* another thread is polling or loading */
    bool stopped;
    struct follower *prev, *next;
    struct follower *prev_queued, *next_queued;
    struct follower *next_polling;
};

static void free_follower(struct follower *follower)
{
    follower->type->release(follower->context);
    file_set_free(&follower->files);
    free(follower);
}

static void leave_queue(struct follower *follower)
{
    DL_DELETE2(follower->followers->queue, follower, prev_queued, next_queued);
    follower->queued = false;
}

void follower_stop(struct follower *follower)
{
    DL_DELETE(follower->poller->all, follower);
    if (follower->queued)
        leave_queue(follower);
    follower->stopped = true;
    if (follower->type->stop)
        follower->type->stop(follower->context);
    if (!follower->busy)
        free_follower(follower);
}

static void report_reload(const struct follower *follower, const struct problem *fault)
{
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
        report_reload(follower, problem);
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
    else if (!is_first && !follower->type->next_load)
        report_reload(follower, NULL);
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
    follower->busy = false;
    if (follower->stopped) {
        free_follower(follower);
        return;
    }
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
        follower->busy = false;
        if (follower->stopped)
            free_follower(follower);
    }
    followers->loading_threads--;
    if (batch->kind == BATCH_QUEUED)
        followers->queue_is_loading = false;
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
    while (followers->queue && !followers->queue_is_loading) {
        struct follower *members[LOADS_PER_BATCH];
        size_t count = 0;
        for (; followers->queue && count < LOADS_PER_BATCH; count++) {
            members[count] = followers->queue;
            leave_queue(members[count]);
        }
        followers->queue_is_loading = start_batch(members, count, BATCH_QUEUED);
    }
}

static void request_load(struct follower *follower)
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
    follower->hurried = follower->busy;
    if (follower->busy)
        return;
    if (follower->loaded_once && !follower->queued)
        return;
    if (followers->hurried_loads == MOST_HURRIED_LOADS)
        return;
    if (follower->queued)
        leave_queue(follower);
    if (start_batch(&follower, 1, BATCH_HURRIED))
        followers->hurried_loads++;
}

static bool change_has_settled(struct follower *follower, int64_t time)
{
    if (follower->polled != follower->seen) {
        follower->seen = follower->polled;
        follower->still_since = time;
    }
    if (follower->settling_since == 0)
        follower->settling_since = time;
    if (time - follower->still_since >= SETTLING_TIME)
        return true;
    if (time - follower->settling_since >= LONGEST_SETTLING && !follower->reported_unsettled) {
        struct problem problem;
        problem_set(&problem, NEVER_STILL);
        report_reload(follower, &problem);
        follower->reported_unsettled = true;
    }
    return false;
}

static bool load_is_due(struct follower *follower, int64_t time)
{
    const struct follower_type *type = follower->type;
    if (follower->lacked_thread && !retry_is_due(&follower->retry, time))
        return false;
    if (follower->polled != follower->files.signature) {
        if (type->next_load)
            return true;
        if (change_has_settled(follower, time))
            return true;
        return !follower->loaded_once;
    }
    follower->seen = follower->polled;
    follower->settling_since = 0;
    if (follower->retry.delay > 0)
        return retry_is_due(&follower->retry, time);
    if (type->confirmed)
        type->confirmed(follower->context, time);
    if (type->next_load)
        return time >= type->next_load(follower->context);
    return !follower->loaded_once;
}

static void poll_signatures(uv_work_t *work)
{
    struct poller *poller = work->data;
    int64_t started = clock_monotonic();
    for (struct follower *follower = poller->polling; follower; follower = follower->next_polling)
        follower->polled = file_set_signature_now(&follower->files);
    poller->duration = clock_monotonic() - started;
}

static void finish_file_poll(uv_work_t *work, int status)
{
    (void)status;
    struct poller *poller = work->data;
    while (poller->polling) {
        struct follower *follower = poller->polling;
        poller->polling = follower->next_polling;
        follower->busy = false;
        if (follower->stopped)
            free_follower(follower);
        else if (load_is_due(follower, poller->started))
            request_load(follower);
    }
}

static void start_file_poll(uv_timer_t *timer)
{
    struct poller *poller = timer->data;
    if (poller->polling)
        return;
    int64_t now = clock_monotonic();
    int64_t pause = now - poller->started;
    if (pause < poller->duration * PAUSE_PER_POLL && pause < LONGEST_PAUSE_MS * MILLISECOND)
        return;
    for (struct follower *follower = poller->all; follower; follower = follower->next) {
        if (!follower->busy && !follower->queued) {
            follower->busy = true;
            LL_PREPEND2(poller->polling, follower, next_polling);
        }
    }
    poller->started = now;
    if (poller->polling)
        (void)uv_queue_work(timer->loop, &poller->work, poll_signatures, finish_file_poll);
}

static void poller_start(struct poller *poller, uv_loop_t *loop, uint64_t every_ms)
{
    (void)uv_timer_init(loop, &poller->timer);
    poller->timer.data = poller;
    poller->work.data = poller;
    (void)uv_timer_start(&poller->timer, start_file_poll, every_ms, every_ms);
}

static void poller_stop(struct poller *poller)
{
    uv_close((uv_handle_t *)&poller->timer, NULL);
    while (poller->all)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it leaves the list before it is freed */
        follower_stop(poller->all);
}

void followers_start(struct followers *followers, uv_loop_t *loop, const struct observer *observer)
{
    *followers = (struct followers){.loop = loop, .observer = observer};
    poller_start(&followers->named, loop, NAMED_POLL_MS);
    poller_start(&followers->in_folder, loop, FOLDER_POLL_MS);
}

void followers_stop(struct followers *followers)
{
    /* A folder stops its own files, so it must go first. */
    poller_stop(&followers->named);
    poller_stop(&followers->in_folder);
}

static struct follower *add_follower(struct followers *followers, struct poller *poller,
                                     const struct follower_type *type, void *context, const char *source)
{
    struct follower *follower = malloc(sizeof *follower);
    if (!follower) {
        if (type->stop)
            type->stop(context);
        type->release(context);
        return NULL;
    }
    *follower = (struct follower){.followers = followers,
                                  .poller = poller,
                                  .type = type,
                                  .context = context,
                                  .source = source,
                                  .files = file_set_empty()};
    DL_APPEND(poller->all, follower);
    return follower;
}

bool follow_now(struct followers *followers, const struct follower_type *type, void *context,
                const char *source, struct problem *problem)
{
    struct follower *follower = add_follower(followers, &followers->named, type, context, source);
    if (!follower)
        return problem_no_memory(problem);
    int64_t deadline = clock_monotonic() + LONGEST_WAIT_AT_START;
    struct load load;
    for (;;) {
        load = (struct load){.follower = follower, .files = file_set_empty()};
        load.files.wait_until = deadline;
        run_load(&load);
        if (!load.outdated || load.files.was_still_changing)
            break;
        release_load(&load);
        if (clock_monotonic() >= deadline) {
            problem_set(problem, "%s: " NEVER_STILL, source);
            follower_stop(follower);
            return false;
        }
    }
    bool ok = apply_load(follower, &load);
    release_load(&load);
    if (!ok) {
        *problem = load.problem;
        follower_stop(follower);
    }
    return ok;
}

struct follower *follow_soon(struct followers *followers, const struct follower_type *type, void *context,
                             const char *source)
{
    struct follower *follower = add_follower(followers, &followers->in_folder, type, context, source);
    if (follower)
        request_load(follower);
    return follower;
}
