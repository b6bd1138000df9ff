/* SPDX-License-Identifier: MIT */
/* How a lock's waits and holds are named and written. */
#ifndef PZ_INGEST_KINDS_LOCK_SPANS_H
#define PZ_INGEST_KINDS_LOCK_SPANS_H

#include "ingest/threads.h"

typedef struct pz_lock_holder {
    int64_t zone;
    uint32_t zone_site;
    uint32_t thread_track; /* 0 if it is not known */
} pz_lock_holder;

/** One thread's wait for a lock, or its hold of it. */
typedef struct pz_lock_claim {
    int64_t since;
    pz_lock_holder owner;
    uint32_t thread;
    bool waiting, shared, tried;
    /* Of a hold. */
    uint16_t lane;
    uint32_t nesting;
    /* Of a wait. */
    uint32_t stack;
    pz_lock_holder blamed;
    int64_t blamed_time;
} pz_lock_claim;

/** Each is defined when first needed. A lock that was given a name starts with `hold`. */
typedef struct pz_lock_sites {
    uint32_t hold, wait, attempt;
    bool named;
} pz_lock_sites;

uint32_t pz_lock_named_site(pz_stream *stream, const char *name);

void pz_lock_write_hold(pz_stream *stream, pz_lock_sites *sites, uint64_t address,
                        const pz_lock_claim *hold, int64_t end, uint16_t flags);
void pz_lock_write_wait(pz_stream *stream, pz_lock_sites *sites, uint64_t address,
                        const pz_lock_claim *wait, int64_t end, uint16_t flags, bool failed);

#endif
