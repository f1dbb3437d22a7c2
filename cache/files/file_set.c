#include "cache/files/file_set.h"

#include "cache/clock.h"
#include "cache/files/settling.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATHS_LIMIT (64 * MIB)
#define TIMESTAMP_TICK (12 * MILLISECOND)
#define STILLNESS_POLL (50 * MILLISECOND)

struct file_set file_set_empty(void)
{
    return (struct file_set){.paths = buffer_with_limit(PATHS_LIMIT)};
}

void file_set_free(struct file_set *files)
{
    buffer_free(&files->paths);
    *files = file_set_empty();
}

/* Every write, rename or change of mode moves ctime, and no program can set it back. */
struct path_state {
    int error; /* from stat; the other fields are then zero */
    uint64_t device;
    uint64_t inode;
    uint64_t size;
    struct instant changed;  /* ctime */
    struct timespec written; /* mtime, which a program can set to anything */
};

static struct path_state state_of_path(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return (struct path_state){.error = errno};
    return (struct path_state){
        .device = status.st_dev,
        .inode = status.st_ino,
        .size = (uint64_t)status.st_size,
        .changed = {status.st_ctim.tv_sec * SECOND + status.st_ctim.tv_nsec / 1000},
        .written = status.st_mtim,
    };
}

/* The hash is not cryptographic. It only has to notice a change by someone who may write the files anyway. */
static uint64_t add_to_signature(uint64_t signature, struct path_state state)
{
    const uint64_t fields[] = {(uint64_t)state.error, state.device, state.inode, state.size,
                               (uint64_t)state.changed.micros};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        signature = (signature ^ fields[i]) * UINT64_C(0x9e3779b97f4a7c15);
        signature ^= signature >> 32;
    }
    return signature;
}

uint64_t file_set_signature_now(const struct file_set *files)
{
    uint64_t signature = 0;
    size_t offset = 0;
    while (offset < files->paths.size) {
        const char *path = files->paths.data + offset;
        signature = add_to_signature(signature, state_of_path(path));
        offset += strlen(path) + 1;
    }
    return signature;
}

uint64_t file_signature(const char *path)
{
    return add_to_signature(0, state_of_path(path));
}

bool file_set_add(struct file_set *files, const char *path, uint64_t *signature, struct problem *problem)
{
    buffer_append(&files->paths, path, strlen(path) + 1);
    if (!buffer_ok(&files->paths))
        return problem_no_memory(problem);
    struct path_state state = state_of_path(path);
    files->signature = add_to_signature(files->signature, state);
    *signature = add_to_signature(0, state);
    /* A second write within one tick of the kernel's clock would leave ctime as it is, so let the tick pass.
     */
    if (llabs(clock_wall().micros - state.changed.micros) < TIMESTAMP_TICK)
        (void)usleep(TIMESTAMP_TICK);
    return true;
}

/* Call this before reading the path, so that a change during the read shows in the next signature. */
static bool record_path(struct file_set *files, const char *path, struct problem *problem)
{
    if (!files)
        return true;
    uint64_t unused;
    return file_set_add(files, path, &unused, problem);
}

bool file_is_gone(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0)
        return false;
    return errno == ENOENT;
}

/* A time slightly ahead counts too, since a file server has a clock of its own. */
static bool was_just_written(const char *path)
{
    struct timespec written = state_of_path(path).written;
    int64_t now = clock_wall().micros;
    if (written.tv_sec < now / SECOND - 1 || written.tv_sec > now / SECOND + 1)
        return false;
    return llabs(now - (written.tv_sec * SECOND + written.tv_nsec / 1000)) < SETTLING_TIME;
}

static void wait_until_still(struct file_set *files, const char *path)
{
    if (files->wait_until == 0)
        return;
    while (was_just_written(path)) {
        if (clock_monotonic() >= files->wait_until) {
            files->was_still_changing = true;
            return;
        }
        (void)usleep(STILLNESS_POLL);
    }
}

static bool read_whole_file(int file, struct buffer *out, struct problem *problem)
{
    struct stat status;
    if (fstat(file, &status) != 0)
        return problem_set(problem, "%m");
    if (!S_ISREG(status.st_mode))
        return problem_set(problem, "not a regular file");
    if (status.st_size == 0)
        return problem_set(problem, "the file is empty");
    size_t size = (size_t)status.st_size;
    char *room = buffer_extend(out, size);
    if (!room && out->fault == BUFFER_FULL)
        return problem_too_large(problem, "the file is over the limit of %zu MiB", out->limit / MIB);
    if (!room)
        return problem_no_memory(problem);
    for (size_t done = 0; done < size;) {
        ssize_t got = read(file, room + done, size - done);
        if (got < 0)
            return problem_set(problem, "%m");
        if (got == 0)
            return problem_set(problem, "it shrank while being read");
        done += (size_t)got;
    }
    return true;
}

bool file_read_unnamed(struct file_set *files, const char *path, struct buffer *out, struct problem *problem)
{
    if (files)
        wait_until_still(files, path);
    if (!record_path(files, path, problem))
        return false;
    if (files && files->was_still_changing)
        return problem_set(problem, NEVER_STILL);
    /* Without O_NONBLOCK, opening a FIFO would wait for a writer. */
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return problem_set(problem, "%m");
    bool ok = read_whole_file(file, out, problem);
    close(file);
    return ok;
}

bool file_read(struct file_set *files, const char *path, struct buffer *out, struct problem *problem)
{
    if (!file_read_unnamed(files, path, out, problem))
        return problem_locate(problem, path);
    return true;
}

bool is_folder(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    return S_ISDIR(status.st_mode);
}

static int is_visible_entry(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

bool folder_each(struct file_set *files, const char *folder, path_visitor *visit, void *context,
                 struct problem *problem)
{
    if (!record_path(files, folder, problem))
        return false;
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible_entry, alphasort);
    if (count < 0)
        return problem_set(problem, "%s: %m", folder);
    bool ok = true;
    for (int i = 0; i < count && ok; i++) {
        char path[PATH_MAX + NAME_MAX + 2];
        (void)snprintf(path, sizeof path, "%s/%s", folder, entries[i]->d_name);
        if (!is_folder(path))
            ok = visit(context, path, entries[i]->d_name, problem);
    }
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return ok;
}
