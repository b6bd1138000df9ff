/* SPDX-License-Identifier: MIT */
/*
 * Reads a trace, finished or still being written by this process or another. A handle shows one
 * commit until it is refreshed, takes no lock, and belongs to one thread at a time: open several
 * to read in parallel.
 *
 * Damage does not fail a query. What cannot be read is skipped and named among the problems.
 */
#ifndef PZ_STORE_READ_TRACE_H
#define PZ_STORE_READ_TRACE_H

#include <glib.h>

#include "base/error.h"
#include "base/progress.h"
#include "store/catalog.h"
#include "store/saved_window.h"

typedef struct pz_trace pz_trace;

/* Keeps `copied_from`, in decimal. */
#define PZ_PROPERTY_COPIED_FROM "copied_from"

typedef struct pz_trace_info {
    const char *path;
    pz_unit unit;
    pz_trace_state state;
    int64_t wall_start_ns; /* Unix time of time 0; 0 if not known */
    int64_t end;           /* the latest time on any track */
    int64_t detail_from;   /* retention has dropped spans that ended before this; 0 if none */
    uint64_t lost_events;
    uint64_t disk_bytes;
    uint64_t commit;     /* grows with every change */
    bool is_concluded;   /* what never ended is in it: it has ended, or is past a resume point */
    int64_t copied_from; /* it is a copy of a trace with this `detail_from`; 0 if not */
} pz_trace_info;

/** Fails with PZ_ERR_NOT_FOUND, PZ_ERR_FORMAT or PZ_ERR_VERSION, or as the file system does. */
pz_status pz_trace_open(const char *path, pz_trace **out, pz_error *err);
void pz_trace_close(pz_trace *trace); /* accepts NULL */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_trace, pz_trace_close)

/** Moves on to the latest commit; microseconds if there is none. No scan may be open. */
pz_status pz_trace_refresh(pz_trace *trace, pz_error *err);

/**
 * Starts an answer: moves on to the latest commit, forgets the shortfall, and keeps the commit's
 * files open, so that they stay readable if retention deletes them. Until pz_trace_release() or
 * pz_trace_close() their disk space is not freed, and the handle must not be refreshed.
 */
pz_status pz_trace_hold(pz_trace *trace, pz_error *err);
void pz_trace_release(pz_trace *trace);

/** Bounds the decoded blocks that the handle keeps. The default is 48 MiB. */
void pz_trace_set_cache(pz_trace *trace, size_t bytes);

const pz_trace_info *pz_trace_describe(const pz_trace *trace);
const pz_catalog *pz_trace_catalog(const pz_trace *trace);

typedef struct pz_track_extent {
    uint64_t span_count; /* complete or not */
    int64_t start, end;
    uint32_t depth_count; /* rows needed to draw it */
} pz_track_extent;

pz_track_extent pz_trace_track_extent(pz_trace *trace, uint32_t track);

/** Cuts and damage met so far, a line each, to show to the user. Ends with NULL. */
const char *const *pz_trace_problems(const pz_trace *trace);

/** The time range that an answer covers: wider than asked if retention left only summaries. */
typedef struct pz_coverage {
    int64_t from, to;
    bool widened;
    bool is_ragged; /* each track was widened by itself, so near the ends some are not counted */
} pz_coverage;

/** What the queries since pz_trace_hold() could not give. They note it themselves as they read. */
typedef struct pz_shortfall {
    int64_t dropped_before; /* spans were wanted that ended before this and are gone; or 0 */
    pz_coverage coverage;   /* of all totals, if any was widened */
    bool has_estimates;     /* of recursive zones' totals */
    bool ran_out_of_time;
} pz_shortfall;

pz_shortfall *pz_trace_shortfall(pz_trace *trace);

/** Reads every block, so that all damage is among the problems. */
pz_status pz_trace_verify(pz_trace *trace, const pz_progress *progress, pz_error *err);

/** What pz_writer_attach() kept, for g_bytes_unref(); or PZ_ERR_NOT_FOUND. */
pz_status pz_trace_attachment(pz_trace *trace, const char *name, GBytes **out, pz_error *err);

/**
 * Gives each file of the commit, with its length then: the catalog and the log first, and the
 * segments last. A segment that is missing is passed over. The descriptor is only lent.
 */
typedef pz_status pz_file_visitor(void *context, const char *name, int fd, uint64_t bytes,
                                  pz_error *err);
pz_status pz_trace_visit_files(pz_trace *trace, pz_file_visitor *visit, void *context,
                               pz_error *err);

/** Which spans a query is about: those that end at or after `from` and before `to`. */
typedef struct pz_selection {
    pz_kind kind;
    const uint32_t *tracks; /* NULL for every track of the kind; otherwise `kind` is unused */
    size_t track_count;
    int64_t from, to;
    const pz_progress *progress; /* may cancel the query with PZ_ERR_CANCELLED; may be NULL */
    bool is_trial; /* the caller checks the coverage itself, so widening is no shortfall */
    /* Only spans with these arguments; or NULL. Scans and pz_stats_query() heed it, and no more. */
    const struct pz_condition *where;
} pz_selection;

static inline pz_selection pz_select_all(pz_kind kind)
{
    return (pz_selection){.kind = kind, .from = INT64_MIN, .to = INT64_MAX};
}

/** The times before `detail_from` whose detail was kept all the same; and any that are later. */
const GArray *pz_trace_saved_windows(const pz_trace *trace);

/** Whether retention has dropped no span that ended from `from` to `to`, inclusive. */
bool pz_trace_has_detail(const pz_trace *trace, int64_t from, int64_t to);

/** Whether retention has dropped any span that the selection's range asks for. */
static inline bool pz_trace_lacks_detail(const pz_trace *trace, const pz_selection *selection)
{
    return !pz_trace_has_detail(trace, selection->from, MAX(selection->to, 1) - 1);
}

/** Narrows the range to where no span is missing, and notes the shortfall if that leaves any out.
 */
void pz_trace_keep_to_detail(pz_trace *trace, pz_selection *selection);

/** Whether retention has dropped nothing within it. */
static inline bool pz_trace_has_detail_of(const pz_trace *trace, const pz_span *call)
{
    return pz_trace_has_detail(trace, call->start, pz_span_end(call));
}

#endif
