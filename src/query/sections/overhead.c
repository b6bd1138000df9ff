/* SPDX-License-Identifier: MIT */
/* Self-tracing. The plots are running totals, so a range's share is a difference. */
#include "query/sections/overhead.h"

#include <math.h>
#include <string.h>

#include "query/sections/plots.h"
#include "store/made_names.h"

static const struct {
    const char *plot, *key;
    size_t offset;
} figures[] = {
    {PZ_SELF_EVENTS, "events", offsetof(pz_overhead_row, events)},
    {PZ_SELF_OVERHEAD, "markup_ns", offsetof(pz_overhead_row, markup_ns)},
    {PZ_SELF_SENDER_CPU, "sender_cpu_ns", offsetof(pz_overhead_row, sender_cpu_ns)},
    {PZ_SELF_WAIT, "buffer_wait_ns", offsetof(pz_overhead_row, wait_ns)},
    {PZ_SELF_SENT, "sent_bytes", offsetof(pz_overhead_row, sent_bytes)},
    {PZ_SELF_FILL, "peak_fill_percent", offsetof(pz_overhead_row, peak_fill_percent)},
};

static double *figure_of(pz_overhead_row *row, size_t figure)
{
    return (double *)((char *)row + figures[figure].offset);
}

static void take_plot(pz_overhead_row *row, const pz_plot_summary *plot)
{
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++) {
        if (strcmp(plot->track->name, figures[i].plot) != 0)
            continue;
        double *figure = figure_of(row, i);
        *figure =
            figure == &row->peak_fill_percent ? plot->max : plot->last - fmax(plot->before, 0);
    }
}

static int compare_rows(gconstpointer left, gconstpointer right)
{
    const pz_overhead_row *a = left, *b = right;
    return (a->events < b->events) - (a->events > b->events);
}

pz_status pz_overhead_query(pz_trace *trace, const pz_selection *zones, GArray **out, pz_error *err)
{
    g_autoptr(GArray) plots = NULL;
    PZ_TRY(pz_plots_query(trace, zones, PZ_PLOT_GROUP_SELF, &plots, err));
    const pz_catalog *catalog = pz_trace_catalog(trace);
    guint *row_of = g_new0(guint, pz_catalog_process_count(catalog) + 1);
    GArray *rows = g_array_new(false, false, sizeof(pz_overhead_row));
    for (guint i = 0; i < plots->len; i++) {
        const pz_plot_summary *plot = &g_array_index(plots, pz_plot_summary, i);
        pz_overhead_row blank = {
            pz_catalog_process(catalog, plot->track->process), NAN, NAN, NAN, NAN, NAN, NAN};
        guint *row = &row_of[blank.process->id];
        if (*row == 0)
            *row = g_array_append_val(rows, blank)->len;
        take_plot(&g_array_index(rows, pz_overhead_row, *row - 1), plot);
    }
    g_free(row_of);
    g_array_sort(rows, compare_rows);
    *out = rows;
    return PZ_OK;
}

pz_status pz_overhead_json(pz_json *json, pz_trace *trace, const pz_selection *zones, pz_error *err)
{
    g_autoptr(GArray) rows = NULL;
    PZ_TRY(pz_overhead_query(trace, zones, &rows, err));
    pz_json_array(json, "overhead");
    for (guint i = 0; i < rows->len; i++) {
        pz_overhead_row *row = &g_array_index(rows, pz_overhead_row, i);
        pz_json_object(json, NULL);
        pz_json_reference(json, "process_id", row->process->id);
        pz_json_text(json, "name", row->process->name);
        for (size_t figure = 0; figure < G_N_ELEMENTS(figures); figure++)
            pz_json_double(json, figures[figure].key, *figure_of(row, figure));
        pz_json_end_object(json);
    }
    pz_json_end_array(json);
    return PZ_OK;
}
