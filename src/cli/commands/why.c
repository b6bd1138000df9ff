/* SPDX-License-Identifier: MIT */
/* `perfzone why`: what sets a zone's slow calls apart. */
#include "query/why/why.h"
#include "cli/sources.h"
#include "cli/term/result.h"
#include "cli/term/terminal.h"
#include "cli/traces.h"
#include "fleet/answers/answers.h"
#include "fleet/requests/follow.h"
#include "fleet/sources/sources.h"

enum {
    DEFAULT_LIMIT = 5
};

static int explain_fleet(const pz_args *args, pz_question *question)
{
    g_autoptr(GPtrArray) sources = NULL;
    int64_t over = PZ_WHY_OWN_OUTLIERS;
    int status = pz_cli_open_sources(args, pz_args_operands(args),
                                     (const char *[]){"thread", "from", "to", NULL}, &sources);
    if (status == PZ_EXIT_OK)
        status = pz_cli_read_amount(args, "over", PZ_UNIT_NANOSECONDS, &over);
    if (status != PZ_EXIT_OK)
        return status;
    pz_error err;
    const char *trace_id = pz_args_text(args, "trace-id", NULL);
    g_autoptr(pz_result) answer =
        pz_result_new(trace_id ? &pz_request_answer : &pz_fleet_why_answer, NULL);
    question->zone = pz_args_text(args, "zone", NULL);
    question->progress = pz_progress_begin("Comparing calls");
    pz_status result = trace_id ? pz_follow_request(sources, question, trace_id, answer, &err)
                                : pz_fleet_why(sources, question, over, answer, &err);
    pz_progress_end();
    if (result != PZ_OK)
        return pz_say_failure(&err);
    pz_print_answer(answer, pz_args_has(args, "json"),
                    pz_cli_read_limit(args, trace_id ? 0 : DEFAULT_LIMIT));
    return PZ_EXIT_OK;
}

static pz_status follow_within(const char *name, const pz_progress *progress, pz_result *answer,
                               pz_error *err)
{
    g_autoptr(pz_source) own = pz_traces_source_new();
    g_autoptr(GPtrArray) sources = g_ptr_array_new();
    pz_traces_source_add(own, name, pz_trace_describe(answer->trace)->path);
    g_ptr_array_add(sources, own);
    return pz_follow_why(sources, progress, answer, err);
}

static int explain(const pz_args *args, pz_cli_question *asked, pz_trace *trace)
{
    pz_error err;
    pz_selection selection = pz_select_all(PZ_KIND_ZONE);
    int64_t over = PZ_WHY_OWN_OUTLIERS;
    if (pz_cli_read_range(args, trace, &selection) != PZ_EXIT_OK ||
        pz_cli_read_amount(args, "over", pz_trace_describe(trace)->unit, &over) != PZ_EXIT_OK)
        return PZ_EXIT_USAGE;

    g_autoptr(GArray) threads = g_array_new(false, false, sizeof(uint32_t));
    if (pz_cli_read_threads(args, trace, threads, &selection, &err) != PZ_OK)
        return pz_say_failure(&err);
    if (!pz_cli_narrow(asked, trace, &selection))
        return explain_fleet(args, &asked->question);

    g_autoptr(pz_result) answer = pz_result_new(&pz_why_answer, trace);
    selection.progress = pz_progress_begin("Comparing calls");
    pz_status status =
        pz_why_query(&selection, pz_args_text(args, "zone", NULL), over, answer, &err);
    if (status == PZ_OK)
        status = follow_within(*pz_args_operands(args), selection.progress, answer, &err);
    pz_progress_end();
    if (status != PZ_OK)
        return pz_say_failure(&err);
    pz_print_answer(answer, pz_args_has(args, "json"), pz_cli_read_limit(args, DEFAULT_LIMIT));
    return PZ_EXIT_OK;
}

static int run(const pz_args *args)
{
    g_auto(pz_cli_question) asked = {0};
    if (pz_cli_read_question(args, &asked) != PZ_EXIT_OK)
        return PZ_EXIT_USAGE;
    char *const *words = pz_args_operands(args);
    bool has_trace_id = pz_args_has(args, "trace-id");
    if (has_trace_id && (pz_args_has(args, "zone") || pz_args_has(args, "over") ||
                         pz_args_has(args, "where") || asked.question.by[0]))
        return pz_args_misuse(
            args, "--trace-id shows a whole request; narrow only with --since and --until");
    if (has_trace_id || words[1] || pz_cli_names_many_traces(*words) || asked.question.by[0])
        return explain_fleet(args, &asked.question);
    pz_trace *trace = pz_cli_open_trace(*words);
    int status = trace ? explain(args, &asked, trace) : PZ_EXIT_FAILURE;
    pz_cli_close_trace(trace);
    return status;
}

static const pz_option options[] = {
    {"zone", 'z', PZ_OPTION_TEXT, "NAME",
     "The zone, async span or series of frames to explain. The default is the one that loses most "
     "time to slow calls."},
    {"over", 0, PZ_OPTION_AMOUNT, "TIME",
     "Calls longer than this are slow; a bare number in a trace of instructions. The default is "
     "the zone's own outliers."},
    PZ_THREAD_OPTION,
    PZ_RANGE_OPTIONS,
    PZ_FLEET_OPTIONS,
    {"by", 0, PZ_OPTION_TEXT, "NAME",
     "Count the slow calls for each value of this label or argument."},
    {"trace-id", 0, PZ_OPTION_TEXT, "ID",
     "Follow the one request that has this W3C trace id, through every process."},
    {"limit", 'n', PZ_OPTION_INTEGER, "N",
     "Show N culprits and N victims, or all for 0. The default is 5."},
    PZ_JSON_OPTION,
    {0},
};

const pz_command pz_why_command = {
    .name = "why",
    .summary = "say what sets a zone's slow calls apart",
    .operands = "SOURCE...",
    .description =
        "Sets the slow calls against the normal ones and says what differs, strongest first: the "
        "function or the wait at the root of the delay, on whichever thread; arguments; child "
        "zones; locks; time off the CPU; and counters. A call that only waited for a lock or a CPU "
        "is a victim; the rest are culprits. Among many processes, it first finds the labels that "
        "the slow calls share, such as a host or a build.\n\n" PZ_SOURCE_HELP,
    .example = "perfzone why server.pz --zone request --over 10ms\n"
               "perfzone why http://127.0.0.1:7421 --zone request --since 15m",
    .options = options,
    .min_operands = 1,
    .max_operands = PZ_OPERANDS_ANY,
    .run = run,
};
