/* SPDX-License-Identifier: MIT */
/* `perfzone import`: makes a trace of another tool's file, and says what it holds. */
#include "formats/import.h"

#include "base/scratch.h"
#include "cli/pt/input.h"
#include "cli/term/terminal.h"
#include "cli/traces.h"

static pz_status import_file(const pz_args *args, const char *input, const char *path,
                             pz_error *err)
{
    pz_import_options options = {pz_cli_pt_code_options(args), pz_args_text(args, "clock", "")};
    g_auto(pz_output) output = {0};
    PZ_TRY(pz_output_begin(&output, path, &pz_cli_trace_kind, (const char *[]){input, NULL}, err));
    pz_status status =
        pz_import(input, output.draft, &options, pz_progress_begin("Importing"), err);
    pz_progress_end();
    PZ_TRY(status);
    return pz_commit_and_say(&output, err);
}

static char *default_output(const char *input)
{
    g_autofree char *name = g_path_get_basename(input);
    if (g_str_has_suffix(name, ".gz"))
        name[strlen(name) - 3] = '\0';
    char *dot = strrchr(name, '.');
    if (dot && dot != name)
        *dot = '\0';
    return g_strconcat(name, ".pz", NULL);
}

static int run(const pz_args *args)
{
    const char *input = pz_args_operands(args)[0];
    g_autofree char *fallback = default_output(input);
    const char *output = pz_args_text(args, "output", fallback);
    pz_error err;
    pz_trace *trace = NULL;
    pz_scratch_guard();
    if (import_file(args, input, output, &err) != PZ_OK ||
        pz_trace_open(output, &trace, &err) != PZ_OK)
        return pz_say_failure(&err);

    const pz_catalog *catalog = pz_trace_catalog(trace);
    for (uint32_t id = 1; id <= pz_catalog_notice_count(catalog); id++)
        pz_say("%s", pz_catalog_notice(catalog, id));
    uint64_t zones = 0, others = 0;
    for (uint32_t id = 1; id <= pz_catalog_track_count(catalog); id++)
        *(pz_catalog_track(catalog, id)->kind == PZ_KIND_ZONE ? &zones : &others) +=
            pz_trace_track_extent(trace, id).span_count;
    pz_cli_close_trace(trace);
    pz_say("wrote %s: %s zones and %s other events", output, pz_format_count(zones).text,
           pz_format_count(others).text);
    return PZ_EXIT_OK;
}

static const pz_option options[] = {
    {"output", 'o', PZ_OPTION_TEXT, "TRACE",
     "The trace to make. The default is FILE's name with .pz."},
    PZ_PT_INPUT_OPTIONS,
    {0},
};

const pz_command pz_import_command = {
    .name = "import",
    .summary = "make a trace from another tool's file",
    .operands = "FILE",
    .description =
        "Reads perf.data (samples, context switches or Intel PT), Chrome JSON, Perfetto's "
        "protobuf, pprof, folded stacks, V8's .cpuprofile, OTLP spans, xperf's CSV or a "
        ".pzs stream. The content tells which it is. What had to be skipped is counted "
        "on standard error, and kept with the trace.",
    .example = "perfzone import build.json -o build.pz",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
