/* SPDX-License-Identifier: MIT */
/* Threads. One that has ended is kept a while, for its last context switches and locks. */
#include "ingest/threads.h"

#include <string.h>

#include "ingest/kinds/fiber_queue.h"
#include "ingest/kinds/suspended_zones.h"
#include "ingest/observed.h"

enum {
    LINGER_NS = 1000 * 1000 * 1000,
    NAME_BYTES = 256,
    FIRST_ROW_ID = 1 << 30, /* no program starts that many threads */
    GPU_ROWS_MAX = 1024,
    FIRST_GPU_ROW_ID = FIRST_ROW_ID - GPU_ROWS_MAX
};

typedef struct early_name {
    char name[NAME_BYTES], group[NAME_BYTES];
} early_name;

static const pz_layout fiber_layout =
    PZ_LAYOUT(sizeof(pz_thread_fiber), PZ_SAVED(1, pz_thread_fiber, key),
              PZ_SAVED(2, pz_thread_fiber, since), PZ_SAVED(3, pz_thread_fiber, queued_ticks),
              PZ_SAVED(4, pz_thread_fiber, partner), PZ_SAVED(5, pz_thread_fiber, run_site),
              PZ_SAVED(6, pz_thread_fiber, gathering_depth), PZ_SAVED(7, pz_thread_fiber, is_row),
              PZ_SAVED(8, pz_thread_fiber, is_taken), PZ_SAVED(9, pz_thread_fiber, is_inside));

const pz_layout pz_counts_layout =
    PZ_LAYOUT(sizeof(pz_counts), PZ_SAVED(1, pz_counts, measured),
              PZ_SAVED(2, pz_counts, estimated), PZ_SAVED_ARRAY(3, pz_counts, values, uint64_t));

const pz_layout pz_thread_layout = PZ_LAYOUT(
    sizeof(pz_thread), PZ_SAVED(1, pz_thread, tid), PZ_SAVED(2, pz_thread, id),
    PZ_SAVED_ARRAY(3, pz_thread, tracks, uint32_t), PZ_SAVED(4, pz_thread, end),
    PZ_SAVED(5, pz_thread, depth_unknown), PZ_SAVED(6, pz_thread, has_counts),
    PZ_SAVED(7, pz_thread, stack), PZ_SAVED_STRUCT(8, pz_thread, counts, pz_counts_layout),
    PZ_SAVED(9, pz_thread, state), PZ_SAVED(10, pz_thread, cpu),
    PZ_SAVED(11, pz_thread, state_since), PZ_SAVED(12, pz_thread, merge_ticks),
    PZ_SAVED(13, pz_thread, loss_until), PZ_SAVED(14, pz_thread, hold_lanes),
    PZ_SAVED_STRUCT(30, pz_thread, fiber, fiber_layout), PZ_SAVED(15, pz_thread, first_held),
    PZ_SAVED(16, pz_thread, next_held), PZ_SAVED(17, pz_thread, ticket),
    PZ_SAVED(18, pz_thread, ticket_ticks), PZ_SAVED(19, pz_thread, awaits_ticket),
    PZ_SAVED(20, pz_thread, last_flow));

const pz_layout pz_early_name_layout =
    PZ_LAYOUT(sizeof(early_name), PZ_SAVED_ARRAY(1, early_name, name, char),
              PZ_SAVED_ARRAY(2, early_name, group, char));

pz_thread *pz_threads_edit(pz_stream *stream, uint64_t id)
{
    pz_saved_map *threads = pz_stream_map_of(stream, PZ_MAP_THREADS);
    pz_thread *thread = pz_saved_map_find(threads, PZ_KEY(0, id));
    if (thread)
        pz_saved_map_touch(threads, thread);
    return thread;
}

static uint32_t define_thread(pz_stream *stream, const pz_track_info *info)
{
    stream->parts.ingest->facts->defined_bytes +=
        sizeof *info + strlen(info->name) + strlen(info->group);
    return pz_writer_define_track(pz_stream_writer(stream), info);
}

