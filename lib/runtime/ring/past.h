/* SPDX-License-Identifier: MIT */
/*
 * What the ring remembers of the frames that it has overwritten: the definitions that later events
 * need, and whatever had begun and not ended. A snapshot starts with records that say it all again.
 *
 *   past.c          takes in records, and keeps the definitions
 *   past_events.c   follows threads, fibers, frames and async spans
 *   past_records.c  writes the records for a snapshot
 */
#ifndef PZ_RUNTIME_RING_PAST_H
#define PZ_RUNTIME_RING_PAST_H

#include "runtime/ring/backlog.h"
#include "runtime/ring/keyed_log.h"
#include "runtime/ring/zone_stack.h"

typedef struct pz_past {
    pz_keyed_log definitions; /* records, as encoded */
    pz_keyed_log open;        /* pz_open_entry */
    pz_backlog backlog;
    pz_zone_stack thread_stack, fiber_stack; /* of the two entries being worked on */
    pz_clock_record first_clock, last_clock;
    uint64_t serial;       /* for the keys of records that never replace one another */
    uint64_t forced_ticks; /* crossings before this were taken from a full backlog, out of turn */
    bool has_events;
    bool in_pass;    /* the last record was not the last of its pass */
    bool lost_track; /* some thread's open zones found no room, or their times lost their meaning */
    bool lost_names;
} pz_past;

/** Kinds of entries in `open`. They are also the first parts of their keys. */
typedef enum pz_open_kind {
    PZ_OPEN_THREAD,
    PZ_OPEN_FIBER,
    PZ_OPEN_EVENT /* the last mark of a series of frames, a plot's last point, or an async begin */
} pz_open_kind;

/** The steps of a thread's or a fiber's stack follow it, or else the event's data. */
typedef struct pz_open_entry {
    uint32_t kind;
    uint32_t thread; /* itself; the one that runs the fiber, or 0; or the event's */
    uint64_t ticks;  /* of the event, or of when the fiber was last entered or left */
    uint64_t fiber;
    uint32_t op;
    uint32_t depth, last_bytes; /* of its stack */
    uint32_t fiber_depth;       /* of a thread that is in a fiber */
    bool is_in_fiber;
    char name[PZ_FIBER_NAME_BYTES];
} pz_open_entry;

/** Takes its memory from `*at`: under half of `bytes`, which is the size of the whole ring. */
void pz_past_init(pz_past *past, uint8_t **at, size_t bytes);

/** Its memory has been copied from `from` to `to`. */
void pz_past_move(pz_past *past, const uint8_t *from, uint8_t *to);

/** Takes in the payload of the oldest frame. */
void pz_past_absorb(pz_past *past, pz_bytes payload);

typedef struct pz_record_sink {
    void (*put)(void *context, pz_bytes encoded);
    void *context;
    uint8_t *scratch; /* of pz_past_scratch_bytes() */
} pz_record_sink;

/** No record that it writes is longer than this, either. */
size_t pz_past_scratch_bytes(const pz_past *past);

/** Writes the records that start a snapshot. After that it can take in no more. */
void pz_past_write(pz_past *past, const pz_record_sink *sink);

/* For the files above. */

void pz_past_absorb_events(pz_past *past, const pz_events_record *record);
void pz_past_end_thread(pz_past *past, const pz_ending_record *record);
/** Unless a new lock at that address was named after `ticks`. */
void pz_past_forget_lock_name(pz_past *past, uint64_t lock, uint64_t ticks);
/** Applies the crossings before `ticks`. */
void pz_past_settle(pz_past *past, uint64_t ticks);
/** Fills `entry` and `stack`, as blank ones if there is no such entry. */
bool pz_past_load(const pz_past *past, pz_open_kind kind, uint64_t id, pz_open_entry *entry,
                  pz_zone_stack *stack);

#endif
