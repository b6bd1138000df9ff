/* SPDX-License-Identifier: MIT */
/* A look at a blocked thread: which call it is in, and on what. */
#ifndef PZ_OBSERVE_WAITS_BLOCKED_CALL_H
#define PZ_OBSERVE_WAITS_BLOCKED_CALL_H

#include "observe/mappings.h"
#include "wire/wait_kinds.h"

enum {
    PZ_OBJECT_BYTES = 512,
    PZ_CALL_DESCRIPTORS_MAX = 32
};

typedef struct pz_blocked_call {
    pz_wait_kind kind;
    char name[32];
    char object[PZ_OBJECT_BYTES];
    uint64_t arguments[6], sp, pc;
    uint64_t deadline_ns; /* when it times out; 0 if it does not */

    /* A futex is the word of memory that a lock, a condition or the like sleeps on. */
    uint64_t futex;
    uint64_t variable;   /* the address of that lock or condition */
    uint64_t owner_word; /* where the lock keeps its owner's tid; 0 if it keeps none */
    uint32_t holder;     /* the tid of the thread that has Python's lock, if it is that */
    bool is_shared;      /* other processes may use the futex */

    bool awaits_signal;
    uint32_t awaited; /* the thread or process whose end it waits for; 0 for any child */

    int descriptors[PZ_CALL_DESCRIPTORS_MAX];
    uint32_t descriptor_count;
    bool has_other_descriptors; /* there were too many */
    bool wants_room;            /* it writes, and so waits for a reader */
} pz_blocked_call;

/** Gives 0; or EAGAIN if the thread is not blocked, or the error of reading /proc. */
int pz_blocked_call_read(const pz_mappings *memory, uint32_t tid, uint64_t since_ns,
                         pz_blocked_call *call);

/** Fills in a call of futex(2) from its arguments. */
void pz_futex_describe(const pz_mappings *memory, uint64_t since_ns, pz_blocked_call *call);

/** The tid of the thread that holds the lock now, or 0. */
uint32_t pz_futex_owner(const pz_mappings *memory, const pz_blocked_call *call);

/** The struct timespec at `address`, in nanoseconds; 0 if there is none. */
uint64_t pz_read_timespec(const pz_mappings *memory, uint64_t address);

#endif
