/* An observer that takes notes. */
#pragma once

#include "cache/observer.h"

extern const struct observer note_taker;

/* What it has heard since the last call, like "added:east live:east bad-object:east". */
const char *heard(void);
const char *last_message(void);
