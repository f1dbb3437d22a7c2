#include "cache/files/follow.h"

#include "cache/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <utlist.h>

enum {
    POLL_EVERY_MS = 1000,
    MOST_POLLS_PER_RETRY = 32,
    MOST_UNSTABLE_POLLS = 10,
};

/* One load. Only the worker thread may write to it until it has finished. */
struct load {
    uv_work_t work;
    struct follower *follower;
    struct file_set files;
    int64_t started;
    void *loaded;
    bool outdated; /* the files changed while it read them */
    struct problem problem;
};

struct follower {
    struct followers *followers;
    const struct follower_type *type;
    void *context;
    const char *source;
    struct file_set files; /* as last loaded */
    uint64_t seen;         /* the signature of the files at the last poll */
    uint64_t seen_before;
    unsigned polls_per_retry; /* zero unless the last load failed */
    unsigned polls_since_failure;
    unsigned unstable_polls; /* how many polls in a row have seen a change */
    bool unconfirmed;        /* with settles_itself: the same files have not yet loaded twice */
    bool loaded_once;
    bool in_folder; /* source is its path, and it will be stopped if that goes */
    bool busy;      /* a worker is polling or loading */
    bool stopped;
    struct follower *prev, *next;
    struct follower *next_polling;
};

static void free_follower(struct follower *follower)
{
    follower->type->release(follower->context);
    file_set_free(&follower->files);
    free(follower);
}

void follower_stop(struct follower *follower)
{
    DL_DELETE(follower->followers->all, follower);
    follower->stopped = true;
    if (follower->type->stop)
        follower->type->stop(follower->context);
    if (!follower->busy)
        free_follower(follower);
}

static void confirm_current(const struct follower *follower, int64_t time)
{
    if (follower->type->confirmed)
        follower->type->confirmed(follower->context, time);
}

static void report_reload(const struct follower *follower, const struct problem *fault)
{
    observer_reload(follower->followers->observer, follower->type->kind, follower->source, fault);
}

static bool folder_file_is_gone(const struct follower *follower)
{
    if (!follower->in_folder)
        return false;
    struct stat status;
    if (lstat(follower->source, &status) == 0)
        return false;
    return errno == ENOENT;
}

static void run_load(uv_work_t *work)
{
    struct load *load = work->data;
    load->files = file_set_empty();
    load->started = clock_monotonic();
    load->loaded = load->follower->type->load(load->follower->context, &load->files, &load->problem);
    load->outdated = file_set_signature_now(&load->files) != load->files.signature;
    if (folder_file_is_gone(load->follower))
        load->outdated = true;
}

static bool apply_load(struct follower *follower, struct load *load)
{
    struct file_set old = follower->files;
    follower->files = load->files;
    load->files = old;
    follower->seen = follower->files.signature;
    follower->loaded_once = true;
    void *loaded = load->loaded;
    load->loaded = NULL;
    if (!loaded)
        return false;
    if (!follower->type->apply(follower->context, loaded, &load->problem))
        return false;
    follower->polls_per_retry = 0;
    confirm_current(follower, load->started);
    return true;
}

static void release_load(struct load *load)
{
    if (load->loaded)
        load->follower->type->discard(load->loaded);
    file_set_free(&load->files);
}

/* The same files may load later, as when descriptors ran out. Retries slow down, and are not logged. */
static void note_load_failure(struct follower *follower, const struct problem *problem, bool is_retry)
{
    if (!is_retry)
        follower->polls_per_retry = 1;
    else if (follower->polls_per_retry < MOST_POLLS_PER_RETRY)
        follower->polls_per_retry *= 2;
    follower->polls_since_failure = 0;
    if (!is_retry)
        report_reload(follower, problem);
    if (follower->type->failed)
        follower->type->failed(follower->context, problem);
}

static void finish_load(uv_work_t *work, int status)
{
    (void)status;
    struct load *load = work->data;
    struct follower *follower = load->follower;
    if (!follower->stopped && (!load->outdated || follower->type->settles_itself)) {
        bool is_first = !follower->loaded_once;
        bool failing = follower->polls_per_retry > 0;
        bool same = load->files.signature == follower->files.signature;
        bool applied = apply_load(follower, load);
        follower->unconfirmed = follower->type->settles_itself && applied && (failing || !same);
        if (!applied)
            note_load_failure(follower, &load->problem, failing && same);
        else if (!is_first && !follower->unconfirmed)
            report_reload(follower, NULL);
    }
    release_load(load);
    free(load);
    follower->busy = false;
    if (follower->stopped)
        free_follower(follower);
}

