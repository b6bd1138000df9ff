/* SPDX-License-Identifier: MIT */
/* `perfzone export`: writes a trace, or a range of it, for another tool or for a colleague. */
#include "formats/export/export.h"

#include <unistd.h>

#include "base/http_client.h"
#include "base/scratch.h"
#include "cli/term/terminal.h"
#include "cli/traces.h"
#include "ingest/files/packed.h"
#include "query/otlp/spans.h"
#include "query/samples/export.h"
#include "query/sql/sql.h"
#include "query/stats.h"

typedef struct format {
    const char *name;
    pz_exporter *write; /* NULL for those that need more: OTLP its options, and SQLite a path */
    bool is_text;
    pz_output_type kind;
} format;

/* Each head tells our own exports from other programs' files of that format. */
static const format formats[] = {
    {"chrome",
     pz_export_chrome,
     true,
     {"a Chrome export", {".json"}, "{\"traceEvents\":.{0,200}\"perfzone_trace\""}},
    {"folded",
     pz_export_folded,
     true,
     {"a folded export", {".folded"}, "([^\n]+ \\d+\n)+[^\n]*\\z"}},
    {"folded-samples",
     pz_export_folded_samples,
     true,
     {"a folded export", {".folded"}, "([^\n]+ \\d+\n)+[^\n]*\\z"}},
    {"pprof",
     pz_export_pprof,
     false,
     {"a pprof export", {".pprof", ".pb.gz"}, "\\x1f\\x8b.{8}" PZ_PPROF_NAME}},
    {"otlp",
     NULL,
     true,
     {"an OTLP export", {".otlp"}, "{\"resourceSpans\":\\[(\\]|.*\"perfzone\")"}},
    {"csv", pz_export_csv, true, {"a CSV export", {".csv"}, "id,parent_id,thread_id,site_id,"}},
    {"sqlite",
     NULL,
     false,
     {"an SQLite export", {".db", ".sqlite", ".sqlite3"}, "SQLite format 3.{53}PZDB"}},
    {"stream",
     pz_packed_write,
     false,
     {"an exported stream", {".pzs"}, .recognises = pz_packed_recognises}},
};

static const format *choose_format(const char *name, const char *output)
{
    for (const format *f = formats; f < formats + G_N_ELEMENTS(formats); f++) {
        if (name && strcmp(name, f->name) == 0)
            return f;
        for (const char *const *suffix = f->kind.suffixes; !name && *suffix; suffix++)
            if (g_str_has_suffix(output, *suffix))
                return f;
    }
    return NULL;
}

static bool has_spans(pz_trace *trace, pz_kind kind)
{
    const pz_catalog *catalog = pz_trace_catalog(trace);
    for (uint32_t id = 1; id <= pz_catalog_track_count(catalog); id++)
        if (pz_catalog_track(catalog, id)->kind == kind &&
            pz_trace_track_extent(trace, id).span_count > 0)
            return true;
    return false;
}

static bool is_otlp(const format *f)
{
    return strcmp(f->name, "otlp") == 0;
}

static pz_status export_trace(const format *f, pz_trace *trace, const pz_selection *selection,
                              const pz_otlp_options *otlp, const char *input, const char *path,
                              pz_error *err)
{
    const char *inputs[] = {input, pz_trace_describe(trace)->path, NULL};
    g_auto(pz_output) output = {0};
    PZ_TRY(pz_output_open(&output, path, &f->kind, inputs, err));
    bool is_terminal = isatty(fileno(output.file));
    if ((!f->write && !f->is_text && !output.draft) || (!f->is_text && is_terminal))
        return pz_fail(err, PZ_ERR_ARGUMENT, "the format %s needs a file: name one with -o",
                       f->name);

    pz_selection watched = *selection;
    if (!is_terminal)
        watched.progress = pz_progress_begin("Exporting");
    uint64_t spans = 0;
    pz_status status = f->write ? f->write(trace, &watched, output.file, err)
                       : is_otlp(f)
                           ? pz_export_otlp(trace, &watched, otlp, output.file, &spans, err)
                           : pz_sql_export(trace, &watched, output.draft, err);
    pz_progress_end();
    PZ_TRY(status);
    if (is_otlp(f) && spans == 0)
        pz_say("warning: no call was chosen; --over 0 takes them all, and not only the slow ones");
    if (is_otlp(f) && !pz_trace_describe(trace)->wall_start_ns)
        pz_say("warning: this trace has no time of day, so its spans are dated 1970");
    return pz_commit_and_say(&output, err);
}

