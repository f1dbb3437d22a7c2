/* Wall-clock times and durations, as Kubernetes spells them. A duration is an int64_t of microseconds. */
#pragma once

#include "auth/base/span.h"

#include <stdint.h>

#define MILLISECOND INT64_C(1000)
#define SECOND (1000 * MILLISECOND)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)

struct instant {
    int64_t micros; /* since 1970 */
};

/* Go's time.Parse(time.RFC3339), quirks included. Digits past the microsecond are dropped. */
MUST_CHECK bool instant_parse(struct span text, struct instant *out);

/* Go's time.ParseDuration, except that a negative value is refused. */
MUST_CHECK bool duration_parse(struct span text, int64_t *out);

struct time_text {
    char text[48];
};
struct time_text instant_format(struct instant instant);        /* 2030-01-02T03:04:05Z */
struct time_text instant_format_millis(struct instant instant); /* 2030-01-02T03:04:05.678Z */
struct time_text duration_format(int64_t duration);             /* the two largest units: 3d4h, 5m6s */
