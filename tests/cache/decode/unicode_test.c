#include "cache/decode/unicode.h"

#include "support/sample.h"
#include "support/suite.h"

static const char *decoded(struct span file)
{
    struct buffer spare = buffer_with_limit(3 * file.size);
    struct span text = utf8_of_file(file, &spare);
    const char *copy = buffer_ok(&spare) ? text_of("%.*s", (int)text.size, text.data) : "no room";
    buffer_free(&spare);
    return copy;
}

TEST(utf8_is_left_as_it_is)
{
    EXPECT_TEXT(decoded(SPAN("a: b")), "a: b");
    EXPECT_TEXT(decoded(SPAN("a\u00e9\u20ac\U0001f600z")), "a\u00e9\u20ac\U0001f600z");
}

TEST(a_mark_goes_only_from_the_start_of_a_line)
{
    EXPECT_TEXT(decoded(SPAN("\ufeffx\n\ufeffy\ufeff")), "x\ny\ufeff");
}

TEST(utf16_is_read_in_either_order)
{
    EXPECT_TEXT(decoded(SPAN("\xff\xfex\0\xe9\0\xac\x20\x3d\xd8\0\xde")), "x\u00e9\u20ac\U0001f600");
    EXPECT_TEXT(decoded(SPAN("\xfe\xff\0x\0\xe9\x20\xac\xd8\x3d\xde\0")), "x\u00e9\u20ac\U0001f600");
}

TEST(what_is_not_valid_is_replaced)
{
    EXPECT_TEXT(decoded(SPAN("\xe9\xe9")), "\ufffd\ufffd");
    EXPECT_TEXT(decoded(SPAN("\xfe\xff\xd8\x3d\0x\xde\0\xd8\x3d\0")), "\ufffdx\ufffd\ufffd\ufffd");
}
