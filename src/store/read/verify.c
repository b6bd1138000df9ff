/* SPDX-License-Identifier: MIT */
/* Reading every block of a trace, to find all its damage. */
#include "store/read/reader.h"

/* Only salvage would read it otherwise. */
static void verify_leaf_block(pz_trace *trace, const pz_node *leaf)
{
    int fd;
    if (pz_segments_open(&trace->segments, leaf->segment, &fd, NULL) != PZ_OK)
        return;
    uint64_t offset = pz_node_part_offset(leaf, PZ_PART_COUNT);
    g_autoptr(GBytes) bytes = pz_file_read(fd, offset, offset + PZ_LEAF_BLOCK_MAX_BYTES);
    pz_input in = bytes ? pz_input_in(bytes) : (pz_input){0}, body;
    if (pz_block_take(&in, PZ_TAG_LEAF, &body) != PZ_BLOCK_OK)
        pz_trace_note(trace, "%s/%s: the spare index entry at byte %u is damaged", trace->info.path,
                      pz_segment_name_of(leaf->segment).text, (uint32_t)offset);
}

static bool verify(pz_trace *trace, uint32_t track, const GArray *nodes, uint64_t *done,
                   const pz_progress *progress)
{
    for (guint i = 0; i < nodes->len; i++) {
        const pz_node *node = &g_array_index(nodes, pz_node, i);
        if (!pz_node_is_kept(trace, node))
            continue;
        for (pz_part part = 0; part < PZ_PART_COUNT; part++) {
            g_autoptr(pz_columns) columns G_GNUC_UNUSED = pz_read_uncached(trace, node, part);
            *done += node->part_bytes[part];
        }
        if (node->level == 0 && node->segment)
            verify_leaf_block(trace, node);
        g_autoptr(GArray) children = node->level ? pz_read_children(trace, track, node) : NULL;
        if (!pz_progress_step(progress, *done, trace->info.disk_bytes) ||
            (children && !verify(trace, track, children, done, progress)))
            return false;
    }
    return true;
}

pz_status pz_trace_verify(pz_trace *trace, const pz_progress *progress, pz_error *err)
{
    uint64_t done = 0;
    for (uint32_t track = 1; track < trace->state.tracks->len; track++) {
        g_autoptr(GArray) roots = pz_read_roots(trace, track);
        if (!verify(trace, track, roots, &done, progress))
            return pz_fail_cancelled(err);
    }
    return PZ_OK;
}
