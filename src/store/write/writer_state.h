/* SPDX-License-Identifier: MIT */
/* What the writer's own files share. */
#ifndef PZ_STORE_WRITE_WRITER_STATE_H
#define PZ_STORE_WRITE_WRITER_STATE_H

#include "store/format/log.h"
#include "store/summary/digest.h"
#include "store/write/commit_job.h"
#include "store/write/writer.h"

enum {
    /* Retention keeps the segments of this level and above: one node covers 34 billion zones. */
    PZ_KEPT_LEVEL = 7
};

typedef struct pz_builder {
    pz_track track; /* first, so that the two convert */
    pz_writer *writer;
    const pz_kind_info *kind;
    GArray *edge; /* nodes with no parent yet; levels never rise from left to right */
    /* The parts that leaves lack, gathered from this many of the newest leaves. */
    uint32_t gathered_leaves;
    pz_call_paths paths;
    pz_slowest slowest;

    /* See PZ_ADD_STILL_OPEN. It holds only while the track has not got to its ordinal. */
    pz_events open_span;
    uint64_t open_ordinal;

    uint32_t logged_events, logged_words;
    bool edge_changed, open_span_changed;
    bool is_active, is_exposed; /* it is in the writer's list of that name */
    size_t memory_bytes;
} pz_builder;

struct pz_writer {
    char *path;
    int folder, catalog_fd, log_fd;
    pz_writer_options options;
    pz_error failure; /* the first; after it nothing more is written */
    pz_head head, logged_head;

    pz_catalog *catalog;
    GByteArray *definitions; /* blocks that the next commit appends to the catalog */

    pz_segments segments;
    uint32_t open_segment[2][PZ_LEVEL_MAX + 1]; /* by whether it is saved, and by level */
    int64_t open_detail_since;    /* when the first leaf of the newest segment ended */
    GHashTable *changed_segments; /* their numbers */

    GArray *saved_windows;
    int64_t windows_changed_from; /* those that end before this are in the log as they are */
    uint64_t flight_step;

    uint64_t log_bytes, log_limit_bytes;
    pz_commit_job *job; /* the commit under way, which has `log_fd` meanwhile; or NULL */
    pz_journal_save *save;
    void *save_context;
    GByteArray *journal;      /* as resumed; carried along until a producer takes it over */
    GByteArray *resume_point; /* a commit that says everything; or NULL */

    GPtrArray *builders; /* by track id; NULL until used */
    GPtrArray *active;   /* the builders that may have something to log */
    GPtrArray *exposed;  /* those whose edges may have a node in a segment that can go */
    size_t memory_bytes;
    pz_site_totals totals; /* scratch for one node */
};

static inline bool pz_writer_failed(const pz_writer *writer)
{
    return writer->failure.status != PZ_OK;
}

/** PZ_OK, or the writer's failure. */
pz_status pz_writer_status(const pz_writer *writer, pz_error *err);

/** Commits by writing a new log that says everything once. */
pz_status pz_writer_start_log(pz_writer *writer, pz_error *err);

pz_builder *pz_writer_builder(pz_writer *writer, uint32_t id);
void pz_builder_free(pz_builder *builder);

/** Marks it as having something to log, and brings the count of memory up to date. */
void pz_builder_touch(pz_builder *builder);

/** Makes a leaf of the unsealed events, if there are any. */
void pz_builder_seal(pz_builder *builder);

/** Gives a parent to every node of the edge at that level or below. */
void pz_builder_promote(pz_builder *builder, uint32_t level);

/** Gives a parent to the last leaves of a track that is not expected to go on. */
void pz_builder_conclude(pz_builder *builder);

/** Lists it for retention to look at. */
void pz_builder_expose(pz_builder *builder);

/** So that the cost of a drop does not grow with all the threads that have ever ended. */
void pz_writer_forget_kept_tracks(pz_writer *writer);

/** Gives parents to its nodes, and unlists it. The next commit deletes the file. */
void pz_writer_drop_segment(pz_writer *writer, pz_segment segment);

/** Saves the time around each trigger among the unsealed events, whose longest span is given. */
void pz_flight_find_triggers(pz_builder *builder, int64_t max_duration);

/** Before each commit: seals the step that is over, and drops what has grown old. */
void pz_flight_advance(pz_writer *writer);

/** Once all tracks are closed: drops what was held only for triggers to come. */
void pz_flight_finish(pz_writer *writer);

#endif
