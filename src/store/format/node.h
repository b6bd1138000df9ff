/* SPDX-License-Identifier: MIT */
/*
 * A node of a track's summary tree. A leaf is a chunk; each node above has up to PZ_FAN_OUT
 * children, and is written after them and never changed. A span counts where it ends.
 */
#ifndef PZ_STORE_FORMAT_NODE_H
#define PZ_STORE_FORMAT_NODE_H

#include "store/format/bytes.h"

enum {
    PZ_FAN_OUT = 8,
    PZ_LEVEL_MAX = 24,
    PZ_THUMBNAIL_CELLS = 64,
    PZ_LEAF_THUMBNAIL_CELLS = 32 /* these are a quarter of the index */
};

typedef enum pz_part {
    PZ_PART_BODY, /* a leaf's events, or the list of children */
    PZ_PART_TOTALS,
    PZ_PART_BOXES,
    PZ_PART_PATHS, /* these two start above the leaves, where they would outweigh the events */
    PZ_PART_SLOWEST,
    PZ_PART_COUNT
} pz_part;

typedef struct pz_node {
    uint32_t level, depth_count;
    uint64_t span_count;
    int64_t first_time, last_time; /* of its events, and so of its spans' ends */
    int64_t min_start, max_duration;
    uint64_t min_ordinal, end_ordinal;
    /* Its parts are blocks that lie end to end. Segment 0 means the track's unsealed tail. */
    uint32_t segment, offset;
    uint32_t part_bytes[PZ_PART_COUNT];
} pz_node;

/** Bounds that cover nothing yet. */
pz_node pz_node_empty(void);

/** Widens the bounds to cover a later node's. */
void pz_node_cover(pz_node *node, const pz_node *child);

uint32_t pz_node_part_offset(const pz_node *node, pz_part part);

void pz_put_node(GByteArray *out, const pz_node *node);
pz_node pz_get_node(pz_input *in);

/** Appends to an array of pz_node all that `in` holds, which must be of levels below `level`. */
bool pz_get_nodes(pz_input in, uint32_t level, GArray *nodes);

#endif
