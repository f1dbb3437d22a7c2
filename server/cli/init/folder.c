#include "server/cli/init/folder.h"

#include "cache/files/file_set.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define CERTIFICATE ".crt"
#define KEY ".key"

struct path path_format(const char *format, ...)
{
    struct path path;
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    /* No file has the empty name, whereas a name cut short could be another's. */
    if (length < 0 || (size_t)length >= sizeof path.text)
        path.text[0] = '\0';
    return path;
}

static struct path file_path(const struct folder *folder, const char *stem, const char *suffix)
{
    return path_format("%s/%s%s", folder->path, stem, suffix);
}

static bool make_folder(const char *path, mode_t mode, struct problem *problem)
{
    return is_folder(path) || mkdir(path, mode) == 0 || errno == EEXIST ||
           problem_set(problem, "%s: %m", path);
}

static bool make_parents(struct path path, struct problem *problem)
{
    for (char *slash = strchr(path.text, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (slash != path.text && !make_folder(path.text, 0755, problem))
            return false;
        *slash = '/';
    }
    return true;
}

bool folder_open(struct folder *folder, const char *path, struct problem *problem)
{
    *folder = (struct folder){path, -1};
    if (!make_parents(path_format("%s", path), problem) || !make_folder(path, 0700, problem))
        return false;
    folder->lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return (folder->lock >= 0 && flock(folder->lock, LOCK_EX) == 0) || problem_set(problem, "%s: %m", path);
}

void folder_close(struct folder *folder)
{
    if (folder->lock >= 0)
        close(folder->lock);
    folder->lock = -1;
}

bool folder_has(const struct folder *folder, const char *stem, const char *suffix)
{
    struct stat status;
    return lstat(file_path(folder, stem, suffix).text, &status) == 0 || errno != ENOENT;
}

bool folder_read_pair(const struct folder *folder, const char *stem, struct pair *out,
                      struct problem *problem)
{
    *out = (struct pair){0};
    struct buffer certificate = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    struct buffer key = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    bool ok =
        file_read(NULL, file_path(folder, stem, CERTIFICATE).text, &certificate, problem) &&
        (!folder_has(folder, stem, KEY) || file_read(NULL, file_path(folder, stem, KEY).text, &key, problem));
    if (ok && !pair_decode(out, buffer_span(&certificate), buffer_span(&key), problem))
        ok = problem_locate(problem, path_format("%s/%s.crt with %s.key", folder->path, stem, stem).text);
    buffer_free(&key);
    buffer_free(&certificate);
    return ok;
}

static bool fill(int file, struct span content, mode_t mode)
{
    for (size_t done = 0; done < content.size;) {
        ssize_t written = write(file, content.data + done, content.size - done);
        if (written < 0)
            return false;
        done += (size_t)written;
    }
    return fchmod(file, mode) == 0 && fsync(file) == 0;
}

bool folder_write(const struct folder *folder, const char *stem, const char *suffix, struct span content,
                  struct problem *problem)
{
    struct path path = file_path(folder, stem, suffix);
    struct path draft = path_format("%s.XXXXXX", path.text);
    if (!make_parents(path, problem))
        return false;
    int file = mkostemp(draft.text, O_CLOEXEC);
    if (file < 0)
        return problem_set(problem, "%s: %m", path.text);
    bool ok =
        fill(file, content, strcmp(suffix, KEY) == 0 ? 0600 : 0644) && rename(draft.text, path.text) == 0;
    if (!ok) {
        problem_set(problem, "%s: %m", path.text);
        unlink(draft.text);
    }
    close(file);
    return ok;
}

bool folder_write_certificate(const struct folder *folder, const char *stem, const struct pair *pair,
                              struct problem *problem)
{
    struct buffer pem = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    bool ok = pair_encode_certificate(pair, &pem, problem) &&
              folder_write(folder, stem, CERTIFICATE, buffer_span(&pem), problem);
    buffer_free(&pem);
    return ok;
}

bool folder_write_pair(const struct folder *folder, const char *stem, const struct pair *pair,
                       struct problem *problem)
{
    struct buffer pem = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    bool ok = pair_encode_key(pair, &pem, problem) &&
              folder_write(folder, stem, KEY, buffer_span(&pem), problem) &&
              folder_write_certificate(folder, stem, pair, problem);
    buffer_free(&pem);
    return ok;
}
