/* SPDX-License-Identifier: MIT */
/* `perfzone diff`: compares two builds, and is the gate for CI. */
#include <math.h>

#include "cli/pt/diff.h"
#include "cli/term/table.h"
#include "cli/traces.h"
#include "query/diff/steps.h"
#include "query/lacks.h"
#include "query/wording.h"

enum {
    DEFAULT_LIMIT = 10,
    SPENT_CACHE_BYTES = 1 << 20, /* all runs stay open to the end */
    PATH_NAMES_SHOWN = 6
};

static pz_figure format_value(const pz_diff *diff, size_t index, double value)
{
    if (isnan(value))
        return (pz_figure){"-"};
    if (index == PZ_METRIC_RATE_OVER)
        return pz_format_share(value);
    bool is_time = index != PZ_METRIC_COUNT && index < PZ_METRIC_COUNTERS;
    return is_time && diff->unit == PZ_UNIT_NANOSECONDS ? pz_format_duration(value)
                                                        : pz_format_number(value);
}

static void add_verdict(pz_table *table, pz_verdict verdict)
{
    g_autofree char *words = g_strdelimit(g_strdup(pz_verdict_name(verdict)), "_", ' ');
    pz_table_text(table, words);
    pz_table_style(table, verdict == PZ_VERDICT_REGRESSION    ? PZ_STYLE_RED
                          : verdict == PZ_VERDICT_IMPROVEMENT ? PZ_STYLE_GREEN
                          : verdict <= PZ_VERDICT_GONE        ? PZ_STYLE_YELLOW
                                                              : PZ_STYLE_DIM);
}

static void add_metric(pz_table *table, const pz_diff *diff, const pz_diff_zone *zone, size_t index)
{
    const pz_metric *metric = pz_diff_metric(zone, index);
    if (index == PZ_METRIC_RATE_OVER)
        pz_table_cell(table, "over %s",
                      format_value(diff, PZ_METRIC_MAX, (double)zone->threshold).text);
    else
        pz_table_text(table, metric->name);
    pz_table_text(table, format_value(diff, index, metric->values[PZ_BEFORE]).text);
    pz_table_text(table, format_value(diff, index, metric->values[PZ_AFTER]).text);
    pz_table_text(table, isfinite(metric->change) ? pz_format_change(metric->change).text : "");
    if (isnan(metric->low) || metric->low == metric->high)
        pz_table_text(table, isnan(metric->low) ? "" : "exact");
    else
        pz_table_cell(table, "%s to %s", pz_format_change(metric->low).text,
                      pz_format_change(metric->high).text);
    add_verdict(table, metric->verdict);
}

static void print_zones(const pz_diff *diff, size_t limit)
{
    g_autoptr(pz_table) table =
        pz_table_new("zone,figure,>before,>after,>change,>95% interval,verdict");
    size_t compared = 0;
    for (guint i = 0; i < diff->zones->len; i++) {
        const pz_diff_zone *zone = diff->zones->pdata[i];
        if (zone->verdict == PZ_VERDICT_ADDED || zone->verdict == PZ_VERDICT_GONE ||
            compared++ >= limit)
            continue;
        for (guint index = 0; index < zone->metrics->len; index++) {
            if (diff->unit == PZ_UNIT_INSTRUCTIONS &&
                !strcmp(pz_diff_metric(zone, index)->name, "instructions"))
                continue; /* it is the mean over again */
            pz_table_text(table, index == 0 ? zone->name : "");
            add_metric(table, diff, zone, index);
        }
    }
    if (compared == 0)
        return;
    pz_print_heading("Zones%s", diff->unit == PZ_UNIT_INSTRUCTIONS ? " (in instructions)" : "");
    pz_table_print(table);
    pz_cli_print_rest(compared, limit);
}

static void print_news(const pz_diff *diff, size_t limit)
{
    size_t shown[PZ_VERDICT_UNCHANGED + 1] = {0}, count = 0;
    for (guint i = 0; i < diff->zones->len; i++) {
        const pz_diff_zone *zone = diff->zones->pdata[i];
        bool has_stall = zone->stalls[PZ_BEFORE] || zone->stalls[PZ_AFTER];
        if ((zone->verdict > PZ_VERDICT_GONE && !has_stall) || shown[zone->verdict]++ >= limit)
            continue;
        if (count++ == 0)
            pz_print_heading("Changes");
        pz_print_line("%s (%s): %s", zone->name,
                      zone->verdict > PZ_VERDICT_GONE ? "stall" : pz_verdict_name(zone->verdict),
                      zone->summary);
    }
}

