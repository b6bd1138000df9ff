/* SPDX-License-Identifier: MIT */
/* The entries of the log, in both directions. Each is a type and a blob, so new types can pass. */
#include "store/format/log.h"

#include "store/format/chunk.h"

enum {
    ENTRY_HEAD,
    ENTRY_SEGMENT,
    ENTRY_EDGE,
    ENTRY_TAIL,
    ENTRY_JOURNAL,
    ENTRY_RESUME_POINT,
    ENTRY_OPEN_SPAN,
    ENTRY_WINDOW
};

static void put_entry(GByteArray *out, int type, const GByteArray *fields)
{
    pz_put_number(out, (uint64_t)type);
    pz_put_blob(out, fields->data, fields->len);
}

void pz_log_put_head(GByteArray *out, const pz_head *head)
{
    g_autoptr(GByteArray) fields = g_byte_array_new();
    pz_put_number(fields, head->unit);
    pz_put_number(fields, head->state);
    pz_put_signed(fields, head->wall_start_ns);
    pz_put_signed(fields, head->end);
    pz_put_signed(fields, head->detail_from);
    pz_put_number(fields, head->lost_events);
    pz_put_number(fields, head->commit);
    pz_put_number(fields, head->catalog_bytes);
    pz_put_number(fields, head->next_segment);
    pz_put_signed(fields, head->saved_from);
    put_entry(out, ENTRY_HEAD, fields);
}

static void get_head(pz_input *in, pz_head *head)
{
    head->unit = pz_get_at_most(in, PZ_UNIT_INSTRUCTIONS);
    head->state = pz_get_at_most(in, PZ_TRACE_LOST);
    head->wall_start_ns = pz_get_signed(in);
    head->end = pz_get_time(in);
    head->detail_from = pz_get_signed(in);
    head->lost_events = pz_get_number(in);
    head->commit = pz_get_number(in);
    head->catalog_bytes = pz_get_number(in);
    head->next_segment = (uint32_t)pz_get_at_most(in, INT32_MAX);
    head->saved_from = pz_input_left(in) ? pz_get_time(in) : 0;
}

void pz_log_put_segment(GByteArray *out, const pz_segment *segment)
{
    g_autoptr(GByteArray) fields = g_byte_array_new();
    pz_put_number(fields, segment->number);
    pz_put_number(fields, segment->level);
    pz_put_number(fields, segment->bytes);
    pz_put_signed(fields, segment->last_time);
    pz_put_number(fields, segment->is_saved);
    put_entry(out, ENTRY_SEGMENT, fields);
}

static void get_segment(pz_input *in, pz_segments *segments)
{
    pz_segment segment;
    segment.number = (uint32_t)pz_get_at_most(in, INT32_MAX);
    segment.level = (uint32_t)pz_get_at_most(in, PZ_LEVEL_MAX);
    segment.bytes = (uint32_t)pz_get_at_most(in, UINT32_MAX);
    segment.last_time = pz_get_time(in);
    segment.is_saved = pz_input_left(in) && pz_get_number(in);
    if (!in->failed && segment.number)
        pz_segments_list(segments, &segment);
}

void pz_log_put_window(GByteArray *out, const pz_saved_window *window)
{
    g_autoptr(GByteArray) fields = g_byte_array_new();
    pz_put_signed(fields, window->from);
    pz_put_signed(fields, window->to);
    pz_put_number(fields, window->triggers);
    pz_put_signed(fields, window->slowest_id);
    pz_put_signed(fields, window->slowest_duration);
    pz_put_number(fields, window->slowest_site);
    put_entry(out, ENTRY_WINDOW, fields);
}

static void get_window(pz_input *in, GArray *windows)
{
    pz_saved_window window;
    window.from = pz_get_signed(in);
    window.to = pz_get_signed(in);
    window.triggers = pz_get_number(in);
    window.slowest_id = pz_get_signed(in);
    window.slowest_duration = pz_get_signed(in);
    window.slowest_site = (uint32_t)pz_get_at_most(in, PZ_SITES_MAX);
    if (!in->failed && window.from <= window.to)
        pz_saved_windows_put(windows, &window);
}

void pz_log_put_edge(GByteArray *out, uint32_t track, const GArray *nodes)
{
    g_autoptr(GByteArray) fields = g_byte_array_new();
    pz_put_number(fields, track);
    for (guint i = 0; i < nodes->len; i++)
        pz_put_node(fields, &g_array_index(nodes, pz_node, i));
    put_entry(out, ENTRY_EDGE, fields);
}

static void put_piece(GByteArray *out, int type, uint32_t track, const GByteArray *piece)
{
    g_autoptr(GByteArray) fields = g_byte_array_new();
    pz_put_number(fields, track);
    pz_put_blob(fields, piece->data, piece->len);
    put_entry(out, type, fields);
}

