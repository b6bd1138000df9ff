/* SPDX-License-Identifier: MIT */
/*
 * Writes a trace of what is hard to come by in a real recording: viewer_made_trace OUT.pz
 *
 * It has a `tick` every 100 us for 10 s. The first half of each is `compute`, at an IPC of 3, and
 * then comes `fetch`, at 0.25. From 8 s to 8.1 s events were lost, which cuts a tick short.
 * Retention has dropped most of the detail of the first 5 s.
 */
#include <stdio.h>

#include "store/write/writer.h"

#define US ((int64_t)1000)
#define MS (1000 * US)
#define TICK (100 * US)
#define GAP_FROM (8000 * MS + 10 * US)
#define GAP_TO (8100 * MS)

typedef struct maker {
    pz_writer *writer;
    pz_track *zones, *gaps, *heap, *waits;
    const pz_site_info *tick, *compute, *fetch, *gap, *pool, *lock;
} maker;

static pz_track *add_track(pz_writer *writer, pz_track_info info)
{
    return pz_writer_track(writer, pz_writer_define_track(writer, &info));
}

static const pz_site_info *add_site(pz_writer *writer, pz_kind kind, const char *name,
                                    const char *number)
{
    pz_parameter parameter = {number, PZ_VALUE_UINT};
    pz_site_info site = {
        .kind = kind, .name = name, .parameter_count = number != NULL, .parameters = &parameter};
    return pz_writer_define_site(writer, &site);
}

static maker define_all(pz_writer *writer)
{
    maker made = {.writer = writer};
    uint32_t process = pz_writer_define_process(writer, &(pz_process_info){.name = "made"});

    pz_writer_define_counter(writer, &(pz_counter_info){.name = "instructions:u"});
    pz_writer_define_counter(writer, &(pz_counter_info){.name = "cycles:u"});
    made.zones = add_track(writer, (pz_track_info){.process = process, .name = "worker"});
    made.gaps = add_track(writer, (pz_track_info){.kind = PZ_KIND_GAP,
                                                  .process = process,
                                                  .thread = made.zones->events.track});
    made.waits = add_track(writer, (pz_track_info){.kind = PZ_KIND_LOCK_WAIT,
                                                   .process = process,
                                                   .thread = made.zones->events.track});
    made.heap = add_track(
        writer, (pz_track_info){.kind = PZ_KIND_ALLOCATION, .process = process, .name = "heap"});
    made.tick = add_site(writer, PZ_KIND_ZONE, "tick", NULL);
    made.compute = add_site(writer, PZ_KIND_ZONE, "compute", NULL);
    made.fetch = add_site(writer, PZ_KIND_ZONE, "fetch", NULL);
    made.gap = add_site(writer, PZ_KIND_GAP, "dropped", "count");
    made.pool = add_site(writer, PZ_KIND_ALLOCATION, "heap", "size");
    made.lock = add_site(writer, PZ_KIND_LOCK_WAIT, "queue", NULL);
    return made;
}

static void end_counted(const maker *self, int64_t time, uint64_t instructions, uint64_t cycles)
{
    /* Only in `fetch` are the cycles an estimate. */
    uint32_t estimated = instructions < cycles ? 2 : 0;
    pz_track_end(self->zones, time, 0, &(pz_counts){3, estimated, {instructions, cycles}});
}

static void add_tick(const maker *self, int64_t start)
{
    pz_track_begin(self->zones, self->tick, start, NULL);
    pz_track_begin(self->zones, self->compute, start, NULL);
    end_counted(self, start + 50 * US, 300000, 100000);
    pz_track_begin(self->zones, self->fetch, start + 50 * US, NULL);
    end_counted(self, start + 90 * US, 20000, 80000);
    end_counted(self, start + 90 * US, 320000, 180000);
    pz_track_add(self->heap, self->pool, start, start + 90 * US, 0, 0, &(pz_value){.uint = 64},
                 NULL);
    pz_track_add(self->waits, self->lock, start + 92 * US, start + 94 * US, 0, 0, NULL, NULL);
}

static void add_gap(const maker *self, int64_t start)
{
    const uint64_t lost = 3000;

    pz_track_begin(self->zones, self->tick, start, NULL);
    pz_track_end(self->zones, GAP_FROM, PZ_SPAN_INCOMPLETE, NULL);
    pz_track_add(self->gaps, self->gap, GAP_FROM, GAP_TO, 0, 0, &(pz_value){.uint = lost}, NULL);
    pz_writer_add_lost(self->writer, lost);
}

static pz_status write_trace(const char *path, pz_error *err)
{
    g_autoptr(pz_writer) writer = NULL;
    /* Retention drops whole segments, and so regular a trace is very small. */
    const pz_writer_options options = {.segment_bytes = 4096, .chunk_events = 4096};

    PZ_TRY(pz_writer_create(path, &options, &writer, err));
    maker made = define_all(writer);
    for (int64_t start = 0; start < 10000 * MS; start += TICK) {
        if (start + TICK <= GAP_FROM || start >= GAP_TO)
            add_tick(&made, start);
        else if (start < GAP_FROM)
            add_gap(&made, start);
    }
    PZ_TRY(pz_writer_commit(writer, err));
    PZ_TRY(pz_writer_retain(writer, UINT64_MAX, 5000 * MS, err));
    return pz_writer_finish(writer, err);
}

int main(int argc, char **argv)
{
    pz_error err;

    if (argc == 2 && write_trace(argv[1], &err) == PZ_OK)
        return 0;
    fprintf(stderr, "viewer_made_trace: %s\n", argc == 2 ? err.message : "name the trace to write");
    return 1;
}
