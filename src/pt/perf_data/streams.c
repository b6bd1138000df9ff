/* SPDX-License-Identifier: MIT */
/* Joins the pieces that perf copied out of the kernel's buffers back into streams. */
#include "pt/perf_data/read.h"

enum {
    PADDING_MAX = 7,
    PSB_BYTES = 16,
    /* The longest PSB period is 64 MB, but snapshots are taken with far shorter ones. */
    TAIL_SEARCH_BYTES = 1 << 20
};

pz_pt_stream *pz_perf_stream(pz_perf_reader *reader, int32_t cpu, int32_t tid)
{
    void *owner = GSIZE_TO_POINTER(cpu >= 0 ? 1ULL << 32 | (uint32_t)cpu : (uint32_t)tid);
    pz_pt_stream *stream = g_hash_table_lookup(reader->stream_by_owner, owner);

    if (!stream) {
        stream = pz_pt_recording_add_stream(reader->recording, MAX(cpu, -1), tid);
        g_hash_table_insert(reader->stream_by_owner, owner, stream);
    }
    return stream;
}

static void drop_front(pz_pt_piece *piece, uint64_t bytes)
{
    piece->bytes += bytes;
    piece->offset += bytes;
    piece->size -= bytes;
}

/*
 * Two copies of a ring buffer overlap if the later holds all that follows the last PSB of the
 * earlier. The time stamp after a PSB makes that text unique. Gives where the overlap ends in
 * `after`, or 0, and in `*padding` the zeros at the end of `before` that are not in the trace.
 */
static uint64_t find_overlap(const pz_pt_piece *before, const pz_pt_piece *after, uint64_t *padding)
{
    const uint8_t *end = before->bytes + before->size, *tail = NULL;

    for (const uint8_t *at = end - MIN(before->size, TAIL_SEARCH_BYTES);
         (at = pz_pt_find_psb(at, end - at)) && end - at > 2 * PSB_BYTES; at += PSB_BYTES)
        tail = at;
    if (!tail)
        return 0;

    *padding = 0;
    while (*padding < PADDING_MAX && end[-1 - (int)*padding] == 0)
        ++*padding;
    size_t length = end - *padding - tail;
    const uint8_t *found = memmem(after->bytes, after->size, tail, length);
    return found ? found + length - after->bytes : 0;
}

static void remove_overlaps(GArray *pieces)
{
    pz_pt_piece whole_before = {0};
    uint64_t offset = 0;

    for (guint i = 0; i < pieces->len; i++) {
        pz_pt_piece *piece = &g_array_index(pieces, pz_pt_piece, i), whole = *piece;
        uint64_t padding = 0, repeated = i ? find_overlap(&whole_before, piece, &padding) : 0;

        piece->joint = repeated ? PZ_PT_JOINT_SEAMLESS : PZ_PT_JOINT_FRESH;
        if (repeated) {
            padding = MIN(padding, piece[-1].size);
            piece[-1].size -= padding;
            offset -= padding;
            drop_front(piece, repeated);
        }
        piece->offset = offset;
        offset += piece->size;
        if (i)
            pz_pt_piece_release(&whole_before, 0, whole_before.size);
        whole_before = whole;
    }
}

static void remove_padding(GArray *pieces)
{
    for (guint i = 0; i < pieces->len; i++) {
        pz_pt_piece *piece = &g_array_index(pieces, pz_pt_piece, i);
        if (i == 0) {
            piece->joint = PZ_PT_JOINT_FRESH;
            continue;
        }
        uint64_t true_size = piece->offset - piece[-1].offset;
        bool follows = true_size <= piece[-1].size && piece[-1].size - true_size <= PADDING_MAX;
        piece->joint = follows ? PZ_PT_JOINT_SEAMLESS : PZ_PT_JOINT_LOST;
        if (follows)
            piece[-1].size = true_size;
    }
}

static int compare_offsets(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

    return (a > b) - (a < b);
}

static void split_at_losses(pz_pt_stream *stream)
{
    GArray *split = g_array_new(false, false, sizeof(pz_pt_piece));
    guint next = 0;

    g_array_sort(stream->losses, compare_offsets);
    for (guint i = 0; i < stream->pieces->len; i++) {
        pz_pt_piece piece = g_array_index(stream->pieces, pz_pt_piece, i);
        for (; next < stream->losses->len; next++) {
            uint64_t loss = g_array_index(stream->losses, uint64_t, next);
            pz_pt_piece front = piece;
            front.size = loss > piece.offset ? loss - piece.offset : 0;
            if (front.size > piece.size)
                break;
            if (front.size)
                g_array_append_val(split, front);
            drop_front(&piece, front.size);
            piece.joint = PZ_PT_JOINT_LOST;
        }
        g_array_append_val(split, piece);
    }
    g_array_unref(stream->pieces);
    stream->pieces = split;
}

void pz_pt_stream_join(pz_pt_stream *stream, bool overlaps)
{
    if (overlaps) {
        remove_overlaps(stream->pieces);
        return;
    }
    remove_padding(stream->pieces);
    split_at_losses(stream);
}
