/* SPDX-License-Identifier: MIT */
/* Reading and changing the zones that are open on a track. */
#include "store/span.h"
#include "store/write/writer_state.h"

/* NULL if the zone began in the unsealed run. */
static pz_open_zone *carried_over(const pz_events *events, uint32_t depth, int64_t id)
{
    return pz_span_ordinal(id) < events->first_ordinal && depth < events->open_count
               ? &events->open[depth]
               : NULL;
}

uint32_t pz_track_open_zones(pz_track *track, pz_zone_reference *zones, uint32_t capacity)
{
    pz_events *events = &track->events;
    g_auto(pz_walk) walk;
    pz_walk_start(&walk, events);
    pz_walk_finish(&walk);
    uint32_t count = MIN(walk.depth, capacity);
    for (uint32_t i = 0; i < count; i++) {
        const pz_walk_frame *frame = &walk.frames[i + 1];
        size_t at = ((uintptr_t)frame->arguments - (uintptr_t)events->words) / sizeof(uint64_t);
        bool is_in_run = frame->arguments && at < events->word_count;
        pz_open_zone *earlier = carried_over(events, i, frame->id);
        zones[i] = (pz_zone_reference){frame->id, frame->site,
                                       is_in_run ? (uint32_t)at : events->word_count};
        if (earlier && is_in_run)
            earlier->amended_at = (uint32_t)at + 1;
    }
    return count;
}

static const uint64_t *arguments_of(const pz_events *events, uint32_t depth,
                                    const pz_zone_reference *zone)
{
    const pz_open_zone *earlier = carried_over(events, depth, zone->id);
    if (!earlier)
        return zone->words_at < events->word_count ? events->words + zone->words_at : NULL;
    if (earlier->amended_at)
        return events->words + earlier->amended_at - 1;
    return earlier->arguments_at ? events->open_words + earlier->arguments_at - 1 : NULL;
}

pz_span *pz_track_open_zone(const pz_track *track, uint32_t depth, const pz_zone_reference *zone)
{
    const pz_writer *writer = ((const pz_builder *)track)->writer;
    bool has_arguments = zone->id && !pz_writer_failed(writer) &&
                         pz_catalog_site(writer->catalog, zone->site)->shape;
    return pz_span_copy(&(pz_span){
        .id = zone->id,
        .site = zone->site,
        .argument_words = has_arguments ? arguments_of(&track->events, depth, zone) : NULL});
}

void pz_track_amend(pz_track *track, uint32_t depth, pz_zone_reference *zone,
                    const pz_site_info *site, const pz_value *values)
{
    pz_events *events = &track->events;
    if (!zone->id || depth >= track->depth ||
        (events->count >= track->room && !pz_track_make_room(track, false)))
        return;

    /* Usually the zone's begin is the last event, and no reader has seen it. Then it is replaced.
     */
    uint32_t op = site->id << PZ_RUN_SHIFT | (site->shape ? PZ_RUN_HAS_ARGUMENTS : 0);
    if (depth == track->depth - 1 && events->count > ((pz_builder *)track)->logged_events &&
        (events->ops[events->count - 1] & PZ_RUN_BEGIN)) {
        events->count--;
        events->word_count = zone->words_at;
        op |= PZ_RUN_BEGIN;
    } else {
        pz_events_put_word(events, 0);
        pz_events_put_word(events, (uint64_t)depth << 8 | PZ_RUN_AMENDS);
        op |= PZ_RUN_SPAN;
    }
    pz_open_zone *earlier = carried_over(events, depth, zone->id);
    if (earlier)
        earlier->amended_at = site->shape ? events->word_count + 1 : 0;
    zone->site = site->id;
    zone->words_at = events->word_count;
    if (site->shape)
        pz_events_put_arguments(events, site->shape, values);
    pz_track_put(track, op, track->last_time);
}

/* Only a zone that is carried over from an earlier chunk has a place for that time. */
void pz_track_add_child_time(pz_track *track, int64_t time)
{
    pz_events *events = &track->events;
    if (time <= 0 || track->depth == 0 || events->count == 0)
        return;
    pz_builder_seal((pz_builder *)track);
    if (track->depth == events->open_count) {
        int64_t *child_time = &events->open[track->depth - 1].child_time;
        *child_time = MIN(*child_time + time, PZ_TIME_MAX);
    }
}
