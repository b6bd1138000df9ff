/* SPDX-License-Identifier: MIT */
/* What a thread can wait for. Streams hold these numbers, and traces the names. */
#ifndef PZ_WIRE_WAIT_KINDS_H
#define PZ_WIRE_WAIT_KINDS_H

#include <stdint.h>

typedef enum pz_wait_kind {
    PZ_WAIT_OTHER,
    PZ_WAIT_LOCK,
    PZ_WAIT_CONDITION,
    PZ_WAIT_SEMAPHORE,
    PZ_WAIT_FUTEX, /* that is none of the C library's: Rust's and Go's locks and channels */
    PZ_WAIT_THREAD,
    PZ_WAIT_PROCESS,
    PZ_WAIT_PIPE,
    PZ_WAIT_SOCKET,
    PZ_WAIT_EVENT, /* an eventfd, or any of several descriptors */
    PZ_WAIT_FILE,
    PZ_WAIT_FILE_LOCK,
    PZ_WAIT_SLEEP,
    PZ_WAIT_PAGE_FAULT,
    PZ_WAIT_CPU, /* the thread could run, but had no processor */
    PZ_WAIT_FLOW,
    PZ_WAIT_SUSPENDED, /* a fiber was on no thread; its object is the zone that it was in */
    PZ_WAIT_KIND_COUNT
} pz_wait_kind;

static inline const char *pz_wait_kind_name(uint64_t kind)
{
    static const char *const names[PZ_WAIT_KIND_COUNT] = {
        "other",   "lock",       "condition", "semaphore", "futex",    "thread",
        "process", "pipe",       "socket",    "event",     "file",     "file lock",
        "sleep",   "page fault", "cpu",       "flow",      "suspended"};
    return names[kind < PZ_WAIT_KIND_COUNT ? kind : PZ_WAIT_OTHER];
}

#endif
