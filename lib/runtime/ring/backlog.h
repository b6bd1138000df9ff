/* SPDX-License-Identifier: MIT */
/*
 * Events that cross threads, waiting to be put in time order. A fiber or an async span may go on in
 * another thread's record, and the records of a pass come in any order.
 */
#ifndef PZ_RUNTIME_RING_BACKLOG_H
#define PZ_RUNTIME_RING_BACKLOG_H

#include "wire/events.h"

typedef enum pz_crossing_kind {
    PZ_CROSSING_RUN, /* all or part of the time for which a thread ran a fiber */
    PZ_CROSSING_FIBER_END,
    PZ_CROSSING_ASYNC_BEGIN,
    PZ_CROSSING_ASYNC_END
} pz_crossing_kind;

enum {
    PZ_CROSSING_OPS,
    PZ_CROSSING_TIMES,
    PZ_CROSSING_DATA, /* of a run's events, or of the one async event */
    PZ_CROSSING_NAME,
    PZ_CROSSING_PARTS
};

typedef struct pz_crossing {
    uint64_t ticks; /* of a run: when it starts, and the base of its events' times */
    uint64_t id;    /* of the fiber; or the async span's key */
    uint32_t thread;
    uint32_t part_bytes[PZ_CROSSING_PARTS];
    uint32_t depth;       /* of a run, at its start */
    uint16_t leave_flags; /* PZ_FIBER_... */
    uint8_t kind;
    bool enters, leaves; /* at the run's start, and at its last event */
    bool is_done;
} pz_crossing;

typedef struct pz_backlog {
    uint8_t *memory;
    uint32_t capacity, bytes, count;
} pz_backlog;

/** False if there is no room. */
bool pz_backlog_add(pz_backlog *backlog, pz_crossing crossing,
                    const pz_bytes parts[PZ_CROSSING_PARTS]);

typedef void pz_crossing_visitor(void *context, const pz_crossing *crossing,
                                 const pz_bytes parts[PZ_CROSSING_PARTS]);

/** Takes out those that start before `ticks`, earliest first. */
void pz_backlog_take(pz_backlog *backlog, uint64_t ticks, pz_crossing_visitor *visit,
                     void *context);

#endif
