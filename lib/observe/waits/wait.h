/* SPDX-License-Identifier: MIT */
/* A wait that the observer has looked at, from that look until its record is sent. */
#ifndef PZ_OBSERVE_WAITS_WAIT_H
#define PZ_OBSERVE_WAITS_WAIT_H

#include "observe/tasks.h"
#include "observe/waits/breakpoint.h"
#include "observe/waits/descriptors.h"
#include "observe/waits/inspect.h"
#include "observe/waits/kernel_wakeups.h"

/* A wait of this age may be a hang. */
#define PZ_LONG_WAIT_NS (250 * PZ_MS)

typedef struct pz_observed_wait {
    struct pz_observed_wait *next; /* the one looked at before it */
    pz_observed_thread *thread;
    uint64_t start_ns, look_ns;
    pz_blocked_call call;
    pz_call_stack stack;
    pz_queueing queueing; /* at the look */
    bool is_presumed;     /* not looked at: it follows at once on a like wait that timed out */

    uint32_t owner; /* of the lock, when last seen */
    bool has_changed_owner;
    pz_peers peers;
    uint64_t next_search_ns;       /* for peers */
    pz_wakeup wakeup, next_wakeup; /* the kernel's first two since it began */
    uint64_t told_ns;              /* how long it had lasted when it was last sent as unfinished */
    /* On the instruction after the call, which a thread that is killed never reaches. */
    pz_breakpoint way_back;
    uint64_t way_back_ns; /* when it was set, or that was tried */

    /* From when the thread ran again. */
    uint64_t end_ns; /* 0 until then */
    uint32_t cpu;
    uint32_t turns;
    uint64_t preempted_ns;
    uint64_t next_block_ns, next_block_end_ns;
} pz_observed_wait;

#endif
