/* SPDX-License-Identifier: MIT */
/* A stream's threads: their names, their tracks, their open zones and their states. */
#ifndef PZ_INGEST_THREADS_H
#define PZ_INGEST_THREADS_H

#include "ingest/state/state.h"

/** A thread's or a row's part in fibers: see kinds/fibers.h. */
typedef struct pz_thread_fiber {
    uint64_t key;          /* of a row: the id of its fiber */
    int64_t since;         /* of a row: when its fiber was last entered or left */
    uint64_t queued_ticks; /* of a thread: of its last step in the queue */
    uint32_t partner;      /* a thread's row, or a row's thread, while the fiber runs; else 0 */
    uint32_t run_site;
    uint32_t gathering_depth; /* zones down to here end through kinds/suspended_zones.h */
    bool is_row, is_taken;
    bool is_inside; /* of a thread: its next events are a fiber's */
} pz_thread_fiber;

/** Made again after a resume. */
typedef struct pz_thread_parts {
    pz_track *zones;
    pz_zone_reference *open; /* outermost first, as far as `open_capacity` */
    uint32_t open_capacity;
} pz_thread_parts;

typedef struct pz_thread {
    pz_thread_parts parts;
    uint64_t tid;
    uint32_t id; /* in the stream */
    uint32_t tracks[PZ_KIND_COUNT];
    int64_t end;        /* -1 while it lives */
    bool depth_unknown; /* damage hid some of the zones that are open */

    /* What came for the next event. */
    bool has_counts;
    uint32_t stack;
    pz_counts counts;

    uint32_t state, cpu; /* PZ_SWITCH_... */
    int64_t state_since;

    uint64_t merge_ticks;
    int64_t loss_until; /* as merged: its events until then may be missing */
    uint64_t hold_lanes;
    pz_thread_fiber fiber;
    int64_t last_flow; /* as merged: when it last handed out or took work */

    /* Its records from first_held to next_held wait for the counters of `ticket`. */
    uint64_t first_held, next_held;
    uint64_t ticket, ticket_ticks;
    bool awaits_ticket;
} pz_thread;

/** Finds a thread and touches it. NULL if it is not known. */
pz_thread *pz_threads_edit(pz_stream *stream, uint64_t id);

/** The same, but makes up for a definition that damage took. NULL past a limit. */
pz_thread *pz_threads_need(pz_stream *stream, uint64_t id);

/** NULL past a limit. */
pz_thread *pz_threads_add_fiber_row(pz_stream *stream, const char *name);
pz_thread *pz_threads_add_gpu_row(pz_stream *stream, const char *name);

void pz_threads_add(pz_stream *stream, const pz_thread_record *record);
void pz_threads_rename(pz_stream *stream, const pz_thread_name_record *record);
void pz_threads_end(pz_stream *stream, const pz_ending_record *record);
void pz_threads_switch(pz_stream *stream, const pz_switches_record *record);

/** For an observer's stream: from `time`, its threads are those of another process. */
void pz_threads_move(pz_stream *stream, uint32_t process, int64_t time);

/** After damage: no open zone can be matched with its end, and no state is known. */
void pz_threads_lose_track(pz_stream *stream);

/** Forgets the threads that ended long enough ago. */
void pz_threads_retire(pz_stream *stream);
void pz_threads_finish(pz_stream *stream);
void pz_threads_restore(pz_stream *stream);

/** The saved map's `release` for threads. */
void pz_thread_release(void *thread);

pz_track *pz_thread_track(pz_stream *stream, pz_thread *thread, pz_kind kind);

/** The same for what an observer saw at `time`, perhaps before a move. It serves until `*until`. */
pz_track *pz_thread_track_at(pz_stream *stream, pz_thread *thread, pz_kind kind, int64_t time,
                             int64_t *until);

void pz_thread_begin_zone(pz_thread *thread, const pz_site_info *site, int64_t time,
                          const pz_value *values);

/** Ends the innermost zone, with the counts that came for it. `flags` are PZ_SPAN_*. */
void pz_thread_end_zone(pz_stream *stream, pz_thread *thread, int64_t time, uint16_t flags);

/** Ends the zones deeper than the stream's `depth` as incomplete. */
void pz_thread_unwind(pz_stream *stream, pz_thread *thread, uint32_t depth, int64_t time);

pz_zone_reference pz_thread_innermost(const pz_thread *thread);

/** An observer speaks of it. Its zones, if it has any, come through another pz_thread. */
static inline bool pz_thread_is_observed(const pz_thread *thread)
{
    return (thread->id & PZ_OBSERVED_THREAD) != 0;
}

static inline bool pz_thread_is_held(const pz_thread *thread)
{
    return thread->first_held != thread->next_held;
}

#endif
