/* SPDX-License-Identifier: MIT */
/* Deleting old segments, once every node in them has a parent that sums it up. */
#include <math.h>
#include <unistd.h>

#include "store/writer_state.h"

enum {
    DROPPED_LEVELS = 7 /* nodes this high stay: one covers 34 billion zones */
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
    double weights[DROPPED_LEVELS] = {0};
    for (guint i = 0; i < writer->segments.listed->len; i++) {
        const pz_segment *segment = &g_array_index(writer->segments.listed, pz_segment, i);
        if (segment->level < DROPPED_LEVELS)
            weights[segment->level] += ldexp(segment->bytes, (int)segment->level);
    }
    uint32_t heaviest = 0;
    for (uint32_t level = 1; level < DROPPED_LEVELS; level++)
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

static pz_status drop(pz_writer *writer, pz_segment segment, pz_error *err)
{
    if (writer->open_segment[segment.level] == segment.number)
        writer->open_segment[segment.level] = 0;
    for (guint id = 1; id < writer->builders->len; id++) {
        pz_builder *builder = writer->builders->pdata[id];
        if (builder && edge_uses(builder, segment.number))
            pz_builder_promote(builder, segment.level);
    }
    writer->head.detail_from = MAX(writer->head.detail_from, segment.last_time + 1);
    pz_segments_list(&writer->segments, &(pz_segment){segment.number});
    g_hash_table_add(writer->changed_segments, GUINT_TO_POINTER(segment.number));
    PZ_TRY(pz_writer_commit(writer, err));
    unlinkat(writer->folder, pz_segment_name_of(segment.number).text, 0);
    return PZ_OK;
}

pz_status pz_writer_retain(pz_writer *writer, uint64_t max_bytes, int64_t before, pz_error *err)
{
    if (writer->resume_point)
        return pz_fail(err, PZ_ERR_STATE, "%s: its resume point needs every segment", writer->path);
    PZ_TRY(pz_writer_commit(writer, err));
    for (const pz_segment *old; (old = oldest_of(writer, 0)) && old->last_time < before;)
        PZ_TRY(drop(writer, *old, err));
    /* A quiet program might never fill its segment, whose old events could then never go. */
    if (writer->open_detail_since < before)
        writer->open_segment[0] = 0;

    for (const pz_segment *old;
         pz_writer_disk_bytes(writer) > max_bytes && (old = most_expendable(writer));)
        PZ_TRY(drop(writer, *old, err));
    return PZ_OK;
}
