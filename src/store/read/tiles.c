/* SPDX-License-Identifier: MIT */
/* A viewport's boxes: from the highest thumbnails that are fine enough, or else from events. */
#include "store/read/reader.h"
#include "store/read/totals.h"

enum {
    /* Leaves that one request may decode. More in view than that, and their thumbnails are used:
       each cell of one holds hundreds of spans, so it would be drawn solid anyway. */
    DECODED_LEAVES_MAX = 48,
    DECODED_LEAVES_A_TRACK_MIN = 3
};

typedef struct view {
    pz_trace *trace;
    int64_t from, to;
    uint32_t track;
    pz_grid grid;
    GArray *thumbnail;     /* of the node read last: the boxes in view */
    GArray *coarse_leaves; /* whose thumbnails are too coarse */
} view;

static bool shows(const view *asked, int64_t start, int64_t end)
{
    return end >= asked->from && start < asked->to;
}

/* False if the node has none. */
static bool read_thumbnail(view *asked, const pz_node *node, bool *is_enough)
{
    g_autoptr(pz_columns) columns = pz_read_part(asked->trace, asked->track, node, PZ_PART_BOXES);
    GArray *boxes = g_array_set_size(asked->thumbnail, 0);
    uint32_t shift;
    *is_enough = false;
    if (!columns)
        return false;
    if (!pz_boxes_decode(columns, asked->track, boxes, &shift)) {
        pz_note_damage(asked->trace, node, PZ_PART_BOXES);
        return false;
    }

    bool all_exact = true;
    guint kept = 0;
    for (guint i = 0; i < boxes->len; i++) {
        const pz_box *box = &g_array_index(boxes, pz_box, i);
        if (shows(asked, box->start, box->end)) {
            all_exact &= box->count == 1;
            g_array_index(boxes, pz_box, kept++) = *box;
        }
    }
    g_array_set_size(boxes, kept);
    *is_enough = all_exact || shift <= asked->grid.shift + 1;
    return true;
}

static void draw(view *asked, const GArray *boxes)
{
    for (guint i = 0; i < boxes->len; i++)
        pz_grid_add(&asked->grid, &g_array_index(boxes, pz_box, i));
}

static bool shows_dropped(view *asked, const GArray *nodes)
{
    for (guint i = 0; i < nodes->len; i++) {
        const pz_node *node = &g_array_index(nodes, pz_node, i);
        if (shows(asked, node->min_start, node->last_time) && !pz_node_is_kept(asked->trace, node))
            return true;
    }
    return false;
}

/* Saves reading a thumbnail whose cells, at their finest, are too wide. */
static bool is_surely_coarse(const view *asked, const pz_node *node)
{
    return node->level > 0 && node->first_time < asked->to &&
           (node->last_time - node->first_time) / PZ_THUMBNAIL_CELLS >> asked->grid.shift >= 2 &&
           node->span_count > PZ_THUMBNAIL_CELLS;
}

static void draw_nodes(view *asked, const GArray *nodes)
{
    for (guint i = 0; i < nodes->len; i++) {
        const pz_node *node = &g_array_index(nodes, pz_node, i);
        if (node->level == 0 && shows(asked, node->min_start, node->last_time))
            pz_read_ahead(asked->trace, node, PZ_PART_BOXES);
    }
    for (guint i = 0; i < nodes->len; i++) {
        const pz_node *node = &g_array_index(nodes, pz_node, i);
        bool is_enough = false;
        if (node->span_count == 0 || !shows(asked, node->min_start, node->last_time))
            continue;
        if (!is_surely_coarse(asked, node) && read_thumbnail(asked, node, &is_enough) &&
            is_enough) {
            draw(asked, asked->thumbnail);
        } else if (node->level == 0) {
            g_array_append_vals(asked->coarse_leaves, node, 1);
        } else {
            g_autoptr(GArray) children = pz_read_children(asked->trace, asked->track, node);
            if (shows_dropped(asked, children) && read_thumbnail(asked, node, &is_enough))
                draw(asked, asked->thumbnail);
            else
                draw_nodes(asked, children);
        }
    }
}

static void draw_coarse_leaves(view *asked, guint allowed)
{
    const GArray *leaves = asked->coarse_leaves;
    guint in_view = 0;
    for (guint i = 0; i < leaves->len; i++)
        in_view += g_array_index(leaves, pz_node, i).first_time < asked->to;
    for (guint i = 0; in_view <= allowed && i < leaves->len; i++)
        pz_read_ahead(asked->trace, &g_array_index(leaves, pz_node, i), PZ_PART_BODY);

    for (guint i = 0; i < leaves->len; i++) {
        const pz_node *leaf = &g_array_index(leaves, pz_node, i);
        bool is_enough;
        if (in_view > allowed && read_thumbnail(asked, leaf, &is_enough))
            draw(asked, asked->thumbnail);
        else
            pz_digest_leaf(asked->trace, asked->track, leaf,
                           (pz_digest){.from = asked->from,
                                       .to = INT64_MAX,
                                       .start_to = asked->to,
                                       .grid = &asked->grid});
    }
}

pz_status pz_trace_boxes(pz_trace *trace, const pz_selection *selection, uint32_t cells,
                         GArray *boxes, pz_error *err)
{
    g_autoptr(GArray) tracks = pz_selected_tracks(trace, selection);
    g_autoptr(GArray) thumbnail = g_array_new(FALSE, FALSE, sizeof(pz_box));
    g_autoptr(GArray) leaves = g_array_new(FALSE, FALSE, sizeof(pz_node));
    view asked = {trace, CLAMP(selection->from, -PZ_TIME_MAX, PZ_TIME_MAX),
                  CLAMP(selection->to, -PZ_TIME_MAX, PZ_TIME_MAX), .thumbnail = thumbnail,
                  .coarse_leaves = leaves};

    for (guint i = 0; i < tracks->len && asked.from < asked.to; i++) {
        if (!pz_progress_step(selection->progress, i, tracks->len))
            return pz_fail_cancelled(err);
        asked.track = g_array_index(tracks, uint32_t, i);
        pz_grid_init(&asked.grid, asked.from, asked.to - 1, cells);
        g_array_set_size(leaves, 0);

        g_autoptr(GArray) roots = pz_read_roots(trace, asked.track);
        draw_nodes(&asked, roots);
        draw_coarse_leaves(&asked,
                           MAX(DECODED_LEAVES_MAX / tracks->len, DECODED_LEAVES_A_TRACK_MIN));
        pz_grid_list(&asked.grid, boxes);
        pz_grid_clear(&asked.grid);
    }
    return PZ_OK;
}
