/* SPDX-License-Identifier: MIT */
/* Taking events in, within the writer's memory. */
#include "store/write/writer_state.h"

enum {
    ROOM_STEP_EVENTS = 2048 /* how often memory is counted */
};

pz_builder *pz_writer_builder(pz_writer *writer, uint32_t id)
{
    if (id >= writer->builders->len)
        g_ptr_array_set_size(writer->builders, (gint)id + 1);
    if (!writer->builders->pdata[id]) {
        pz_builder *builder = writer->builders->pdata[id] = g_new0(pz_builder, 1);
        builder->writer = writer;
        builder->kind = pz_catalog_track_kind(writer->catalog, id);
        builder->edge = g_array_new(FALSE, FALSE, sizeof(pz_node));
        builder->track.events.track = id;
        builder->track.last_time = -PZ_TIME_MAX;
    }
    return writer->builders->pdata[id];
}

pz_track *pz_writer_track(pz_writer *writer, uint32_t id)
{
    return &pz_writer_builder(writer, pz_catalog_track(writer->catalog, id)->id)->track;
}

void pz_builder_free(pz_builder *builder)
{
    if (!builder)
        return;
    pz_events_clear(&builder->track.events);
    pz_events_clear(&builder->open_span);
    pz_call_paths_clear(&builder->paths);
    pz_slowest_clear(&builder->slowest);
    g_array_unref(builder->edge);
    g_free(builder);
}

static size_t gathered_bytes(const pz_builder *builder)
{
    return builder->paths.capacity *
               (sizeof(pz_call_path) + PZ_CALL_PATH_SLOTS * sizeof(uint32_t)) +
           builder->slowest.memory_bytes;
}

void pz_builder_touch(pz_builder *builder)
{
    pz_writer *writer = builder->writer;
    writer->memory_bytes -= builder->memory_bytes;
    builder->memory_bytes =
        pz_events_memory_bytes(&builder->track.events) + gathered_bytes(builder);
    writer->memory_bytes += builder->memory_bytes;
    if (!builder->is_active)
        g_ptr_array_add(writer->active, builder);
    builder->is_active = true;
}

/* Of a track that was just sealed. */
static void release_memory(pz_builder *builder)
{
    pz_events *events = &builder->track.events;
    g_clear_pointer(&events->ops, g_free);
    g_clear_pointer(&events->times, g_free);
    g_clear_pointer(&events->words, g_free);
    events->capacity = events->word_capacity = builder->track.room = 0;
    pz_builder_touch(builder);
}

/* Seals the tracks that hold more than the average, so that it is seldom needed again soon. */
static void make_memory(pz_writer *writer)
{
    size_t average = writer->memory_bytes / writer->active->len;
    for (guint i = 0; i < writer->active->len; i++) {
        pz_builder *builder = writer->active->pdata[i];
        if (builder->memory_bytes >= average) {
            bool gathered_too = 2 * gathered_bytes(builder) > builder->memory_bytes;
            pz_builder_seal(builder);
            if (gathered_too)
                pz_builder_promote(builder, 0);
            release_memory(builder);
        }
        if (writer->memory_bytes < writer->options.memory_bytes / 4 * 3)
            break;
    }
}

bool pz_track_make_room(pz_track *track, bool begins)
{
    pz_builder *builder = (pz_builder *)track;
    pz_writer *writer = builder->writer;
    pz_events *events = &track->events;
    if (events->track == 0 || pz_writer_failed(writer) ||
        (begins && track->depth >= PZ_DEPTH_MAX)) {
        writer->head.lost_events += begins;
        return false;
    }

    uint32_t limit = writer->options.chunk_events;
    if (events->count >= limit || events->word_count >= PZ_CHUNK_WORDS)
        pz_builder_seal(builder);
    pz_builder_touch(builder);
    if (writer->memory_bytes > writer->options.memory_bytes)
        make_memory(writer);

    pz_events_reserve(events, 1);
    pz_builder_touch(builder);
    track->room = MIN(MIN(events->capacity, limit), events->count + ROOM_STEP_EVENTS);
    return true;
}

static inline void put_span(pz_track *track, const pz_site_info *site, int64_t start, int64_t end,
                            uint16_t lane, uint16_t flags, const pz_value *values,
                            const pz_counts *counts)
{
    pz_events *events = &track->events;
    start = CLAMP(start, -PZ_TIME_MAX, PZ_TIME_MAX);
    end = CLAMP(end, start, PZ_TIME_MAX);
    uint32_t op = site->id << PZ_RUN_SHIFT | PZ_RUN_SPAN;
    pz_events_put_word(events, (uint64_t)(end - start));
    pz_events_put_word(events, (uint64_t)lane << 8 | pz_stored_flags(flags));
    if (site->shape) {
        op |= PZ_RUN_HAS_ARGUMENTS;
        pz_events_put_arguments(events, site->shape, values);
    }
    if (counts && counts->measured) {
        op |= PZ_RUN_HAS_COUNTERS;
        pz_events_put_counters(events, counts);
    }
    pz_track_put(track, op, end);
    events->times[events->count - 1] = end; /* unlike zones, these may step back */
}

int64_t pz_track_add(pz_track *track, const pz_site_info *site, int64_t start, int64_t end,
                     uint16_t lane, uint16_t flags, const pz_value *values, const pz_counts *counts)
{
    if ((flags & PZ_ADD_STILL_OPEN) && track->events.track) {
        pz_builder *builder = (pz_builder *)track;
        pz_track apart = {.last_time = -PZ_TIME_MAX};
        pz_events_reserve(&apart.events, 1);
        put_span(&apart, site, start, end, lane, PZ_SPAN_UNFINISHED, values, counts);
        pz_events_clear(&builder->open_span);
        builder->open_span = apart.events;
        builder->open_ordinal = track->next_ordinal;
        builder->open_span_changed = true;
        pz_builder_touch(builder);
        return pz_span_id(track->events.track, track->next_ordinal);
    }
    if (track->events.count >= track->room && !pz_track_make_room(track, true))
        return 0;
    put_span(track, site, start, end, lane, flags, values, counts);
    return pz_span_id(track->events.track, track->next_ordinal++);
}

void pz_track_close(pz_track *track, int64_t time)
{
    while (track->depth > 0)
        pz_track_end(track, time, PZ_SPAN_UNFINISHED, NULL);
    if (track->events.track == 0)
        return;
    pz_builder *builder = (pz_builder *)track;
    pz_builder_seal(builder);
    pz_builder_conclude(builder);
    release_memory(builder);
}