static void print_origins(const pz_diff *diff)
{
    if (diff->origins->len == 0)
        return;
    g_autoptr(pz_table) table =
        pz_table_new(">change,>share,>self before,>self after,>calls before,>calls after,path");
    for (guint i = 0; i < diff->origins->len; i++) {
        const pz_origin *origin = &g_array_index(diff->origins, pz_origin, i);
        double change = origin->self[PZ_AFTER] - origin->self[PZ_BEFORE];
        pz_table_cell(table, "%c%s", change < 0 ? '-' : '+',
                      format_value(diff, PZ_METRIC_MAX, fabs(change)).text);
        pz_table_text(table, pz_format_share(origin->share).text);
        for (pz_side side = 0; side < PZ_SIDES; side++)
            pz_table_text(table, format_value(diff, PZ_METRIC_MAX, origin->self[side]).text);
        for (pz_side side = 0; side < PZ_SIDES; side++)
            pz_table_text(table, pz_format_number(origin->count[side]).text);
        guint first = origin->path->len - MIN(origin->path->len, PATH_NAMES_SHOWN);
        g_autoptr(GString) path = g_string_new(first ? "..." : NULL);
        for (guint k = first; k < origin->path->len; k++)
            g_string_append_printf(path, "%s%s", k ? " > " : "",
                                   (const char *)origin->path->pdata[k]);
        pz_table_text(table, path->str);
    }
    pz_print_heading("Where the change arose (in one run)");
    pz_table_print(table);
}

static bool open_runs(char *const *paths, GPtrArray *traces)
{
    for (pz_trace *trace; *paths; paths++) {
        if (!(trace = pz_cli_open_trace(*paths)))
            return false;
        g_ptr_array_add(traces, trace);
    }
    return true;
}

static int add_runs(const pz_args *args, pz_diff *diff, const GPtrArray *traces, guint first_after)
{
    pz_error err;
    pz_selection selection = pz_select_all(PZ_KIND_ZONE);
    if (pz_cli_read_range(args, traces->pdata[0], &selection) != PZ_EXIT_OK)
        return PZ_EXIT_USAGE;
    selection.progress = pz_progress_begin("Reading");
    pz_diff_agree_on_range(diff, (pz_trace **)traces->pdata, traces->len, &selection);
    pz_status status = PZ_OK;
    for (guint i = 0; i < traces->len && status == PZ_OK; i++) {
        status = pz_diff_add_trace(diff, i < first_after ? PZ_BEFORE : PZ_AFTER, traces->pdata[i],
                                   &selection, &err);
        pz_trace_set_cache(traces->pdata[i], SPENT_CACHE_BYTES);
    }
    pz_progress_end();
    return status == PZ_OK ? PZ_EXIT_OK : pz_say_failure(&err);
}

static int conclude(const pz_args *args, pz_diff *diff, const GPtrArray *traces)
{
    pz_error err;
    if (pz_cli_read_amount(args, "over", diff->unit, &diff->options.over) != PZ_EXIT_OK)
        return PZ_EXIT_USAGE;
    if (pz_diff_finish(diff, &err) != PZ_OK)
        return pz_say_failure(&err);

    size_t limit = pz_cli_read_limit(args, DEFAULT_LIMIT);
    g_autoptr(pz_json) json = pz_args_has(args, "json") ? pz_json_to_file(stdout, true) : NULL;
    if (json) {
        pz_json_document(json);
        pz_diff_json(json, diff);
    } else {
        pz_print_line("%s", diff->headline);
        for (guint i = 0; i < diff->notes->len; i++)
            pz_print_line("%s", (const char *)diff->notes->pdata[i]);
        print_news(diff, limit);
        print_origins(diff);
        print_zones(diff, limit);
    }
    pz_cli_pt_diff(traces->pdata[0], traces->pdata[diff->run_counts[PZ_BEFORE]], limit, json);
    if (json) {
        pz_lacks_json(json, NULL, (pz_trace **)traces->pdata, traces->len);
        pz_json_end_object(json);
    }

    if (!pz_args_has(args, "fail-on-regression"))
        return PZ_EXIT_OK;
    bool compared = false;
    for (guint i = 0; i < diff->zones->len; i++)
        compared |= !isnan(pz_diff_metric(diff->zones->pdata[i], PZ_METRIC_MEDIAN)->low) ||
                    ((pz_diff_zone *)diff->zones->pdata[i])->verdict == PZ_VERDICT_UNCHANGED;
    if (!compared)
        pz_say("the two sides have no zone in common, so nothing was checked");
    return !compared ? PZ_EXIT_FAILURE : diff->regressions ? PZ_EXIT_REGRESSION : PZ_EXIT_OK;
}

