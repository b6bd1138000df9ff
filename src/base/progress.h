/* SPDX-License-Identifier: MIT */
/* How long work says where it is, and learns that it is no longer wanted. */
#ifndef PZ_BASE_PROGRESS_H
#define PZ_BASE_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct pz_progress {
    /** Returns false to cancel. `total` is 0 when it is not known. */
    bool (*step)(void *context, uint64_t done, uint64_t total);
    void *context;
} pz_progress;

/** Call every few milliseconds of work. `progress` may be NULL. */
static inline bool pz_progress_step(const pz_progress *progress, uint64_t done, uint64_t total)
{
    return !progress || !progress->step || progress->step(progress->context, done, total);
}

#endif
