/* SPDX-License-Identifier: MIT */
/*
 * Writes a trace. One thread at a time uses a writer and its tracks.
 *
 * Definitions and events cannot fail: the first error, such as a full disk, is kept and given by
 * the next commit. Readers see the trace as of its last commit, also after a crash.
 */
#ifndef PZ_STORE_WRITE_WRITER_H
#define PZ_STORE_WRITE_WRITER_H

#include <glib.h>

#include "base/error.h"
#include "store/catalog.h"
#include "store/format/events.h"
#include "store/read/trace.h"
#include "store/write/flight_policy.h"

typedef struct pz_writer pz_writer;

/** Zero means the default. */
typedef struct pz_writer_options {
    pz_unit unit;
    size_t memory_bytes;     /* for unsealed events of all tracks; 24 MiB */
    uint32_t segment_bytes;  /* the step in which retention frees the disk; 64 MiB */
    uint32_t chunk_events;   /* tests make it small, to grow a deep tree */
    bool durable;            /* each commit is synced, and so survives a power cut */
    pz_flight_policy flight; /* carried out in commits */
} pz_writer_options;

/** Makes the private folder `path`, which must not exist. `options` may be NULL. */
pz_status pz_writer_create(const char *path, const pz_writer_options *options, pz_writer **out,
                           pz_error *err);

/**
 * Goes on with a trace from its resume point, or else from its last commit, keeping its state
 * until you set another.
 * @retval PZ_ERR_BUSY Another writer has it.
 */
pz_status pz_writer_resume(const char *path, const pz_writer_options *options, pz_writer **out,
                           pz_error *err);

/** Logs all that was added, at one stroke. Cheap enough for every 20 ms, or when idle. */
pz_status pz_writer_commit(pz_writer *writer, pz_error *err);

/**
 * The same in two halves, between which events may be added while another thread waits for the
 * disk. That thread signals the eventfd `wake_fd` when it is done. Ending waits for it if need be,
 * and so do all other calls that commit.
 */
void pz_writer_begin_commit(pz_writer *writer, int wake_fd);
bool pz_writer_is_committing(const pz_writer *writer);
pz_status pz_writer_end_commit(pz_writer *writer, pz_error *err);

/** Ends open zones as unfinished, seals all tracks, marks the trace ended and commits. */
pz_status pz_writer_finish(pz_writer *writer, pz_error *err);

/**
 * Commits, for a source that has gone but may come back. What is added from here on is provisional:
 * readers see it, but pz_writer_resume() drops all of it except definitions. Call it once. Then
 * pz_writer_finish() leaves the trace lost, and pz_writer_retain() fails with PZ_ERR_STATE.
 */
pz_status pz_writer_set_resume_point(pz_writer *writer, pz_error *err);

/** Releases the writer. What was not committed is not in the trace. Accepts NULL. */
void pz_writer_free(pz_writer *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_writer, pz_writer_free)

void pz_writer_set_state(pz_writer *writer, pz_trace_state state);
void pz_writer_set_wall_start(pz_writer *writer, int64_t unix_ns);
void pz_writer_set_memory(pz_writer *writer, size_t memory_bytes);
void pz_writer_add_lost(pz_writer *writer, uint64_t events);
const char *pz_writer_path(const pz_writer *writer);
const pz_catalog *pz_writer_catalog(const pz_writer *writer);

/*
 * Definitions are copied. With id 0 one is added; with an id it replaces that one, as when a
 * thread is renamed or symbols arrive. Sites, stacks and counters that equal one added before,
 * even before a resume, get its id. Past a limit, sites give the blank site and the rest give 0.
 */
const pz_site_info *pz_writer_define_site(pz_writer *writer, const pz_site_info *site);
uint32_t pz_writer_define_process(pz_writer *writer, const pz_process_info *process);
uint32_t pz_writer_define_track(pz_writer *writer, const pz_track_info *track);
uint32_t pz_writer_define_stack(pz_writer *writer, const pz_stack_info *stack);
uint32_t pz_writer_define_counter(pz_writer *writer, const pz_counter_info *counter);
void pz_writer_set_property(pz_writer *writer, const char *key, const char *value);
void pz_writer_add_notice(pz_writer *writer, const char *text); /* repeats are dropped */

/**
 * Describes a kind that is not in kinds.def, before its first track. The first description of a
 * number holds. One that breaks the rules of store/kinds.h gives the blank description.
 */
const pz_kind_info *pz_writer_define_kind(pz_writer *writer, const pz_kind_info *kind);

/** Keeps a blob with the trace, at once. `name` has only a-z, 0-9 and '-'. */
pz_status pz_writer_attach(pz_writer *writer, const char *name, const void *bytes, size_t size,
                           pz_error *err);

/**
 * The journal keeps a producer's own state in step with the commits, for a resume. `save` is
 * called in every commit and appends what changed since the last call, or everything if `whole`.
 */
typedef void pz_journal_save(void *context, bool whole, GByteArray *out);
void pz_writer_set_journal(pz_writer *writer, pz_journal_save *save, void *context);

/** After a resume: the last whole save, then each later one, end to end. Until the next save. */
const GByteArray *pz_writer_journal(const pz_writer *writer);

/** What a reader would be told, just after a commit. */
pz_trace_info pz_writer_describe(const pz_writer *writer);

const GArray *pz_writer_saved_windows(const pz_writer *writer);

/** Bytes in the trace's segments, catalog and log. */
uint64_t pz_writer_disk_bytes(const pz_writer *writer);

