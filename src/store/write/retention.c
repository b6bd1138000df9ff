/* SPDX-License-Identifier: MIT */
/* Deleting old segments, once every node in them has a parent that sums it up. */
#include <math.h>

#include "store/write/writer_state.h"

enum {
    /* Deleting takes time, during which a server acknowledges nothing. */
    STEP_SEGMENTS = 32,
    STEP_BYTES = 64 << 20
};

static const pz_segment *oldest_of(const pz_writer *writer, uint32_t level)
{
    for (guint i = 0; i < writer->segments.listed->len; i++)
        if (g_array_index(writer->segments.listed, pz_segment, i).level == level)
            return &g_array_index(writer->segments.listed, pz_segment, i);
    return NULL;
}

/* Detail gets half of the room and each level above half of the rest, though it is a fraction of
   the size; so the coarser a level, the further back it reaches. */
static const pz_segment *most_expendable(const pz_writer *writer)
{
    double weights[PZ_KEPT_LEVEL] = {0};
    for (guint i = 0; i < writer->segments.listed->len; i++) {
        const pz_segment *segment = &g_array_index(writer->segments.listed, pz_segment, i);
        if (segment->level < PZ_KEPT_LEVEL)
            weights[segment->level] += ldexp(segment->bytes, (int)segment->level);
    }
    uint32_t heaviest = 0;
    for (uint32_t level = 1; level < PZ_KEPT_LEVEL; level++)
        heaviest = weights[level] > weights[heaviest] ? level : heaviest;

    /* What lies under a node cannot be reached without it, so that goes first. */
    const pz_segment *chosen = oldest_of(writer, heaviest);
    for (uint32_t level = heaviest; level-- > 0;) {
        const pz_segment *below = oldest_of(writer, level);
        if (below && below->last_time <= chosen->last_time)
            chosen = below;
    }
    return chosen;
}

static bool edge_uses(const pz_builder *builder, uint32_t segment)
{
    for (guint i = 0; i < builder->edge->len; i++)
        if (g_array_index(builder->edge, pz_node, i).segment == segment)
            return true;
    return false;
}

static bool edge_is_kept(const pz_builder *builder)
{
    for (guint i = 0; i < builder->edge->len; i++) {
        const pz_segment *segment = pz_segments_find(
            &builder->writer->segments, g_array_index(builder->edge, pz_node, i).segment);
        if (segment && segment->level < PZ_KEPT_LEVEL)
            return false;
    }
    return true;
}

void pz_writer_forget_kept_tracks(pz_writer *writer)
{
    GPtrArray *exposed = writer->exposed;
    for (guint i = exposed->len; i-- > 0;) {
        pz_builder *builder = exposed->pdata[i];
        builder->is_exposed = !edge_is_kept(builder);
        if (!builder->is_exposed)
            g_ptr_array_remove_index_fast(exposed, i);
    }
}

void pz_writer_drop_segment(pz_writer *writer, pz_segment segment)
{
    if (writer->open_segment[segment.is_saved][segment.level] == segment.number)
        writer->open_segment[segment.is_saved][segment.level] = 0;
    for (guint i = 0; i < writer->exposed->len; i++) {
        if (edge_uses(writer->exposed->pdata[i], segment.number))
            pz_builder_promote(writer->exposed->pdata[i], segment.level);
    }
    writer->head.detail_from = MAX(writer->head.detail_from, segment.last_time + 1);
    if (segment.is_saved) {
        writer->head.saved_from = MAX(writer->head.saved_from, segment.last_time + 1);
        pz_saved_windows_cut(writer->saved_windows, writer->head.saved_from);
    }
    pz_segments_list(&writer->segments, &(pz_segment){segment.number});
    g_hash_table_add(writer->changed_segments, GUINT_TO_POINTER(segment.number));
}

static const pz_segment *next_to_go(const pz_writer *writer, uint64_t max_bytes, int64_t before)
{
    const pz_segment *oldest = oldest_of(writer, 0);
    if (oldest && oldest->last_time < before)
        return oldest;
    return pz_writer_disk_bytes(writer) > max_bytes ? most_expendable(writer) : NULL;
}

bool pz_writer_retain_some(pz_writer *writer, uint64_t max_bytes, int64_t before)
{
    g_assert(!writer->resume_point);
    /* A quiet program might never fill its segment, whose old events could then never go. */
    if (writer->open_detail_since < before)
        writer->open_segment[false][0] = 0;
    pz_writer_forget_kept_tracks(writer);

    uint64_t count = 0, bytes = 0;
    for (const pz_segment *old;
         !pz_writer_failed(writer) && (old = next_to_go(writer, max_bytes, before)); count++) {
        if (count == STEP_SEGMENTS || bytes >= STEP_BYTES)
            return true;
        bytes += old->bytes;
        pz_writer_drop_segment(writer, *old);
    }
    return false;
}

pz_status pz_writer_retain(pz_writer *writer, uint64_t max_bytes, int64_t before, pz_error *err)
{
    if (writer->resume_point)
        return pz_fail(err, PZ_ERR_STATE, "%s: its resume point needs every segment", writer->path);
    PZ_TRY(pz_writer_commit(writer, err));
    do {
        pz_writer_retain_some(writer, max_bytes, before);
        PZ_TRY(pz_writer_commit(writer, err));
    } while (next_to_go(writer, max_bytes, before));
    return PZ_OK;
}
