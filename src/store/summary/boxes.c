/* SPDX-License-Identifier: MIT */
/* Merging boxes on a grid, and the thumbnail that each node of the tree keeps. */
#include "store/summary/boxes.h"

enum {
    THUMBNAIL_BOXES_MAX = 640,
    HAS_VALUES = 4 /* stored beside the span's flags */
};

void pz_grid_init(pz_grid *grid, int64_t from, int64_t to, uint32_t cells)
{
    *grid = (pz_grid){0};
    while ((to >> grid->shift) - (from >> grid->shift) >= MAX(cells, 2))
        grid->shift++;
    grid->first_cell = from >> grid->shift;
    grid->cell_count = (uint32_t)MAX((to >> grid->shift) - grid->first_cell + 1, 1);
}

void pz_grid_clear(pz_grid *grid)
{
    while (grid->row_count)
        g_clear_pointer(&grid->rows[--grid->row_count], g_free);
}

static uint32_t row_length(const pz_grid *grid)
{
    return 2 * (grid->cell_count + 1);
}

void pz_grid_add_row(pz_grid *grid, uint32_t depth)
{
    grid->rows[depth] = g_new0(pz_box, row_length(grid));
    grid->row_count = MAX(grid->row_count, depth + 1);
}

void pz_grid_add(pz_grid *grid, const pz_box *box)
{
    if (box->depth >= PZ_BOX_DEPTH_MAX)
        return;
    bool is_long = box->count == 1 && box->longest_duration >> grid->shift;
    pz_box *slot = pz_grid_slot(grid, box->depth, box->end, is_long);
    if (slot->count == 0) {
        *slot = *box;
        return;
    }
    if (box->longest_duration > slot->longest_duration) {
        slot->id = box->id;
        slot->longest_start = box->longest_start;
        slot->longest_duration = box->longest_duration;
        slot->site = box->site;
        slot->flags = box->flags;
    }
    slot->last = box->end >= slot->end ? box->last : slot->last;
    slot->low = MIN(slot->low, box->low);
    slot->high = MAX(slot->high, box->high);
    slot->start = MIN(slot->start, box->start);
    slot->end = MAX(slot->end, box->end);
    slot->count += box->count;
    slot->busy += box->busy;
}

void pz_grid_list(const pz_grid *grid, GArray *boxes)
{
    for (uint32_t depth = 0; depth < grid->row_count; depth++) {
        const pz_box *row = grid->rows[depth];
        for (uint32_t at = 0; row && at < row_length(grid); at += 2) {
            bool long_first = row[at + 1].end <= row[at].end;
            if (row[at + long_first].count)
                g_array_append_val(boxes, row[at + long_first]);
            if (row[at + !long_first].count)
                g_array_append_val(boxes, row[at + !long_first]);
        }
    }
}

/* Halves the resolution until the boxes are few, and gives the shift that they then have. */
static uint32_t thin_out(const pz_grid *grid, GArray *boxes)
{
    int64_t from = grid->first_cell * (INT64_C(1) << grid->shift);
    int64_t to = (grid->first_cell + grid->cell_count - 1) * (INT64_C(1) << grid->shift);
    uint32_t shift = grid->shift;

    for (uint32_t cells = grid->cell_count / 2; boxes->len > THUMBNAIL_BOXES_MAX && cells >= 2;
         cells /= 2) {
        pz_grid coarser;
        pz_grid_init(&coarser, from, to, cells);
        for (guint i = 0; i < boxes->len; i++)
            pz_grid_add(&coarser, &g_array_index(boxes, pz_box, i));
        pz_grid_list(&coarser, g_array_set_size(boxes, 0));
        shift = coarser.shift;
        pz_grid_clear(&coarser);
    }
    return shift;
}

