#include "cache/files/file_set.h"

#include "cache/clock.h"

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
static uint64_t sign(uint64_t signature, const char *path, struct instant *changed)
{
    struct stat status = {0};
    int error = stat(path, &status) == 0 ? 0 : errno;
    changed->micros = status.st_ctim.tv_sec * SECOND + status.st_ctim.tv_nsec / 1000;
    const uint64_t fields[] = {(uint64_t)error, status.st_dev, status.st_ino, (uint64_t)status.st_size,
                               (uint64_t)changed->micros};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        signature = (signature ^ fields[i]) * UINT64_C(0x9e3779b97f4a7c15);
        signature ^= signature >> 32;
    }
    return signature;
}

uint64_t file_set_signature_now(const struct file_set *files)
{
    uint64_t signature = 0;
    struct instant changed;
    for (size_t at = 0; at < files->paths.size; at += strlen(files->paths.data + at) + 1)
        signature = sign(signature, files->paths.data + at, &changed);
    return signature;
}

static bool note(struct file_set *files, const char *path, struct problem *problem)
{
    if (!files)
        return true;
    buffer_append(&files->paths, path, strlen(path) + 1);
    if (!buffer_ok(&files->paths))
        return problem_no_memory(problem);
    struct instant changed;
    files->signature = sign(files->signature, path, &changed);
    /* A second write within one tick of the kernel's clock would leave no trace, so let the tick pass. */
    if (llabs(clock_wall().micros - changed.micros) < TIMESTAMP_TICK)
        (void)usleep(TIMESTAMP_TICK);
    return true;
}

static bool read_whole(int file, struct buffer *out, struct problem *problem)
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
        if (got <= 0)
            return got < 0 ? problem_set(problem, "%m") : problem_set(problem, "it shrank while being read");
        done += (size_t)got;
    }
    return true;
}

bool file_read_unnamed(struct file_set *files, const char *path, struct buffer *out, struct problem *problem)
{
    if (!note(files, path, problem))
        return false;
    /* O_NONBLOCK, or opening a FIFO would wait for a writer. */
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool ok = file >= 0 ? read_whole(file, out, problem) : problem_set(problem, "%m");
    if (file >= 0)
        close(file);
    return ok;
}

bool file_read(struct file_set *files, const char *path, struct buffer *out, struct problem *problem)
{
    return file_read_unnamed(files, path, out, problem) || problem_locate(problem, path);
}

bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

bool folder_each(struct file_set *files, const char *folder, path_visitor *visit, void *context,
                 struct problem *problem)
{
    if (!note(files, folder, problem))
        return false;
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, alphasort);
    if (count < 0)
        return problem_set(problem, "%s: %m", folder);
    bool ok = true;
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX + NAME_MAX + 2];
        (void)snprintf(path, sizeof path, "%s/%s", folder, entries[i]->d_name);
        ok = ok && (is_folder(path) || visit(context, path, entries[i]->d_name, problem));
        free(entries[i]);
    }
    free(entries);
    return ok;
}
