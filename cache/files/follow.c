#include "cache/files/follow.h"

#include "cache/clock.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <utlist.h>

enum {
    LOOK_EVERY_MS = 1000,
    MOST_LOOKS_PER_RETRY = 32,
    MOST_RESTLESS_LOOKS = 10,
};

/* One load: the worker's to write, until it is done. */
struct load {
    uv_work_t work;
    struct follower *follower;
    struct file_set files;
    int64_t started;
    void *loaded;
    bool overtaken; /* the files changed while it read them */
    struct problem problem;
};

struct follower {
    struct followers *followers;
    const struct follower_type *type;
    void *context;
    const char *source;
    struct file_set files; /* as last loaded */
    uint64_t seen;         /* at the last look */
    uint64_t seen_before;
    unsigned looks_per_retry; /* zero unless the last load failed */
    unsigned looks_since_failure;
    unsigned restless_looks; /* running, that saw a change since the one before */
    bool unconfirmed;        /* one that settles itself has yet to load the same twice */
    bool loaded_once;
    bool in_folder; /* source is its path, and it will be stopped if that goes */
    bool busy;      /* a worker is looking or loading */
    bool stopped;
    struct follower *prev, *next;
    struct follower *next_looked_at;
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

static void confirm(const struct follower *follower, int64_t time)
{
    if (follower->type->confirmed)
        follower->type->confirmed(follower->context, time);
}

static void announce(const struct follower *follower, const struct problem *fault)
{
    observer_reload(follower->followers->observer, follower->type->kind, follower->source, fault);
}

static void run_load(uv_work_t *work)
{
    struct load *load = work->data;
    load->files = file_set_empty();
    load->started = clock_monotonic();
    load->loaded = load->follower->type->load(load->follower->context, &load->files, &load->problem);
    load->overtaken = file_set_signature_now(&load->files) != load->files.signature ||
                      (load->follower->in_folder && lstat(load->follower->source, &(struct stat){0}) != 0 &&
                       errno == ENOENT);
}

static void run_load_behind(uv_work_t *work)
{
    run_load(work);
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
    if (!loaded || !follower->type->apply(follower->context, loaded, &load->problem))
        return false;
    follower->looks_per_retry = 0;
    confirm(follower, load->started);
    return true;
}

static void release_load(struct load *load)
{
    if (load->loaded)
        load->follower->type->discard(load->loaded);
    file_set_free(&load->files);
}

/* The same files may load later, as when descriptors ran out. Retries slow down, and are not logged. */
static void note_failure(struct follower *follower, const struct problem *problem, bool is_retry)
{
    if (!is_retry)
        follower->looks_per_retry = 1;
    else if (follower->looks_per_retry < MOST_LOOKS_PER_RETRY)
        follower->looks_per_retry *= 2;
    follower->looks_since_failure = 0;
    if (!is_retry)
        announce(follower, problem);
    if (follower->type->failed)
        follower->type->failed(follower->context, problem);
}

static void finish_load(uv_work_t *work, int status)
{
    (void)status;
    struct load *load = work->data;
    struct follower *follower = load->follower;
    if (!follower->stopped && (!load->overtaken || follower->type->settles_itself)) {
        bool is_first = !follower->loaded_once;
        bool failing = follower->looks_per_retry > 0;
        bool same = load->files.signature == follower->files.signature;
        bool applied = apply_load(follower, load);
        follower->unconfirmed = follower->type->settles_itself && applied && (failing || !same);
        if (!applied)
            note_failure(follower, &load->problem, failing && same);
        else if (!is_first && !follower->unconfirmed)
            announce(follower, NULL);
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
        note_failure(follower, &problem, follower->looks_per_retry > 0);
        return;
    }
    load->follower = follower;
    load->work.data = load;
    follower->busy = true;
    (void)uv_queue_work(follower->followers->timer.loop, &load->work, run_load_behind, finish_load);
}

static bool change_is_due(struct follower *follower, bool changed)
{
    if (follower->type->settles_itself)
        return changed || follower->unconfirmed;
    bool settled = follower->seen == follower->seen_before;
    follower->restless_looks = settled ? 0 : follower->restless_looks + 1;
    if (follower->restless_looks == MOST_RESTLESS_LOOKS) {
        struct problem problem;
        problem_set(&problem, "it changes every second, so no version of it can be taken as whole");
        announce(follower, &problem);
    }
    return changed && settled;
}

static void judge_look(struct follower *follower, int64_t time)
{
    bool changed = follower->seen != follower->files.signature;
    bool failing = follower->looks_per_retry > 0;
    bool retry_due = failing && !changed && ++follower->looks_since_failure >= follower->looks_per_retry;
    /* The look that first sees a change still counts, but files that never settle must go stale. */
    bool in_force = !changed || follower->seen_before == follower->files.signature;
    if (change_is_due(follower, changed) || !follower->loaded_once || retry_due)
        start_load(follower);
    else if (!failing && in_force)
        confirm(follower, time);
}

static void run_look(uv_work_t *work)
{
    const struct followers *followers = work->data;
    for (struct follower *follower = followers->looked_at; follower; follower = follower->next_looked_at) {
        follower->seen_before = follower->seen;
        follower->seen = file_set_signature_now(&follower->files);
    }
}

static void finish_look(uv_work_t *work, int status)
{
    (void)status;
    struct followers *followers = work->data;
    while (followers->looked_at) {
        struct follower *follower = followers->looked_at;
        followers->looked_at = follower->next_looked_at;
        follower->busy = false;
        if (follower->stopped)
            free_follower(follower);
        else
            judge_look(follower, followers->look_started);
    }
}

static void start_look(uv_timer_t *timer)
{
    struct followers *followers = timer->data;
    if (followers->looked_at)
        return;
    for (struct follower *follower = followers->all; follower; follower = follower->next) {
        if (!follower->busy) {
            follower->busy = true;
            LL_PREPEND2(followers->looked_at, follower, next_looked_at);
        }
    }
    followers->look_started = clock_monotonic();
    if (followers->looked_at)
        (void)uv_queue_work(timer->loop, &followers->work, run_look, finish_look);
}

void followers_start(struct followers *followers, uv_loop_t *loop, const struct observer *observer)
{
    *followers = (struct followers){.observer = observer};
    (void)uv_timer_init(loop, &followers->timer);
    followers->timer.data = followers->work.data = followers;
    (void)uv_timer_start(&followers->timer, start_look, LOOK_EVERY_MS, LOOK_EVERY_MS);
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
    struct load load = {.follower = add_follower(followers, type, context, source), .work.data = &load};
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
