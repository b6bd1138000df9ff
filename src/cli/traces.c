/* SPDX-License-Identifier: MIT */
/* Opening traces for commands. */
#include "cli/traces.h"

#include <math.h>

#include "base/descriptors.h"
#include "cli/term/terminal.h"
#include "ingest/files/stream_file.h"
#include "query/lacks.h"
#include "query/names.h"
#include "query/wording.h"
#include "store/properties.h"

pz_trace *pz_cli_open_trace(const char *path)
{
    pz_trace *trace = NULL;
    pz_error err;
    g_autofree char *index = NULL;
    pz_status status = PZ_OK;
    if (g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        status = pz_stream_file_index(path, pz_progress_begin("Indexing"), &index, &err);
        pz_progress_end();
    }
    if (status == PZ_ERR_FORMAT && !g_str_has_suffix(path, ".pzs"))
        pz_say("%s; `perfzone import` reads other tools' files", err.message);
    else if (status != PZ_OK || pz_trace_open(index ? index : path, &trace, &err) != PZ_OK)
        pz_say_failure(&err);
    pz_raise_descriptor_limit();
    if (trace && pz_trace_hold(trace, &err) != PZ_OK) {
        pz_say_failure(&err);
        g_clear_pointer(&trace, pz_trace_close);
    }
    return trace;
}

static void warn_of_lacks(pz_trace *trace, bool of_loss)
{
    g_autoptr(GArray) lacks = pz_lacks_list(trace);
    for (guint i = 0; i < lacks->len; i++) {
        const pz_lack *lack = &g_array_index(lacks, pz_lack, i);
        if ((lack->cause == PZ_LACK_LOST_EVENTS) == of_loss)
            pz_say("warning: %s", lack->message);
    }
}

void pz_cli_close_trace(pz_trace *trace)
{
    if (!trace)
        return;
    warn_of_lacks(trace, false);
    pz_trace_close(trace);
}

static bool is_trace_or_empty_folder(const char *path)
{
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    g_autoptr(pz_trace) trace = NULL;
    return folder && (!g_dir_read_name(folder) || pz_trace_open(path, &trace, NULL) == PZ_OK);
}

const pz_output_type pz_cli_trace_kind = {
    "a trace", {".pz"}, .recognises = is_trace_or_empty_folder, .keeps_earlier = true};

void pz_cli_warn_of_loss(pz_trace *trace)
{
    warn_of_lacks(trace, true);
}

int pz_cli_read_amount(const pz_args *args, const char *option, pz_unit unit, int64_t *amount)
{
    pz_error err;
    if (pz_args_has(args, option) &&
        pz_parse_in_unit(unit, pz_args_text(args, option, NULL), amount, &err) != PZ_OK)
        return pz_args_misuse(args, "--%s: %s", option, err.message);
    return PZ_EXIT_OK;
}

int pz_cli_read_range(const pz_args *args, const pz_trace *trace, pz_selection *selection)
{
    pz_unit unit = pz_trace_describe(trace)->unit;
    if (pz_cli_read_amount(args, "from", unit, &selection->from) != PZ_EXIT_OK ||
        pz_cli_read_amount(args, "to", unit, &selection->to) != PZ_EXIT_OK)
        return PZ_EXIT_USAGE;
    if (pz_is_untimed(pz_trace_catalog(trace)) &&
        (pz_args_text(args, "from", NULL) || pz_args_text(args, "to", NULL)))
        return pz_args_misuse(args, "this trace has no times, so --from and --to cannot apply");
    if (selection->from >= selection->to)
        return pz_args_misuse(args, "--from must be before --to");
    return PZ_EXIT_OK;
}

static int by_id(const void *a, const void *b)
{
    return (int)*(const uint32_t *)a - (int)*(const uint32_t *)b;
}

pz_status pz_cli_read_threads(const pz_args *args, const pz_trace *trace, GArray *threads,
                              pz_selection *selection, pz_error *err)
{
    for (char *const *pattern = pz_args_list(args, "thread"); *pattern; pattern++)
        PZ_TRY(pz_threads_matching(pz_trace_catalog(trace), *pattern, threads, err));
    /* A thread that two patterns match would be counted twice. */
    g_array_sort(threads, by_id);
    for (guint i = threads->len; i-- > 1;)
        if (g_array_index(threads, uint32_t, i) == g_array_index(threads, uint32_t, i - 1))
            g_array_remove_index_fast(threads, i);
    selection->tracks = threads->len ? &g_array_index(threads, uint32_t, 0) : NULL;
    selection->track_count = threads->len;
    return PZ_OK;
}

size_t pz_cli_read_limit(const pz_args *args, int64_t usual)
{
    int64_t limit = pz_args_int(args, "limit", usual);
    return limit ? (size_t)limit : INT64_MAX;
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