static uint32_t join_or_define(pz_stream *stream, pz_track_info info, int64_t start,
                               bool is_observed)
{
    info.id = pz_observed_join_thread(stream, (uint64_t)info.tid, start, is_observed);
    if (info.id)
        return is_observed ? info.id : define_thread(stream, &info);
    uint32_t track = define_thread(stream, &info);
    pz_observed_note_thread(stream, (uint64_t)info.tid, start, track, is_observed);
    return track;
}

static pz_thread *keep_thread(pz_stream *stream, uint32_t id, uint64_t tid, uint32_t track)
{
    pz_thread *thread =
        pz_saved_map_put(pz_stream_map_of(stream, PZ_MAP_THREADS), PZ_KEY(0, id), sizeof *thread);
    thread->parts.zones = pz_writer_track(pz_stream_writer(stream), track);
    thread->id = id;
    thread->tid = tid;
    thread->tracks[PZ_KIND_ZONE] = track;
    thread->end = -1;
    thread->state = PZ_SWITCH_UNKNOWN;
    return thread;
}

static pz_thread *begin_thread(pz_stream *stream, const pz_thread_record *record)
{
    pz_saved_map *threads = pz_stream_map_of(stream, PZ_MAP_THREADS);
    if (record->id == 0 || record->id > UINT32_MAX || !pz_ingest_has_room(stream->parts.ingest))
        return NULL;
    pz_track_info info = {.kind = PZ_KIND_ZONE,
                          .process = stream->process,
                          .tid = (int64_t)record->tid,
                          .name = record->name,
                          .group = record->group};
    uint32_t alive =
        pz_saved_map_count(threads) - stream->parts.ended_threads->len - stream->fiber_rows;
    bool is_observed = (record->id & PZ_OBSERVED_THREAD) != 0;
    int64_t start = stream->clock.count ? pz_stream_time(stream, record->ticks) : 0;
    uint32_t track =
        alive < PZ_INGEST_THREADS_MAX ? join_or_define(stream, info, start, is_observed) : 0;
    if (track == 0) {
        pz_ingest_notice(stream->parts.ingest, "there were too many threads; some were left out");
        return NULL;
    }
    return keep_thread(stream, (uint32_t)record->id, record->tid, track);
}

pz_thread *pz_threads_add_fiber_row(pz_stream *stream, const char *name)
{
    uint32_t id = FIRST_ROW_ID + stream->fiber_rows;
    pz_track_info info = {.id = pz_stream_old_fiber_row(stream),
                          .kind = PZ_KIND_ZONE,
                          .process = stream->process,
                          .name = name,
                          .group = "",
                          .owner = PZ_OWNER_FIBER};
    bool fits = stream->fiber_rows < PZ_INGEST_THREADS_MAX && !pz_threads_edit(stream, id) &&
                pz_ingest_has_room(stream->parts.ingest);
    uint32_t track = fits ? define_thread(stream, &info) : 0;
    if (track == 0) {
        pz_ingest_notice(stream->parts.ingest,
                         "there were too many fibers at once; some were left out");
        return NULL;
    }
    stream->fiber_rows++;
    pz_thread *row = keep_thread(stream, id, 0, track);
    row->fiber.is_row = true;
    return row;
}

pz_thread *pz_threads_add_gpu_row(pz_stream *stream, const char *name)
{
    uint32_t id = FIRST_GPU_ROW_ID + stream->gpu_rows;
    pz_track_info info = {.kind = PZ_KIND_ZONE,
                          .process = stream->process,
                          .name = name,
                          .group = "",
                          .owner = PZ_OWNER_DEVICE};
    bool fits = stream->gpu_rows < GPU_ROWS_MAX && !pz_threads_edit(stream, id);
    uint32_t track = fits ? define_thread(stream, &info) : 0;
    stream->gpu_rows += track != 0;
    return track ? keep_thread(stream, id, 0, track) : NULL;
}

