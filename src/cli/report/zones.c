/* SPDX-License-Identifier: MIT */
/* The report's table of zones. */
#include <math.h>
#include <string.h>

#include "cli/report/parts.h"

enum {
    HISTOGRAM_BARS = 12
};

/* From the zone's min to its max on a log scale. One call is always enough to show. */
static char *draw_histogram(const pz_totals *totals)
{
    static const char *const heights[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    double low = log1p((double)totals->min), width = log1p((double)totals->max) - low;
    uint64_t bars[HISTOGRAM_BARS] = {0}, tallest = 1, count;

    for (uint32_t bucket = 0; (count = pz_histogram_next(&totals->histogram, &bucket)); bucket++) {
        double at = width > 0 ? (log1p((double)pz_bucket_high(bucket)) - low) / width : 0;
        uint64_t *bar = &bars[(int)CLAMP(at * HISTOGRAM_BARS, 0, HISTOGRAM_BARS - 1)];
        *bar += count;
        tallest = MAX(tallest, *bar);
    }
    GString *picture = g_string_new(NULL);
    for (int i = 0; i < HISTOGRAM_BARS; i++)
        g_string_append(picture, heights[(int)ceil(8 * ((double)bars[i] / (double)tallest))]);
    return g_strchomp(g_string_free(picture, FALSE));
}

static void add_row(const pz_report *report, pz_table *table, const pz_stats_row *row)
{
    const pz_totals *totals = &row->totals;
    const pz_site_info *site = row->site;
    g_autofree char *label =
        pz_report_zone_label(report, site, site->id ? site->name : "(unknown)");
    pz_table_text(table, label);
    pz_table_text(table, pz_format_count(totals->count).text);

    double amounts[] = {(double)pz_totals_time(totals),
                        (double)totals->self,
                        (double)totals->min,
                        (double)pz_totals_quantile(totals, 0.5),
                        (double)pz_totals_quantile(totals, 0.99),
                        (double)totals->max};
    for (size_t i = 0; i < G_N_ELEMENTS(amounts); i++)
        pz_table_text(table,
                      totals->count ? pz_format_amount(report->trace, amounts[i]).text : "-");
    g_autofree char *histogram = draw_histogram(totals);
    pz_table_text(table, histogram);
}

static void print_incomplete(const pz_stats *zones)
{
    g_autoptr(GString) names = g_string_new(NULL);
    uint64_t calls = 0;
    for (size_t i = 0, listed = 0; i < zones->count; i++) {
        calls += zones->rows[i].totals.incomplete;
        if (zones->rows[i].totals.incomplete && listed++ < 5)
            g_string_append_printf(names, "%s%s", names->len ? ", " : "",
                                   listed == 5 ? "..." : zones->rows[i].site->name);
    }
    if (calls)
        pz_print_line("Not counted: %s unfinished or incomplete call%s (%s).",
                      pz_format_count(calls).text, calls == 1 ? "" : "s", names->str);
}

pz_status pz_report_zones(const pz_report *report, pz_error *err)
{
    (void)err;
    const pz_stats *zones = report->zones;
    if (report->json) {
        pz_json_array(report->json, "zones");
        for (size_t i = 0; i < zones->count; i++) {
            pz_json_object(report->json, NULL);
            pz_stats_row_json(report->json, report->trace, &zones->rows[i]);
            pz_json_end_object(report->json);
        }
        pz_json_end_array(report->json);
        return PZ_OK;
    }

    bool is_time = pz_trace_describe(report->trace)->unit == PZ_UNIT_NANOSECONDS;
    pz_print_heading(is_time ? "Zones" : "Zones, in instructions");
    if (zones->count == 0) {
        pz_print_line(pz_selection_is_narrowed(&report->selection)
                          ? "None in the range and threads that were chosen."
                          : "None.");
        return PZ_OK;
    }
    size_t shown = MIN(zones->count, report->limit);
    g_autoptr(pz_table) table =
        pz_table_new("zone,>count,>total,>self,>min,>p50,>p99,>max,min..max");
    for (size_t i = 0; i < shown; i++)
        add_row(report, table, &zones->rows[i]);
    pz_table_print(table);
    pz_cli_print_rest(zones->count, report->limit);
    print_incomplete(zones);
    return PZ_OK;
}
