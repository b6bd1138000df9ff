/* SPDX-License-Identifier: MIT */
/* `perfzone report`: chooses and orders the zones, and prints every section. */
#include <string.h>

#include "cli/sources.h"
#include "cli/term/result.h"
#include "cli/term/terminal.h"
#include "cli/traces.h"
#include "fleet/answers/answers.h"
#include "query/calls/split.h"
#include "query/names.h"
#include "query/sections/sections.h"

#define SORT_KEYS "total|self|count|min|p50|p99|max|name"

enum {
    DEFAULT_ROWS = 30
};

static pz_status choose_zones(const pz_args *args, const pz_report *report, pz_stats *zones,
                              pz_error *err)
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
    for (char *const *name = pz_args_list(args, "zone"); *name; name++)
        if (!strpbrk(*name, "*?"))
            PZ_TRY(pz_sites_named(report->catalog, PZ_KIND_ZONE, *name, sites, err));
    return PZ_OK;
}

static pz_status print_report(const pz_args *args, pz_report report, pz_error *err)
{
    g_auto(pz_stats) zones = {0};
    PZ_TRY(pz_stats_query(report.trace, &report.selection, report.by_site, &zones, err));
    PZ_TRY(choose_zones(args, &report, &zones, err));
    if (pz_args_has(args, "by")) {
        const char *name = pz_args_text(args, "by", NULL);
        g_auto(pz_stats) whole = zones;
        zones = (pz_stats){0};
        PZ_TRY(pz_check_argument(&report.trace, 1, name, err));
        PZ_TRY(pz_stats_split(report.trace, &report.selection, &whole, report.by_site, name, &zones,
                              err));
    }
    const char *key = pz_args_text(args, "sort", "total");
    PZ_TRY(pz_stats_sort(&zones, report.catalog, key, strcmp(key, "name") == 0, err));
    report.zones = &zones;

    g_autoptr(pz_result) answer = NULL;
    PZ_TRY(pz_report_query(&report, &answer, err));
    pz_print_answer(answer, pz_args_has(args, "json"), report.limit);
    return PZ_OK;
}

static int report_on_fleet(const pz_args *args, pz_question *question, size_t limit)
{
    g_autoptr(GPtrArray) sources = NULL;
    int status =
        pz_cli_open_sources(args, pz_args_operands(args),
                            (const char *[]){"thread", "from", "to", "by-site", NULL}, &sources);
    if (status != PZ_EXIT_OK)
        return status;
    pz_error err;
    g_autoptr(pz_result) answer = pz_result_new(&pz_fleet_report_answer, NULL);
    question->zones = pz_args_list(args, "zone");
    question->progress = pz_progress_begin("Reading");
    pz_status result =
        pz_fleet_report(sources, question, pz_args_text(args, "sort", "total"), answer, &err);
    pz_progress_end();
    if (result != PZ_OK)
        return pz_say_failure(&err);
    pz_print_answer(answer, pz_args_has(args, "json"), limit);
    return PZ_EXIT_OK;
}

/* Only the table of zones can tell calls apart by their labels, or choose them by argument. */
static int report_on_trace(const pz_args *args, pz_cli_question *asked, pz_report report)
{
    pz_error err;
    g_autoptr(GArray) threads = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    const char *const *by = asked->question.by;
    if (pz_cli_read_range(args, report.trace, &report.selection) != PZ_EXIT_OK)
        return PZ_EXIT_USAGE;
    if (pz_cli_read_threads(args, report.trace, threads, &report.selection, &err) != PZ_OK)
        return pz_say_failure(&err);
    if (!pz_cli_narrow(asked, report.trace, &report.selection) || report.selection.where ||
        (by[0] && (by[1] || pz_cli_is_label(report.trace, by[0]))))
        return report_on_fleet(args, &asked->question, report.limit);
    return print_report(args, report, &err) == PZ_OK ? PZ_EXIT_OK : pz_say_failure(&err);
}

static int run(const pz_args *args)
{
    g_auto(pz_cli_question) asked = {0};
    if (pz_cli_read_question(args, &asked) != PZ_EXIT_OK)
        return PZ_EXIT_USAGE;
    g_autoptr(GPtrArray) patterns =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_pattern_spec_free);
    for (char *const *name = pz_args_list(args, "zone"); *name; name++)
        g_ptr_array_add(patterns, g_pattern_spec_new(*name));
    pz_report report = {.selection = pz_select_all(PZ_KIND_ZONE),
                        .limit =
                            pz_args_has(args, "json") ? 0 : pz_cli_read_limit(args, DEFAULT_ROWS),
                        .by_site = pz_args_has(args, "by-site"),
                        .zone_patterns = patterns};
    char *const *words = pz_args_operands(args);
    if (words[1] || pz_cli_names_many_traces(*words))
        return report_on_fleet(args, &asked.question, report.limit);
    if (!(report.trace = pz_cli_open_trace(*words)))
        return PZ_EXIT_FAILURE;
    report.catalog = pz_trace_catalog(report.trace);
    int status = report_on_trace(args, &asked, report);
    pz_cli_close_trace(report.trace);
    return status;
}

static const pz_option options[] = {
    {"zone", 'z', PZ_OPTION_TEXT, "PATTERN",
     "Only zones of this name; * and ? are wild. May be repeated."},
    PZ_THREAD_OPTION,
    PZ_RANGE_OPTIONS,
    PZ_FLEET_OPTIONS,
    {"sort", 0, PZ_OPTION_CHOICE, SORT_KEYS, "Order the zones by this. The default is total."},
    {"limit", 'n', PZ_OPTION_INTEGER, "N",
     "Show N rows of each table, or all for 0. The default is 30."},
    {"by", 0, PZ_OPTION_TEXT, "NAME",
     "Give each value of this label or argument a row of its own. May be repeated."},
    {"by-site", 0, PZ_OPTION_FLAG, NULL, "Keep apart zones of one name in different places."},
    PZ_JSON_OPTION,
    {0},
};

const pz_command pz_report_command = {
    .name = "report",
    .summary = "show where the time went",
    .operands = "SOURCE...",
    .description =
        "Shows each zone's count, total and self time and the spread of its durations, then the "
        "call tree, and whatever else the trace has: the hottest functions, counters, locks, "
        "memory, plots. For many traces, it shows their zones merged.\n\n" PZ_SOURCE_HELP "\n\n"
        "Only complete calls are counted, each at the time it ended. Quantiles are within 1%; "
        "functions' times are from stack samples; all other figures are exact.",
    .example = "perfzone report app.pz\n"
               "perfzone report app.pz --thread 'worker*' --from 2s --to 3s --sort p99\n"
               "perfzone report http://127.0.0.1:7421 --where region=eu --by build --since 1h",
    .options = options,
    .min_operands = 1,
    .max_operands = PZ_OPERANDS_ANY,
    .run = run,
};
