/* SPDX-License-Identifier: MIT */
/*
 * Spans as they are drawn. Time is cut into cells of a power of two. At each depth, the spans
 * shorter than a cell that end in one cell make one box; a longer span has a box to itself.
 */
#ifndef PZ_STORE_SUMMARY_BOXES_H
#define PZ_STORE_SUMMARY_BOXES_H

#include <glib.h>

#include "store/format/columns.h"
#include "store/model.h"

enum {
    PZ_BOX_DEPTH_MAX = 512 /* deeper spans get no box */
};

typedef struct pz_box {
    int64_t start, end; /* from its first start to its last end */
    uint64_t count;     /* with 1, the box is exactly the span below */
    uint64_t busy;      /* the sum of their durations */
    /* The longest of them. */
    int64_t id, longest_start, longest_duration;
    uint32_t site;
    uint16_t depth, flags;
    double low, high, last; /* of the values of plots, allocations and gaps; otherwise 0 */
} pz_box;

typedef struct pz_grid {
    int64_t first_cell;
    uint32_t shift, cell_count;
    uint32_t coarsest_shift;        /* of the thumbnails that went into it */
    pz_box *rows[PZ_BOX_DEPTH_MAX]; /* allocated when used: two boxes a cell, short then long */
    uint32_t row_count;
} pz_grid;

/** A grid of at most `cells` cells (2 or more), as fine as can be, over [from, to]. */
void pz_grid_init(pz_grid *grid, int64_t from, int64_t to, uint32_t cells);
void pz_grid_clear(pz_grid *grid);

void pz_grid_add_row(pz_grid *grid, uint32_t depth);

/** Where a box belongs. What ends after the grid shares one more cell. */
static inline pz_box *pz_grid_slot(pz_grid *grid, uint32_t depth, int64_t end, bool is_long)
{
    if (!grid->rows[depth])
        pz_grid_add_row(grid, depth);
    int64_t cell = (end >> grid->shift) - grid->first_cell;
    return &grid->rows[depth][2 * CLAMP(cell, 0, (int64_t)grid->cell_count) + is_long];
}

void pz_grid_add(pz_grid *grid, const pz_box *box);

/** Appends the boxes to an array of pz_box, by depth and then by end. */
void pz_grid_list(const pz_grid *grid, GArray *boxes);

/** Stores a node's grid, coarser if it has too many boxes. */
void pz_grid_encode(const pz_grid *grid, pz_packer *packer, GByteArray *out);

/** Appends stored boxes, and gives the width of their cells as a shift. False if damaged. */
bool pz_boxes_decode(const pz_columns *columns, uint32_t track, GArray *boxes, uint32_t *shift);

#endif
