/* SPDX-License-Identifier: MIT */
/* The hottest functions and source lines, by stack samples. */
#include "query/lacks.h"
#include "query/samples/profile.h"
#include "query/sections/sections.h"
#include "store/read/scan.h"

enum {
    ZONE_SEARCHES_MAX = 4000 /* each may decode a chunk */
};

static bool is_in_zone(pz_trace *trace, const pz_sample *sample, const GArray *sites)
{
    pz_scan_filter filter =
        pz_scan_all((pz_selection){PZ_KIND_ZONE, &sample->thread, 1, sample->time + 1, INT64_MAX});
    filter.start_to = sample->time + 1;
    filter.sites = (const void *)sites->data;
    filter.site_count = sites->len;

    g_autoptr(pz_scan) scan = pz_scan_open(trace, &filter);
    return pz_scan_next(scan) != NULL;
}

static void append(void *samples, const pz_sample *sample)
{
    g_array_append_vals(samples, sample, 1);
}

static pz_status add_samples_in_zones(const pz_report *report, pz_result *out, pz_profile *profile,
                                      pz_error *err)
{
    g_autoptr(GArray) sites = g_array_new(false, false, sizeof(uint32_t));
    for (uint32_t id = 1; id <= pz_catalog_site_count(report->catalog); id++) {
        const pz_site_info *site = pz_catalog_site(report->catalog, id);
        if (site->kind == PZ_KIND_ZONE && pz_report_shows_zone(report, site->name))
            g_array_append_val(sites, id);
    }
    g_autoptr(GArray) samples = g_array_new(false, false, sizeof(pz_sample));
    if (sites->len > 0)
        PZ_TRY(pz_samples_each(report->trace, report->selection, append, samples, err));

    guint stride = 1 + samples->len / ZONE_SEARCHES_MAX;
    for (guint i = 0; i < samples->len; i += stride) {
        pz_sample sample = g_array_index(samples, pz_sample, i);
        sample.amount *= stride;
        if (is_in_zone(report->trace, &sample, sites))
            pz_profile_add(profile, &sample);
    }
    if (stride > 1)
        pz_result_lack(out, PZ_LACK_SAMPLED,
                       "the hottest functions of these zones are from one sample in %u", stride);
    return PZ_OK;
}

static const pz_row_type spot_row = PZ_ROW_TYPE(
    "HotSpot", {"name", PZ_CELL_TEXT, .title = "function"},
    {"self_share", PZ_CELL_REAL, PZ_IN_FRACTION, "share"},
    {"self_ns", PZ_CELL_INT, PZ_IN_NS, "self", .nullable = true, .if_null = ""},
    {"kernel_ns", PZ_CELL_INT, PZ_IN_NS, "in kernel", .nullable = true, .if_null = ""},
    {"total_ns", PZ_CELL_INT, PZ_IN_NS, "total", .nullable = true, .if_null = ""},
    {"self_weight", PZ_CELL_INT, PZ_IN_COUNT, "self weight", .nullable = true, .if_null = ""},
    {"total_weight", PZ_CELL_INT, PZ_IN_COUNT, "total weight", .nullable = true, .if_null = ""},
    {"samples", PZ_CELL_INT, PZ_IN_COUNT, "samples"}, {"module", PZ_CELL_TEXT},
    {"file", PZ_CELL_TEXT, .title = "hottest line", .refers = PZ_TO_FILE},
    {"line", PZ_CELL_INT, .nullable = true});

static void put_spots(pz_result *rows, const GArray *spots, int64_t weight, bool is_time,
                      bool with_callers)
{
    for (guint i = 0; i < spots->len; i++) {
        const pz_hot_spot *spot = &g_array_index(spots, pz_hot_spot, i);
        if (spot->count == 0 && !with_callers)
            break;
        PZ_PUT(rows, spot->function)->hides_row = spot->count == 0;
        PZ_PUT(rows, (double)spot->self / (double)MAX(weight, 1), PZ_KNOWN(is_time, spot->self),
               PZ_KNOWN(is_time, spot->kernel), PZ_KNOWN(is_time, spot->total));
        PZ_PUT(rows, PZ_KNOWN(!is_time, spot->self), PZ_KNOWN(!is_time, spot->total), spot->count,
               spot->module, spot->file);

        const char *place = spot->line ? spot->file : spot->module;
        g_autofree char *name = g_path_get_basename(place);
        if (spot->line)
            pz_result_label(rows, "%s:%u", name, spot->line);
        else if (*place)
            pz_result_label(rows, "%s", name);
        PZ_PUT(rows, PZ_KNOWN(spot->line, spot->line));
    }
}

static pz_status query(const pz_report *report, pz_result *out, pz_error *err)
{
    g_auto(pz_profile) profile = {0};
    if (report->zone_patterns && report->zone_patterns->len > 0)
        PZ_TRY(add_samples_in_zones(report, out, &profile, err));
    else
        PZ_TRY(pz_samples_each(report->trace, report->selection, pz_profile_add, &profile, err));

    g_autoptr(GArray) functions = pz_profile_functions(&profile, report->catalog);
    g_autoptr(GArray) lines = pz_profile_lines(&profile, report->catalog);
    bool is_time = !*pz_samples_unit(report->catalog);
    put_spots(pz_result_nest(out), functions, profile.weight, is_time, true);
    put_spots(pz_result_nest(out), lines, profile.weight, is_time, false);
    return PZ_OK;
}

const pz_section pz_functions_section = {
    PZ_ROW_TYPE("FunctionsSection",
                {"functions", PZ_CELL_TABLE, 0, "Hottest functions, by stack samples", &spot_row,
                 .most_shown = 15},
                {"lines", PZ_CELL_TABLE, .of = &spot_row}),
    query};
