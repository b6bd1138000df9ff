/* SPDX-License-Identifier: MIT */
/* The server's own figures. docs/prometheus.md lists them. */
#include "server/telemetry/metrics.h"

#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "server/collect/peer.h"
#include "server/log.h"
#include "server/summarizer.h"

static void write_sessions(const pz_metrics *metrics, const pz_exposition *out)
{
    enum {
        UNREADABLE = PZ_TRACE_LOST + 1
    };
    static const char *const states[] = {[PZ_TRACE_LIVE] = "state=\"live\"",
                                         [PZ_TRACE_ENDED] = "state=\"ended\"",
                                         [PZ_TRACE_LOST] = "state=\"lost\"",
                                         [UNREADABLE] = "state=\"unreadable\""};
    double counts[G_N_ELEMENTS(states)] = {0}, bytes = 0;
    g_autoptr(GArray) list = pz_sessions_list(metrics->sessions);

    for (guint i = 0; i < list->len; i++) {
        const pz_session_facts *facts = &g_array_index(list, pz_session_facts, i);
        counts[facts->problem[0] ? UNREADABLE : (int)facts->info.state]++;
        bytes += (double)facts->info.disk_bytes;
    }
    pz_exposition_family(out, "perfzone_sessions", "gauge", "Sessions in the server's folder.");
    for (size_t i = 0; i < G_N_ELEMENTS(states); i++)
        pz_exposition_sample(out, "perfzone_sessions", states[i], counts[i]);
    pz_exposition_single(out, "perfzone_traces_bytes", bytes, "The size of their traces.");
}

static void write_intake(const pz_metrics *metrics, const pz_exposition *out)
{
    g_autofree char *problem = pz_sessions_intake_problem(metrics->sessions);
    struct statvfs disk;

    pz_exposition_single(out, "perfzone_collecting", !problem,
                         "0 while programs are turned away, as when the disk is full.");
    pz_exposition_single(out, "perfzone_program_connections", pz_peer_count(),
                         "Connections from programs.");
    pz_exposition_single(out, "perfzone_refusals_total", (double)pz_log_refusal_count(),
                         "Connections, requests and writes that were refused or failed.");
    if (statvfs(metrics->dir, &disk) == 0)
        pz_exposition_single(out, "perfzone_disk_free_bytes",
                             (double)disk.f_bavail * (double)disk.f_frsize,
                             "Free space where the traces are kept.");
    if (metrics->certificate)
        pz_exposition_single(out, "perfzone_certificate_expiry_timestamp_seconds",
                             (double)pz_certificate_expiry(metrics->certificate),
                             "When the certificate in use expires.");
}

static void write_summaries(const pz_metrics *metrics, const pz_exposition *out)
{
    pz_summarizer_state state = pz_summarizer_describe(pz_sessions_summarizer(metrics->sessions));

    pz_exposition_single(out, "perfzone_summarized_timestamp_seconds",
                         (double)state.summarized_until / 1e9,
                         "Calls that came before this time are summarized.");
    if (!metrics->ships)
        return;
    pz_exposition_single(out, "perfzone_shipped_timestamp_seconds",
                         (double)state.shipped_until / 1e9,
                         "Calls that came before this time are in ClickHouse.");
    pz_exposition_single(out, "perfzone_shipped_bytes_total", (double)state.shipped_bytes,
                         "Bytes sent to ClickHouse.");
    pz_exposition_single(out, "perfzone_shipping_failures_total", (double)state.shipping_failures,
                         "Tries to ship to ClickHouse that failed.");
}

static void write_otlp(pz_otlp_sender *sender, const pz_exposition *out)
{
    pz_otlp_counts counts = pz_otlp_sender_count(sender);

    pz_exposition_single(out, "perfzone_otlp_sent_spans_total", (double)counts.sent,
                         "Spans that the OTLP receiver took.");
    pz_exposition_single(out, "perfzone_otlp_rejected_spans_total", (double)counts.rejected,
                         "Spans that it rejected, which are not sent again.");
    pz_exposition_single(out, "perfzone_otlp_failures_total", (double)counts.failures,
                         "Tries to send that failed, and are made again.");
}

static void write_process(const pz_exposition *out)
{
    g_autofree char *pages = NULL;
    struct timespec cpu;
    char *resident;

    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    pz_exposition_single(out, "process_cpu_seconds_total",
                         (double)cpu.tv_sec + (double)cpu.tv_nsec / 1e9, "The server's CPU time.");
    if (!g_file_get_contents("/proc/self/statm", &pages, NULL, NULL))
        return;
    g_ascii_strtod(pages, &resident);
    pz_exposition_single(out, "process_resident_memory_bytes",
                         g_ascii_strtod(resident, NULL) * (double)sysconf(_SC_PAGESIZE),
                         "The server's resident memory.");
}

void pz_metrics_write(const pz_metrics *metrics, const pz_exposition *out)
{
    pz_zone_metrics_write(metrics->zones, out);
    write_sessions(metrics, out);
    write_intake(metrics, out);
    write_summaries(metrics, out);
    if (metrics->otlp)
        write_otlp(metrics->otlp, out);
    write_process(out);
    pz_exposition_end(out);
}