pz_thread *pz_threads_need(pz_stream *stream, uint64_t id)
{
    pz_thread *thread = pz_threads_edit(stream, id);
    if (!thread && stream->was_damaged &&
        (thread = begin_thread(stream, &(pz_thread_record){.id = id, .name = "", .group = ""})))
        thread->depth_unknown = true;
    return thread;
}

/* A name that the program gave to a thread before its first event, or to one that has none. */
static early_name *find_early_name(pz_stream *stream, uint64_t id, uint64_t tid)
{
    bool is_observed = (id & PZ_OBSERVED_THREAD) != 0;
    pz_stream *runtime = is_observed ? pz_observed_runtime_of(stream) : stream;
    pz_saved_map *names = runtime ? pz_stream_map_of(runtime, PZ_MAP_EARLY_NAMES) : NULL;
    early_name *found = names ? pz_saved_map_find(names, PZ_KEY(is_observed, tid)) : NULL;
    return found || !names ? found : pz_saved_map_find(names, PZ_KEY(0, tid));
}

static void rename_thread(pz_stream *stream, uint32_t track, const pz_thread_name_record *record)
{
    const pz_track_info *old = pz_catalog_track(pz_stream_catalog(stream), track);
    pz_track_info info = *old;
    info.name = *record->name ? record->name : info.name;
    info.group = *record->group ? record->group : info.group;
    if (old->process == stream->process &&
        (strcmp(info.name, old->name) != 0 || strcmp(info.group, old->group) != 0))
        define_thread(stream, &info);
}

void pz_threads_add(pz_stream *stream, const pz_thread_record *record)
{
    if (pz_threads_edit(stream, record->id))
        return;
    pz_saved_map *early_names = pz_stream_map_of(stream, PZ_MAP_EARLY_NAMES);
    early_name *early = find_early_name(stream, record->id, record->tid);
    pz_thread_record named = *record;
    if (early) {
        named.name = *early->name ? early->name : named.name;
        named.group = *early->group ? early->group : named.group;
    }
    pz_thread *thread = begin_thread(stream, &named);
    if (record->id & PZ_OBSERVED_THREAD)
        return;
    if (thread)
        *(uint32_t *)pz_saved_map_put(pz_stream_map_of(stream, PZ_MAP_TIDS), PZ_KEY(0, record->tid),
                                      sizeof(uint32_t)) = thread->id;
    if (early)
        pz_saved_map_remove(early_names, early);
}

static uint32_t *find_tid(pz_stream *stream, uint64_t tid)
{
    return pz_saved_map_find(pz_stream_map_of(stream, PZ_MAP_TIDS), PZ_KEY(0, tid));
}

void pz_threads_rename(pz_stream *stream, const pz_thread_name_record *record)
{
    if (!pz_ingest_has_room(stream->parts.ingest))
        return;
    const uint32_t *live = record->id ? NULL : find_tid(stream, record->tid);
    const pz_thread *thread = pz_threads_edit(stream, live ? *live : record->id);
    if (thread && pz_thread_is_observed(thread) &&
        (pz_observed_thread_is_marked(stream, thread->tid) ||
         find_early_name(stream, thread->id, thread->tid)))
        return;
    if (thread) {
        rename_thread(stream, thread->tracks[PZ_KIND_ZONE], record);
    } else if (record->id == 0 || record->id == PZ_OBSERVED_THREAD) {
        if (!pz_observed_thread_is_marked(stream, record->tid))
            rename_thread(stream,
                          pz_observed_thread_of(stream->parts.ingest, record->tid, INT64_MAX),
                          record);
        early_name *early = pz_saved_map_put(pz_stream_map_of(stream, PZ_MAP_EARLY_NAMES),
                                             PZ_KEY(record->id != 0, record->tid), sizeof *early);
        if (*record->name)
            g_strlcpy(early->name, record->name, sizeof early->name);
        if (*record->group)
            g_strlcpy(early->group, record->group, sizeof early->group);
    }
}

