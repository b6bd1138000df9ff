/* SPDX-License-Identifier: MIT */
/* The event's site gives the kind, and the kind's description gives the track. */
#include "ingest/kinds/plain.h"

#include "ingest/kinds/series.h"
#include "ingest/names/sites.h"

static pz_track *track_for(pz_stream *stream, pz_thread *thread, const pz_kind_info *kind,
                           const pz_site_info *site)
{
    return kind->owner == PZ_OWNER_PROCESS
               ? pz_writer_track(pz_stream_writer(stream), pz_series_edit(stream, site)->track)
               : pz_thread_track(stream, thread, kind->id);
}

bool pz_plain_add(pz_stream *stream, pz_thread *thread, const pz_wire_event *event, int64_t time)
{
    bool is_message = event->op == PZ_OP_MESSAGE;
    pz_bytes data = event->data;
    uint32_t id;
    uint64_t start_ticks = 0;
    if (!pz_bytes_take(&data, &id, sizeof id) ||
        (!is_message && !pz_bytes_take(&data, &start_ticks, sizeof start_ticks)))
        return false;
    pz_stream_site *source = pz_sites_need(stream, id);
    pz_value values[PZ_FORMAT_MAX_PARAMETERS + 1];
    if (!pz_site_read_values(source, data, values))
        return false;
    values[source->value_count].integer = pz_thread_innermost(thread).id;

    const pz_site_info *site =
        pz_stream_site_define(stream, source, is_message ? PZ_USE_MESSAGE : PZ_USE_PLAIN, true);
    if (!site->id) {
        pz_ingest_lose(stream->parts.ingest, 1);
        return true;
    }
    const pz_kind_info *kind = pz_catalog_kind(pz_stream_catalog(stream), site->kind);
    int64_t start = kind->shape == PZ_FLAT_SPANS && start_ticks
                        ? pz_stream_time(stream, pz_clock_unwrap(&stream->clock, start_ticks))
                        : time;
    pz_track_add(track_for(stream, thread, kind, site), site, MIN(start, time), time, 0, 0, values,
                 NULL);
    return true;
}
