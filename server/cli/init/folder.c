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
    /* A path that was cut short could name another file, whereas the empty path names none. */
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
    if (is_folder(path))
        return true;
    if (mkdir(path, mode) == 0)
        return true;
    /* Another init may have made it just now. */
    if (errno == EEXIST)
        return true;
    return problem_set(problem, "%s: %m", path);
}

static bool make_parents(struct path path, struct problem *problem)
{
    for (char *slash = strchr(path.text, '/'); slash; slash = strchr(slash + 1, '/')) {
        if (slash == path.text)
            continue;
        *slash = '\0';
        if (!make_folder(path.text, 0755, problem))
            return false;
        *slash = '/';
    }
    return true;
}

bool folder_open(struct folder *folder, const char *path, struct problem *problem)
{
    *folder = (struct folder){.path = path, .lock = -1};
    if (!make_parents(path_format("%s", path), problem))
        return false;
    if (!make_folder(path, 0700, problem))
        return false;
    folder->lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->lock < 0)
        return problem_set(problem, "%s: %m", path);
    if (flock(folder->lock, LOCK_EX) != 0)
        return problem_set(problem, "%s: %m", path);
    return true;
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
    if (lstat(file_path(folder, stem, suffix).text, &status) == 0)
        return true;
    return errno != ENOENT;
}

bool folder_read_pair(const struct folder *folder, const char *stem, struct pair *out,
                      struct problem *problem)
{
    *out = (struct pair){0};
    struct buffer certificate = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    struct buffer key = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    bool ok = false;
    if (!file_read(NULL, file_path(folder, stem, CERTIFICATE).text, &certificate, problem))
        goto out;
    if (folder_has(folder, stem, KEY)) {
        if (!file_read(NULL, file_path(folder, stem, KEY).text, &key, problem))
            goto out;
    }
    if (!pair_decode(out, buffer_span(&certificate), buffer_span(&key), problem)) {
        problem_locate(problem, path_format("%s/%s.crt with %s.key", folder->path, stem, stem).text);
        goto out;
    }
    ok = true;
out:
    buffer_free(&key);
    buffer_free(&certificate);
    return ok;
}

/* Sets errno on failure. */
static bool write_and_sync(int file, struct span content, mode_t mode)
{
    for (size_t done = 0; done < content.size;) {
        ssize_t written = write(file, content.data + done, content.size - done);
        if (written < 0)
            return false;
        done += (size_t)written;
    }
    if (fchmod(file, mode) != 0)
        return false;
    return fsync(file) == 0;
}

bool folder_write(const struct folder *folder, const char *stem, const char *suffix, struct span content,
                  struct problem *problem)
{
    struct path path = file_path(folder, stem, suffix);
    struct path temporary = path_format("%s.XXXXXX", path.text);
    if (!make_parents(path, problem))
        return false;
    int file = mkostemp(temporary.text, O_CLOEXEC);
    if (file < 0)
        return problem_set(problem, "%s: %m", path.text);
    mode_t mode = strcmp(suffix, KEY) == 0 ? 0600 : 0644;
    bool ok = write_and_sync(file, content, mode);
    if (ok)
        ok = rename(temporary.text, path.text) == 0;
    if (!ok) {
        problem_set(problem, "%s: %m", path.text);
        unlink(temporary.text);
    }
    close(file);
    return ok;
}

bool folder_write_certificate(const struct folder *folder, const char *stem, const struct pair *pair,
                              struct problem *problem)
{
    struct buffer pem = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    bool ok = pair_encode_certificate(pair, &pem, problem);
    if (ok)
        ok = folder_write(folder, stem, CERTIFICATE, buffer_span(&pem), problem);
    buffer_free(&pem);
    return ok;
}

bool folder_write_pair(const struct folder *folder, const char *stem, const struct pair *pair,
                       struct problem *problem)
{
    struct buffer pem = buffer_with_limit(CONFIGURATION_FILE_LIMIT);
    bool ok = pair_encode_key(pair, &pem, problem);
    if (ok)
        ok = folder_write(folder, stem, KEY, buffer_span(&pem), problem);
    if (ok)
        ok = folder_write_certificate(folder, stem, pair, problem);
    buffer_free(&pem);
    return ok;
}