static int run(const pz_args *args)
{
    char *const *operands = pz_args_operands(args);
    char *const *paths[PZ_SIDES] = {pz_args_list(args, "before"), pz_args_list(args, "after")};
    bool by_options = paths[PZ_BEFORE][0] && paths[PZ_AFTER][0] && !operands[0];
    bool by_operands = operands[0] && operands[1] && !paths[PZ_BEFORE][0] && !paths[PZ_AFTER][0];
    if (!by_options && !by_operands)
        return pz_args_misuse(args, "give two traces, or --before TRACE... and --after TRACE...");

    pz_diff_options options = PZ_DIFF_DEFAULTS;
    options.min_effect = pz_args_number(args, "min-effect", options.min_effect * 100) / 100;
    options.noise = pz_args_number(args, "noise", options.noise * 100) / 100;
    options.zones = pz_args_list(args, "zone");
    g_autoptr(pz_diff) diff = pz_diff_new(&options);
    g_autoptr(GPtrArray) traces =
        g_ptr_array_new_with_free_func((GDestroyNotify)pz_cli_close_trace);
    if (!open_runs(by_operands ? operands : paths[PZ_BEFORE], traces))
        return PZ_EXIT_FAILURE;
    guint first_after = by_operands ? 1 : traces->len;
    if (!open_runs(paths[PZ_AFTER], traces))
        return PZ_EXIT_FAILURE;
    int status = add_runs(args, diff, traces, first_after);
    return status == PZ_EXIT_OK ? conclude(args, diff, traces) : status;
}

static const pz_option options[] = {
    {"before", 0, PZ_OPTION_GREEDY, "TRACE...", "The runs of the old build."},
    {"after", 0, PZ_OPTION_GREEDY, "TRACE...", "The runs of the new build."},
    {"fail-on-regression", 0, PZ_OPTION_FLAG, NULL, "Exit with 3 if a zone is surely slower."},
    {"min-effect", 0, PZ_OPTION_NUMBER, "PERCENT",
     "A smaller change gets no verdict. The default is 5%."},
    {"noise", 0, PZ_OPTION_NUMBER, "PERCENT",
     "How much runs are assumed to vary when there are fewer than five in all. The default is "
     "10%."},
    {"over", 0, PZ_OPTION_AMOUNT, "TIME",
     "Compare the rate of calls longer than this. The default is each zone's own outliers."},
    {"zone", 'z', PZ_OPTION_TEXT, "PATTERN",
     "Only zones of this name, which narrows the intervals; * and ? are wild. May be repeated."},
    PZ_RANGE_OPTIONS,
    {"limit", 'n', PZ_OPTION_INTEGER, "N", "Show N zones, or all for 0. The default is 10."},
    PZ_JSON_OPTION,
    {0},
};

const pz_command pz_diff_command = {
    .name = "diff",
    .summary = "compare two builds, with confidence intervals",
    .operands = "[BEFORE AFTER]",
    .description =
        "Compares each zone's count, median, mean, tail, rate of slow calls and counters, "
        "and shows where in the call tree a change arose. The intervals come from the "
        "spread between runs, and hold together for all zones with 95% confidence.",
    .example = "perfzone diff old.pz new.pz\n"
               "perfzone diff --before old-*.pz --after new-*.pz --fail-on-regression",
    .options = options,
    .max_operands = 2,
    .run = run,
};
