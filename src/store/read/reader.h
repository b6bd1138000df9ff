/* SPDX-License-Identifier: MIT */
/* What the store's queries share: a trace's state, and the way from a node to its contents. */
#ifndef PZ_STORE_READ_READER_H
#define PZ_STORE_READ_READER_H

#include "store/format/log.h"
#include "store/read/cache.h"
#include "store/read/trace.h"
#include "store/summary/digest.h"

struct pz_trace {
    pz_trace_info info;
    pz_catalog *catalog;
    int catalog_fd, log_fd;
    uint64_t catalog_bytes, log_bytes; /* read so far */
    pz_log_state state;
    pz_segments segments;
    /* Apart, or the few large leaves of each query would flush the summaries that all share. */
    pz_cache summaries, leaves;
    GPtrArray *problems;
    pz_shortfall shortfall;
    GHashTable *tail_nodes; /* by track, for this commit */
    pz_log_state salvaged;  /* each track's leaves, once damage has made it worth finding them */
    bool lacks_files;       /* some were missing at the start, and that is among the problems */
    bool is_salvaged;       /* it has no usable log */
};

/** Keeps a line for pz_trace_problems(), unless it has it already. */
void pz_trace_note(pz_trace *trace, const char *format, ...) __attribute__((format(printf, 2, 3)));

/** Fills `salvaged`, by reading the listed segments through. */
void pz_trace_salvage(pz_trace *trace);

/** A cache key has none of these bits if it is for a tail, which the next commit outdates. */
#define PZ_KEY_SEGMENT_BITS (UINT64_C(0x7fffffff) << 32)

uint64_t pz_node_key(uint32_t track, const pz_node *node, pz_part part);

/** The ids of the selection's tracks, for g_array_unref(). */
GArray *pz_selected_tracks(const pz_trace *trace, const pz_selection *selection);

/* Arrays of pz_node, oldest first, for g_array_unref(). The roots end with the tail, as a leaf. */
GArray *pz_read_roots(pz_trace *trace, uint32_t track);
GArray *pz_read_children(pz_trace *trace, uint32_t track, const pz_node *node);

/** False if the node's file is gone, mostly by retention; its parent then speaks for it. */
bool pz_node_is_kept(pz_trace *trace, const pz_node *node);

/** As pz_node_is_kept(), for a query that wants the node's spans: it notes the shortfall. */
bool pz_node_gives_spans(pz_trace *trace, const pz_node *node);

static inline bool pz_node_touches(const pz_node *node, const pz_selection *range)
{
    return node->last_time >= range->from && node->first_time < range->to;
}

static inline bool pz_node_is_within(const pz_node *node, const pz_selection *range)
{
    return node->first_time >= range->from && node->last_time < range->to;
}

/** Whether any of these nodes that touches the range is gone. */
bool pz_nodes_lack_part_of(pz_trace *trace, const GArray *nodes, const pz_selection *range);

/** Whether retention has deleted the node since the commit that we show. */
bool pz_node_has_just_gone(pz_trace *trace, const pz_node *node);

/** NULL if the node has no such part, or it is damaged. */
pz_columns *pz_read_part(pz_trace *trace, uint32_t track, const pz_node *node, pz_part part);
pz_columns *pz_read_uncached(pz_trace *trace, const pz_node *node, pz_part part);

/** Has the kernel start on a part, so that a query's many small reads of a cold file overlap. */
void pz_read_ahead(pz_trace *trace, const pz_node *node, pz_part part);

/** For a part that passed its checksum and still did not decode. */
void pz_note_damage(pz_trace *trace, const pz_node *node, pz_part part);

/** A leaf's events, or NULL if they are damaged. */
typedef pz_events pz_read_events;
pz_read_events *pz_read_leaf(pz_trace *trace, uint32_t track, const pz_node *leaf);
void pz_release_events(void *events);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_read_events, pz_release_events)

/** When zones that are open at the end of the leaf are taken to end. */
static inline int64_t pz_leaf_close_time(const pz_trace *trace, const pz_node *leaf)
{
    return leaf->segment ? PZ_STILL_OPEN : trace->info.end;
}

/** Runs a digest over a leaf; its kind and closing time are filled in. */
void pz_digest_leaf(pz_trace *trace, uint32_t track, const pz_node *leaf, pz_digest digest);

#endif
