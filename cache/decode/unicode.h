/* Decodes the text of files as editors save them. Any thread may call these. */
#pragma once

#include "auth/base/buffer.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

bool utf8_is_valid(struct span text);

/* Decodes a file as kubectl decodes a manifest. It is UTF-16 if its byte order mark says so, and what is not
 * valid becomes U+FFFD. A mark at the start of any line is dropped, since files joined with cat keep theirs.
 * The result borrows from the file or from spare, which needs a limit of three times the file's size.
 * The caller checks spare with buffer_ok, and frees it. */
struct span utf8_of_file(struct span file, struct buffer *spare);

/* The file's character at this index, not counting a leading byte order mark. It is 0 past the end. */
uint32_t unicode_character_at(struct span file, size_t index);
