/* SPDX-License-Identifier: MIT */
/*
 * Writes the traces of a made-up fleet: fleet_traces DIR FIRST COUNT START SECONDS CALLS
 *
 * Host N has the trace DIR/webN.pz. It starts N % 50 seconds and a bit after the Unix time START,
 * and serves CALLS requests a minute until SECONDS after START. Odd hosts are in region eu. Every
 * fourth runs build 1.5, which starts half way, and one in five of whose queries takes 5 ms more.
 * Hosts with negative numbers are in region moon, where every query takes 300 us more.
 */
#include <stdio.h>
#include <stdlib.h>

#include "base/wall_time.h"
#include "store/write/writer.h"

enum {
    THREADS = 2,
    STALL_NS = 5000000,
    MOON_NS = 300000
};

typedef struct fleet {
    const char *dir;
    int64_t start, seconds, calls_a_minute;
} fleet;

static void add_calls(pz_writer *writer, pz_track **tracks, int host, int64_t length, int64_t gap)
{
    static const pz_parameter parameters[] = {
        {"cmd", PZ_VALUE_STRING}, {"status", PZ_VALUE_INT}, {"id", PZ_VALUE_INT}};
    static const char *const commands[] = {"get", "get", "set", "del"};
    const pz_site_info *request = pz_writer_define_site(
        writer, &(pz_site_info){.name = "request", .parameter_count = 3, .parameters = parameters});
    const pz_site_info *query = pz_writer_define_site(writer, &(pz_site_info){.name = "query"});
    g_autoptr(GRand) random = g_rand_new_with_seed((guint32)host);

    for (int64_t id = 0; id < length / gap; id++) {
        pz_track *track = tracks[id % THREADS];
        int64_t now = id * gap + (int64_t)g_rand_double_range(random, 0, (double)gap / 2);
        const pz_value values[] = {{.string = {commands[g_rand_int_range(random, 0, 4)], 3}},
                                   {.integer = g_rand_int_range(random, 0, 9) ? 200 : 404},
                                   {.integer = id}};
        pz_track_begin(track, request, now, values);
        pz_track_begin(track, query, now += g_rand_int_range(random, 20000, 40000), NULL);
        now += host < 0 ? MOON_NS : 0;
        now += host % 4 == 3 && g_rand_int_range(random, 0, 5) == 0 ? STALL_NS : 0;
        pz_track_end(track, now += g_rand_int_range(random, 200000, 400000), 0, NULL);
        pz_track_end(track, now + 10000, 0, NULL);
    }
}

static pz_status write_host(const fleet *self, int host, pz_error *err)
{
    g_autofree char *name = g_strdup_printf("web%d", host);
    g_autofree char *path = g_strdup_printf("%s/%s.pz", self->dir, name);
    const char *build = host % 4 == 3 ? "1.5" : "1.4", *labels = host < 0   ? "region=moon"
                                                                 : host % 2 ? "region=eu"
                                                                            : "region=us";
    int64_t delay = (host % 4 == 3 ? self->seconds / 2 : 0) * PZ_SECOND_NS +
                    host % 50 * PZ_SECOND_NS + 123456789;
    g_autoptr(pz_writer) writer = NULL;
    PZ_TRY(pz_writer_create(path, &(pz_writer_options){.chunk_events = 2048}, &writer, err));
    pz_writer_set_wall_start(writer, self->start * PZ_SECOND_NS + delay);
    pz_writer_set_property(writer, "app", "shop");
    pz_writer_set_property(writer, "build", build);
    pz_writer_set_property(writer, "host", name);
    pz_writer_set_property(writer, "labels", labels);
    uint32_t process = pz_writer_define_process(
        writer,
        &(pz_process_info){.pid = 100 + host, .name = "shop", .build = build, .labels = labels});
    pz_track *tracks[THREADS];
    for (int i = 0; i < THREADS; i++)
        tracks[i] = pz_writer_track(
            writer,
            pz_writer_define_track(writer, &(pz_track_info){.process = process, .tid = i + 1}));
    add_calls(writer, tracks, host, self->seconds * PZ_SECOND_NS - delay,
              PZ_MINUTE_NS / self->calls_a_minute);
    return pz_writer_finish(writer, err);
}

int main(int argc, char **argv)
{
    int64_t numbers[5] = {0};
    for (int i = 0; i < 5 && argc == 7; i++)
        numbers[i] = strtoll(argv[i + 2], NULL, 10);
    if (numbers[4] < 1) {
        fprintf(stderr, "usage: fleet_traces DIR FIRST COUNT START SECONDS CALLS\n");
        return 2;
    }
    fleet self = {argv[1], numbers[2], numbers[3], numbers[4]};
    g_mkdir_with_parents(self.dir, 0700);
    for (int64_t host = numbers[0]; host < numbers[0] + numbers[1]; host++) {
        pz_error err;
        if (write_host(&self, (int)host, &err) != PZ_OK) {
            fprintf(stderr, "fleet_traces: %s\n", err.message);
            return 1;
        }
    }
    return 0;
}
