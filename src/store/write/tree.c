/* SPDX-License-Identifier: MIT */
/*
 * Growing a track's tree. Only the right edge's bounds stay in memory: a parent is made by reading
 * its children's summaries back, which are still in the page cache.
 */
#include <unistd.h>

#include "base/files.h"
#include "store/format/chunk.h"
#include "store/write/writer_state.h"

typedef struct draft {
    pz_node node;
    GByteArray *bytes;
    size_t block;
} draft;

static GByteArray *begin_part(draft *next)
{
    next->block = pz_block_begin(next->bytes);
    return next->bytes;
}

static void end_part(draft *next, pz_part part)
{
    pz_block_end(next->bytes, next->block, PZ_TAG_PART);
    next->node.part_bytes[part] = (uint32_t)(next->bytes->len - next->block);
}

static pz_segment *segment_for(pz_writer *writer, const pz_node *node, uint32_t level)
{
    bool is_saved = level < PZ_KEPT_LEVEL &&
                    pz_saved_window_during(writer->saved_windows, node->min_start, node->last_time);
    uint32_t *open = &writer->open_segment[is_saved][level];
    pz_segment *segment = pz_segments_find(&writer->segments, *open);
    if (segment && segment->bytes < writer->options.segment_bytes)
        return segment;

    uint32_t number = *open = writer->head.next_segment++;
    int fd = pz_file_create(writer->folder, pz_segment_name_of(number).text);
    if (fd < 0)
        return NULL;
    close(fd);
    pz_segments_list(&writer->segments,
                     &(pz_segment){number, level, PZ_FILE_HEADER_BYTES, -PZ_TIME_MAX, is_saved});
    return pz_segments_find(&writer->segments, number);
}

void pz_builder_expose(pz_builder *builder)
{
    if (!builder->is_exposed)
        g_ptr_array_add(builder->writer->exposed, builder);
    builder->is_exposed = true;
}

/* Appends the draft to a segment, and its node to the edge. */
static void store(pz_builder *builder, draft *next, uint32_t segment_level)
{
    pz_writer *writer = builder->writer;
    if (pz_writer_failed(writer))
        return;
    pz_segment *segment = segment_for(writer, &next->node, segment_level);
    if (!segment) {
        pz_fail_errno(&writer->failure, "cannot write %s", writer->path);
        return;
    }
    next->node.segment = segment->number;
    next->node.offset = segment->bytes;
    if (next->node.level == 0) {
        if (segment->bytes == PZ_FILE_HEADER_BYTES)
            writer->open_detail_since = next->node.last_time;
        /* So that leaves can be found with no log and no parents. */
        size_t block = pz_block_begin(next->bytes);
        pz_put_number(next->bytes, builder->track.events.track);
        pz_put_node(next->bytes, &next->node);
        pz_block_end(next->bytes, block, PZ_TAG_LEAF);
    }

    int fd;
    if (pz_segments_open(&writer->segments, segment->number, &fd, &writer->failure) != PZ_OK)
        return;
    if (!pz_write_at(fd, next->bytes->data, next->bytes->len, segment->bytes)) {
        pz_fail_errno(&writer->failure, "cannot write %s", writer->path);
        return;
    }
    segment->bytes += next->bytes->len;
    segment->last_time = MAX(segment->last_time, next->node.last_time);
    g_hash_table_add(writer->changed_segments, GUINT_TO_POINTER(segment->number));
    g_array_append_val(builder->edge, next->node);
    builder->edge_changed = true;
    pz_builder_expose(builder);
}

static void put_summaries(pz_writer *writer, draft *next, pz_grid *grid)
{
    pz_site_totals_encode(&writer->totals, &writer->segments.packer, begin_part(next));
    end_part(next, PZ_PART_TOTALS);
    pz_site_totals_reset(&writer->totals);
    pz_grid_encode(grid, &writer->segments.packer, begin_part(next));
    end_part(next, PZ_PART_BOXES);
    pz_grid_clear(grid);
}

static guint count_trailing(const GArray *edge, uint32_t level)
{
    guint count = 0;
    while (count < edge->len && g_array_index(edge, pz_node, edge->len - 1 - count).level == level)
        count++;
    return count;
}

static bool merge_part(pz_builder *builder, pz_part part, const pz_columns *columns, pz_grid *grid)
{
    uint32_t track = builder->track.events.track, shift;
    if (part == PZ_PART_TOTALS)
        return pz_site_totals_decode(columns, true, &builder->writer->totals);
    if (part == PZ_PART_PATHS)
        return pz_call_paths_decode(columns, &builder->paths);

    if (part == PZ_PART_BOXES) {
        g_autoptr(GArray) boxes = g_array_new(FALSE, FALSE, sizeof(pz_box));
        bool sound = pz_boxes_decode(columns, track, boxes, &shift);
        for (guint i = 0; i < boxes->len; i++)
            pz_grid_add(grid, &g_array_index(boxes, pz_box, i));
        grid->coarsest_shift = MAX(grid->coarsest_shift, shift);
        return sound;
    }
    if (part == PZ_PART_SLOWEST) {
        g_autoptr(GPtrArray) spans = g_ptr_array_new_with_free_func(g_free);
        bool sound = pz_slowest_decode(columns, track, spans);
        for (guint i = 0; i < spans->len; i++)
            pz_slowest_offer(&builder->slowest, spans->pdata[i]);
        return sound;
    }

    /* A leaf from before a resume: what was gathered from it went with the old writer. */
    pz_events events = {.track = track};
    bool sound = pz_chunk_decode(columns, &events);
    if (sound) {
        g_auto(pz_site_totals) unused = {0};
        pz_digest digest = pz_digest_of_all(builder->kind);
        digest.totals = &unused;
        digest.paths = &builder->paths;
        digest.slowest = &builder->slowest;
        pz_digest_events(&digest, &events);
    }
    pz_events_clear(&events);
    return sound;
}

