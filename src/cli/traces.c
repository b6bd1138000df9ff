/* SPDX-License-Identifier: MIT */
/* Opening traces for commands. */
#include "cli/traces.h"

#include <math.h>

#include "cli/terminal.h"
#include "ingest/stream_file.h"

pz_trace *pz_cli_open_trace(const char *path)
{
    pz_trace *trace = NULL;
    pz_error err;
    g_autofree char *index = NULL;
    pz_status status = PZ_OK;
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        status = pz_stream_file_index(path, pz_progress_begin("indexing"), &index, &err);
        pz_progress_end();
    }
    if (status != PZ_OK || pz_trace_open(index ? index : path, &trace, &err) != PZ_OK)
        pz_say_failure(&err);
    return trace;
}

void pz_cli_close_trace(pz_trace *trace)
{
    if (!trace)
        return;
    const pz_trace_info *info = pz_trace_describe(trace);
    g_auto(GStrv) stream_problems = g_strsplit(
        pz_catalog_property(pz_trace_catalog(trace), PZ_PROPERTY_STREAM_PROBLEMS), "\n", -1);
    for (char **line = stream_problems; *line; line++)
        if (**line)
            pz_say("warning: %s", *line);
    for (const char *const *line = pz_trace_problems(trace); *line; line++)
        pz_say("warning: %s", *line);
    if (info->state == PZ_TRACE_LOST && !*pz_trace_problems(trace) && !*stream_problems)
        pz_say("warning: %s is truncated: its recording was cut off, and all before that is shown",
               info->path);
    pz_trace_close(trace);
}

void pz_cli_warn_of_retention(const pz_trace *trace, const pz_selection *selection)
{
    int64_t detail_from = pz_trace_describe(trace)->detail_from;
    if (detail_from > MAX(selection->from, 0))
        pz_say("warning: retention has dropped calls of the first %s; only the trace's summaries "
               "(report, zone_stats) still count them",
               pz_format_amount(trace, (double)detail_from).text);
}

int pz_cli_read_range(const pz_args *args, pz_selection *selection)
{
    selection->from = pz_args_int(args, "from", INT64_MIN);
    selection->to = pz_args_int(args, "to", INT64_MAX);
    if (selection->from >= selection->to)
        return pz_args_misuse(args, "--from must be before --to");
    return PZ_EXIT_OK;
}

pz_figure pz_format_amount(const pz_trace *trace, double amount)
{
    if (pz_trace_describe(trace)->unit == PZ_UNIT_NANOSECONDS)
        return pz_format_duration(amount);
    pz_figure figure;
    g_snprintf(figure.text, sizeof figure.text, "%s%s", amount < 0 ? "-" : "",
               pz_format_count((uint64_t)llround(fabs(amount))).text);
    return figure;
}
