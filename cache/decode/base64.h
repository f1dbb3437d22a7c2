/* Base64 as Go reads it: the standard alphabet, padding required, CR and LF ignored anywhere. */
#pragma once

#include "auth/base/buffer.h"

MUST_CHECK bool base64_valid(struct span text);

/* Appends the bytes of valid text. */
void base64_decode(struct span text, struct buffer *out);