static void merge_child(pz_builder *builder, const pz_node *child, bool is_gathered, pz_grid *grid)
{
    pz_writer *writer = builder->writer;
    pz_part first = child->level == 0 && !is_gathered ? PZ_PART_BODY : PZ_PART_TOTALS;
    pz_part last = child->level == 0 ? PZ_PART_BOXES : PZ_PART_SLOWEST;

    for (pz_part part = first; part <= last && !pz_writer_failed(writer); part++) {
        g_autoptr(pz_columns) columns = NULL;
        if (pz_segments_read(&writer->segments, child, part, &columns, &writer->failure) == PZ_OK &&
            !merge_part(builder, part, columns, grid))
            pz_segments_fail_damaged(&writer->segments, child, part, &writer->failure);
    }
}

/* Puts one parent in place of the edge's last `count` nodes, which are all of one level. */
static void add_parent(pz_builder *builder, guint count, bool is_last)
{
    pz_packer *packer = &builder->writer->segments.packer;
    const pz_node *children = &g_array_index(builder->edge, pz_node, builder->edge->len - count);
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    g_autoptr(GByteArray) list = g_byte_array_new();
    draft next = {pz_node_empty(), bytes};

    next.node.level = children[0].level + 1;
    for (guint i = 0; i < count; i++) {
        pz_node_cover(&next.node, &children[i]);
        pz_put_node(list, &children[i]);
    }
    pz_pack(packer, (pz_column[]){pz_column_of(list)}, 1, begin_part(&next));
    end_part(&next, PZ_PART_BODY);

    pz_grid grid;
    pz_grid_init(&grid, next.node.first_time, next.node.last_time, PZ_THUMBNAIL_CELLS);
    for (guint i = 0; i < count; i++)
        merge_child(builder, &children[i], count - i <= builder->gathered_leaves, &grid);
    put_summaries(builder->writer, &next, &grid);
    pz_call_paths_encode(&builder->paths, packer, begin_part(&next));
    end_part(&next, PZ_PART_PATHS);
    pz_slowest_encode(&builder->slowest, packer, begin_part(&next));
    end_part(&next, PZ_PART_SLOWEST);

    pz_call_paths_clear(&builder->paths);
    pz_slowest_clear(&builder->slowest);
    builder->gathered_leaves = 0;
    g_array_set_size(builder->edge, builder->edge->len - count);
    /* The root of a track that has ended or fallen idle can only be copied, never made smaller, so
       it goes where retention will not have to move it. */
    bool is_kept = builder->edge->len == 0 && (is_last || (count == 1 && next.node.level > 1));
    store(builder, &next, is_kept ? MAX(next.node.level, PZ_KEPT_LEVEL) : next.node.level);
}

/* Gives parents to all nodes below `forced_levels`, and then wherever a level is full. */
static void grow(pz_builder *builder, uint32_t forced_levels, bool is_last)
{
    while (builder->edge->len && !pz_writer_failed(builder->writer)) {
        uint32_t level = g_array_index(builder->edge, pz_node, builder->edge->len - 1).level;
        guint count = count_trailing(builder->edge, level);
        if (level >= forced_levels && count < PZ_FAN_OUT)
            break;
        add_parent(builder, count, is_last);
    }
    pz_builder_touch(builder);
}

void pz_builder_promote(pz_builder *builder, uint32_t level)
{
    grow(builder, level + 1, false);
}

void pz_builder_conclude(pz_builder *builder)
{
    grow(builder, 1, true);
}

void pz_builder_seal(pz_builder *builder)
{
    pz_writer *writer = builder->writer;
    pz_events *events = &builder->track.events;
    if (events->count == 0)
        return;

    g_autoptr(GByteArray) bytes = g_byte_array_sized_new(4 * events->count);
    draft next = {pz_events_bounds(events), bytes};
    pz_chunk_encode(events, 0, 0, &writer->segments.packer, begin_part(&next));
    end_part(&next, PZ_PART_BODY);

    pz_grid grid;
    pz_grid_init(&grid, next.node.first_time, next.node.last_time, PZ_LEAF_THUMBNAIL_CELLS);
    pz_digest digest = pz_digest_of_all(builder->kind);
    digest.totals = &writer->totals;
    digest.paths = &builder->paths;
    digest.grid = &grid;
    digest.slowest = &builder->slowest;
    digest.bounds = &next.node;

    g_auto(pz_walk) walk;
    pz_walk_start(&walk, events);
    pz_digest_run(&digest, &walk);
    pz_flight_find_triggers(builder, next.node.max_duration);
    pz_walk_carry_over(&walk, events);
    put_summaries(writer, &next, &grid);

    builder->gathered_leaves++;
    store(builder, &next, 0);
    grow(builder, 0, false);
}