/**
 * Retention. Drops the detail of what ended before `before` (INT64_MIN for none), then the oldest
 * detail and the finest summaries until the trace fits `max_bytes` (UINT64_MAX for any size) or
 * nothing more can go. Totals, histograms, call trees and each site's slowest spans stay. Commits.
 */
pz_status pz_writer_retain(pz_writer *writer, uint64_t max_bytes, int64_t before, pz_error *err);

/** A bounded share of that work, which the next commit carries out. True if more is left. */
bool pz_writer_retain_some(pz_writer *writer, uint64_t max_bytes, int64_t before);

/** A track's unsealed end. Read its fields freely; change them only through the calls below. */
typedef struct pz_track {
    pz_events events;
    int64_t last_time;
    uint64_t next_ordinal;
    uint32_t depth; /* zones that are open, those past PZ_DEPTH_MAX included */
    uint32_t room;  /* events.count may reach this before the store has to look */
} pz_track;

/** Valid as long as the writer. For id 0, a track that counts what it is given as lost. */
pz_track *pz_writer_track(pz_writer *writer, uint32_t id);

/** What a producer keeps of a zone that it has begun. */
typedef struct pz_zone_reference {
    int64_t id; /* 0 outside all zones */
    uint32_t site;
    uint32_t words_at; /* the track's `events.word_count` before its arguments were put */
} pz_zone_reference;

/** The open zones, outermost first; for a resume. Gives how many. */
uint32_t pz_track_open_zones(pz_track *track, pz_zone_reference *zones, uint32_t capacity);

/** A copy of the open zone at `depth`, from 0, with only its site and arguments. For g_free(). */
pz_span *pz_track_open_zone(const pz_track *track, uint32_t depth, const pz_zone_reference *zone);

/** Gives that zone another site, and the values for it. Readers see only the last. */
void pz_track_amend(pz_track *track, uint32_t depth, pz_zone_reference *zone,
                    const pz_site_info *site, const pz_value *values);

/** The innermost open zone spent this long in children that are not on the track. Slow. */
void pz_track_add_child_time(pz_track *track, int64_t time);

/** Ends open zones as unfinished at `time`, seals the track and frees its memory. It may go on. */
void pz_track_close(pz_track *track, int64_t time);

enum {
    /*
     * A flag for pz_track_add(): the span has lasted until `end` and goes on. Readers see it as
     * unfinished until the track's next span, which takes its id and its place.
     */
    PZ_ADD_STILL_OPEN = 1 << 15
};

/**
 * Adds a whole span to a track that does not nest. Any order works; by end time is fastest.
 * `values` has one for each of the site's parameters. `counts` may be NULL. Gives the span's id.
 */
int64_t pz_track_add(pz_track *track, const pz_site_info *site, int64_t start, int64_t end,
                     uint16_t lane, uint16_t flags, const pz_value *values,
                     const pz_counts *counts);

/** For the inline calls. False means that the event cannot be kept, and has been counted. */
bool pz_track_make_room(pz_track *track, bool begins);

static inline uint32_t pz_stored_flags(uint16_t flags)
{
    return (flags & PZ_SPAN_UNFINISHED) | (flags ? PZ_SPAN_INCOMPLETE : 0);
}

static inline void pz_track_put(pz_track *track, uint32_t op, int64_t time)
{
    uint32_t at = track->events.count++;
    track->last_time = CLAMP(time, track->last_time, PZ_TIME_MAX);
    track->events.ops[at] = op;
    track->events.times[at] = track->last_time;
    if ((op & (PZ_RUN_HAS_ARGUMENTS | PZ_RUN_HAS_COUNTERS)) &&
        track->events.word_count >= PZ_CHUNK_WORDS)
        track->room = 0;
}

/** Makes room for a zone's begin now, so that `events.word_count` says where its arguments go. */
static inline uint32_t pz_track_next_words_at(pz_track *track)
{
    if (track->events.count >= track->room)
        pz_track_make_room(track, false);
    return track->events.word_count;
}

/** Opens a zone and gives its id. Time never goes back on a track: an early one is moved up. */
static inline int64_t pz_track_begin(pz_track *track, const pz_site_info *site, int64_t time,
                                     const pz_value *values)
{
    if (track->events.count >= track->room || track->depth >= PZ_DEPTH_MAX) {
        if (!pz_track_make_room(track, true)) {
            track->depth++;
            return 0;
        }
    }
    track->depth++;
    uint32_t op = site->id << PZ_RUN_SHIFT | PZ_RUN_BEGIN;
    if (site->shape) {
        op |= PZ_RUN_HAS_ARGUMENTS;
        pz_events_put_arguments(&track->events, site->shape, values);
    }
    pz_track_put(track, op, time);
    return pz_span_id(track->events.track, track->next_ordinal++);
}

/** Ends the innermost zone, if there is one. `flags` are PZ_SPAN_*; `counts` may be NULL. */
static inline void pz_track_end(pz_track *track, int64_t time, uint16_t flags,
                                const pz_counts *counts)
{
    if (track->depth == 0)
        return;
    if (track->depth > PZ_DEPTH_MAX ||
        (track->events.count >= track->room && !pz_track_make_room(track, false))) {
        track->depth--;
        return;
    }
    track->depth--;
    uint32_t op = pz_stored_flags(flags) << PZ_RUN_SHIFT | PZ_RUN_END;
    if (counts && counts->measured) {
        op |= PZ_RUN_HAS_COUNTERS;
        pz_events_put_counters(&track->events, counts);
    }
    pz_track_put(track, op, time);
}

#endif
