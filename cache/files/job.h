/* Work on a thread of its own. In libuv's pool of four, a short job could wait behind long ones. */
#pragma once

#include "auth/base/problem.h"

#include <pthread.h>
#include <uv.h>

struct job {
    void (*work)(void *context);   /* on the job's thread */
    void (*finish)(void *context); /* then on the event loop; it may free the job */
    void *context;
    pthread_t thread;
    uv_async_t done;
};

/* Set the first three fields, then call this on the event loop. The job keeps the loop running until it has
 * finished. After a failure neither function is called. */
MUST_CHECK bool job_start(struct job *job, uv_loop_t *loop, struct problem *problem);
