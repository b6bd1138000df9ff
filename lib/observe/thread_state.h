/* SPDX-License-Identifier: MIT */
/* Passes a thread's context switches on, a few to a record. */
#ifndef PZ_OBSERVE_THREAD_STATE_H
#define PZ_OBSERVE_THREAD_STATE_H

#include "wire/record.h"

enum {
    PZ_UNSENT_SWITCHES_MAX = 32
};

/** Zeroed, it has none. */
typedef struct pz_unsent_switches {
    uint32_t count;
    pz_switch_entry entries[PZ_UNSENT_SWITCHES_MAX];
} pz_unsent_switches;

struct pz_tasks;
struct pz_observed_thread;

void pz_thread_state_add(struct pz_tasks *tasks, struct pz_observed_thread *thread,
                         pz_switch_entry entry);

/** Call it at each poll, and before the thread ends. */
void pz_thread_state_send(struct pz_tasks *tasks, struct pz_observed_thread *thread);

#endif