static void say_what_is_missing(const format *f, pz_trace *trace, const pz_selection *selection)
{
    const pz_trace_info *info = pz_trace_describe(trace);
    if (info->unit == PZ_UNIT_INSTRUCTIONS && f->write == pz_export_chrome)
        pz_say("this trace has no times: each instruction will be shown as a nanosecond");
    pz_cli_warn_of_loss(trace);
    if (f->write == pz_export_pprof || f->write == pz_export_folded_samples) {
        if (!has_spans(trace, PZ_KIND_SAMPLE))
            pz_say("warning: this trace has no stack samples");
        return;
    }

    /* Its files are copied unread, so nothing else would find the damage that closing names. */
    bool is_whole = selection->from <= 0 && selection->to > info->end;
    if (f->write == pz_packed_write && is_whole && info->state == PZ_TRACE_ENDED) {
        pz_trace_verify(trace, pz_progress_begin("Checking"), NULL);
        pz_progress_end();
    }

    g_auto(pz_stats) stats = {0};
    pz_error err;
    pz_selection trial = *selection;
    trial.is_trial = true;
    if (is_whole || pz_stats_query(trace, &trial, false, &stats, &err) != PZ_OK)
        return;
    if (stats.count == 0)
        pz_say("warning: no zone ends in that range; the trace is %s long",
               pz_format_amount(trace, (double)info->end).text);
}

static int run(const pz_args *args)
{
    const char *input = pz_args_operands(args)[0];
    const char *output = pz_args_text(args, "output", "-");
    const format *f = choose_format(pz_args_text(args, "format", NULL), output);
    if (!f)
        return pz_args_misuse(
            args, "say which --format: chrome, folded, folded-samples, pprof, otlp, csv, "
                  "sqlite or stream");
    g_autofree char *url = pz_url_base(pz_args_text(args, "public-url", "http://127.0.0.1:7421"));
    pz_otlp_options otlp = {pz_args_list(args, "zone"), PZ_OTLP_SLOW_CALLS, url};
    if (!is_otlp(f) &&
        (*otlp.zones || pz_args_has(args, "over") || pz_args_has(args, "public-url")))
        return pz_args_misuse(args, "--zone, --over and --public-url are for --format otlp");
    if (!url)
        return pz_args_misuse(args, "--public-url: give a URL such as http://HOST:7421");
    if (pz_cli_read_amount(args, "over", PZ_UNIT_NANOSECONDS, &otlp.over) != PZ_EXIT_OK)
        return PZ_EXIT_USAGE;
    pz_scratch_guard();
    pz_trace *trace = pz_cli_open_trace(input);
    if (!trace)
        return PZ_EXIT_FAILURE;
    pz_selection selection = pz_select_all(PZ_KIND_ZONE);
    if (pz_cli_read_range(args, trace, &selection) != PZ_EXIT_OK) {
        pz_cli_close_trace(trace);
        return PZ_EXIT_USAGE;
    }

    if (f->write == pz_export_folded && !has_spans(trace, PZ_KIND_ZONE) &&
        has_spans(trace, PZ_KIND_SAMPLE))
        f = choose_format("folded-samples", NULL);
    say_what_is_missing(f, trace, &selection);
    pz_error err;
    pz_status status = export_trace(f, trace, &selection, &otlp, input, output, &err);
    pz_cli_close_trace(trace);
    return status == PZ_OK ? PZ_EXIT_OK : pz_say_failure(&err);
}

static const pz_option options[] = {
    {"format", 'f', PZ_OPTION_CHOICE, "chrome|folded|folded-samples|pprof|otlp|csv|sqlite|stream",
     "The default follows the file's name: .json, .folded, .pprof, .otlp, .csv, .db or .pzs."},
    {"output", 'o', PZ_OPTION_TEXT, "FILE", "The default, -, is standard output."},
    PZ_RANGE_OPTIONS,
    {"zone", 'z', PZ_OPTION_TEXT, "NAME",
     "For otlp: only these zones; * matches anything. May be repeated."},
    {"over", 0, PZ_OPTION_AMOUNT, "TIME",
     "For otlp: the calls that are longer than this, or all for 0. The default is the slow ones."},
    {"public-url", 0, PZ_OPTION_TEXT, "URL",
     "For otlp: the viewer that spans link to. Default http://127.0.0.1:7421."},
    {0},
};

const pz_command pz_export_command = {
    .name = "export",
    .summary = "write a trace for another tool, or as one file",
    .operands = "TRACE",
    .description =
        "chrome is for Perfetto and speedscope. folded is for flame graphs of zones, and "
        "folded-samples of stack samples, which pprof has too. otlp has the slow calls as "
        "OpenTelemetry spans, in JSON. csv has a "
        "row for each zone. sqlite has the tables of `perfzone sql`. stream is the trace "
        "in one .pzs file, which every command reads.",
    .example = "perfzone export server.pz --format chrome --from 10s --to 12s -o stall.json\n"
               "perfzone export server.pz -o server.pzs",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
