/* libcurl's process-wide set-up. */
#pragma once

#include "auth/text/span.h"

/* The least that libcurl allows. */
#define LIBCURL_SEND_BUFFER (16 * KIB)

/* Call once, before any thread starts. */
MUST_CHECK bool libcurl_start(void);
