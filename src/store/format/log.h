/* SPDX-License-Identifier: MIT */
/*
 * The log: a block for each commit, which names the segments, each track's right edge and the
 * events that are not sealed yet. Its first commit says everything; when it has grown long, the
 * writer starts a new log and renames it over the old.
 */
#ifndef PZ_STORE_FORMAT_LOG_H
#define PZ_STORE_FORMAT_LOG_H

#include "store/format/block.h"
#include "store/format/events.h"
#include "store/format/segments.h"
#include "store/saved_window.h"

#define PZ_LOG_FILE "log"

typedef struct pz_head {
    pz_unit unit;
    pz_trace_state state;
    int64_t wall_start_ns, end, detail_from;
    uint64_t lost_events, commit, catalog_bytes;
    uint32_t next_segment;
    int64_t saved_from; /* before this, not even the saved windows have their detail */
} pz_head;

/* The entries of a commit. */
void pz_log_put_head(GByteArray *out, const pz_head *head);
void pz_log_put_segment(GByteArray *out, const pz_segment *segment);
void pz_log_put_window(GByteArray *out, const pz_saved_window *window);
void pz_log_put_edge(GByteArray *out, uint32_t track, const GArray *nodes); /* empties the tail */
void pz_log_put_tail(GByteArray *out, uint32_t track, const GByteArray *piece);
void pz_log_put_open_span(GByteArray *out, uint32_t track, const GByteArray *piece);
void pz_log_put_journal(GByteArray *out, const GByteArray *saved);
void pz_log_put_resume_point(GByteArray *out, const GByteArray *commit); /* a log's first */

typedef struct pz_logged_track {
    GArray *edge;     /* the nodes with no parent yet, oldest first */
    GByteArray *tail; /* pieces of a chunk, each a blob */
    GByteArray *open; /* one more piece, or none; the next edge or tail drops it */
} pz_logged_track;

/** What the commits so far add up to, apart from the segments. */
typedef struct pz_log_state {
    pz_head head;
    GPtrArray *tracks; /* by id; NULL for one with nothing on it */
    GArray *saved_windows;
    GByteArray *journal;  /* NULL if it is not wanted */
    GBytes *resume_point; /* NULL if there is none; empty if the journal is not wanted */
} pz_log_state;

void pz_log_state_init(pz_log_state *state, bool with_journal);
void pz_log_state_clear(pz_log_state *state);

/** Adds the track if it is new. */
pz_logged_track *pz_log_state_track(pz_log_state *state, uint32_t id);

/** Applies whole commits, moving `commits` past them. Says what stopped it, if not the end. */
pz_block_result pz_log_replay(pz_log_state *state, pz_segments *segments, pz_input *commits);

/** Appends a track's `tail` or `open` to `events`. False if it is damaged. */
bool pz_log_decode_pieces(const GByteArray *logged, pz_packer *packer, pz_events *events);

#endif
