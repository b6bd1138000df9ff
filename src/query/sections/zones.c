/* SPDX-License-Identifier: MIT */
/* The report's table of zones. */
#include <math.h>

#include "query/calls/split.h"
#include "query/sections/sections.h"
#include "query/wording.h"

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

static void note_incomplete(pz_result *rows, const pz_stats *zones)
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
        pz_result_note(rows, "Not counted: %s unfinished or incomplete call%s (%s).",
                       pz_format_count(calls).text, pz_plural(calls), names->str);
}

static const pz_row_type zone_row = PZ_ROW_TYPE(
    "ZoneRow", PZ_STATS_COLUMNS(PZ_TO_ZONE_NAME, "zone", "count", NULL, "total", "self"),
    PZ_BY_COLUMN, {NULL, PZ_CELL_TEXT, .title = "min..max"});

static pz_status query(const pz_report *report, pz_result *out, G_GNUC_UNUSED pz_error *err)
{
    const pz_stats *zones = report->zones;
    pz_result *rows = pz_result_nest(out);
    for (size_t i = 0; i < zones->count; i++) {
        g_autofree char *histogram = draw_histogram(&zones->rows[i].totals);
        pz_stats_put(rows, &zones->rows[i], report->by_site);
        pz_by_put(rows, zones->rows[i].by);
        PZ_PUT(rows, histogram);
    }
    if (zones->count == 0)
        pz_result_note(rows, pz_selection_is_narrowed(&report->selection)
                                 ? "None in the range and threads that were chosen."
                                 : "None.");
    note_incomplete(rows, zones);
    return PZ_OK;
}

const pz_section pz_zones_section = {
    PZ_ROW_TYPE("ZonesSection", {"zones", PZ_CELL_TABLE, 0, "Zones", &zone_row}), query,
    .needs_whole_report = true};
