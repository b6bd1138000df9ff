/* SPDX-License-Identifier: MIT */
/* The tracks of series, and plot points. */
#include "ingest/kinds/series.h"

const pz_layout pz_series_layout =
    PZ_LAYOUT(sizeof(pz_series), PZ_SAVED(1, pz_series, track),
              PZ_SAVED(2, pz_series, live_bytes_site), PZ_SAVED(3, pz_series, live_bytes),
              PZ_SAVED(4, pz_series, frame_marks), PZ_SAVED(5, pz_series, last_mark),
              PZ_SAVED(6, pz_series, budget_ns), PZ_SAVED(7, pz_series, frame_site),
              PZ_SAVED(8, pz_series, last_op), PZ_SAVED(9, pz_series, frame_thread));

pz_series *pz_series_edit(pz_stream *stream, const pz_site_info *site)
{
    pz_series *series = pz_saved_map_put(pz_stream_map_of(stream, PZ_MAP_SERIES),
                                         PZ_KEY(0, site->id), sizeof *series);
    if (series->track == 0 && site->id != 0)
        pz_stream_track(stream, &series->track, site->kind, site->name, site->group);
    return series;
}

void pz_series_plot(pz_stream *stream, uint32_t site, int64_t time, double value)
{
    const pz_site_info *info = pz_catalog_site(pz_stream_catalog(stream), site);
    pz_track_add(pz_writer_track(pz_stream_writer(stream), pz_series_edit(stream, info)->track),
                 info, time, time, 0, 0, &(pz_value){.real = value}, NULL);
}

void pz_series_finish(pz_stream *stream)
{
    g_autoptr(GPtrArray) all = pz_saved_map_list(pz_stream_map_of(stream, PZ_MAP_SERIES));
    for (guint i = 0; i < all->len; i++) {
        const pz_series *series = all->pdata[i];
        if (series->track)
            pz_track_close(pz_writer_track(pz_stream_writer(stream), series->track),
                           stream->latest);
    }
}
