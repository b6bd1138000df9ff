/* SPDX-License-Identifier: MIT */
/* perfzone serve: the collector and the viewer, on a folder of traces. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/http_client.h"
#include "cli/commands/serving.h"
#include "cli/flight_options.h"
#include "cli/term/terminal.h"
#include "cli/traces.h"
#include "server/collect/admission.h"
#include "server/collect/maintenance.h"
#include "server/summarizer.h"
#include "server/telemetry/metrics.h"

enum {
    DEFAULT_HTTP_PORT = 7421,
    DEFAULT_MAX_PROGRAMS = 1024,
    DEFAULT_STALL_SECONDS = 30,
    GREETING_SECONDS = 10,
    SUMMARIES_SHARE = 16 /* they may take one part in so many of --max-size */
};

#define DEFAULT_MAX_SYMBOL_BYTES INT64_C(10000000000)
#define SECOND_NS INT64_C(1000000000)

typedef struct server {
    pz_serving serving;
    pz_listener programs;
    int dir_fd;
    pz_disk_policy policy;
    pz_session_writer_setting setting;
    pz_http *http;
    pz_collector *collector;
    pz_maintenance *maintenance;
    pz_admission *admission;
    pz_clickhouse *clickhouse;
    char *url;
    pz_summarizer *summarizer;
    pz_metrics metrics;
} server;