void pz_grid_encode(const pz_grid *grid, pz_packer *packer, GByteArray *out)
{
    g_autoptr(GArray) boxes = g_array_new(FALSE, FALSE, sizeof(pz_box));
    pz_grid_list(grid, boxes);
    uint32_t shift = thin_out(grid, boxes);
    shift = MAX(shift, grid->coarsest_shift);

    g_autofree uint8_t *scratch = g_malloc((boxes->len + 1) * 10 * PZ_VARINT_MAX_BYTES);
    uint8_t *small = pz_varint_put(scratch, shift);
    uint8_t *times_start = scratch + (boxes->len + 1) * 4 * PZ_VARINT_MAX_BYTES,
            *times = times_start;
    g_autoptr(GByteArray) values = g_byte_array_new();
    pz_box before = {0};

    for (guint i = 0; i < boxes->len; i++) {
        const pz_box *box = &g_array_index(boxes, pz_box, i);
        bool has_values = box->low != 0 || box->high != 0 || box->last != 0;
        small = pz_varint_put(small, (uint64_t)(box->depth - before.depth) << 3 |
                                         (has_values ? HAS_VALUES : 0) | box->flags);
        small = pz_varint_put(small, box->count - 1);
        small = pz_varint_put(small, box->site);
        times = pz_varint_put(times, pz_fold_sign(box->start - before.end));
        times = pz_varint_put(times, (uint64_t)(box->end - box->start));
        times = pz_varint_put(
            times, pz_fold_sign((int64_t)(pz_span_ordinal(box->id) - pz_span_ordinal(before.id))));
        if (box->count > 1) {
            times = pz_varint_put(times, box->busy);
            times = pz_varint_put(times, (uint64_t)(box->longest_start - box->start));
            times = pz_varint_put(times, (uint64_t)box->longest_duration);
        }
        if (has_values) {
            pz_put_real(values, box->low);
            pz_put_real(values, box->high);
            pz_put_real(values, box->last);
        }
        before = *box;
    }
    pz_column columns[] = {{scratch, (size_t)(small - scratch), true},
                           {times_start, (size_t)(times - times_start), true},
                           pz_column_of(values)};
    pz_pack(packer, columns, G_N_ELEMENTS(columns), out);
}

bool pz_boxes_decode(const pz_columns *columns, uint32_t track, GArray *boxes, uint32_t *shift)
{
    pz_input small = columns->column[0], times = columns->column[1], values = columns->column[2];
    pz_box box = {0};

    *shift = (uint32_t)pz_get_at_most(&small, 62);
    while (pz_input_left(&small) && !times.failed) {
        uint64_t marks = pz_get_number(&small);
        box.depth += (uint16_t)(marks >> 3);
        box.flags = marks & (HAS_VALUES - 1);
        box.count = pz_get_at_most(&small, INT64_MAX) + 1;
        box.site = (uint32_t)pz_get_at_most(&small, PZ_SITES_MAX);
        box.start = box.end + pz_get_between(&times, -PZ_TIME_MAX - box.end, PZ_TIME_MAX - box.end);
        uint64_t width = pz_get_at_most(&times, (uint64_t)(PZ_TIME_MAX - box.start));
        box.end = box.start + (int64_t)width;
        uint64_t ordinal = pz_span_ordinal(box.id) + (uint64_t)pz_get_signed(&times);
        box.id = pz_span_id(track, pz_span_ordinal((int64_t)ordinal));

        bool merged = box.count > 1;
        box.busy = merged ? pz_get_number(&times) : width;
        box.longest_start = box.start + (merged ? (int64_t)pz_get_at_most(&times, width) : 0);
        box.longest_duration = (int64_t)(merged ? pz_get_at_most(&times, width) : width);
        box.low = marks & HAS_VALUES ? pz_get_real(&values) : 0;
        box.high = marks & HAS_VALUES ? pz_get_real(&values) : 0;
        box.last = marks & HAS_VALUES ? pz_get_real(&values) : 0;
        g_array_append_val(boxes, box);
    }
    return !small.failed && !times.failed && !values.failed;
}
