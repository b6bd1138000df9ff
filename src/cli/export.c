/* SPDX-License-Identifier: MIT */
/* `perfzone export`: writes a trace, or a range of it, for another tool or for a colleague. */
#include "formats/export.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/scratch.h"
#include "cli/terminal.h"
#include "cli/traces.h"
#include "ingest/packed.h"
#include "query/sql.h"
#include "query/stats.h"

typedef struct format {
    const char *name;
    const char *suffixes[4];
    pz_exporter *write; /* NULL for the database, which SQLite opens by name */
    bool is_text;
} format;

static const format formats[] = {
    {"chrome", {".json"}, pz_export_chrome, true}, {"folded", {".folded"}, pz_export_folded, true},
    {"csv", {".csv"}, pz_export_csv, true},        {"sqlite", {".db", ".sqlite", ".sqlite3"}},
    {"stream", {".pzs"}, pz_packed_write},
};

static const format *choose_format(const char *name, const char *output)
{
    for (const format *f = formats; f < formats + G_N_ELEMENTS(formats); f++) {
        if (name && strcmp(name, f->name) == 0)
            return f;
        for (const char *const *suffix = f->suffixes; !name && *suffix; suffix++)
            if (g_str_has_suffix(output, *suffix))
                return f;
    }
    return NULL;
}

/* Closes `fd`, which is negative if the file could not be opened. */
static pz_status write_file(const format *f, pz_trace *trace, const pz_selection *selection, int fd,
                            const char *shown, pz_error *err)
{
    FILE *file = fd < 0 ? NULL : fdopen(fd, "w");
    if (!file)
        return pz_fail_errno(err, "cannot write %s", shown);
    pz_status status = f->write ? f->write(trace, selection, file, err) : PZ_OK;
    if ((ferror(file) | fclose(file)) && status == PZ_OK)
        status = pz_fail_errno(err, "cannot write %s", shown);
    return status;
}

/* A file that is there is replaced only by a whole one. */
static pz_status replace_file(const format *f, pz_trace *trace, const pz_selection *selection,
                              const char *output, pz_error *err)
{
    g_autofree char *resolved = realpath(output, NULL);
    g_autofree char *target = g_canonicalize_filename(resolved ? resolved : output, NULL);
    g_autofree char *partial = g_strconcat(target, ".partial-XXXXXX", NULL);
    int fd = pz_scratch_file(partial);
    pz_status status = write_file(f, trace, selection, fd, output, err);
    if (status == PZ_OK && !f->write)
        status = pz_sql_export(trace, selection, partial, err);
    if (status == PZ_OK && rename(partial, target) != 0)
        status = pz_fail_errno(err, "cannot write %s", output);
    pz_scratch_remove(partial);
    return status;
}

static pz_status export_trace(const format *f, pz_trace *trace, const pz_selection *selection,
                              const char *output, pz_error *err)
{
    struct stat info;
    bool is_standard = strcmp(output, "-") == 0;
    if (!is_standard && (stat(output, &info) != 0 || S_ISREG(info.st_mode)))
        return replace_file(f, trace, selection, output, err);
    if (!f->write || (!f->is_text && is_standard && isatty(STDOUT_FILENO)))
        return pz_fail(err, PZ_ERR_ARGUMENT, "the format %s needs a file: name one with -o",
                       f->name);
    return write_file(f, trace, selection,
                      is_standard ? dup(STDOUT_FILENO) : open(output, O_WRONLY | O_CLOEXEC),
                      is_standard ? "the output" : output, err);
}

static void say_what_is_missing(const format *f, pz_trace *trace, const pz_selection *selection)
{
    const pz_trace_info *info = pz_trace_describe(trace);
    if (info->unit == PZ_UNIT_INSTRUCTIONS && f->write == pz_export_chrome)
        pz_say("this trace has no times: each instruction will be shown as a nanosecond");
    if (f->write != pz_export_folded)
        pz_cli_warn_of_retention(trace, selection);

    /* Its files are copied unread, so nothing else would find the damage that closing names. */
    bool is_whole = selection->from <= 0 && selection->to > info->end;
    if (f->write == pz_packed_write && is_whole && info->state == PZ_TRACE_ENDED) {
        pz_trace_verify(trace, pz_progress_begin("Checking"), NULL);
        pz_progress_end();
    }

    g_auto(pz_stats) stats = {0};
    pz_error err;
    if (is_whole || pz_stats_query(trace, selection, false, &stats, &err) != PZ_OK)
        return;
    g_autofree char *widening = pz_coverage_sentence(trace, &stats.coverage);
    if (widening && f->write == pz_export_folded)
        pz_say("warning: %s", widening);
    if (stats.count == 0)
        pz_say("warning: no zone ends in that range; the trace is %s long",
               pz_format_amount(trace, (double)info->end).text);
}

static int run(const pz_args *args)
{
    const char *output = pz_args_text(args, "output", "-");
    const format *f = choose_format(pz_args_text(args, "format", NULL), output);
    if (!f)
        return pz_args_misuse(args, "say which --format: chrome, folded, csv, sqlite or stream");
    pz_scratch_guard();
    pz_trace *trace = pz_cli_open_trace(pz_args_operands(args)[0]);
    if (!trace)
        return PZ_EXIT_FAILURE;
    pz_selection selection = pz_select_all(PZ_KIND_ZONE);
    if (pz_cli_read_range(args, trace, &selection) != PZ_EXIT_OK) {
        pz_cli_close_trace(trace);
        return PZ_EXIT_USAGE;
    }

    say_what_is_missing(f, trace, &selection);
    pz_error err;
    if (strcmp(output, "-") != 0 || !isatty(STDOUT_FILENO))
        selection.progress = pz_progress_begin("Exporting");
    pz_status status = export_trace(f, trace, &selection, output, &err);
    pz_progress_end();
    pz_cli_close_trace(trace);
    return status == PZ_OK ? PZ_EXIT_OK : pz_say_failure(&err);
}

static const pz_option options[] = {
    {"format", 'f', PZ_OPTION_CHOICE, "chrome|folded|csv|sqlite|stream",
     "The default follows the file's name: .json, .folded, .csv, .db or .pzs."},
    {"output", 'o', PZ_OPTION_TEXT, "FILE", "The default, -, is standard output."},
    PZ_RANGE_OPTIONS,
    {0},
};

const pz_command pz_export_command = {
    .name = "export",
    .summary = "write a trace for another tool, or as one file",
    .operands = "TRACE",
    .description =
        "chrome is for Perfetto and speedscope. folded is for flame graphs. csv has a "
        "row for each zone. sqlite has the tables of `perfzone sql`. stream is the trace "
        "in one .pzs file, which every command reads.",
    .example = "perfzone export server.pz --format chrome --from 10s --to 12s -o stall.json\n"
               "perfzone export server.pz -o server.pzs",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
