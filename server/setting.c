#include "server/setting.h"

#include <stdlib.h>

static struct version *setting_parse(const struct setting *setting, const struct span *texts,
                                     struct problem *problem)
{
    void *value = setting->type->parse(texts, problem);
    if (!value) {
        if (setting->paths[1])
            problem_set(problem, "%s and %s: %s", setting->paths[0], setting->paths[1], problem->text);
        else
            problem_locate(problem, setting->paths[0]);
        return NULL;
    }
    struct version *version = malloc(sizeof *version);
    if (!version) {
        setting->type->free(value);
        problem_no_memory(problem);
        return NULL;
    }
    *version = (struct version){.holders = 1, .type = setting->type, .value = value};
    return version;
}

static void *setting_load(void *context, struct file_set *files, struct problem *problem)
{
    const struct setting *setting = context;
    struct buffer first = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    struct buffer second = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    struct version *version = NULL;
    if (!file_read(files, setting->paths[0], &first, problem))
        goto out;
    if (setting->paths[1]) {
        if (!file_read(files, setting->paths[1], &second, problem))
            goto out;
    }
    version = setting_parse(setting, (struct span[]){buffer_span(&first), buffer_span(&second)}, problem);
out:
    buffer_free(&first);
    buffer_free(&second);
    return version;
}

static bool setting_apply(void *context, void *version, struct problem *problem)
{
    (void)problem;
    struct setting *setting = context;
    pthread_mutex_lock(&setting->lock);
    struct version *old = setting->current;
    setting->current = version;
    setting->generation++;
    pthread_mutex_unlock(&setting->lock);
    version_release(old);
    return true;
}

static void setting_discard(void *version)
{
    version_release(version);
}

/* The follower does not own the setting, so it has nothing to release. */
static void setting_release_nothing(void *setting)
{
    (void)setting;
}

bool setting_follow(struct setting *setting, const struct setting_type *type, const char *path,
                    const char *second_path, struct followers *followers, struct problem *problem)
{
    *setting = (struct setting){.type = type,
                                .paths = {path, second_path},
                                .follower_type = {.kind = type->kind,
                                                  .load = setting_load,
                                                  .apply = setting_apply,
                                                  .discard = setting_discard,
                                                  .release = setting_release_nothing},
                                .lock = PTHREAD_MUTEX_INITIALIZER};
    return follow_now(followers, &setting->follower_type, setting, path, problem);
}

void setting_destroy(struct setting *setting)
{
    version_release(setting->current);
    setting->current = NULL;
}

struct version *setting_hold(struct setting *setting)
{
    if (!setting->type)
        return NULL;
    pthread_mutex_lock(&setting->lock);
    struct version *version = setting->current;
    version->holders++;
    pthread_mutex_unlock(&setting->lock);
    return version;
}

void *version_value(const struct version *version)
{
    if (!version)
        return NULL;
    return version->value;
}

void version_release(struct version *version)
{
    if (!version)
        return;
    if (atomic_fetch_sub(&version->holders, 1) > 1)
        return;
    version->type->free(version->value);
    free(version);
}
