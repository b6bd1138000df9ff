/* SPDX-License-Identifier: MIT */
/* A stream's parts, and the accounting that every kind of data shares. */
#include "ingest/state/state.h"

#include <string.h>

#include "base/units.h"
#include "ingest/kinds/fiber_queue.h"
#include "ingest/merge.h"
#include "ingest/threads.h"

static const pz_layout totals_layout =
    PZ_LAYOUT(sizeof(pz_ingest_totals), PZ_SAVED(1, pz_ingest_totals, streams),
              PZ_SAVED(2, pz_ingest_totals, open_streams), PZ_SAVED(3, pz_ingest_totals, zones),
              PZ_SAVED(4, pz_ingest_totals, others), PZ_SAVED(5, pz_ingest_totals, lost),
              PZ_SAVED(6, pz_ingest_totals, samples), PZ_SAVED(7, pz_ingest_totals, waited_ns));

static const pz_layout facts_layout = PZ_LAYOUT(
    sizeof(pz_ingest_facts), PZ_SAVED_STRUCT(1, pz_ingest_facts, totals, totals_layout),
    PZ_SAVED(2, pz_ingest_facts, origin_ns), PZ_SAVED(3, pz_ingest_facts, defined_bytes),
    PZ_SAVED_ARRAY(4, pz_ingest_facts, lock_names, uint32_t),
    PZ_SAVED(5, pz_ingest_facts, has_origin), PZ_SAVED(6, pz_ingest_facts, earlier_processes));

static const pz_layout clock_sample_layout =
    PZ_LAYOUT(sizeof(pz_clock_sample), PZ_SAVED(1, pz_clock_sample, ticks),
              PZ_SAVED(2, pz_clock_sample, time));

static const pz_layout clock_layout = PZ_LAYOUT(
    sizeof(pz_clock), PZ_SAVED(1, pz_clock, origin_ns), PZ_SAVED(2, pz_clock, count),
    PZ_SAVED(3, pz_clock, ticks_are_time),
    PZ_SAVED_STRUCT(4, pz_clock, samples, clock_sample_layout), PZ_SAVED(5, pz_clock, offset),
    PZ_SAVED(6, pz_clock, offset_before), PZ_SAVED(7, pz_clock, jump_ticks));

static const pz_layout stream_layout = PZ_LAYOUT(
    sizeof(pz_stream), PZ_SAVED(1, pz_stream, next_sequence),
    PZ_SAVED_STRUCT(2, pz_stream, clock, clock_layout), PZ_SAVED(3, pz_stream, watermark_ticks),
    PZ_SAVED(4, pz_stream, merged_ticks), PZ_SAVED(5, pz_stream, latest),
    PZ_SAVED(6, pz_stream, paused_since), PZ_SAVED(7, pz_stream, damaged_since),
    PZ_SAVED(8, pz_stream, all_loss_until), PZ_SAVED(9, pz_stream, any_loss_until),
    PZ_SAVED(10, pz_stream, switch_horizon), PZ_SAVED(11, pz_stream, process),
    PZ_SAVED(12, pz_stream, gap_track), PZ_SAVED(13, pz_stream, async_track),
    PZ_SAVED(14, pz_stream, module_generation), PZ_SAVED(15, pz_stream, lock_sweep_count),
    PZ_SAVED(40, pz_stream, gpu_rows), PZ_SAVED(30, pz_stream, fiber_rows),
    PZ_SAVED(31, pz_stream, fiber_running_site),
    PZ_SAVED_ARRAY(16, pz_stream, state_sites, uint32_t),
    PZ_SAVED_ARRAY(17, pz_stream, counters, uint8_t), PZ_SAVED(18, pz_stream, held_bytes),
    PZ_SAVED(19, pz_stream, async_serial), PZ_SAVED_ARRAY(20, pz_stream, async_lanes, uint64_t),
    PZ_SAVED(21, pz_stream, was_damaged), PZ_SAVED(22, pz_stream, ending),
    PZ_SAVED(23, pz_stream, stopped), PZ_SAVED(24, pz_stream, is_observed));

const pz_layout *const pz_trace_layouts[PZ_TRACE_MAPS] = {
    [PZ_MAP_FACTS] = &facts_layout,
    [PZ_MAP_STREAMS] = &stream_layout,
    [PZ_MAP_ENDED_STREAMS] = &pz_uint64_layout,
    [PZ_MAP_PIDS] = &pz_uint32_layout,
    [PZ_MAP_MODULE_FILES] = &pz_module_file_layout,
    [PZ_MAP_UNNAMED] = &pz_unnamed_layout,
    [PZ_MAP_IMAGES] = &pz_image_layout,
    [PZ_MAP_KNOWN_THREADS] = &pz_known_thread_layout,
    [PZ_MAP_NAMED_FRAMES] = &pz_named_frame_layout,
};

