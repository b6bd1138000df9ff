/* SPDX-License-Identifier: MIT */
/* `perfzone diff`: compares two builds, and is the gate for CI. */
#include <math.h>

#include "cli/term/result.h"
#include "cli/term/terminal.h"
#include "cli/traces.h"
#include "query/diff/steps.h"
#include "query/lacks.h"
#include "query/result/render.h"

enum {
    DEFAULT_LIMIT = 10,
    SPENT_CACHE_BYTES = 1 << 20 /* all runs stay open to the end */
};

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
    size_t limit = pz_cli_read_limit(args, DEFAULT_LIMIT);
    g_autoptr(pz_result) answer = pz_result_new(&pz_diff_answer, traces->pdata[0]);
    if (pz_diff_finish(diff, &err) != PZ_OK || pz_diff_put(diff, limit, answer, &err) != PZ_OK)
        return pz_say_failure(&err);
    if (pz_args_has(args, "json")) {
        g_autoptr(pz_json) json = pz_json_to_file(stdout, true);
        pz_json_document(json);
        pz_result_members_json(json, answer);
        pz_lacks_json(json, answer, (pz_trace **)traces->pdata, traces->len);
        pz_json_end_object(json);
    } else {
        pz_print_record(answer, limit);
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
    options.by = pz_args_text(args, "by", NULL);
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
    {"by", 0, PZ_OPTION_TEXT, "NAME", "Compare each value of this argument by itself."},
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
        "and shows the argument values, zones and functions behind a change. The intervals come "
        "from the "
        "spread between runs, and hold together for all zones with 95% confidence.",
    .example = "perfzone diff old.pz new.pz\n"
               "perfzone diff --before old-*.pz --after new-*.pz --fail-on-regression",
    .options = options,
    .max_operands = 2,
    .run = run,
};
