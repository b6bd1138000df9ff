/* SPDX-License-Identifier: MIT */
/* The life of an ingest and of its streams. */
#include "ingest/ingest.h"

#include <inttypes.h>

#include "ingest/kinds/async.h"
#include "ingest/kinds/fiber_queue.h"
#include "ingest/kinds/fibers.h"
#include "ingest/kinds/frames.h"
#include "ingest/kinds/gaps.h"
#include "ingest/kinds/late_counters.h"
#include "ingest/kinds/locks.h"
#include "ingest/kinds/memory.h"
#include "ingest/kinds/series.h"
#include "ingest/names/modules.h"
#include "ingest/names/naming.h"
#include "ingest/records.h"
#include "ingest/state/journal.h"

pz_status pz_ingest_open(pz_writer *writer, const pz_ingest_options *options, pz_ingest **out,
                         pz_error *err)
{
    g_autoptr(pz_ingest) ingest = g_new0(pz_ingest, 1);
    ingest->writer = writer;
    if (options)
        ingest->options = *options;
    if (ingest->options.memory_bytes == 0)
        ingest->options.memory_bytes = PZ_INGEST_MEMORY_DEFAULT_BYTES;
    ingest->options.symbol_store = ingest->symbol_store = g_strdup(ingest->options.symbol_store);
    for (size_t i = 0; i < PZ_TRACE_MAPS; i++)
        ingest->maps[i] = (pz_saved_map){&ingest->account, pz_trace_layouts[i]};
    ingest->maps[PZ_MAP_STREAMS].transient_bytes = sizeof(pz_stream_parts);
    ingest->maps[PZ_MAP_STREAMS].release = pz_stream_release;

    pz_ingest_index_old_tracks(ingest);
    PZ_TRY(pz_journal_load(ingest, err));
    ingest->facts =
        pz_saved_map_put(&ingest->maps[PZ_MAP_FACTS], PZ_KEY(0, 0), sizeof *ingest->facts);
    if (ingest->options.resumable)
        pz_writer_set_journal(writer, pz_journal_write, ingest);
    pz_naming_retry(ingest);
    *out = g_steal_pointer(&ingest);
    return PZ_OK;
}

void pz_ingest_free(pz_ingest *ingest)
{
    if (!ingest)
        return;
    pz_module_files_close(ingest);
    for (size_t i = 0; i < PZ_TRACE_MAPS; i++)
        pz_saved_map_clear(&ingest->maps[i]);
    g_hash_table_unref(ingest->old_tracks);
    g_free(ingest->symbol_store);
    g_free(ingest);
}

static pz_stream *find_stream(const pz_ingest *ingest, uint64_t id)
{
    return pz_saved_map_find(&ingest->maps[PZ_MAP_STREAMS], PZ_KEY(0, id));
}

pz_stream_status pz_ingest_stream(const pz_ingest *ingest, uint64_t stream)
{
    const pz_stream *open = find_stream(ingest, stream);
    if (open)
        return (pz_stream_status){true, false, open->paused_since >= 0, open->next_sequence};
    const uint64_t *next =
        pz_saved_map_find(&ingest->maps[PZ_MAP_ENDED_STREAMS], PZ_KEY(0, stream));
    return next ? (pz_stream_status){true, true, false, *next} : (pz_stream_status){0};
}

pz_ingest_totals pz_ingest_count(const pz_ingest *ingest)
{
    pz_ingest_totals totals = ingest->facts->totals;
    totals.open_streams = pz_saved_map_count(&ingest->maps[PZ_MAP_STREAMS]);
    return totals;
}

static void end_stream(pz_stream *stream)
{
    pz_ingest *ingest = stream->parts.ingest;
    stream->ending = true;
    pz_late_release(stream);
    pz_fiber_queue_apply(stream, UINT64_MAX);
    pz_fibers_finish(stream);
    pz_gaps_finish(stream);
    pz_merge_up_to(stream, UINT64_MAX);
    pz_locks_finish(stream);
    pz_memory_finish(stream);
    pz_async_finish(stream);
    pz_frames_finish(stream);
    pz_series_finish(stream);
    pz_threads_finish(stream);

    uint64_t *next = pz_saved_map_put(&ingest->maps[PZ_MAP_ENDED_STREAMS],
                                      pz_saved_map_key_of(stream), sizeof *next);
    *next = stream->next_sequence;
    pz_saved_map_remove(&ingest->maps[PZ_MAP_STREAMS], stream);
}