const pz_layout *const pz_stream_layouts[PZ_STREAM_MAPS] = {
    [PZ_MAP_THREADS] = &pz_thread_layout,
    [PZ_MAP_TIDS] = &pz_uint32_layout,
    [PZ_MAP_EARLY_NAMES] = &pz_early_name_layout,
    [PZ_MAP_SITES] = &pz_site_layout,
    [PZ_MAP_MODULES] = &pz_module_layout,
    [PZ_MAP_STACKS] = &pz_uint32_layout,
    [PZ_MAP_HELD_EVENTS] = &pz_held_record_layout,
    [PZ_MAP_LATE_COUNTERS] = &pz_bytes_layout,
    [PZ_MAP_UNMERGED] = &pz_unmerged_layout,
    [PZ_MAP_LOCKS] = &pz_lock_layout,
    [PZ_MAP_ALLOCATIONS] = &pz_allocation_layout,
    [PZ_MAP_ASYNC_SPANS] = &pz_async_span_layout,
    [PZ_MAP_ASYNC_VALUES] = &pz_bytes_layout,
    [PZ_MAP_SERIES] = &pz_series_layout,
    [PZ_MAP_FIBERS] = &pz_uint32_layout,
    [PZ_MAP_FIBER_STEPS] = &pz_fiber_steps_layout,
    [PZ_MAP_FIBER_BYTES] = &pz_bytes_layout,
    [PZ_MAP_SUSPENDED_ZONES] = &pz_suspended_zone_layout,
    [PZ_MAP_GPU_QUEUES] = &pz_gpu_queue_layout,
    [PZ_MAP_FLOWS] = &pz_flow_outs_layout,
};

