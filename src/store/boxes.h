/* SPDX-License-Identifier: MIT */
/*
 * Spans as they are drawn. Time is cut into cells of a power of two. At each depth, the spans
 * shorter than a cell that end in one cell make one box; a longer span has a box to itself.
 */
#ifndef PZ_STORE_BOXES_H
#define PZ_STORE_BOXES_H

#include <glib.h>

#include "store/model.h"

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
    pz_box **rows; /* by depth, allocated when used: two boxes a cell, short then long */
    uint32_t row_count;
} pz_grid;

/** A grid of at most `cells` cells (2 or more), as fine as can be, over [from, to]. */
void pz_grid_init(pz_grid *grid, int64_t from, int64_t to, uint32_t cells);
void pz_grid_clear(pz_grid *grid);

/** A box that ends outside the grid goes to the nearest cell. */
void pz_grid_add(pz_grid *grid, const pz_box *box);

/** Appends the boxes to an array of pz_box, by depth and then by end. */
void pz_grid_list(const pz_grid *grid, GArray *boxes);

#endif
