/* SPDX-License-Identifier: MIT */
/* `perfzone check`: reads a whole trace, since other commands read only what they need. */
#include "cli/term/terminal.h"
#include "cli/traces.h"
#include "query/problems.h"

static int run(const pz_args *args)
{
    const char *path = pz_args_operands(args)[0];
    pz_trace *trace = pz_cli_open_trace(path);
    if (!trace)
        return PZ_EXIT_FAILURE;

    pz_trace_verify(trace, pz_progress_begin("Checking"), NULL);
    pz_progress_end();
    g_auto(GStrv) problems = pz_problems_list(trace);
    bool is_sound = !*problems;
    if (is_sound)
        pz_print_line("%s: no damage in %s", path,
                      pz_format_size((double)pz_trace_describe(trace)->disk_bytes).text);
    pz_cli_close_trace(trace);
    return is_sound ? PZ_EXIT_OK : PZ_EXIT_FAILURE;
}

const pz_command pz_check_command = {
    .name = "check",
    .summary = "look for damage in a trace",
    .operands = "TRACE",
    .description = "Reads every block of a trace against its checksum, names what is damaged or "
                   "cut off, and fails if anything is. Other commands notice only the damage that "
                   "is in their way.",
    .example = "perfzone check app.pz",
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
