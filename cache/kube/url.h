#pragma once

#include "auth/text/buffer.h"

/* Appends text to a URL, percent-encoded. */
void url_append_escaped(struct buffer *url, struct span text);