/* Of two small numbers in the halves of a uint64_t, which g_int64_hash() would let collide. */
static guint hash_pair(gconstpointer key)
{
    return (guint)(*(const uint64_t *)key * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

void pz_stream_equip(pz_ingest *ingest, pz_stream *stream)
{
    pz_stream_parts *parts = &stream->parts;
    if (parts->ingest)
        return;
    parts->ingest = ingest;
    for (size_t i = 0; i < PZ_STREAM_MAPS; i++)
        parts->maps[i] = (pz_saved_map){&ingest->account, pz_stream_layouts[i]};
    parts->maps[PZ_MAP_THREADS].transient_bytes = sizeof(pz_thread_parts);
    parts->maps[PZ_MAP_THREADS].release = pz_thread_release;
    parts->modules = g_ptr_array_new();
    parts->held_threads = g_ptr_array_new();
    parts->ended_threads = g_ptr_array_new();
    parts->unmerged = g_array_new(false, false, sizeof(pz_merged_event));
    parts->async_names = g_hash_table_new(g_str_hash, g_str_equal);
    parts->joined_sites = g_hash_table_new_full(hash_pair, g_int64_equal, g_free, NULL);
    parts->free_rows =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
    parts->suspension_sites = g_hash_table_new(g_str_hash, g_str_equal);
    parts->fiber_steps = pz_fiber_queue_new_steps();
    parts->fiber_bytes = g_byte_array_new();
}

void pz_stream_release(void *stream)
{
    pz_stream_parts *parts = &((pz_stream *)stream)->parts;
    if (!parts->ingest)
        return;
    for (size_t i = 0; i < PZ_STREAM_MAPS; i++)
        pz_saved_map_clear(&parts->maps[i]);
    g_free(parts->zone_sites);
    g_ptr_array_unref(parts->modules);
    g_ptr_array_unref(parts->held_threads);
    g_ptr_array_unref(parts->ended_threads);
    g_array_unref(parts->unmerged);
    g_hash_table_unref(parts->async_names);
    g_hash_table_unref(parts->joined_sites);
    g_hash_table_unref(parts->free_rows);
    g_hash_table_unref(parts->suspension_sites);
    g_array_unref(parts->fiber_steps);
    g_byte_array_unref(parts->fiber_bytes);
}

static char *track_key(const pz_track_info *track)
{
    return g_strdup_printf("%d %u %s/%s", (int)track->kind, track->process, track->group,
                           track->name);
}

static char *row_key(uint32_t process, uint32_t row)
{
    return g_strdup_printf("row %u %u", process, row);
}

void pz_ingest_index_old_tracks(pz_ingest *ingest)
{
    const pz_catalog *catalog = pz_writer_catalog(ingest->writer);
    ingest->old_tracks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree uint32_t *rows = g_new0(uint32_t, pz_catalog_process_count(catalog) + 1);
    for (uint32_t id = 1; id <= pz_catalog_track_count(catalog); id++) {
        const pz_track_info *track = pz_catalog_track(catalog, id);
        if (!track->thread)
            g_hash_table_insert(ingest->old_tracks, track_key(track), GUINT_TO_POINTER(id));
        else if (track->owner == PZ_OWNER_FIBER &&
                 track->process <= pz_catalog_process_count(catalog))
            g_hash_table_insert(ingest->old_tracks, row_key(track->process, rows[track->process]++),
                                GUINT_TO_POINTER(id));
    }
}

uint32_t pz_stream_old_fiber_row(const pz_stream *stream)
{
    g_autofree char *key = row_key(stream->process, stream->fiber_rows);
    return GPOINTER_TO_UINT(g_hash_table_lookup(stream->parts.ingest->old_tracks, key));
}

pz_track *pz_stream_track(pz_stream *stream, uint32_t *id, pz_kind kind, const char *name,
                          const char *group)
{
    if (*id == 0) {
        pz_track_info info = {
            .kind = kind, .process = stream->process, .name = name, .group = group};
        g_autofree char *key = track_key(&info);
        *id = GPOINTER_TO_UINT(g_hash_table_lookup(stream->parts.ingest->old_tracks, key));
        if (*id == 0)
            *id = pz_writer_define_track(pz_stream_writer(stream), &info);
    }
    return pz_writer_track(pz_stream_writer(stream), *id);
}

const pz_site_info *pz_stream_kind_site(pz_stream *stream, pz_kind kind, const char *name,
                                        const char *group)
{
    pz_site_info site = pz_kind_site(pz_catalog_kind(pz_stream_catalog(stream), kind), name);
    site.group = group;
    return pz_ingest_define_site(stream->parts.ingest, &site);
}

bool pz_ingest_has_room(pz_ingest *ingest)
{
    if (ingest->account.used_bytes + ingest->facts->defined_bytes < ingest->options.memory_bytes)
        return true;
    pz_ingest_notice(ingest,
                     "names, live allocations, locks and open async spans took more than %s; "
                     "further ones were left out",
                     pz_format_size((double)ingest->options.memory_bytes).text);
    return false;
}

void pz_ingest_lose(pz_ingest *ingest, uint64_t events)
{
    events = MIN(events, (uint64_t)PZ_TIME_MAX - ingest->facts->totals.lost);
    ingest->facts->totals.lost += events;
    pz_writer_add_lost(ingest->writer, events);
}

void pz_ingest_notice(pz_ingest *ingest, const char *format, ...)
{
    enum {
        NOTICES_MAX = 200
    };
    uint32_t count = pz_catalog_notice_count(pz_writer_catalog(ingest->writer));
    if (count > NOTICES_MAX)
        return;
    va_list values;
    va_start(values, format);
    g_autofree char *text = g_strdup_vprintf(format, values);
    va_end(values);
    pz_writer_add_notice(ingest->writer, count < NOTICES_MAX ? text : "more notices were left out");
}

const pz_site_info *pz_ingest_define_site(pz_ingest *ingest, const pz_site_info *site)
{
    uint32_t known = pz_catalog_site_count(pz_writer_catalog(ingest->writer));
    const pz_site_info *defined = pz_writer_define_site(ingest->writer, site);
    if (defined->id > known)
        ingest->facts->defined_bytes += sizeof *defined + strlen(defined->name) +
                                        strlen(defined->function) + strlen(defined->file) +
                                        strlen(defined->format);
    return defined;
}

uint16_t pz_lane_take(uint64_t *lanes, uint32_t lane_count)
{
    for (uint32_t word = 0; word < lane_count / 64; word++) {
        if (lanes[word] != UINT64_MAX) {
            int bit = __builtin_ctzll(~lanes[word]);
            lanes[word] |= UINT64_C(1) << bit;
            return (uint16_t)(word * 64 + bit);
        }
    }
    return (uint16_t)(lane_count - 1);
}

void pz_lane_give_back(uint64_t *lanes, uint16_t lane)
{
    lanes[lane / 64] &= ~(UINT64_C(1) << lane % 64);
}
