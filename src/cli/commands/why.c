/* SPDX-License-Identifier: MIT */
/* `perfzone why`: what sets a zone's slow calls apart. */
#include "query/why/why.h"
#include "cli/term/result.h"
#include "cli/term/terminal.h"
#include "cli/traces.h"

enum {
    DEFAULT_LIMIT = 5
};

static int explain(const pz_args *args, pz_trace *trace)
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

    g_autoptr(pz_result) answer = pz_result_new(&pz_why_answer, trace);
    selection.progress = pz_progress_begin("Comparing calls");
    pz_status status =
        pz_why_query(&selection, pz_args_text(args, "zone", NULL), over, answer, &err);
    pz_progress_end();
    if (status != PZ_OK)
        return pz_say_failure(&err);
    pz_print_answer(answer, pz_args_has(args, "json"), pz_cli_read_limit(args, DEFAULT_LIMIT));
    return PZ_EXIT_OK;
}

static int run(const pz_args *args)
{
    pz_trace *trace = pz_cli_open_trace(pz_args_operands(args)[0]);
    int status = trace ? explain(args, trace) : PZ_EXIT_FAILURE;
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
    {"limit", 'n', PZ_OPTION_INTEGER, "N",
     "Show N culprits and N victims, or all for 0. The default is 5."},
    PZ_JSON_OPTION,
    {0},
};

const pz_command pz_why_command = {
    .name = "why",
    .summary = "say what sets a zone's slow calls apart",
    .operands = "TRACE",
    .description =
        "Sets the slow calls against the normal ones and says what differs, strongest first: the "
        "function or the wait at the root of the delay, on whichever thread; arguments; child "
        "zones; locks; time off the CPU; and counters. A call that only waited for a lock or a CPU "
        "is a victim; the rest are culprits.",
    .example = "perfzone why server.pz --zone request --over 10ms",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
