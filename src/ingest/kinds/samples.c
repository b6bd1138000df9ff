/* SPDX-License-Identifier: MIT */
/* A sample is a point on its thread's track, at a site that is named for its mode. */
#include "ingest/kinds/samples.h"

#include "ingest/names/naming.h"
#include "ingest/observed.h"
#include "ingest/threads.h"

void pz_samples_add(pz_stream *stream, const pz_sample_record *record)
{
    pz_thread *thread = stream->clock.count ? pz_threads_edit(stream, record->thread) : NULL;
    int64_t time = pz_clock_from_monotonic(&stream->clock, record->monotonic_ns);
    if (!thread || pz_observed_is_paused(stream, time))
        return;

    pz_value values[] = {{.uint = MIN(record->weight_ns, UINT32_MAX)},
                         {.uint = pz_naming_observed_stack(stream, record->frames, time)}};
    pz_site_info site = pz_kind_site(pz_catalog_kind(pz_stream_catalog(stream), PZ_KIND_SAMPLE),
                                     pz_sample_mode_name(record->mode));
    site.parameter_count = G_N_ELEMENTS(values);
    pz_track_add(pz_thread_track_at(stream, thread, PZ_KIND_SAMPLE, time, &(int64_t){0}),
                 pz_ingest_define_site(stream->parts.ingest, &site), time, time, 0, 0, values,
                 NULL);
    stream->parts.ingest->facts->totals.samples++;
    stream->latest = MAX(stream->latest, time);
}