/* A process that is killed or calls _exit never ends its stream, and must not keep others out. */
static void end_most_silent_stream(pz_ingest *ingest)
{
    g_autoptr(GPtrArray) streams = pz_saved_map_list(&ingest->maps[PZ_MAP_STREAMS]);
    pz_stream *most_silent = streams->pdata[0];
    int64_t now = 0;
    for (guint i = 0; i < streams->len; i++) {
        pz_stream *stream = streams->pdata[i];
        now = MAX(now, stream->latest);
        most_silent = stream->latest < most_silent->latest ? stream : most_silent;
    }
    if (now - most_silent->latest >= PZ_INGEST_SILENCE_SECONDS * INT64_C(1000000000))
        end_stream(most_silent);
}

static pz_stream *begin_stream(pz_ingest *ingest, uint64_t id)
{
    pz_saved_map *streams = &ingest->maps[PZ_MAP_STREAMS];
    if (pz_saved_map_count(streams) >= PZ_INGEST_STREAMS_MAX)
        end_most_silent_stream(ingest);
    if (pz_saved_map_count(streams) >= PZ_INGEST_STREAMS_MAX || !pz_ingest_has_room(ingest))
        return NULL;
    pz_stream *stream = pz_saved_map_put(streams, PZ_KEY(0, id), sizeof *stream);
    pz_stream_equip(ingest, stream);
    stream->paused_since = stream->damaged_since = -1;
    ingest->facts->totals.streams++;
    return stream;
}

static bool apply_records(pz_stream *stream, pz_bytes payload)
{
    pz_record record;
    while (!stream->ending && pz_record_next(&payload, &record)) {
        uint64_t *ticks = pz_record_ticks(&record);
        if (ticks)
            *ticks = pz_clock_unwrap(&stream->clock, *ticks);
        if (!pz_records_apply(stream, &record))
            return false;
    }
    return stream->ending || payload.bytes == 0;
}

pz_status pz_ingest_feed(pz_ingest *ingest, uint64_t id, uint64_t sequence, pz_bytes payload,
                         pz_error *err)
{
    pz_stream_status status = pz_ingest_stream(ingest, id);
    if (sequence < status.next_sequence)
        return PZ_OK;
    if (status.ended)
        return pz_fail(err, PZ_ERR_STATE, "stream %016" PRIx64 " has already ended", id);
    pz_stream *stream = status.known ? find_stream(ingest, id) : begin_stream(ingest, id);
    if (!stream) {
        pz_ingest_notice(ingest, "a process was left out: too many were running at once");
        return pz_fail(err, PZ_ERR_LIMIT, "too many processes are running at once");
    }
    pz_saved_map_touch(&ingest->maps[PZ_MAP_STREAMS], stream);
    stream->parts.unsaved = true;

    if (sequence > stream->next_sequence)
        pz_gaps_damage(stream);
    stream->next_sequence = sequence + 1;
    bool sound = apply_records(stream, payload);
    if (!sound)
        pz_gaps_damage(stream);

    if (stream->ending) {
        end_stream(stream);
    } else {
        pz_late_release(stream);
        pz_fiber_queue_apply(stream, pz_late_watermark(stream));
        uint64_t merged_before = stream->merged_ticks;
        pz_merge_up_to(stream, pz_late_watermark(stream));
        pz_locks_show_waits(stream, merged_before);
        pz_threads_retire(stream);
    }
    return sound
               ? PZ_OK
               : pz_fail(err, PZ_ERR_FORMAT, "frame %" PRIu64 " has a malformed record", sequence);
}

void pz_ingest_end_stream(pz_ingest *ingest, uint64_t stream)
{
    pz_stream *open = find_stream(ingest, stream);
    if (open)
        end_stream(open);
}

pz_status pz_ingest_finish(pz_ingest *ingest, pz_error *err)
{
    g_autoptr(GPtrArray) streams = pz_saved_map_list(&ingest->maps[PZ_MAP_STREAMS]);
    for (guint i = 0; i < streams->len; i++)
        end_stream(streams->pdata[i]);
    pz_module_files_close(ingest);
    return pz_writer_finish(ingest->writer, err);
}

pz_status pz_ingest_finish_for_now(pz_ingest *ingest, pz_error *err)
{
    pz_writer_set_state(ingest->writer, PZ_TRACE_LOST);
    PZ_TRY(pz_writer_set_resume_point(ingest->writer, err));
    return pz_ingest_finish(ingest, err);
}

void pz_ingest_take_symbols(pz_ingest *ingest, uint64_t file, pz_symbols *symbols)
{
    pz_module_files_take_back(ingest, file, symbols);
    pz_naming_retry(ingest);
}

void pz_ingest_symbols_arrived(pz_ingest *ingest, pz_bytes build_id)
{
    pz_build_id id = pz_build_id_of(build_id.data, build_id.bytes);
    if (pz_module_files_look_again(ingest, &id))
        pz_naming_retry(ingest);
}
