/* SPDX-License-Identifier: MIT */
/* Summaries of plots. */
#include "query/sections/plots.h"

#include <math.h>
#include <string.h>

#include "store/properties.h"
#include "store/read/scan.h"
#include "store/read/totals.h"
#include "store/span.h"

static pz_status add_up(pz_trace *trace, const pz_selection *selection, pz_plot_summary *out,
                        pz_coverage *coverage, pz_error *err)
{
    g_auto(pz_site_totals) table = {0};
    PZ_TRY(pz_trace_totals(trace, selection, &table, coverage, err));
    uint64_t finite = 0;
    double sum = 0;
    out->points = 0;
    out->min = out->max = NAN;
    for (uint32_t i = 0; i < table.count; i++) {
        const pz_totals *row = &table.rows[i];
        out->points += row->count;
        if (row->value_count > 0) {
            finite += row->value_count;
            sum += row->value_sum;
            out->min = fmin(out->min, row->value_min);
            out->max = fmax(out->max, row->value_max);
        }
    }
    out->mean = finite ? sum / (double)finite : NAN;
    return PZ_OK;
}

static pz_status value_before(pz_trace *trace, pz_selection selection, int64_t time, double *value,
                              int64_t *point_time, pz_error *err)
{
    pz_track_extent extent = pz_trace_track_extent(trace, *selection.tracks);
    *value = NAN;
    if (extent.span_count == 0 || time <= extent.start)
        return PZ_OK;
    selection.from = extent.start;
    selection.to = MIN(time, extent.end + 1);
    /* A coarse box may reach past `time`; then look closer, until the points come one by one. */
    for (uint32_t round = 0; round < 64; round++) {
        g_autoptr(GArray) boxes = g_array_new(false, false, sizeof(pz_box));
        PZ_TRY(pz_trace_boxes(trace, &selection, 256, boxes, err));
        int64_t straddling_from = selection.from;
        for (guint i = 0; i < boxes->len; i++) {
            const pz_box *box = &g_array_index(boxes, pz_box, i);
            if (box->end < time) {
                *value = box->last;
                *point_time = box->end;
            } else if (box->start < time) {
                straddling_from = box->start;
            }
        }
        if (straddling_from <= selection.from)
            break;
        selection.from = straddling_from;
    }
    return PZ_OK;
}

pz_status pz_plot_summarise(pz_trace *trace, const pz_selection *range, uint32_t track,
                            pz_plot_summary *out, pz_error *err)
{
    pz_selection selection = pz_section_on_track(range, &track);
    out->track = pz_catalog_track(pz_trace_catalog(trace), track);
    out->last_time = PZ_TIME_UNKNOWN;
    PZ_TRY(add_up(trace, &selection, out, NULL, err));
    PZ_TRY(value_before(trace, selection, range->from, &out->before, &out->last_time, err));
    return value_before(trace, selection, range->to, &out->last, &out->last_time, err);
}

pz_status pz_plot_peak_time(pz_trace *trace, const pz_selection *range,
                            const pz_plot_summary *summary, int64_t *time, pz_error *err)
{
    pz_selection half = pz_section_on_track(range, &summary->track->id);
    half.is_trial = true;
    pz_track_extent extent = pz_trace_track_extent(trace, summary->track->id);
    int64_t from = MAX(range->from, extent.start), to = MIN(range->to, extent.end + 1);
    pz_plot_summary part;
    while (to - from > 1) {
        half.from = from;
        half.to = from + (to - from) / 2;
        PZ_TRY(add_up(trace, &half, &part, NULL, err));
        *(part.max >= summary->max ? &to : &from) = half.to;
    }

    pz_coverage found;
    half.from = from;
    half.to = from + 1;
    PZ_TRY(add_up(trace, &half, &part, &found, err));
    *time = found.widened ? PZ_TIME_UNKNOWN : from;
    return PZ_OK;
}

static bool is_in_group(const pz_track_info *track, const char *group)
{
    if (*group)
        return strcmp(track->group, group) == 0;
    return strcmp(track->group, PZ_PLOT_GROUP_MEMORY) != 0 &&
           strcmp(track->group, PZ_PLOT_GROUP_SELF) != 0;
}

