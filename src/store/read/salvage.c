/* SPDX-License-Identifier: MIT */
/* Finding a damaged trace's leaves, each of which is followed by a block that describes it. */
#include "store/read/reader.h"

enum {
    WINDOW_BYTES = 1 << 20
};

static void add_leaf(pz_trace *trace, uint32_t number, pz_input body)
{
    uint32_t track = (uint32_t)pz_get_at_most(&body, PZ_TRACKS_MAX);
    pz_node leaf = pz_get_node(&body);
    if (!body.failed && leaf.level == 0 && leaf.segment == number)
        g_array_append_val(pz_log_state_track(&trace->salvaged, track)->edge, leaf);
}

static void search_segment(pz_trace *trace, const pz_segment *segment)
{
    int fd;
    pz_error why;
    if (pz_segments_open(&trace->segments, segment->number, &fd, &why) != PZ_OK) {
        pz_trace_note(trace, "%s", why.message);
        return;
    }
    for (uint64_t offset = 0; offset < segment->bytes; offset += WINDOW_BYTES) {
        g_autoptr(GBytes) window = pz_file_read(
            fd, offset, MIN(offset + WINDOW_BYTES + PZ_LEAF_BLOCK_MAX_BYTES, segment->bytes));
        if (!window || g_bytes_get_size(window) == 0)
            return;
        pz_input in = pz_input_in(window), body;
        for (const uint8_t *start = in.at; pz_block_find(&in, PZ_TAG_LEAF, &body);)
            if (body.at - PZ_BLOCK_HEADER_BYTES - start < WINDOW_BYTES)
                add_leaf(trace, segment->number, body);
    }
}

void pz_trace_salvage(pz_trace *trace)
{
    if (trace->salvaged.tracks)
        return;
    pz_log_state_init(&trace->salvaged, false);
    for (guint i = 0; i < trace->segments.listed->len; i++)
        if (g_array_index(trace->segments.listed, pz_segment, i).level == 0)
            search_segment(trace, &g_array_index(trace->segments.listed, pz_segment, i));
}
