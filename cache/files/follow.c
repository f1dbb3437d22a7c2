#include "cache/files/follow.h"

#include "cache/clock.h"
#include "cache/files/follower.h"

#include <stdlib.h>
#include <utlist.h>

enum {
    NAMED_POLL_MS = 100,
    FOLDER_POLL_MS = 1000,
    /* With very many files, polls slow down to take a twentieth of a core, but never to under two a second.
     */
    PAUSE_PER_POLL = 20,
    LONGEST_PAUSE_MS = 400,
};

void follower_stop(struct follower *follower)
{
    DL_DELETE(follower->poller->all, follower);
    if (follower->queued)
        follower_leave_queue(follower);
    follower->stopped = true;
    if (follower->is_failing)
        observer_reload_gone(follower->followers->observer, follower->type->kind, follower->source);
    if (follower->type->stop)
        follower->type->stop(follower->context);
    if (!follower->busy)
        follower_free(follower);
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
        follower_report_reload(follower, &problem);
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
        if (!follower_end_busy(follower))
            continue;
        if (load_is_due(follower, poller->started))
            follower_request_load(follower);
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
    if (follower_load_first(follower, problem))
        return true;
    follower_stop(follower);
    return false;
}

struct follower *follow_soon(struct followers *followers, const struct follower_type *type, void *context,
                             const char *source)
{
    struct follower *follower = add_follower(followers, &followers->in_folder, type, context, source);
    if (follower)
        follower_request_load(follower);
    return follower;
}

void follow_hurry(struct follower *follower)
{
    follower_hurry(follower);
}
