/* SPDX-License-Identifier: MIT */
/*
 * Who waited for whom. The report, `why`, SQL and the viewer all ask here, so they agree.
 *
 * A wait is a time in which a thread could not go on. Its waker is the thread that it waited for:
 * a lock's holder, a condition's signaller, a pipe's writer. query/critical_path.h follows wakers.
 */
#ifndef PZ_QUERY_WAITS_H
#define PZ_QUERY_WAITS_H

#include "store/read/scan.h"
#include "wire/wait_kinds.h"

typedef struct pz_wait {
    int64_t id; /* of its span */
    uint32_t thread;
    int64_t start, duration;
    pz_wait_kind kind;
    const char *call;   /* "fsync", "pthread_cond_wait"; "" if it is not known */
    const char *object; /* a path, a socket's peer, a lock's name or address; or "" */
    uint32_t stack;     /* 0 if there is none */
    /* 0 if it is not known. For PZ_WAIT_CPU, the thread that had the processor. */
    uint32_t waker;
    bool inferred;                /* the waker was not seen at it, but nothing else fits */
    int64_t waker_from, waker_to; /* the part of the wait that is due to the waker */
} pz_wait;

static inline int64_t pz_wait_end(const pz_wait *wait)
{
    return wait->start + wait->duration;
}

/**
 * The thread's waits that overlap [from, to), in time order and not overlapping each other: those
 * that the observer saw, those for recorded locks, and those that only a flow shows.
 * Gives an array of pz_wait, which owns them and their texts, for g_ptr_array_unref().
 */
GPtrArray *pz_waits_find(pz_trace *trace, uint32_t thread, int64_t from, int64_t to);

/** Reads a span of PZ_KIND_WAIT. The wait owns its texts; it is for g_free(). */
pz_wait *pz_wait_of_span(pz_trace *trace, const pz_span *span);

/** "a condition", "/var/db/log": what completes "waiting on". For g_free(). */
char *pz_wait_object_text(const pz_wait *wait);

/** Scans the spans of a thread's track of that kind that overlap [from, to). */
pz_scan *pz_thread_scan(pz_trace *trace, uint32_t thread, pz_kind kind, int64_t from, int64_t to);

/*
 * Waits for locks whose every use was recorded. Ingest chooses the holder to blame, because only
 * ingest sees the events of all threads in order and knows what a gap may hide.
 */

typedef struct pz_blocker {
    uint32_t thread;    /* 0 if it is not known */
    uint32_t zone_site; /* of `zone`; it outlasts retention, which may drop the call */
    int64_t zone;       /* the call in which it took the lock; 0 outside all zones */
} pz_blocker;

/** Of an observed wait that has not ended, only the thread. All zero for any other span. */
pz_blocker pz_wait_blocker(const pz_catalog *catalog, const pz_span *wait);

/**
 * Passes the waits of a span's thread that overlap the span. The filter points to `track`, which
 * this fills in.
 */
pz_scan_filter pz_waits_during(const pz_catalog *catalog, const pz_span *span, uint32_t *track);

/** The part of a wait that is due to its blocker; it lasts 0 if that was not recorded. */
pz_span pz_wait_hold(pz_trace *trace, const pz_span *wait, pz_blocker holder);

typedef struct pz_cause {
    pz_blocker blocker;
    /* The part of the wait that is due to the blocker; it lasts 0 if that was not recorded. */
    pz_span during;
    /* Of pz_span: the blocker's calls that cover over half of `during`, innermost first. */
    GPtrArray *calls;
} pz_cause;

pz_cause pz_wait_cause(pz_trace *trace, const pz_span *wait);
void pz_cause_clear(pz_cause *cause);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_cause, pz_cause_clear)

static inline int64_t pz_span_overlap(const pz_span *a, const pz_span *b)
{
    return MAX(MIN(pz_span_end(a), pz_span_end(b)) - MAX(a->start, b->start), 0);
}

/** The time that both cover, on the track of `a`. */
static inline pz_span pz_span_common_part(const pz_span *a, const pz_span *b)
{
    return (pz_span){
        .id = a->id, .start = MAX(a->start, b->start), .duration = pz_span_overlap(a, b)};
}

#endif