static void start_load(struct follower *follower)
{
    struct load *load = calloc(1, sizeof *load);
    if (!load) {
        struct problem problem;
        problem_no_memory(&problem);
        note_load_failure(follower, &problem, follower->polls_per_retry > 0);
        return;
    }
    load->follower = follower;
    load->work.data = load;
    follower->busy = true;
    (void)uv_queue_work(follower->followers->timer.loop, &load->work, run_load, finish_load);
}

static bool change_is_due(struct follower *follower, bool changed)
{
    if (follower->type->settles_itself)
        return changed || follower->unconfirmed;
    bool settled = follower->seen == follower->seen_before;
    if (settled)
        follower->unstable_polls = 0;
    else
        follower->unstable_polls++;
    if (follower->unstable_polls == MOST_UNSTABLE_POLLS) {
        struct problem problem;
        problem_set(&problem, "it changes every second, so no version of it can be taken as whole");
        report_reload(follower, &problem);
    }
    return changed && settled;
}

static void handle_poll_result(struct follower *follower, int64_t time)
{
    bool changed = follower->seen != follower->files.signature;
    bool failing = follower->polls_per_retry > 0;
    bool retry_due = false;
    if (failing && !changed) {
        follower->polls_since_failure++;
        retry_due = follower->polls_since_failure >= follower->polls_per_retry;
    }
    /* What was loaded counts as current at the first poll that sees a change, but not at later ones,
     * so that files that never stop changing go stale. */
    bool in_force = !changed || follower->seen_before == follower->files.signature;
    bool change_due = change_is_due(follower, changed);
    if (change_due || !follower->loaded_once || retry_due)
        start_load(follower);
    else if (!failing && in_force)
        confirm_current(follower, time);
}

static void poll_signatures(uv_work_t *work)
{
    const struct followers *followers = work->data;
    for (struct follower *follower = followers->polling; follower; follower = follower->next_polling) {
        follower->seen_before = follower->seen;
        follower->seen = file_set_signature_now(&follower->files);
    }
}

static void finish_file_poll(uv_work_t *work, int status)
{
    (void)status;
    struct followers *followers = work->data;
    while (followers->polling) {
        struct follower *follower = followers->polling;
        followers->polling = follower->next_polling;
        follower->busy = false;
        if (follower->stopped)
            free_follower(follower);
        else
            handle_poll_result(follower, followers->poll_started);
    }
}

static void start_file_poll(uv_timer_t *timer)
{
    struct followers *followers = timer->data;
    if (followers->polling)
        return;
    for (struct follower *follower = followers->all; follower; follower = follower->next) {
        if (!follower->busy) {
            follower->busy = true;
            LL_PREPEND2(followers->polling, follower, next_polling);
        }
    }
    followers->poll_started = clock_monotonic();
    if (followers->polling)
        (void)uv_queue_work(timer->loop, &followers->work, poll_signatures, finish_file_poll);
}

void followers_start(struct followers *followers, uv_loop_t *loop, const struct observer *observer)
{
    *followers = (struct followers){.observer = observer};
    (void)uv_timer_init(loop, &followers->timer);
    followers->timer.data = followers->work.data = followers;
    (void)uv_timer_start(&followers->timer, start_file_poll, POLL_EVERY_MS, POLL_EVERY_MS);
}

void followers_stop(struct followers *followers)
{
    uv_close((uv_handle_t *)&followers->timer, NULL);
    while (followers->all)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it leaves the list before it is freed */
        follower_stop(followers->all);
}

static struct follower *add_follower(struct followers *followers, const struct follower_type *type,
                                     void *context, const char *source)
{
    struct follower *follower = malloc(sizeof *follower);
    if (!follower) {
        if (type->stop)
            type->stop(context);
        type->release(context);
        return NULL;
    }
    *follower = (struct follower){.followers = followers,
                                  .type = type,
                                  .context = context,
                                  .source = source,
                                  .files = file_set_empty()};
    DL_APPEND(followers->all, follower);
    return follower;
}

bool follow_now(struct followers *followers, const struct follower_type *type, void *context,
                const char *source, struct problem *problem)
{
    struct load load = {.work.data = &load};
    load.follower = add_follower(followers, type, context, source);
    if (!load.follower)
        return problem_no_memory(problem);
    run_load(&load.work);
    bool ok = apply_load(load.follower, &load);
    release_load(&load);
    if (!ok) {
        *problem = load.problem;
        follower_stop(load.follower);
    }
    return ok;
}

struct follower *follow_soon(struct followers *followers, const struct follower_type *type, void *context,
                             const char *source)
{
    struct follower *follower = add_follower(followers, type, context, source);
    if (follower) {
        follower->in_folder = true;
        start_load(follower);
    }
    return follower;
}
