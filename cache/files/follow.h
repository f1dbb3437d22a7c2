/* Follows files as they change. A worker thread polls every file that a follower last read. Once a change has
 * been still for a second, the follower loads on another thread and applies on the event loop, so neither a
 * slow disk nor a long parse holds up a watch.
 *
 * What a flag names is polled ten times a second, and loads at once on a thread of its own. A folder's files
 * may be thousands, so they are polled apart, once a second, and take turns to load.
 *
 * Call all of these on the event loop. */
#pragma once

#include "cache/files/follower_type.h"

void followers_start(struct followers *followers, uv_loop_t *loop, const struct observer *observer);

/* Stops every follower. Run the loop to its end before freeing followers. */
void followers_stop(struct followers *followers);

/* Both take the context, and release it on failure. source is for the log, and lives as long as the context.
 * follow_now loads before it returns, and fails if that fails; follow_soon loads in the background,
 * and is for a folder's file: source is its path, and its removal is no fault.
 * Neither takes a file that was written in the last second. follow_now waits up to 5 s for it to be still. */
MUST_CHECK bool follow_now(struct followers *followers, const struct follower_type *type, void *context,
                           const char *source, struct problem *problem);
MUST_CHECK struct follower *follow_soon(struct followers *followers, const struct follower_type *type,
                                        void *context, const char *source);
void follower_stop(struct follower *follower);

/* For a follower from follow_soon: if it is waiting to load, it loads now. */
void follow_hurry(struct follower *follower);