void pz_threads_end(pz_stream *stream, const pz_ending_record *record)
{
    pz_thread *thread = pz_threads_edit(stream, record->id);
    if (!thread || thread->end >= 0 || thread->fiber.is_row)
        return;
    pz_fiber_queue_leave(stream, thread, PZ_FIBER_ENDS_PREVIOUS, record->ticks);
    thread->end = pz_stream_time(stream, record->ticks);
    g_ptr_array_add(stream->parts.ended_threads, thread);
    early_name *early = find_early_name(stream, thread->id, thread->tid);
    if (early && pz_saved_map_key_of(early).scope != 0)
        pz_saved_map_remove(pz_stream_map_of(pz_observed_runtime_of(stream), PZ_MAP_EARLY_NAMES),
                            early);
    uint32_t *live = find_tid(stream, thread->tid);
    if (live && *live == thread->id)
        pz_saved_map_remove(pz_stream_map_of(stream, PZ_MAP_TIDS), live);
    /* An observer sends no watermarks, and nothing after a thread's end. */
    if (stream->is_observed)
        stream->watermark_ticks = MAX(stream->watermark_ticks, record->ticks);
    if (!pz_thread_is_held(thread) && !pz_thread_is_observed(thread))
        pz_track_close(thread->parts.zones, thread->end);
}

static void leave_state(pz_stream *stream, pz_thread *thread, int64_t time)
{
    static const char *const names[] = {[PZ_SWITCH_RUNNING] = PZ_STATE_RUNNING,
                                        [PZ_SWITCH_BLOCKED] = PZ_STATE_BLOCKED,
                                        [PZ_SWITCH_PREEMPTED] = PZ_STATE_PREEMPTED};
    if (thread->state >= G_N_ELEMENTS(names) || time <= thread->state_since ||
        (thread->id & PZ_OBSERVED_THREAD &&
         !pz_observed_wants_states(stream, thread->state_since, time)))
        return;
    uint32_t *site = &stream->state_sites[thread->state];
    if (*site == 0)
        *site = pz_stream_kind_site(stream, PZ_KIND_THREAD_STATE, names[thread->state], "")->id;
    for (int64_t from = thread->state_since, until; from < time; from = until) {
        pz_track *track = pz_thread_track_at(stream, thread, PZ_KIND_THREAD_STATE, from, &until);
        pz_track_add(track, pz_catalog_site(pz_stream_catalog(stream), *site), from,
                     MIN(time, until), 0, 0, &(pz_value){.uint = thread->cpu}, NULL);
    }
}

void pz_threads_switch(pz_stream *stream, const pz_switches_record *record)
{
    pz_thread *thread = stream->clock.count ? pz_threads_edit(stream, record->thread) : NULL;
    pz_switch_entry entry;
    if (record->thread == 0 && record->entries.bytes == 0)
        pz_observed_decline_states(stream);
    if (record->thread == 0 && record->entries.bytes >= sizeof entry) {
        memcpy(&entry, record->entries.data, sizeof entry);
        stream->switch_horizon = pz_clock_from_monotonic(&stream->clock, entry.monotonic_ns);
    }
    for (size_t at = 0; thread && at + sizeof entry <= record->entries.bytes; at += sizeof entry) {
        memcpy(&entry, record->entries.data + at, sizeof entry);
        if (entry.state == thread->state && entry.cpu == thread->cpu)
            continue;
        int64_t time = pz_clock_from_monotonic(&stream->clock, entry.monotonic_ns);
        leave_state(stream, thread, time);
        thread->state = entry.state;
        thread->cpu = entry.cpu;
        thread->state_since = MAX(thread->state_since, time);
    }
}

