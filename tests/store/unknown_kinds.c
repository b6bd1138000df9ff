/* SPDX-License-Identifier: MIT */
/*
 * Writes the trace argv[1] as a later release might: with one kind of each shape, none of which is
 * in kinds.def. The thread "worker" runs the zone "request" from 1,000 to 9,000 ns.
 */
#include <stdio.h>

#include "store/write/writer.h"

/* clang-format off */
#define ID {"id", PZ_FROM_ID, PZ_VALUE_SPAN}
#define THREAD {"thread_id", PZ_FROM_THREAD, PZ_VALUE_TRACK}
#define NAME {"name", PZ_FROM_NAME, PZ_VALUE_STRING}
#define START {"start_ns", PZ_FROM_START, PZ_VALUE_INT, "ns"}
#define DURATION {"duration_ns", PZ_FROM_DURATION, PZ_VALUE_INT, "ns"}
#define COLUMNS(list) G_N_ELEMENTS(list), list

static const pz_kind_column read_columns[] = {
    ID, THREAD, NAME, START, DURATION,
    {"size_bytes", PZ_FROM_ARGUMENT, PZ_VALUE_UINT, "bytes", "size"},
    {"path", PZ_FROM_ARGUMENT, PZ_VALUE_STRING, "", "path"},
    {"zone_id", PZ_FROM_ARGUMENT, PZ_VALUE_SPAN, "", "zone"},
    {"from_the_future", (pz_column_origin)99, PZ_VALUE_UINT}};
static const pz_kind_column signal_columns[] = {
    ID, THREAD, NAME, START, {"order", PZ_FROM_ARGUMENT, PZ_VALUE_INT, "", "order"}};
static const pz_kind_column heat_columns[] = {
    ID, NAME, START, {"degrees", PZ_FROM_ARGUMENT, PZ_VALUE_DOUBLE, "celsius", "degrees"}};
static const pz_kind_column phase_columns[] = {
    ID, {"parent_id", PZ_FROM_PARENT, PZ_VALUE_SPAN}, NAME, START, DURATION,
    {"self_ns", PZ_FROM_SELF, PZ_VALUE_INT, "ns"}};
static const pz_kind_column stall_columns[] = {ID, THREAD, NAME, START, DURATION};

static const pz_kind_info
    reads = {200, "disk_read", "disk_reads", PZ_OWNER_THREAD, PZ_FLAT_SPANS, COLUMNS(read_columns),
             PZ_TRAIT_SUMMED},
    signals = {201, "signal", "signals", PZ_OWNER_THREAD, PZ_POINTS, COLUMNS(signal_columns)},
    heat = {202, "temperature", "temperatures", PZ_OWNER_PROCESS, PZ_SERIES, COLUMNS(heat_columns)},
    phases = {203, "gc_phase", "gc_phases", PZ_OWNER_PROCESS, PZ_NESTED_SPANS,
              COLUMNS(phase_columns), .arguments = {"gc_args", "phase_id"}},
    /* Its table's name is taken. */
    stalls = {204, "stall", "threads", PZ_OWNER_THREAD, PZ_FLAT_SPANS, COLUMNS(stall_columns),
              PZ_TRAIT_THREAD_TIME};
/* clang-format on */

typedef struct maker {
    pz_writer *writer;
    uint32_t process, thread;
} maker;

static pz_track *add_track(const maker *m, const pz_kind_info *kind, const char *name)
{
    pz_track_info track = {.kind = pz_writer_define_kind(m->writer, kind)->id,
                           .process = m->process,
                           .thread = kind->owner == PZ_OWNER_THREAD ? m->thread : 0,
                           .name = name};
    return pz_writer_track(m->writer, pz_writer_define_track(m->writer, &track));
}

static const pz_site_info *add_site(const maker *m, pz_kind kind, const char *name)
{
    pz_site_info site = pz_kind_site(pz_catalog_kind(pz_writer_catalog(m->writer), kind), name);
    return pz_writer_define_site(m->writer, &site);
}

static void add_phases(const maker *m)
{
    static const pz_parameter generation = {"generation", PZ_VALUE_INT};
    pz_track *track = add_track(m, &phases, "collector");
    pz_site_info collect = {
        .kind = phases.id, .name = "collect", .parameter_count = 1, .parameters = &generation};
    pz_track_begin(track, pz_writer_define_site(m->writer, &collect), 2000,
                   &(pz_value){.integer = 2});
    pz_track_begin(track, add_site(m, phases.id, "sweep"), 3000, NULL);
    pz_track_end(track, 6000, 0, NULL);
    pz_track_end(track, 7000, 0, NULL);
}

static void add_spans(maker *m)
{
    m->process = pz_writer_define_process(m->writer, &(pz_process_info){.pid = 7, .name = "later"});
    m->thread = pz_writer_define_track(
        m->writer, &(pz_track_info){.process = m->process, .tid = 8, .name = "worker"});
    pz_track *track = pz_writer_track(m->writer, m->thread);
    pz_track_begin(track, add_site(m, PZ_KIND_ZONE, "start"), 0, NULL);
    pz_track_end(track, 500, 0, NULL);
    int64_t zone = pz_track_begin(track, add_site(m, PZ_KIND_ZONE, "request"), 1000, NULL);
    pz_track_end(track, 9000, 0, NULL);

    track = add_track(m, &reads, "");
    pz_track_add(track, add_site(m, reads.id, "pread"), 2000, 5000, 0, 0,
                 (pz_value[]){{.uint = 4096}, {.string = {"index.db", 8}}, {.integer = zone}},
                 NULL);
    pz_track_add(track, add_site(m, reads.id, "pread"), 9200, 9700, 0, 0,
                 (pz_value[]){{.uint = 512}, {.string = {NULL, 0}}, {.integer = 0}}, NULL);

    track = add_track(m, &signals, "");
    pz_track_add(track, add_site(m, signals.id, "SIGUSR1"), 6000, 6000, 0, 0,
                 &(pz_value){.integer = -3}, NULL);

    track = add_track(m, &heat, "package");
    for (int64_t i = 1; i <= 3; i++)
        pz_track_add(track, add_site(m, heat.id, "package"), 3000 * i, 3000 * i, 0, 0,
                     &(pz_value){.real = 60.5 + (double)i}, NULL);

    add_phases(m);
    track = add_track(m, &stalls, "");
    pz_track_add(track, add_site(m, stalls.id, "throttled"), 8000, 9100, 0, 0, NULL, NULL);
}

int main(int argc, char **argv)
{
    g_autoptr(pz_writer) writer = NULL;
    pz_error err = {.message = "usage: unknown_kinds TRACE"};
    if (argc == 2 && pz_writer_create(argv[1], NULL, &writer, &err) == PZ_OK) {
        add_spans(&(maker){writer});
        if (pz_writer_finish(writer, &err) == PZ_OK)
            return 0;
    }
    fprintf(stderr, "%s\n", err.message);
    return 1;
}
