/* SPDX-License-Identifier: MIT */
/* `perfzone diff`: compares two builds, and is the gate for CI. */
#include <math.h>
#include <string.h>

#include "cli/sources.h"
#include "cli/term/result.h"
#include "cli/term/terminal.h"
#include "cli/traces.h"
#include "fleet/answers/answers.h"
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

static int gate(const pz_args *args, const pz_diff *diff)
{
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
    return gate(args, diff);
}

/* A word after --before or --after is a source if there is one of that name. */
static bool is_source(const pz_args *args, const char *word)
{
    return pz_cli_names_many_traces(word) || g_file_test(word, G_FILE_TEST_EXISTS) ||
           (!strchr(word, '=') && !(pz_args_has(args, "by") && *pz_args_operands(args)));
}

typedef struct side_words {
    GPtrArray *paths, *where, *sources;
} side_words;

static void clear_side_words(side_words *words)
{
    g_clear_pointer(&words->paths, g_ptr_array_unref);
    g_clear_pointer(&words->where, g_ptr_array_unref);
    g_clear_pointer(&words->sources, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(side_words, clear_side_words)

static side_words sort_words(const pz_args *args, const char *option)
{
    side_words words = {g_ptr_array_new_null_terminated(1, NULL, true),
                        g_ptr_array_new_null_terminated(1, NULL, true)};
    for (char *const *word = pz_args_list(args, option); *word; word++)
        g_ptr_array_add(is_source(args, *word) ? words.paths : words.where, *word);
    return words;
}

static int compare_processes(const pz_args *args, pz_question *question, pz_diff_options options,
                             side_words *before, side_words *after)
{
    static const char *const unfit[] = {"from", "to", NULL};
    bool are_apart = before->paths->len > 0;
    int status = pz_cli_open_sources(
        args, are_apart ? (char **)before->paths->pdata : pz_args_operands(args), unfit,
        &before->sources);
    if (status == PZ_EXIT_OK && are_apart)
        status = pz_cli_open_sources(args, (char **)after->paths->pdata, unfit, &after->sources);
    if (status == PZ_EXIT_OK)
        status = pz_cli_read_amount(args, "over", PZ_UNIT_NANOSECONDS, &options.over);
    if (status != PZ_EXIT_OK)
        return status;

    const pz_fleet_side sides[] = {
        {before->sources, (char **)before->where->pdata},
        {are_apart ? after->sources : before->sources, (char **)after->where->pdata}};
    size_t limit = pz_cli_read_limit(args, DEFAULT_LIMIT);
    g_autoptr(pz_diff) diff = NULL;
    g_autoptr(pz_result) answer = pz_result_new(&pz_diff_answer, NULL);
    pz_error err;
    question->progress = pz_progress_begin("Reading");
    pz_status result = pz_fleet_diff(sides, question, options, limit, &diff, answer, &err);
    pz_progress_end();
    if (result != PZ_OK)
        return result == PZ_ERR_ARGUMENT ? pz_args_misuse(args, "%s", err.message)
                                         : pz_say_failure(&err);
    pz_print_answer(answer, pz_args_has(args, "json"), limit);
    return gate(args, diff);
}

static bool has_many_traces(char *const *words)
{
    while (*words && !pz_cli_names_many_traces(*words))
        words++;
    return *words;
}

static int compare_traces(const pz_args *args, pz_diff_options options, const side_words *before,
                          const side_words *after)
{
    options.by = pz_args_text(args, "by", NULL);
    g_autoptr(pz_diff) diff = pz_diff_new(&options);
    g_autoptr(GPtrArray) traces =
        g_ptr_array_new_with_free_func((GDestroyNotify)pz_cli_close_trace);
    if (!open_runs((char **)before->paths->pdata, traces) ||
        !open_runs((char **)after->paths->pdata, traces))
        return PZ_EXIT_FAILURE;
    int status = add_runs(args, diff, traces, before->paths->len);
    return status == PZ_EXIT_OK ? conclude(args, diff, traces) : status;
}

static int run(const pz_args *args)
{
    g_auto(pz_cli_question) asked = {0};
    if (pz_cli_read_question(args, &asked) != PZ_EXIT_OK)
        return PZ_EXIT_USAGE;
    pz_question *question = &asked.question;
    char *const *operands = pz_args_operands(args);
    g_auto(side_words) before = sort_words(args, "before"), after = sort_words(args, "after");
    bool has_paths = before.paths->len || after.paths->len;
    bool has_labels = before.where->len || after.where->len;
    guint count = g_strv_length((char **)operands);
    if (has_paths ? count || !before.paths->len || !after.paths->len
                  : !count || (count != PZ_SIDES && !has_labels && !question->by[0]))
        return pz_args_misuse(args, "give two traces, or --before TRACE... and --after TRACE..., "
                                    "or sources and a label to go --by");

    /* Two operands are the two sides, unless a label tells their processes apart. */
    bool goes_by_label = false;
    if (count == PZ_SIDES && !has_labels && question->by[0] &&
        pz_cli_find_label(args, operands, question, &goes_by_label) != PZ_EXIT_OK)
        return PZ_EXIT_FAILURE;
    if (count == PZ_SIDES && !has_labels && !goes_by_label) {
        g_ptr_array_add(before.paths, operands[0]);
        g_ptr_array_add(after.paths, operands[1]);
    }

    pz_diff_options options = PZ_DIFF_DEFAULTS;
    options.min_effect = pz_args_number(args, "min-effect", options.min_effect * 100) / 100;
    options.noise = pz_args_number(args, "noise", options.noise * 100) / 100;
    options.zones = pz_args_list(args, "zone");
    if (!before.paths->len || has_labels || question->where->name ||
        pz_question_has_range(question) || has_many_traces((char **)before.paths->pdata) ||
        has_many_traces((char **)after.paths->pdata))
        return compare_processes(args, question, options, &before, &after);
    return compare_traces(args, options, &before, &after);
}

static const pz_option options[] = {
    {"before", 0, PZ_OPTION_GREEDY, "SOURCE...",
     "The runs of the old build: their sources, or their label as NAME=VALUE."},
    {"after", 0, PZ_OPTION_GREEDY, "SOURCE...", "The runs of the new build, likewise."},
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
    {"by", 0, PZ_OPTION_TEXT, "NAME",
     "Compare the two values of this label, or each value of this argument by itself."},
    PZ_RANGE_OPTIONS,
    PZ_FLEET_OPTIONS,
    {"limit", 'n', PZ_OPTION_INTEGER, "N", "Show N zones, or all for 0. The default is 10."},
    PZ_JSON_OPTION,
    {0},
};

const pz_command pz_diff_command = {
    .name = "diff",
    .summary = "compare two builds, with confidence intervals",
    .operands = "[SOURCE...]",
    .description =
        "Compares each zone's count, median, mean, tail, rate of slow calls and counters, "
        "and shows the argument values, zones and functions behind a change. The intervals come "
        "from the "
        "spread between runs, and hold together for all zones with 95% confidence. With labels, "
        "each process is a run.\n\n" PZ_SOURCE_HELP,
    .example = "perfzone diff old.pz new.pz\n"
               "perfzone diff --before old-*.pz --after new-*.pz --fail-on-regression\n"
               "perfzone diff http://127.0.0.1:7421 --before tier=stable --after tier=canary",
    .options = options,
    .max_operands = PZ_OPERANDS_ANY,
    .run = run,
};
