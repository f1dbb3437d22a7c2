/* Lets reviews go before lists, reloads and listings, where they share a core. */
#pragma once

/* From now on, the calling thread never preempts another when it wakes. Threads started from it inherit that.
 */
void thread_give_way(void);

/* Call often in long work. While that thread's core is contested, it sleeps for a moment now and then:
 * the scheduler would otherwise pay it its share in whole ticks, and a review would wait milliseconds. */
void thread_pause(void);
