/* SPDX-License-Identifier: MIT */
/* Zones that were open get their true begins, and the time of the children that are gone. */
#include "ingest/kinds/window.h"

#include "base/units.h"
#include "ingest/events.h"
#include "ingest/kinds/fibers.h"
#include "ingest/kinds/gaps.h"
#include "ingest/kinds/suspended_zones.h"
#include "store/properties.h"

void pz_window_begin(pz_stream *stream, const pz_window_record *record)
{
    int64_t time = pz_stream_time(stream, record->ticks);
    pz_gaps_overwritten(stream, stream->clock.count ? stream->clock.samples[0].time : 0, time);
    pz_ingest_notice(stream->parts.ingest,
                     "this is a snapshot: it lacks the first %s of the recording, apart from what "
                     "was still open then",
                     pz_format_duration((double)time).text);
    g_autofree char *from = g_strdup_printf("%" G_GINT64_FORMAT, time);
    if (!*pz_catalog_property(pz_stream_catalog(stream), PZ_PROPERTY_SNAPSHOT_FROM))
        pz_writer_set_property(pz_stream_writer(stream), PZ_PROPERTY_SNAPSHOT_FROM, from);

    g_autoptr(GPtrArray) threads = pz_saved_map_list(pz_stream_map_of(stream, PZ_MAP_THREADS));
    for (guint i = 0; record->hides_zones && i < threads->len; i++)
        pz_threads_edit(stream, ((pz_thread *)threads->pdata[i])->id)->depth_unknown = true;
}

bool pz_window_open_zones(pz_stream *stream, const pz_open_zones_record *record)
{
    pz_thread *thread = pz_threads_edit(stream, record->events.thread);
    if (thread && (thread->fiber.is_row || pz_thread_is_held(thread)))
        return false;
    if (record->flags & PZ_OPEN_ZONES_OF_FIBER)
        thread = pz_fibers_resume(stream, thread, record->fiber, record->name,
                                  pz_stream_time(stream, record->since_ticks));
    if (!thread || !pz_clock_is_set(&stream->clock))
        return true;

    pz_event_decoder decoder = pz_event_decoder_of(&record->events);
    pz_events_run(stream, thread, &decoder);
    thread->depth_unknown |= (record->flags & PZ_OPEN_ZONES_HIDE_SOME) != 0;
    return !decoder.damaged && !thread->awaits_ticket;
}

bool pz_window_add_earlier(pz_stream *stream, pz_thread *thread, const pz_wire_event *event)
{
    pz_bytes data = event->data;
    pz_earlier_data earlier;
    if (!pz_bytes_take(&data, &earlier, sizeof earlier))
        return false;

    int64_t start = pz_stream_time(stream, event->ticks);
    pz_track_add_child_time(thread->parts.zones,
                            pz_stream_time(stream, event->ticks + earlier.child_ticks) - start);
    int64_t suspended = pz_stream_time(stream, event->ticks + earlier.suspended_ticks) - start;
    if (thread->fiber.is_row && thread->parts.zones->depth > 0 && suspended > 0) {
        pz_suspended_add_time(stream, thread, suspended);
        /* The counters of the runs before the window are gone, so the zone's are not measured. */
        thread->counts.measured = 0;
        pz_suspended_add_counts(stream, thread, thread->parts.zones->depth);
    }
    return true;
}
