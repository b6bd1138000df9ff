/* SPDX-License-Identifier: MIT */
/* `perfzone report`: what is chosen, and the lines that describe the whole trace. */
#include "cli/report/report.h"

#include <string.h>

#include "cli/term/terminal.h"
#include "cli/traces.h"
#include "query/names.h"
#include "query/problems.h"

#define SORT_KEYS "total|self|count|min|p50|p99|max|name"

enum {
    DEFAULT_ROWS = 30
};

static pz_status (*const sections[])(const pz_report *, pz_error *) = {
#define PZ_REPORT_SECTION(name) name,
#include "cli/report/sections.def"
};

bool pz_report_shows_zone(const pz_report *report, const char *name)
{
    const GPtrArray *patterns = report->zone_patterns;
    for (guint i = 0; i < patterns->len; i++)
        if (pz_name_matches(patterns->pdata[i], name))
            return true;
    return patterns->len == 0;
}

static pz_status choose_zones(const pz_report *report, pz_stats *zones, pz_error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < zones->count; i++) {
        if (pz_report_shows_zone(report, zones->rows[i].site->name))
            zones->rows[kept++] = zones->rows[i];
        else
            pz_totals_clear(&zones->rows[i].totals);
    }
    zones->count = kept;

    /* A misspelt name is an error; a pattern, or a name outside the range, just matches nothing. */
    g_autoptr(GArray) sites = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (char *const *name = pz_args_list(report->args, "zone"); *name; name++)
        if (!strpbrk(*name, "*?"))
            PZ_TRY(pz_sites_named(report->catalog, PZ_KIND_ZONE, *name, sites, err));
    return PZ_OK;
}

static int64_t sort_value(const pz_totals *totals, const char *key)
{
    if (totals->count == 0)
        return -1;
    if (key[0] == 'p')
        return pz_totals_quantile(totals, strcmp(key, "p50") == 0 ? 0.5 : 0.99);
    return strcmp(key, "self") == 0    ? (int64_t)totals->self
           : strcmp(key, "count") == 0 ? (int64_t)totals->count
           : strcmp(key, "min") == 0   ? totals->min
           : strcmp(key, "max") == 0   ? totals->max
                                       : (int64_t)pz_totals_time(totals);
}

static int by_key(const void *a, const void *b, void *key)
{
    const pz_stats_row *x = a, *y = b;
    if (strcmp(key, "name") == 0)
        return strcmp(x->site->name, y->site->name);
    int64_t first = sort_value(&x->totals, key), second = sort_value(&y->totals, key);
    return (first < second) - (first > second);
}

static uint32_t count_threads(const pz_report *report)
{
    uint32_t count = 0;
    for (uint32_t id = 1; id <= pz_catalog_track_count(report->catalog); id++)
        count += pz_catalog_track(report->catalog, id)->kind == PZ_KIND_ZONE;
    return count;
}

static void put_overview(const pz_report *report)
{
    const pz_trace_info *info = pz_trace_describe(report->trace);
    pz_json *json = report->json;
    pz_json_document(json);
    for (const char *const *key = (const char *const[]){"app", "build", "host", "command", NULL};
         *key; key++)
        pz_json_text(json, *key, pz_catalog_property(report->catalog, *key));
    pz_json_text(json, "state", (const char *[]){"live", "ended", "lost"}[info->state]);
    pz_json_text(json, "unit", info->unit == PZ_UNIT_NANOSECONDS ? "ns" : "instructions");
    pz_json_amount(json, report->trace, "duration", true, info->end);
    pz_json_uint(json, "thread_count", count_threads(report));
    pz_json_uint(json, "lost_events", info->lost_events);
    pz_coverage_json(json, report->trace, &report->zones->coverage);

    pz_json_array(json, "notices");
    for (uint32_t id = 1; id <= pz_catalog_notice_count(report->catalog); id++)
        pz_json_text(json, NULL, pz_catalog_notice(report->catalog, id));
    pz_json_end_array(json);
}

