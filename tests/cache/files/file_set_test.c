#include "cache/files/file_set.h"

#include "cache/files/manifests.h"
#include "support/sample.h"
#include "support/scratch.h"
#include "support/suite.h"

#include <sys/stat.h>
#include <unistd.h>

static struct problem problem;

static bool reads(struct file_set *files, const char *path)
{
    struct buffer text = buffer_with_limit(MIB);
    bool ok = file_read(files, path, &text, &problem);
    buffer_free(&text);
    return ok;
}

TEST(what_is_not_a_file_with_contents_is_unreadable_and_never_blocks)
{
    EXPECT(mkfifo(scratch_path("pipe"), 0600) == 0);
    const char *const cases[][2] = {{scratch_path("absent"), "absent: No such file"},
                                    {scratch_write("empty", ""), "empty: the file is empty"},
                                    {scratch_folder("folder"), "not a regular file"},
                                    {scratch_path("pipe"), "not a regular file"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        EXPECT(!reads(NULL, cases[i][0]));
        EXPECT_MENTION(problem.text, cases[i][1]);
    }
}

static struct file_set files;

static void note(const char *path)
{
    file_set_free(&files);
    reads(&files, path);
    EXPECT(file_set_signature_now(&files) == files.signature);
}

TEST(a_signature_sees_a_file_appear_change_at_once_be_swapped_and_go)
{
    const char *path = scratch_path("link");
    note(path);
    scratch_link("link", scratch_write("first", "a"));
    EXPECT(file_set_signature_now(&files) != files.signature);
    note(path);
    scratch_write("first", "b");
    EXPECT(file_set_signature_now(&files) != files.signature);
    note(path);
    scratch_link("link", scratch_write("second", "b"));
    EXPECT(file_set_signature_now(&files) != files.signature);
    note(path);
    EXPECT(unlink(path) == 0 && file_set_signature_now(&files) != files.signature);
}

static bool note_file(void *names, const char *file, const struct secret_object *object,
                      struct problem *fault)
{
    (void)object, (void)fault;
    *(const char **)names = text_of("%s%s", *(const char **)names, strrchr(file, '/'));
    return true;
}

static const char *manifests_in(const char *path)
{
    const char *names = "";
    return manifest_file_each_token(NULL, path, note_file, &names, &problem) ? names : problem.text;
}

static bool note_manifest_name(void *names, const char *path, const char *name, struct problem *fault)
{
    (void)path, (void)fault;
    if (has_manifest_extension(name))
        *(const char **)names = text_of("%s/%s", *(const char **)names, name);
    return true;
}

TEST(a_folder_gives_its_visible_manifests_in_order)
{
    const char *names[] = {"c.json", "a.yaml", "b.yml", ".hidden.yaml", "a.yaml.bak", "README"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        scratch_write(names[i], SAMPLE_JSON(0));
    scratch_folder("inner.yaml");
    const char *found = "";
    EXPECT(folder_each(NULL, scratch_path(""), note_manifest_name, &found, &problem));
    EXPECT_TEXT(found, "/a.yaml/b.yml/c.json");
}

TEST(a_bad_manifest_is_named_with_its_line)
{
    EXPECT_MENTION(manifests_in(scratch_write("b.yml", "a: b\na: c")), "/b.yml:2: ");
}

TEST(a_manifest_may_have_64_mib_and_not_a_byte_more)
{
    const char *json = SAMPLE_JSON(0);
    const char *path = scratch_write("large", text_of("%s%s", json, repeated(" ", 64 * MIB - strlen(json))));
    EXPECT_TEXT(manifests_in(path), "/large");
    EXPECT(truncate(path, 64 * MIB + 1) == 0);
    EXPECT_MENTION(manifests_in(path), "over the limit of 64 MiB");
}
