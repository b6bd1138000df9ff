/* SPDX-License-Identifier: MIT */
/* Gaps: dropped events, pauses and damage. */
#include "ingest/kinds/gaps.h"

#include "ingest/kinds/late_counters.h"
#include "ingest/merge.h"
#include "store/made_names.h"

static void add_gap(pz_stream *stream, pz_thread *thread, const char *cause, int64_t from,
                    int64_t to, uint64_t count)
{
    pz_track *track = thread ? pz_thread_track(stream, thread, PZ_KIND_GAP)
                             : pz_stream_track(stream, &stream->gap_track, PZ_KIND_GAP, "gaps", "");
    pz_track_add(track, pz_stream_kind_site(stream, PZ_KIND_GAP, cause, ""), MIN(from, to), to, 0,
                 0, &(pz_value){.uint = count}, NULL);
    pz_ingest_lose(stream->parts.ingest, count);
}

/* Tells the merged kinds, at their own time `ticks`, that events may be missing until `until`. */
static void queue_loss(pz_stream *stream, pz_thread *thread, uint64_t ticks, int64_t until)
{
    pz_merge_add(stream, thread,
                 &(pz_merged_event){.op = PZ_MERGED_LOSS_BEGINS, .ticks = ticks, .time = until});
}

void pz_gaps_drop(pz_stream *stream, pz_thread *thread, const pz_gap_data *gap)
{
    int64_t from = pz_stream_time(stream, gap->from_ticks);
    int64_t to = pz_stream_time(stream, gap->to_ticks);
    if (gap->lowest_depth != PZ_GAP_SAME_DEPTH)
        pz_thread_unwind(stream, thread, gap->lowest_depth, from);
    add_gap(stream, thread, PZ_GAP_DROPPED, from, to, gap->zones + gap->others);
    if (gap->others > 0)
        queue_loss(stream, thread, gap->from_ticks, to);
}

void pz_gaps_loss(pz_stream *stream, const pz_loss_record *record)
{
    int64_t time = pz_stream_time(stream, record->ticks);
    add_gap(stream, NULL, PZ_GAP_DROPPED, time, time, record->zones + record->others);
    if (record->others > 0)
        queue_loss(stream, NULL, record->ticks, time);
}

void pz_gaps_overwritten(pz_stream *stream, int64_t from, int64_t to)
{
    add_gap(stream, NULL, PZ_GAP_OVERWRITTEN, from, to, 0);
}

static void end_gap(pz_stream *stream, int64_t *since, const char *cause, int64_t time)
{
    if (*since >= 0)
        add_gap(stream, NULL, cause, *since, time, 0);
    *since = -1;
}

void pz_gaps_pause(pz_stream *stream, const pz_pause_record *record)
{
    int64_t time = pz_stream_time(stream, record->ticks);
    if (!record->paused)
        end_gap(stream, &stream->paused_since, PZ_GAP_PAUSED, time);
    else if (stream->paused_since < 0)
        stream->paused_since = time;
    queue_loss(stream, NULL, record->ticks, time);
}

void pz_gaps_damage(pz_stream *stream)
{
    pz_ingest_notice(stream->parts.ingest,
                     "part of the stream is missing, with an unknown number of events");
    stream->was_damaged = true;
    if (stream->damaged_since < 0) {
        stream->damaged_since = pz_stream_time(stream, stream->watermark_ticks);
        queue_loss(stream, NULL, stream->watermark_ticks, INT64_MAX);
    }
    pz_late_give_up(stream);
    pz_threads_lose_track(stream);
}

void pz_gaps_recover(pz_stream *stream, uint64_t watermark_ticks)
{
    if (stream->damaged_since < 0)
        return;
    int64_t time = pz_stream_time(stream, watermark_ticks);
    end_gap(stream, &stream->damaged_since, PZ_GAP_DAMAGED, time);
    pz_merge_add(
        stream, NULL,
        &(pz_merged_event){.op = PZ_MERGED_LOSS_ENDS, .ticks = watermark_ticks, .time = time});
}

void pz_gaps_finish(pz_stream *stream)
{
    end_gap(stream, &stream->paused_since, PZ_GAP_PAUSED, stream->latest);
    end_gap(stream, &stream->damaged_since, PZ_GAP_DAMAGED, stream->latest);
    if (stream->gap_track)
        pz_track_close(pz_writer_track(pz_stream_writer(stream), stream->gap_track),
                       stream->latest);
}
