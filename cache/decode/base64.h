/* Base64 as Go reads it: the standard alphabet, padding required, CR and LF ignored anywhere.
 * Any thread may call these. */
#pragma once

#include "auth/base/buffer.h"

MUST_CHECK bool base64_valid(struct span text);

/* Appends the decoded bytes. The text must have passed base64_valid. */
void base64_decode(struct span text, struct buffer *out);