void pz_threads_lose_track(pz_stream *stream)
{
    pz_saved_map *map = pz_stream_map_of(stream, PZ_MAP_THREADS);
    pz_fiber_queue_apply(stream, UINT64_MAX);
    g_autoptr(GPtrArray) threads = pz_saved_map_list(map);
    for (guint i = 0; i < threads->len; i++) {
        pz_thread *thread = threads->pdata[i];
        pz_saved_map_touch(map, thread);
        pz_fiber_queue_leave(stream, thread, PZ_FIBER_IS_LATE, 0);
        if (!pz_thread_is_observed(thread))
            pz_thread_unwind(stream, thread, 0, thread->parts.zones->last_time);
        thread->depth_unknown = true;
        thread->has_counts = false;
        thread->stack = 0;
        thread->state = PZ_SWITCH_UNKNOWN;
    }
}

static void close_tracks(pz_stream *stream, const pz_thread *thread, int64_t end)
{
    for (size_t kind = 0; kind < PZ_KIND_COUNT; kind++) {
        if (thread->tracks[kind] && !(kind == PZ_KIND_ZONE && pz_thread_is_observed(thread)))
            pz_track_close(pz_writer_track(pz_stream_writer(stream), thread->tracks[kind]), end);
    }
}

static void close_thread(pz_stream *stream, pz_thread *thread)
{
    int64_t end = thread->end >= 0 ? thread->end : stream->latest;
    /* A process that did not stop in good order took its last context switches with it. */
    bool all_sent = !stream->ending || stream->stopped || thread->end >= 0;
    leave_state(stream, thread, all_sent ? end : MIN(end, stream->switch_horizon));
    close_tracks(stream, thread, end);
}

void pz_threads_move(pz_stream *stream, uint32_t process, int64_t time)
{
    pz_saved_map *map = pz_stream_map_of(stream, PZ_MAP_THREADS);
    g_autoptr(GPtrArray) threads = pz_saved_map_list(map);
    stream->process = process;
    for (guint i = 0; i < threads->len; i++) {
        pz_thread *thread = threads->pdata[i];
        if (thread->end >= 0)
            continue;
        pz_track_info info =
            *pz_catalog_track(pz_stream_catalog(stream), thread->tracks[PZ_KIND_ZONE]);
        info.process = process;
        info.id = 0;
        close_tracks(stream, thread, time);
        memset(thread->tracks, 0, sizeof thread->tracks);
        thread->tracks[PZ_KIND_ZONE] = define_thread(stream, &info);
        pz_observed_note_sequel(stream, thread->tid, time, thread->tracks[PZ_KIND_ZONE]);
        thread->parts.zones =
            pz_writer_track(pz_stream_writer(stream), thread->tracks[PZ_KIND_ZONE]);
        pz_saved_map_touch(map, thread);
    }
}

void pz_threads_retire(pz_stream *stream)
{
    GPtrArray *ended = stream->parts.ended_threads;
    if (ended->len == 0)
        return;
    int64_t merged = pz_stream_time(stream, stream->merged_ticks);
    guint kept = 0;
    for (guint i = 0; i < ended->len; i++) {
        pz_thread *thread = ended->pdata[i];
        if (thread->end + LINGER_NS > merged || pz_thread_is_held(thread)) {
            ended->pdata[kept++] = thread;
            continue;
        }
        close_thread(stream, thread);
        pz_saved_map_remove(pz_stream_map_of(stream, PZ_MAP_THREADS), thread);
    }
    g_ptr_array_set_size(ended, (int)kept);
}

void pz_threads_finish(pz_stream *stream)
{
    g_autoptr(GPtrArray) threads = pz_saved_map_list(pz_stream_map_of(stream, PZ_MAP_THREADS));
    for (guint i = 0; i < threads->len; i++)
        close_thread(stream, threads->pdata[i]);
}

static void reserve_open_zones(pz_thread_parts *parts, uint32_t depth)
{
    if (depth <= parts->open_capacity || parts->open_capacity == PZ_DEPTH_MAX)
        return;
    parts->open_capacity = MIN(2 * (uint64_t)depth + 14, PZ_DEPTH_MAX);
    parts->open = g_renew(pz_zone_reference, parts->open, parts->open_capacity);
}