pz_status pz_plots_query(pz_trace *trace, const pz_selection *zones, const char *group,
                         GArray **out, pz_error *err)
{
    g_autoptr(GArray) tracks = pz_section_tracks(trace, zones, PZ_KIND_PLOT);
    g_autoptr(GArray) plots = g_array_new(false, false, sizeof(pz_plot_summary));
    for (guint i = 0; i < tracks->len; i++) {
        uint32_t track = g_array_index(tracks, uint32_t, i);
        if (!is_in_group(pz_catalog_track(pz_trace_catalog(trace), track), group))
            continue;
        pz_plot_summary plot;
        PZ_TRY(pz_plot_summarise(trace, zones, track, &plot, err));
        if (plot.points > 0 || !isnan(plot.last))
            g_array_append_val(plots, plot);
    }
    *out = g_steal_pointer(&plots);
    return PZ_OK;
}

/* Summaries keep only finite values, so the points after the last of those are read. */
static pz_status put_last(const pz_report *report, pz_result *rows, const pz_plot_summary *plot,
                          pz_error *err)
{
    pz_cell *last = PZ_PUT(rows, pz_cell_measured(plot->last));
    pz_scan_filter filter = pz_scan_all(pz_section_on_track(&report->selection, &plot->track->id));
    filter.selection.from = MAX(plot->last_time, pz_trace_describe(report->trace)->detail_from);
    if (filter.selection.from >= filter.selection.to)
        return PZ_OK;
    g_autoptr(pz_scan) scan = pz_scan_open(report->trace, &filter);
    for (const pz_span *point; (point = pz_scan_next(scan));) {
        pz_value value;
        const pz_parameter *held =
            pz_span_argument(point, pz_catalog_site(report->catalog, point->site), "value", &value);
        if (held && held->type == PZ_VALUE_DOUBLE)
            *last = pz_cell_real(value.real);
    }
    return pz_scan_status(scan, err);
}

static const pz_row_type plot_row =
    PZ_ROW_TYPE("Plot", {"name", PZ_CELL_TEXT, .title = "plot"}, {"track_id", PZ_CELL_ID},
                PZ_PROCESS_COLUMN, {"points", PZ_CELL_INT, PZ_IN_COUNT, "points"},
                {"min", PZ_CELL_REAL, PZ_IN_USER_UNIT, "min", .nullable = true},
                {"mean", PZ_CELL_REAL, PZ_IN_USER_UNIT, "mean", .nullable = true},
                {"max", PZ_CELL_REAL, PZ_IN_USER_UNIT, "max", .nullable = true},
                {"last", PZ_CELL_REAL, PZ_IN_USER_UNIT, "last", .nullable = true},
                {"unit", PZ_CELL_TEXT, .title = "unit", .nullable = true, .if_null = ""});

static pz_status query(const pz_report *report, pz_result *out, pz_error *err)
{
    g_autoptr(GArray) plots = NULL;
    PZ_TRY(pz_plots_query(report->trace, &report->selection, "", &plots, err));
    pz_result *rows = pz_result_nest(out);
    for (guint i = 0; i < plots->len; i++) {
        const pz_plot_summary *plot = &g_array_index(plots, pz_plot_summary, i);
        pz_section_put_name(rows, plot->track->name, plot->track->process);
        PZ_PUT(rows, plot->track->id, pz_cell_reference(plot->track->process), plot->points,
               pz_cell_measured(plot->min), pz_cell_measured(plot->mean),
               pz_cell_measured(plot->max));
        PZ_TRY(put_last(report, rows, plot, err));
        const char *unit =
            pz_catalog_property_of(report->catalog, PZ_PROPERTY_PLOT_UNIT, plot->track->name);
        PZ_PUT(rows, PZ_KNOWN(*unit, unit));
    }
    return PZ_OK;
}

const pz_section pz_plots_section = {
    PZ_ROW_TYPE("PlotsSection", {"plots", PZ_CELL_TABLE, 0, "Plots", &plot_row}), query};