static void print_overview(const pz_report *report)
{
    const pz_trace_info *info = pz_trace_describe(report->trace);
    const char *app = pz_catalog_property(report->catalog, "app");
    const char *build = pz_catalog_property(report->catalog, "build");
    uint32_t threads = count_threads(report);

    pz_print_line(
        "%s%s%s: %s%s, %u thread%s, %s lost event%s%s", *app ? app : info->path, *build ? " " : "",
        build, pz_format_amount(report->trace, (double)info->end).text,
        info->unit == PZ_UNIT_INSTRUCTIONS ? " instructions" : "", threads, threads == 1 ? "" : "s",
        info->lost_events ? pz_format_count(info->lost_events).text : "no",
        info->lost_events == 1 ? "" : "s", info->state == PZ_TRACE_LIVE ? ", still recording" : "");
    g_autofree char *widening = pz_coverage_sentence(report->trace, &report->zones->coverage);
    if (widening)
        pz_print_line("%s", widening);
    for (uint32_t id = 1; id <= pz_catalog_notice_count(report->catalog); id++)
        pz_print_line("Note: %s", pz_catalog_notice(report->catalog, id));
}

static pz_status write_report(pz_report report, pz_error *err)
{
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    PZ_TRY(pz_cli_read_threads(report.args, report.trace, threads, &report.selection, err));

    g_auto(pz_stats) zones = {0};
    PZ_TRY(pz_stats_query(report.trace, &report.selection, report.by_site, &zones, err));
    PZ_TRY(choose_zones(&report, &zones, err));
    g_qsort_with_data(zones.rows, (gint)zones.count, sizeof *zones.rows, by_key,
                      (char *)pz_args_text(report.args, "sort", "total"));
    report.zones = &zones;

    g_auto(pz_call_tree) tree = {0};
    PZ_TRY(pz_call_tree_query(report.trace, &report.selection, report.by_site, &tree, err));
    report.tree = &tree;

    g_autoptr(pz_json) json =
        pz_args_has(report.args, "json") ? pz_json_to_file(stdout, true) : NULL;
    report.json = json;
    if (json)
        put_overview(&report);
    else
        print_overview(&report);
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
        PZ_TRY(sections[i](&report, err));
    if (json) {
        pz_problems_json(json, report.trace);
        pz_cli_end_json(json, report.trace);
    }
    return PZ_OK;
}

static int run(const pz_args *args)
{
    g_autoptr(GPtrArray) patterns =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_pattern_spec_free);
    for (char *const *name = pz_args_list(args, "zone"); *name; name++)
        g_ptr_array_add(patterns, g_pattern_spec_new(*name));
    pz_report report = {.args = args,
                        .selection = pz_select_all(PZ_KIND_ZONE),
                        .limit = pz_cli_read_limit(args, DEFAULT_ROWS),
                        .by_site = pz_args_has(args, "by-site"),
                        .zone_patterns = patterns};
    if (!(report.trace = pz_cli_open_trace(pz_args_operands(args)[0])))
        return PZ_EXIT_FAILURE;
    report.catalog = pz_trace_catalog(report.trace);

    pz_error err;
    int status = pz_cli_read_range(args, report.trace, &report.selection);
    if (status == PZ_EXIT_OK && write_report(report, &err) != PZ_OK)
        status = pz_say_failure(&err);
    pz_cli_close_trace(report.trace);
    return status;
}

static const pz_option options[] = {
    {"zone", 'z', PZ_OPTION_TEXT, "PATTERN",
     "Only zones of this name; * and ? are wild. May be repeated."},
    PZ_THREAD_OPTION,
    PZ_RANGE_OPTIONS,
    {"sort", 0, PZ_OPTION_CHOICE, SORT_KEYS, "Order the zones by this. The default is total."},
    {"limit", 'n', PZ_OPTION_INTEGER, "N",
     "Show N rows of each table, or all for 0. The default is 30."},
    {"by-site", 0, PZ_OPTION_FLAG, NULL, "Keep apart zones of one name in different places."},
    PZ_JSON_OPTION,
    {0},
};

const pz_command pz_report_command = {
    .name = "report",
    .summary = "show where the time went",
    .operands = "TRACE",
    .description =
        "Shows each zone's count, total and self time and the spread of its durations, then the "
        "call tree, and whatever else the trace has: counters, locks, memory, plots. TRACE is a "
        ".pz folder, which may still be growing, or a .pzs stream.\n\n"
        "Only complete calls are counted, each at the time it ended. Quantiles are within 1%; "
        "all other figures are exact.",
    .example = "perfzone report app.pz\n"
               "perfzone report app.pz --thread 'worker*' --from 2s --to 3s --sort p99",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