static void restore_open_zones(pz_thread_parts *parts)
{
    reserve_open_zones(parts, parts->zones->depth);
    pz_track_open_zones(parts->zones, parts->open, parts->open_capacity);
}

void pz_threads_restore(pz_stream *stream)
{
    g_autoptr(GPtrArray) threads = pz_saved_map_list(pz_stream_map_of(stream, PZ_MAP_THREADS));
    for (guint i = 0; i < threads->len; i++) {
        pz_thread *thread = threads->pdata[i];
        thread->parts.zones =
            pz_writer_track(pz_stream_writer(stream), thread->tracks[PZ_KIND_ZONE]);
        restore_open_zones(&thread->parts);
        if (thread->end >= 0)
            g_ptr_array_add(stream->parts.ended_threads, thread);
        if (pz_thread_is_held(thread))
            g_ptr_array_add(stream->parts.held_threads, thread);
    }
}

void pz_thread_release(void *thread)
{
    g_free(((pz_thread *)thread)->parts.open);
}

static uint32_t need_track(pz_stream *stream, uint32_t thread, pz_kind kind)
{
    const pz_track_info *owner = pz_catalog_track(pz_stream_catalog(stream), thread);
    pz_track_info info = {
        .kind = kind, .process = owner->process, .thread = thread, .tid = owner->tid};
    uint32_t track = pz_catalog_thread_track(pz_stream_catalog(stream), thread, kind);
    return track ? track : pz_writer_define_track(pz_stream_writer(stream), &info);
}

pz_track *pz_thread_track(pz_stream *stream, pz_thread *thread, pz_kind kind)
{
    if (thread->tracks[kind] == 0)
        thread->tracks[kind] = need_track(stream, thread->tracks[PZ_KIND_ZONE], kind);
    return pz_writer_track(pz_stream_writer(stream), thread->tracks[kind]);
}

pz_track *pz_thread_track_at(pz_stream *stream, pz_thread *thread, pz_kind kind, int64_t time,
                             int64_t *until)
{
    uint32_t now = thread->tracks[PZ_KIND_ZONE];
    uint32_t then = pz_observed_thread_then(stream->parts.ingest, thread->tid, now, time, until);
    if (then == now)
        return pz_thread_track(stream, thread, kind);
    return pz_writer_track(pz_stream_writer(stream), need_track(stream, then, kind));
}

void pz_thread_begin_zone(pz_thread *thread, const pz_site_info *site, int64_t time,
                          const pz_value *values)
{
    uint32_t depth = thread->parts.zones->depth;
    reserve_open_zones(&thread->parts, depth + 1);
    uint32_t words_at = pz_track_next_words_at(thread->parts.zones);
    int64_t id = pz_track_begin(thread->parts.zones, site, time, values);
    if (depth < thread->parts.open_capacity)
        thread->parts.open[depth] = (pz_zone_reference){id, site->id, words_at};
}

void pz_thread_end_zone(pz_stream *stream, pz_thread *thread, int64_t time, uint16_t flags)
{
    pz_track *zones = thread->parts.zones;
    if (zones->depth > 0 && zones->depth <= thread->fiber.gathering_depth)
        pz_suspended_settle(stream, thread);
    pz_track_end(zones, time, flags, thread->has_counts && !flags ? &thread->counts : NULL);
    thread->has_counts = false;
}

void pz_thread_unwind(pz_stream *stream, pz_thread *thread, uint32_t depth, int64_t time)
{
    /* With zones hidden below ours, any of ours may be deeper than `depth`. */
    uint32_t kept = thread->depth_unknown ? 0 : depth;
    while (thread->parts.zones->depth > kept)
        pz_thread_end_zone(stream, thread, time, PZ_SPAN_INCOMPLETE);
    if (depth == 0)
        thread->depth_unknown = false;
}

pz_zone_reference pz_thread_innermost(const pz_thread *thread)
{
    uint32_t depth = MIN(thread->parts.zones->depth, thread->parts.open_capacity);
    return depth > 0 ? thread->parts.open[depth - 1] : (pz_zone_reference){0};
}
