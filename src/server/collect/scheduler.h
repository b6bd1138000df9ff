/* SPDX-License-Identifier: MIT */
/*
 * Lets as many busy sessions work at once as there are processors, in the order they came. The
 * kernel shares a processor out equally, so among a hundred runnable threads a query of 2 ms takes
 * 100; and a thread that is pre-empted inside malloc holds up the others.
 *
 * It guards no data. A session that stays long, as to read a large debug file, no longer counts;
 * and when the machine is overloaded, one that has waited long goes in regardless.
 */
#ifndef PZ_SERVER_COLLECT_SCHEDULER_H
#define PZ_SERVER_COLLECT_SCHEDULER_H

#include <glib.h>

enum {
    PZ_SCHEDULER_STAY_US = 200000,
    PZ_SCHEDULER_WAIT_US = 1000000
};

/** A thread's place in the queue. The caller keeps it from entering to leaving. The process has one
 * scheduler. */
typedef struct pz_ticket {
    GList link;
    int64_t entered_us;
} pz_ticket;

void pz_scheduler_enter(pz_ticket *ticket);
void pz_scheduler_leave(pz_ticket *ticket);

#endif