static void stop(server *self)
{
    g_clear_pointer(&self->admission, pz_admission_close);
    g_clear_pointer(&self->maintenance, pz_maintenance_stop);
    g_clear_pointer(&self->collector, pz_collector_free);
    g_clear_pointer(&self->http, pz_http_free);
    g_clear_pointer(&self->metrics.otlp, pz_otlp_sender_stop);
    g_clear_pointer(&self->metrics.zones, pz_zone_metrics_free);
    g_clear_pointer(&self->summarizer, pz_summarizer_stop);
    g_clear_pointer(&self->clickhouse, pz_clickhouse_free);
    g_free(self->url);
    g_clear_pointer(&self->setting.uploads, pz_uploads_free);
    g_clear_pointer(&self->setting.sessions, pz_sessions_free);
    pz_listener_close(&self->programs);
    pz_serving_clear(&self->serving);
    if (self->dir_fd >= 0)
        close(self->dir_fd);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(server, stop)

/* As mkdir -p, but what it makes is private, and survives a power cut. */
static bool make_folder(const char *path)
{
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    g_autofree char *bare = pz_path_without_end_slash(path);
    g_autofree char *parent = g_path_get_dirname(bare);
    return (strcmp(parent, bare) == 0 || make_folder(parent)) &&
           (mkdir(bare, 0700) == 0 || errno == EEXIST) && pz_sync_name(bare);
}

static pz_status claim_folder(server *self, const char *dir, pz_error *err)
{
    if (!make_folder(dir) || access(dir, W_OK) != 0 ||
        (self->dir_fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return pz_fail_errno(err, "cannot keep traces in %s", dir);
    if (flock(self->dir_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return pz_fail(err, PZ_ERR_BUSY, "another server is using %s", dir);
    return PZ_OK;
}

/* An address that stands for every interface means nothing to others. */
static char *own_url(const pz_serving *serving)
{
    const pz_endpoint *endpoint = &serving->http.endpoint;
    const char *scheme = pz_serving_scheme(serving);
    bool is_any =
        g_str_has_prefix(endpoint->text, "0.0.0.0:") || g_str_has_prefix(endpoint->text, "[::]:");
    return is_any ? g_strconcat(scheme, g_get_host_name(), strrchr(endpoint->text, ':'), NULL)
                  : g_strconcat(scheme, endpoint->text, NULL);
}

static int read_cluster(const pz_args *args, server *self)
{
    const char *url = pz_args_text(args, "public-url", NULL);
    pz_error err;
    if (pz_args_has(args, "clickhouse") &&
        pz_clickhouse_new(pz_args_list(args, "clickhouse"), &self->clickhouse, &err) != PZ_OK)
        return pz_args_misuse(args, "--clickhouse: %s", err.message);
    if (!(self->url = url ? pz_url_base(url) : own_url(&self->serving)))
        return pz_args_misuse(args, "--public-url: give a URL such as http://HOST:7421");
    return PZ_EXIT_OK;
}

static int start_telemetry(server *self, const pz_args *args, const char *dir)
{
    pz_zone_metrics_setting zones = {dir, self->url, pz_args_list(args, "metrics-label"),
                                     pz_args_int(args, "max-series", PZ_DEFAULT_MAX_SERIES)};
    pz_otlp_sender_setting otlp = {
        dir,
        pz_args_text(args, "otlp", NULL),
        g_getenv("OTEL_EXPORTER_OTLP_HEADERS"),
        {pz_args_list(args, "otlp-zone"), PZ_OTLP_SLOW_CALLS, self->url}};
    pz_error err;

    if (!otlp.receiver && (*otlp.options.zones || pz_args_has(args, "otlp-over")))
        return pz_args_misuse(args, "--otlp-zone and --otlp-over need --otlp");
    if (pz_cli_read_amount(args, "otlp-over", PZ_UNIT_NANOSECONDS, &otlp.options.over) !=
        PZ_EXIT_OK)
        return PZ_EXIT_USAGE;
    self->metrics = (pz_metrics){dir, .ships = self->clickhouse != NULL,
                                 .certificate = self->serving.access.certificate};
    pz_status status = pz_zone_metrics_new(&zones, &self->metrics.zones, &err);
    if (status == PZ_OK && otlp.receiver)
        status = pz_otlp_sender_start(&otlp, &self->metrics.otlp, &err);
    if (status == PZ_ERR_ARGUMENT)
        return pz_args_misuse(args, "%s", err.message);
    return status == PZ_OK ? PZ_EXIT_OK : pz_say_failure(&err);
}

static pz_status start(server *self, const pz_args *args, const char *dir, pz_error *err)
{
    g_autofree char *symbols = g_build_filename(dir, "symbols", NULL);
    pz_session_writer_setting *setting = &self->setting;

    PZ_TRY(pz_uploads_open(symbols,
                           (uint64_t)pz_args_int(args, "max-symbols", DEFAULT_MAX_SYMBOL_BYTES),
                           &setting->uploads, err));
    setting->sessions = pz_sessions_new(dir, self->programs.endpoint.text);
    pz_sessions_set_intake_tls(setting->sessions, self->serving.access.certificate != NULL);
    setting->segment_bytes = pz_disk_policy_segment_bytes(&self->policy);
    PZ_TRY(pz_summarizer_start(
        &(pz_summarizer_setting){dir, self->policy.max_bytes / SUMMARIES_SHARE, self->clickhouse,
                                 self->url, self->serving.token},
        &self->summarizer, err));
    pz_sessions_set_summarizer(setting->sessions, self->summarizer);
    PZ_TRY(pz_http_new(&self->serving.http, &self->serving.access, setting->sessions, &self->http,
                       err));
    self->metrics.sessions = setting->sessions;
    pz_http_offer_metrics(self->http, &self->metrics);
    self->collector = pz_collector_new(dir, setting);
    PZ_TRY(pz_maintenance_start(dir, &self->policy, setting, self->collector, &self->maintenance,
                                err));

    int64_t max_programs = pz_args_int(args, "max-programs", DEFAULT_MAX_PROGRAMS);
    self->admission = pz_admission_open(
        &self->programs, pz_http_loop(self->http),
        &(pz_admission_setting){&self->serving.program_access, self->collector,
                                MIN(max_programs, INT32_MAX),
                                MIN(setting->stall_us, GREETING_SECONDS * G_USEC_PER_SEC)});
    return PZ_OK;
}

static int run(const pz_args *args)
{
    g_auto(server) self = {.serving.http.fd = -1, .programs.fd = -1, .dir_fd = -1};
    const char *dir = pz_args_text(args, "dir", "");
    int64_t stall_ns = pz_args_int(args, "stall-timeout", DEFAULT_STALL_SECONDS * SECOND_NS);
    pz_error err;

    if (!dir[0])
        return pz_args_misuse(args, "say where to keep the traces, with --dir");
    if (stall_ns < 2 * SECOND_NS)
        return pz_args_misuse(args, "--stall-timeout must be 2s or more");
    self.setting.stall_us = stall_ns / 1000;
    self.policy =
        (pz_disk_policy){pz_args_int(args, "max-size", 0), pz_args_int(args, "max-age", 0),
                         pz_args_int(args, "min-free", -1)};

    int status = pz_flight_options_read(args, &self.setting.flight);
    if (status == PZ_EXIT_OK)
        status = pz_serving_begin(args, true, &self.serving);
    if (status == PZ_EXIT_OK)
        status = pz_serving_listen(args, &self.serving, "listen", PZ_DEFAULT_PORT, &self.programs);
    if (status == PZ_EXIT_OK)
        status =
            pz_serving_listen(args, &self.serving, "http", DEFAULT_HTTP_PORT, &self.serving.http);
    if (status == PZ_EXIT_OK)
        status = read_cluster(args, &self);
    if (status != PZ_EXIT_OK)
        return status;
    if (claim_folder(&self, dir, &err) != PZ_OK)
        return pz_say_failure(&err);
    if ((status = start_telemetry(&self, args, dir)) != PZ_EXIT_OK)
        return status;
    if (start(&self, args, dir, &err) != PZ_OK)
        return pz_say_failure(&err);

    pz_print_line("programs: PERFZONE_OUTPUT=%s://%s",
                  self.serving.access.certificate ? "tls" : "tcp", self.programs.endpoint.text);
    pz_print_line("viewer:   %s%s/%s", pz_serving_scheme(&self.serving),
                  self.serving.http.endpoint.text, self.serving.token ? "?token=TOKEN" : "");
    fflush(stdout);
    pz_http_run(self.http);
    return PZ_EXIT_OK;
}

static const pz_option options[] = {
    {"dir", 0, PZ_OPTION_TEXT, "DIR", "Where the traces and symbols are kept. Required."},
    {"listen", 0, PZ_OPTION_TEXT, "HOST:PORT", "Where programs connect. Default 127.0.0.1:7420."},
    {"http", 0, PZ_OPTION_TEXT, "HOST:PORT", "Where browsers connect. Default 127.0.0.1:7421."},
    {"token-file", 0, PZ_OPTION_TEXT, "FILE",
     "Take events only from programs that have the token in this file; or set PERFZONE_TOKEN. It "
     "lets no one read. --listen needs one beyond loopback."},
    {"read-token-file", 0, PZ_OPTION_TEXT, "FILE",
     "Answer only those who have the token in this file; or set PERFZONE_READ_TOKEN. --http needs "
     "one beyond loopback."},
    PZ_ACCESS_OPTIONS,
    {"clickhouse", 0, PZ_OPTION_TEXT, "URL",
     "Ship summaries to this ClickHouse, and answer for every collector that does. Give it once "
     "for each of a cluster's servers."},
    {"public-url", 0, PZ_OPTION_TEXT, "URL",
     "Where other collectors and people reach this server. The default is the address of --http."},
    {"metrics-label", 0, PZ_OPTION_TEXT, "NAME",
     "A label of programs that /metrics splits zones by, besides app and build. May be repeated."},
    {"max-series", 0, PZ_OPTION_INTEGER, "N",
     "The most series that zones have in /metrics; a histogram is 31. Default 20000."},
    {"otlp", 0, PZ_OPTION_TEXT, "URL",
     "Send the slow calls as OpenTelemetry spans to this OTLP/HTTP receiver, such as Jaeger."},
    {"otlp-zone", 0, PZ_OPTION_TEXT, "NAME",
     "Send only these zones; * matches anything. May be repeated."},
    {"otlp-over", 0, PZ_OPTION_AMOUNT, "TIME",
     "Send the calls that are longer than this, or all for 0, in place of each zone's outliers."},
    {"max-size", 0, PZ_OPTION_SIZE, "SIZE",
     "Drop the oldest detail to keep all the traces together under this size."},
    {"max-age", 0, PZ_OPTION_DURATION, "TIME", "Drop detail that is older than this."},
    PZ_FLIGHT_OPTIONS,
    {"min-free", 0, PZ_OPTION_SIZE, "SIZE",
     "Stop collecting while less of the disk is free. Default 256 MiB, or 5% of a small disk."},
    {"max-symbols", 0, PZ_OPTION_SIZE, "SIZE",
     "The most that uploaded symbol files may take; with 0, none are asked for. Default 10 GB."},
    {"max-programs", 0, PZ_OPTION_INTEGER, "N", "Processes connected at once. Default 1024."},
    {"stall-timeout", 0, PZ_OPTION_DURATION, "TIME",
     "Close a program's connection when it sends no whole frame for this long. Default 30s."},
    {0}};

const pz_command pz_serve_command = {
    .name = "serve",
    .summary = "collect from many programs, and show them to many viewers",
    .operands = "",
    .description =
        "Programs that run with PERFZONE_OUTPUT=tcp://HOST:PORT stream to this server. Each "
        "session becomes a trace in the folder, which the viewer and every command can read while "
        "it grows. Programs keep recording while the server is away, and catch up when it is "
        "back.\n\n"
        "Retention drops detail only: statistics, call trees and each zone's slowest calls stay.",
    .example = "perfzone serve --dir traces\n"
               "perfzone serve --dir traces --max-size 200GB --max-age 14d\n"
               "perfzone serve --dir traces --listen 0.0.0.0 --token-file send.token",
    .options = options,
    .run = run};
