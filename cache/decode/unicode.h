#pragma once

#include "auth/base/buffer.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* The length of the valid multi-byte sequence that starts input, or 0. input is not empty. */
size_t utf8_decode(struct span input, uint32_t *point);

/* A saved file as kubectl decodes a manifest: UTF-16 by its mark, U+FFFD for what is not valid, and no mark
 * at the start of a line, where files joined with cat keep theirs. The result is the file itself, or is held
 * in spare, which needs a limit of three times the file. */
struct span utf8_of_file(struct span file, struct buffer *spare);
