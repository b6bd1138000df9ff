/* SPDX-License-Identifier: MIT */
/* `perfzone import`: tells a file's format from its content, and makes a trace of it. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/scratch.h"
#include "cli/pt/input.h"
#include "cli/term/terminal.h"
#include "cli/traces.h"
#include "formats/chrome/chrome.h"
#include "formats/file_head.h"
#include "formats/xperf/xperf.h"
#include "ingest/files/stream_file.h"
#include "pt/calls/import.h"
#include "wire/frame.h"

enum {
    HEAD_BYTES = 64 << 10
};

typedef struct import_job {
    const pz_args *args;
    const char *input;
    const char *output;  /* does not exist yet; is removed if the import fails */
    const uint8_t *head; /* the input's first bytes; none if it is a folder */
    size_t head_size;
    bool is_gzip; /* `head` is then what it holds */
    const pz_progress *progress;
} import_job;

/** `run` writes a finished trace. What the user should know goes in the trace's notices. */
typedef struct importer {
    const char *name;
    bool (*recognises)(const import_job *job);
    pz_status (*run)(const import_job *job, pz_error *err);
    bool reads_gzip;
} importer;

static bool is_stream(const import_job *job)
{
    return job->head_size >= strlen(PZ_STREAM_MAGIC) &&
           memcmp(job->head, PZ_STREAM_MAGIC, strlen(PZ_STREAM_MAGIC)) == 0;
}

static pz_status import_stream(const import_job *job, pz_error *err)
{
    return pz_stream_file_convert(job->input, job->output, job->progress, err);
}

static bool is_chrome(const import_job *job)
{
    return pz_chrome_recognises(job->head, job->head_size);
}

static pz_status import_chrome(const import_job *job, pz_error *err)
{
    g_autoptr(pz_writer) writer = NULL;
    PZ_TRY(pz_writer_create(job->output, NULL, &writer, err));
    PZ_TRY(pz_chrome_import(job->input, writer, 0, job->progress, err));
    return pz_writer_finish(writer, err);
}

static bool is_xperf(const import_job *job)
{
    return pz_xperf_recognises(job->head, job->head_size) || g_str_has_suffix(job->input, ".etl");
}

static pz_status import_xperf(const import_job *job, pz_error *err)
{
    if (!pz_xperf_recognises(job->head, job->head_size))
        return pz_fail(err, PZ_ERR_FORMAT,
                       "%s: make a CSV of it first: xperf -i FILE.etl -o FILE.csv", job->input);
    g_autoptr(pz_writer) writer = NULL;
    PZ_TRY(pz_writer_create(job->output, NULL, &writer, err));
    PZ_TRY(pz_xperf_import(job->input, writer, job->progress, err));
    return pz_writer_finish(writer, err);
}

static bool is_intel_pt(const import_job *job)
{
    g_autofree char *data = g_build_filename(job->input, "data", NULL);
    return pz_pt_is_perf_data(job->head, job->head_size) || pz_args_has(job->args, "image") ||
           pz_pt_find_psb(job->head, job->head_size) || g_file_test(data, G_FILE_TEST_IS_REGULAR);
}

static pz_status import_intel_pt(const import_job *job, pz_error *err)
{
    g_autoptr(pz_pt_recording) recording = NULL;
    pz_pt_code_options code = pz_cli_pt_code_options(job->args);
    PZ_TRY(pz_cli_pt_open(job->args, job->input, &recording, err));
    return pz_pt_import(recording, &code, job->output, job->progress, err);
}

/* The first that recognises the input gets it, so formats with a magic number come first. */
static const importer importers[] = {
    {"a .pzs stream", is_stream, import_stream},
    {"Intel PT", is_intel_pt, import_intel_pt},
    {"Chrome JSON", is_chrome, import_chrome, .reads_gzip = true},
    {"xperf CSV", is_xperf, import_xperf},
};

static pz_status read_head(const char *path, uint8_t *head, size_t *size, pz_error *err)
{
    struct stat info;
    if (stat(path, &info) != 0)
        return pz_fail_errno(err, "cannot open %s", path);
    if (S_ISDIR(info.st_mode))
        return PZ_OK;
    if (!S_ISREG(info.st_mode))
        return pz_fail(err, PZ_ERR_FORMAT, "%s is a pipe or a device: save it to a file first",
                       path);
    if (info.st_size == 0)
        return pz_fail(err, PZ_ERR_FORMAT, "%s is empty%s", path, pz_stream_file_why_empty(path));

    *size = (size_t)MIN(info.st_size, HEAD_BYTES);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    pz_status status = PZ_OK;
    if (fd < 0 || !pz_read_at(fd, head, *size, 0))
        status = pz_fail_errno(err, "cannot read %s", path);
    if (fd >= 0)
        close(fd);
    return status;
}

static pz_status run_importer(const import_job *job, pz_error *err)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(importers); i++) {
        bool is_recognised = importers[i].recognises(job);
        if (is_recognised && job->is_gzip && !importers[i].reads_gzip)
            return pz_fail(err, PZ_ERR_FORMAT, "%s is %s, gzipped: unpack it first, with `gunzip`",
                           job->input, importers[i].name);
        if (is_recognised)
            return importers[i].run(job, err);
        g_string_append_printf(known, "%s%s", i ? ", " : "", importers[i].name);
    }
    const char *inside = job->is_gzip ? " is gzipped, and what it holds" : "";
    const char *foreign = pz_describe_foreign(job->head, job->head_size);
    if (foreign)
        return pz_fail(err, PZ_ERR_FORMAT, "%s%s seems to be %s", job->input, inside, foreign);
    return pz_fail(err, PZ_ERR_FORMAT, "%s%s is in none of the formats that can be imported: %s",
                   job->input, inside, known->str);
}

static pz_status import_file(const pz_args *args, const char *input, const char *path,
                             pz_error *err)
{
    g_autofree uint8_t *head = g_malloc(HEAD_BYTES);
    import_job job = {.args = args, .input = input, .head = head};
    PZ_TRY(read_head(input, head, &job.head_size, err));
    job.is_gzip = pz_is_gzip(head, job.head_size);
    if (job.is_gzip) {
        job.head_size = HEAD_BYTES;
        PZ_TRY(pz_gzip_read_head(input, head, &job.head_size, err));
    }

    g_auto(pz_output) output = {0};
    PZ_TRY(pz_output_begin(&output, path, &pz_cli_trace_kind, (const char *[]){input, NULL}, err));
    job.output = output.draft;
    job.progress = pz_progress_begin("Importing");
    pz_status status = run_importer(&job, err);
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
    .description = "Reads Chrome Trace Event JSON (also gzipped), perf.data with Intel PT, xperf's "
                   "CSV or a .pzs stream. The content tells which it is. What had to be skipped is "
                   "counted on standard error, and kept with the trace.",
    .example = "perfzone import build.json -o build.pz",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
