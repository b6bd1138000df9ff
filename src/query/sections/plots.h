/* SPDX-License-Identifier: MIT */
/* Plots, from their summaries. A plot keeps its value from one point to the next. */
#ifndef PZ_QUERY_SECTIONS_PLOTS_H
#define PZ_QUERY_SECTIONS_PLOTS_H

#include "query/sections/sections.h"

typedef struct pz_plot_summary {
    const pz_track_info *track;
    uint64_t points;
    double min, max, mean; /* of the finite points in the range; NaN if there are none */
    double before, last;   /* its values as the range begins and ends; NaN before its first point */
    int64_t last_time;     /* of the point that gave `last`, or PZ_TIME_UNKNOWN */
} pz_plot_summary;

pz_status pz_plot_summarise(pz_trace *trace, const pz_selection *range, uint32_t track,
                            pz_plot_summary *out, pz_error *err);

#define PZ_TIME_UNKNOWN INT64_MIN

/** When the plot first reached the summary's `max`; unknown if retention has dropped that point. */
pz_status pz_plot_peak_time(pz_trace *trace, const pz_selection *range,
                            const pz_plot_summary *summary, int64_t *time, pz_error *err);

/** The plots of one group, "" being the user's; as pz_plot_summary, for g_array_unref(). */
pz_status pz_plots_query(pz_trace *trace, const pz_selection *zones, const char *group,
                         GArray **plots, pz_error *err);

#endif