void pz_log_put_tail(GByteArray *out, uint32_t track, const GByteArray *piece)
{
    put_piece(out, ENTRY_TAIL, track, piece);
}

void pz_log_put_open_span(GByteArray *out, uint32_t track, const GByteArray *piece)
{
    put_piece(out, ENTRY_OPEN_SPAN, track, piece);
}

void pz_log_put_journal(GByteArray *out, const GByteArray *saved)
{
    put_entry(out, ENTRY_JOURNAL, saved);
}

void pz_log_put_resume_point(GByteArray *out, const GByteArray *commit)
{
    put_entry(out, ENTRY_RESUME_POINT, commit);
}

static void free_track(void *element)
{
    pz_logged_track *track = element;
    if (!track)
        return;
    g_array_unref(track->edge);
    g_byte_array_unref(track->tail);
    g_byte_array_unref(track->open);
    g_free(track);
}

void pz_log_state_init(pz_log_state *state, bool with_journal)
{
    *state = (pz_log_state){.tracks = g_ptr_array_new_with_free_func(free_track),
                            .saved_windows = g_array_new(FALSE, FALSE, sizeof(pz_saved_window)),
                            .journal = with_journal ? g_byte_array_new() : NULL};
}

void pz_log_state_clear(pz_log_state *state)
{
    g_clear_pointer(&state->tracks, g_ptr_array_unref);
    g_clear_pointer(&state->saved_windows, g_array_unref);
    g_clear_pointer(&state->journal, g_byte_array_unref);
    g_clear_pointer(&state->resume_point, g_bytes_unref);
}

pz_logged_track *pz_log_state_track(pz_log_state *state, uint32_t id)
{
    if (id >= state->tracks->len)
        g_ptr_array_set_size(state->tracks, (gint)id + 1);
    if (!state->tracks->pdata[id]) {
        pz_logged_track *track = state->tracks->pdata[id] = g_new(pz_logged_track, 1);
        track->edge = g_array_new(FALSE, FALSE, sizeof(pz_node));
        track->tail = g_byte_array_new();
        track->open = g_byte_array_new();
    }
    return state->tracks->pdata[id];
}

static bool apply(pz_log_state *state, pz_segments *segments, uint64_t type, pz_input in)
{
    if (type == ENTRY_HEAD) {
        get_head(&in, &state->head);
        pz_saved_windows_cut(state->saved_windows, state->head.saved_from);
    } else if (type == ENTRY_WINDOW) {
        get_window(&in, state->saved_windows);
    } else if (type == ENTRY_SEGMENT) {
        get_segment(&in, segments);
    } else if (type == ENTRY_JOURNAL && state->journal) {
        g_byte_array_append(state->journal, in.at, (guint)pz_input_left(&in));
    } else if (type == ENTRY_RESUME_POINT && !state->resume_point) {
        state->resume_point = g_bytes_new(in.at, state->journal ? pz_input_left(&in) : 0);
    } else if (type == ENTRY_EDGE || type == ENTRY_TAIL || type == ENTRY_OPEN_SPAN) {
        pz_logged_track *track = pz_log_state_track(state, pz_get_at_most(&in, PZ_TRACKS_MAX));
        g_byte_array_set_size(track->open, 0);
        if (type != ENTRY_EDGE) {
            g_byte_array_append(type == ENTRY_TAIL ? track->tail : track->open, in.at,
                                (guint)pz_input_left(&in));
        } else {
            g_byte_array_set_size(track->tail, 0);
            return pz_get_nodes(in, PZ_LEVEL_MAX + 1, g_array_set_size(track->edge, 0));
        }
    }
    return !in.failed;
}

pz_block_result pz_log_replay(pz_log_state *state, pz_segments *segments, pz_input *commits)
{
    while (pz_input_left(commits)) {
        pz_input entries;
        pz_block_result result = pz_block_take(commits, PZ_TAG_COMMIT, &entries);
        if (result != PZ_BLOCK_OK)
            return result;
        while (pz_input_left(&entries)) {
            uint64_t type = pz_get_number(&entries);
            if (!apply(state, segments, type, pz_get_blob(&entries)))
                return PZ_BLOCK_DAMAGED;
        }
    }
    return PZ_BLOCK_OK;
}

bool pz_log_decode_pieces(const GByteArray *logged, pz_packer *packer, pz_events *events)
{
    for (pz_input pieces = pz_input_of(logged->data, logged->len); pz_input_left(&pieces);) {
        g_autoptr(pz_columns) columns = pz_unpack(packer, pz_get_blob(&pieces));
        if (!columns || !pz_chunk_decode(columns, events))
            return false;
    }
    return true;
}
