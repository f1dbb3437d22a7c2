/* A whole fleet on an event loop that the test turns by hand, under a clock that it moves. */
#pragma once

#include "cache/fleet.h"

#define RIG_STALENESS (30 * SECOND)

extern struct fleet fleet;

void rig_start(void);
void rig_stop(void);

/* Turns the loop, and the scripted API server, for a tenth of a second; or as many whole seconds. */
void rig_settle(void);
void rig_pass(unsigned seconds);

/* The reason for the sample secret under this ID; or "no cluster". */
const char *rig_reason(const char *cluster, const char *id);
const char *reason_in(struct cluster *cluster, const char *id);
bool is_failure(const char *reason);
