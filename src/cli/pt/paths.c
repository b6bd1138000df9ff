/* SPDX-License-Identifier: MIT */
/* `perfzone pt paths`: a function's calls, grouped by the way they took through it. */
#include "cli/term/result.h"
#include "cli/term/terminal.h"
#include "cli/traces.h"
#include "query/pt/pt.h"

enum {
    DEFAULT_LIMIT = 10
};

static pz_status show(const pz_args *args, pz_trace *trace, pz_error *err)
{
    g_autoptr(pz_pt_profile) profile = NULL;
    g_autoptr(pz_pt_paths) paths = NULL;

    PZ_TRY(pz_pt_profile_read(trace, &profile, err));
    PZ_TRY(pz_pt_paths_find(profile, pz_args_text(args, "function", NULL), &paths, err));
    const pz_pt_path_view *chosen = pz_pt_paths_view(paths, pz_args_int(args, "path", 0));
    if (pz_args_has(args, "path") && !chosen)
        return pz_fail(err, PZ_ERR_NOT_FOUND, "%s has no such path; it has %u", paths->name,
                       paths->views->len);

    bool as_json = pz_args_has(args, "json");
    g_autoptr(pz_result) answer =
        pz_result_new(chosen ? &pz_pt_disassembly_answer : &pz_pt_paths_answer, trace);
    if (chosen)
        pz_pt_disassembly_put(answer, paths, chosen);
    else
        pz_pt_paths_put(answer, paths, as_json ? pz_cli_read_limit(args, 0) : SIZE_MAX);
    pz_print_answer(answer, as_json, chosen ? SIZE_MAX : pz_cli_read_limit(args, DEFAULT_LIMIT));
    return PZ_OK;
}

static int run(const pz_args *args)
{
    pz_error err;

    if (!pz_args_has(args, "function"))
        return pz_args_misuse(args, "name a --function");
    pz_trace *trace = pz_cli_open_trace(pz_args_operands(args)[0]);
    if (!trace)
        return PZ_EXIT_FAILURE;
    int status = show(args, trace, &err) == PZ_OK ? PZ_EXIT_OK : pz_say_failure(&err);
    pz_cli_close_trace(trace);
    return status;
}

static const pz_option options[] = {
    {"function", 0, PZ_OPTION_TEXT, "NAME", "The function whose calls to group."},
    {"path", 0, PZ_OPTION_INTEGER, "N", "Show the disassembly, with what path N runs of it."},
    {"limit", 'n', PZ_OPTION_INTEGER, "N",
     "Show N paths, or all for 0. The default is 10, or all in JSON."},
    PZ_JSON_OPTION,
    {0},
};

const pz_command pz_pt_paths_command = {
    .name = "pt paths",
    .summary = "group a function's calls by control-flow path",
    .operands = "TRACE",
    .description = "TRACE was imported from Intel PT. Two calls share a path if they ran the same "
                   "instructions of the function, however often. Path 1 is the commonest; each of "
                   "the others shows the branch where it parts from that one.",
    .example = "perfzone pt paths parse.pz --function parse\n"
               "perfzone pt paths parse.pz --function parse --path 2",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
