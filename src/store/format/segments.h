/* SPDX-License-Identifier: MIT */
/*
 * The files that hold the nodes. All tracks share them, but each file has one level of the tree,
 * so that retention can delete fine detail and keep coarse summaries.
 */
#ifndef PZ_STORE_FORMAT_SEGMENTS_H
#define PZ_STORE_FORMAT_SEGMENTS_H

#include "base/error.h"
#include "store/format/columns.h"
#include "store/format/node.h"

enum {
    PZ_OPEN_SEGMENTS = 8
};

typedef struct pz_segment {
    uint32_t number, level;
    uint32_t bytes;
    int64_t last_time;
    bool is_saved; /* a saved window needs it */
} pz_segment;

typedef struct pz_segment_name {
    char text[24];
} pz_segment_name;

pz_segment_name pz_segment_name_of(uint32_t number);

/** The number in a segment's file name, or 0 for any other name. */
uint32_t pz_segment_number_of(const char *name);

typedef struct pz_segments {
    int folder;
    const char *path;
    int open_flags;
    GArray *listed; /* of pz_segment, by number */
    struct {
        uint32_t number;
        int fd;
    } open[PZ_OPEN_SEGMENTS]; /* the last used first */
    GHashTable *held;         /* descriptors by number, kept open against deletion; or NULL */
    pz_packer packer;
} pz_segments;

/** Borrows `folder` and `path`. */
void pz_segments_init(pz_segments *segments, int folder, const char *path, int open_flags);
void pz_segments_clear(pz_segments *segments);
void pz_segments_close_files(pz_segments *segments);

/**
 * Opens the listed segments and keeps them open, so that they outlive deletion. Where descriptors
 * are short it takes the oldest, which retention deletes first. False if any was already gone.
 */
bool pz_segments_hold(pz_segments *segments);
void pz_segments_release(pz_segments *segments);

/** NULL if it is not listed: retention has dropped it. */
pz_segment *pz_segments_find(const pz_segments *segments, uint32_t number);

/** Adds the segment, or replaces its entry. One of no bytes leaves the list. */
void pz_segments_list(pz_segments *segments, const pz_segment *segment);

uint64_t pz_segments_bytes(const pz_segments *segments);

/** The descriptor stays good until a few other segments have been opened. */
pz_status pz_segments_open(pz_segments *segments, uint32_t number, int *fd, pz_error *err);

/** Reads, checks and unpacks one part of a node. */
pz_status pz_segments_read(pz_segments *segments, const pz_node *node, pz_part part,
                           pz_columns **out, pz_error *err);

/** Says where a part is, and that it is damaged. */
pz_status pz_segments_fail_damaged(const pz_segments *segments, const pz_node *node, pz_part part,
                                   pz_error *err);

#endif
