/* SPDX-License-Identifier: MIT */
/* The table of importers, and the choice of one by a file's first bytes. */
#include "formats/import.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "formats/chrome/chrome.h"
#include "formats/file_head.h"
#include "formats/otlp/otlp.h"
#include "formats/perf/perf.h"
#include "formats/perfetto/perfetto.h"
#include "formats/profiles/profiles.h"
#include "formats/xperf/xperf.h"
#include "ingest/files/stream_file.h"
#include "pt/calls/import.h"
#include "wire/frame.h"

enum {
    HEAD_BYTES = 64 << 10,
    SORT_BYTES = 48 << 20
};

typedef struct import_job {
    const pz_import_options *options;
    const char *input;
    const char *output;  /* does not exist yet */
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
    /* Instead of those: a test of the first bytes, and an importer that is given the writer. */
    bool (*recognises_head)(const uint8_t *head, size_t size);
    pz_importer *import;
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

static bool is_sampling_perf_data(const import_job *job)
{
    bool is_folder = job->head_size == 0;
    return !job->is_gzip && (is_folder || pz_pt_is_perf_data(job->head, job->head_size)) &&
           pz_perf_samples_recognises(job->input);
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
    char *const *images = job->options->pt_code.images;
    return pz_pt_is_perf_data(job->head, job->head_size) || (images && *images) ||
           pz_pt_find_psb(job->head, job->head_size) || g_file_test(data, G_FILE_TEST_IS_REGULAR);
}

static pz_status import_intel_pt(const import_job *job, pz_error *err)
{
    g_autoptr(pz_pt_recording) recording = NULL;
    pz_pt_raw_clock clock = {0};
    PZ_TRY(pz_pt_raw_clock_parse(job->options->pt_clock, &clock, err));
    PZ_TRY(pz_pt_recording_open(job->input, &clock, &recording, err));
    return pz_pt_import(recording, &job->options->pt_code, job->output, job->progress, err);
}

/* The first that recognises the input gets it, so formats with a magic number come first. */
static const importer importers[] = {
    {"a .pzs stream", is_stream, import_stream},
    {"perf.data", is_sampling_perf_data, .import = pz_perf_samples_import},
    {"Intel PT", is_intel_pt, import_intel_pt},
    {"OTLP", .recognises_head = pz_otlp_recognises, pz_otlp_import},
    {"pprof", .recognises_head = pz_pprof_recognises, pz_pprof_import},
    {"Perfetto", .recognises_head = pz_perfetto_recognises, pz_perfetto_import},
    {".cpuprofile", .recognises_head = pz_cpuprofile_recognises, pz_cpuprofile_import},
    {"xperf CSV", is_xperf, import_xperf},
    {"folded stacks", .recognises_head = pz_folded_recognises, pz_folded_import},
    {"Chrome JSON", .recognises_head = pz_chrome_recognises, pz_chrome_import},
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

static pz_status write_trace(const importer *format, const import_job *job, pz_error *err)
{
    g_autoptr(pz_writer) writer = NULL;
    PZ_TRY(pz_writer_create(job->output, NULL, &writer, err));
    pz_writer_set_property(writer, "source", format->name);
    PZ_TRY(format->import(&(pz_import_task){job->input, writer, job->progress, SORT_BYTES}, err));
    return pz_writer_finish(writer, err);
}

static pz_status run_importer(const import_job *job, pz_error *err)
{
    g_autoptr(GString) known = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(importers); i++) {
        const importer *format = &importers[i];
        bool is_recognised = format->recognises
                                 ? format->recognises(job)
                                 : format->recognises_head(job->head, job->head_size);
        if (is_recognised && job->is_gzip && !format->import)
            return pz_fail(
                err, PZ_ERR_FORMAT, "%s is %s, gzipped: unpack it first, with `gunzip`", job->input,
                pz_pt_is_perf_data(job->head, job->head_size) ? "a perf.data" : format->name);
        if (is_recognised)
            return format->run ? format->run(job, err) : write_trace(format, job, err);
        g_string_append_printf(known, "%s%s", i ? ", " : "", format->name);
    }
    const char *inside = job->is_gzip ? " is gzipped, and what it holds" : "";
    const char *foreign = pz_describe_foreign(job->head, job->head_size);
    if (foreign)
        return pz_fail(err, PZ_ERR_FORMAT, "%s%s seems to be %s", job->input, inside, foreign);
    return pz_fail(err, PZ_ERR_FORMAT, "%s%s is in none of the formats that can be imported: %s",
                   job->input, inside, known->str);
}

pz_status pz_import(const char *input, const char *output, const pz_import_options *options,
                    const pz_progress *progress, pz_error *err)
{
    g_autofree uint8_t *head = g_malloc(HEAD_BYTES);
    import_job job = {
        .options = options, .input = input, .output = output, .head = head, .progress = progress};
    PZ_TRY(read_head(input, head, &job.head_size, err));
    job.is_gzip = pz_is_gzip(head, job.head_size);
    if (job.is_gzip) {
        job.head_size = HEAD_BYTES;
        PZ_TRY(pz_gzip_read_head(input, head, &job.head_size, err));
    }
    return run_importer(&job, err);
}
