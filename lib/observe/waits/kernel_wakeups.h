/* SPDX-License-Identifier: MIT */
/* The kernel's own word on who woke a thread: the sched_waking tracepoint. It needs privilege. */
#ifndef PZ_OBSERVE_WAITS_KERNEL_WAKEUPS_H
#define PZ_OBSERVE_WAITS_KERNEL_WAKEUPS_H

#include <stdbool.h>
#include <stdint.h>

typedef enum pz_wakeup_source {
    PZ_WOKEN_BY_THREAD,
    /* The network's. It runs on whichever thread is there: within a machine, on the sender. */
    PZ_WOKEN_BY_SOFT_INTERRUPT,
    PZ_WOKEN_BY_INTERRUPT /* a timer's or a device's */
} pz_wakeup_source;

typedef struct pz_wakeup {
    uint64_t ns;
    uint32_t woken, running; /* tids */
    pz_wakeup_source source;
} pz_wakeup;

typedef struct pz_kernel_wakeups pz_kernel_wakeups;

/** NULL if they cannot be had. */
pz_kernel_wakeups *pz_kernel_wakeups_open(void);
void pz_kernel_wakeups_close(pz_kernel_wakeups *wakeups); /* accepts NULL */

/** Gives those since the last call, in no order. Accepts NULL. */
void pz_kernel_wakeups_read(pz_kernel_wakeups *wakeups,
                            void (*take)(void *context, const pz_wakeup *wakeup), void *context);

#endif
