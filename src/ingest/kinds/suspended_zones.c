/* SPDX-License-Identifier: MIT */
/* Time is added to the innermost zone alone, which hands it to its parent as it ends. */
#include "ingest/kinds/suspended_zones.h"

#include "ingest/kinds/late_values.h"

typedef struct gathered {
    int64_t time;
    pz_counts counts;
    bool has_counts;
} gathered;

const pz_layout pz_suspended_zone_layout = PZ_LAYOUT(
    sizeof(gathered), PZ_SAVED(1, gathered, time),
    PZ_SAVED_STRUCT(2, gathered, counts, pz_counts_layout), PZ_SAVED(3, gathered, has_counts));

static gathered *edit(pz_stream *stream, pz_thread *row, uint32_t depth)
{
    row->fiber.gathering_depth = MAX(row->fiber.gathering_depth, depth);
    return pz_saved_map_put(pz_stream_map_of(stream, PZ_MAP_SUSPENDED_ZONES),
                            PZ_KEY(row->id, depth), sizeof(gathered));
}

void pz_suspended_add_time(pz_stream *stream, pz_thread *row, int64_t time)
{
    edit(stream, row, row->parts.zones->depth)->time += time;
}

/* A counter that one run did not measure has no sum. */
static void add_counts(pz_counts *sum, const pz_counts *part)
{
    sum->measured &= part->measured;
    sum->estimated |= part->estimated;
    for (uint32_t rest = sum->measured; rest; rest &= rest - 1)
        sum->values[__builtin_ctz(rest)] += part->values[__builtin_ctz(rest)];
}

void pz_suspended_add_counts(pz_stream *stream, pz_thread *row, uint32_t depth)
{
    row->has_counts = false;
    if (row->depth_unknown || depth == 0 || depth > row->parts.zones->depth)
        return;

    gathered *zone = edit(stream, row, depth);
    if (zone->has_counts)
        add_counts(&zone->counts, &row->counts);
    else
        zone->counts = row->counts;
    zone->has_counts = true;
}

void pz_suspended_settle(pz_stream *stream, pz_thread *row)
{
    pz_saved_map *zones = pz_stream_map_of(stream, PZ_MAP_SUSPENDED_ZONES);
    uint32_t depth = row->parts.zones->depth;
    gathered *zone = pz_saved_map_find(zones, PZ_KEY(row->id, depth));
    int64_t time = zone ? zone->time : 0;

    row->fiber.gathering_depth = depth - 1;
    /* With no share from its earlier runs, the last run's counts would pass for the whole. */
    row->has_counts &= zone && zone->has_counts;
    if (row->has_counts)
        add_counts(&row->counts, &zone->counts);
    if (zone)
        pz_saved_map_remove(zones, zone);
    if (time > 0)
        pz_late_values_set_suspended(stream, row, time);
    if (time > 0 && depth > 1)
        edit(stream, row, depth - 1)->time += time;
}
