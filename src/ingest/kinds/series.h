/* SPDX-License-Identifier: MIT */
/* Plots, series of frames and pools: what has one track in a process for each name. */
#ifndef PZ_INGEST_KINDS_SERIES_H
#define PZ_INGEST_KINDS_SERIES_H

#include "ingest/state/state.h"
#include "store/made_names.h"

typedef struct pz_series {
    uint32_t track;
    uint32_t live_bytes_site; /* a pool's plot */
    uint64_t live_bytes;
    /* The rest is for frames. */
    uint64_t frame_marks; /* the number of the latest to begin */
    int64_t last_mark;
    uint64_t budget_ns;
    uint32_t frame_site, frame_thread, last_op;
} pz_series;

/** The series of one of the trace's sites, touched, with its track defined. */
pz_series *pz_series_edit(pz_stream *stream, const pz_site_info *site);

void pz_series_plot(pz_stream *stream, uint32_t site, int64_t time, double value);
void pz_series_finish(pz_stream *stream);

#endif
