/* SPDX-License-Identifier: MIT */
/*
 * Writes a large trace of a made-up service: synthetic_trace OUT.pz ZONES [THREADS]
 *
 * A `request` (id, item, bytes) holds 99 zones, three deep, so it is 1% of the calls. One in 2,000
 * is for the item "relic" and is slow, in `load`. Exactly one takes 20 ms. The first thread is
 * inside `main` throughout.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "store/write/writer.h"

enum {
    STEPS = 9,
    LEAVES = 10,
    ZONES_IN_A_REQUEST = 1 + STEPS * (1 + LEAVES),
    THREADS_MAX = 1024,
    RELIC_EVERY = 2000,
    RELIC_NS = 400000,
    STALL_NS = 20000000,
    REQUESTS_IN_A_TURN = 16
};

static const char *const step_names[STEPS] = {"accept", "parse",  "authorize", "route", "load",
                                              "price",  "render", "compress",  "reply"};
static const char *const leaf_names[LEAVES] = {"hash",  "lookup", "copy",   "compare", "format",
                                               "alloc", "free",   "encode", "decode",  "check"};
static const char *const items[] = {"sword", "shield", "potion", "scroll", "ring", "boots", "map"};

typedef struct service {
    const pz_site_info *request, *steps[STEPS], *leaves[LEAVES];
    uint64_t random;
} service;

static int64_t jitter(service *self, uint32_t bits)
{
    self->random = self->random * 6364136223846793005u + 1442695040888963407u;
    return (int64_t)(self->random >> (64 - bits));
}

static const pz_site_info *define(pz_writer *writer, const char *name, const char *group)
{
    return pz_writer_define_site(
        writer,
        &(pz_site_info){.name = name, .function = name, .file = "service.c", .group = group});
}

static void define_sites(service *self, pz_writer *writer)
{
    static const pz_parameter parameters[] = {
        {"id", PZ_VALUE_INT}, {"item", PZ_VALUE_STRING}, {"bytes", PZ_VALUE_INT}};

    self->request = pz_writer_define_site(writer, &(pz_site_info){.name = "request",
                                                                  .group = "service",
                                                                  .parameter_count = 3,
                                                                  .parameters = parameters});
    for (int i = 0; i < STEPS; i++)
        self->steps[i] = define(writer, step_names[i], "service/steps");
    for (int i = 0; i < LEAVES; i++)
        self->leaves[i] = define(writer, leaf_names[i], "library");
}

static int64_t add_request(service *self, pz_track *track, int64_t now, int64_t id, bool stalls)
{
    bool is_relic = jitter(self, 30) % RELIC_EVERY == 0;
    const char *item = is_relic ? "relic" : items[jitter(self, 16) % G_N_ELEMENTS(items)];
    const pz_value values[] = {
        {.integer = id}, {.string = {item, strlen(item)}}, {.integer = jitter(self, 12)}};
    int64_t start = now += 2000 + jitter(self, 14);

    pz_track_begin(track, self->request, now, values);
    for (int step = 0; step < STEPS; step++) {
        pz_track_begin(track, self->steps[step], now += 20 + jitter(self, 5), NULL);
        for (int leaf = 0; leaf < LEAVES; leaf++) {
            pz_track_begin(track, self->leaves[leaf], now += 20 + jitter(self, 4), NULL);
            pz_track_end(track, now += 40 + 30 * leaf + jitter(self, 7), 0, NULL);
        }
        now += is_relic && step == STEPS / 2 ? RELIC_NS : 0;
        pz_track_end(track, now += 20 + jitter(self, 5), 0, NULL);
    }
    now = stalls ? start + STALL_NS : now + 20;
    pz_track_end(track, now, 0, NULL);
    return now;
}

static pz_status write_trace(const char *path, int64_t requests, int threads, pz_error *err)
{
    g_autoptr(pz_writer) writer = NULL;
    pz_track *tracks[THREADS_MAX] = {0};
    int64_t clocks[THREADS_MAX] = {0};
    service self = {0};

    if (threads < 1 || threads > THREADS_MAX)
        return pz_fail(err, PZ_ERR_ARGUMENT, "THREADS must be from 1 to %d", THREADS_MAX);
    PZ_TRY(pz_writer_create(path, NULL, &writer, err));
    pz_writer_set_property(writer, "app", "synthetic");
    define_sites(&self, writer);
    uint32_t process =
        pz_writer_define_process(writer, &(pz_process_info){.pid = 1, .name = "synthetic"});
    for (int i = 0; i < threads; i++) {
        g_autofree char *name = g_strdup_printf("worker %d", i + 1);
        pz_track_info thread = {.process = process, .tid = i + 1, .name = name, .group = "Workers"};
        tracks[i] = pz_writer_track(writer, pz_writer_define_track(writer, &thread));
    }

    pz_track_begin(tracks[0], define(writer, "main", ""), 0, NULL);
    for (int64_t id = 0; id < requests; id++) {
        int i = (int)(id / REQUESTS_IN_A_TURN % threads);
        clocks[i] = add_request(&self, tracks[i], clocks[i], id, id == requests * 618 / 1000);
    }
    pz_track_end(tracks[0], clocks[0], 0, NULL);
    return pz_writer_finish(writer, err);
}

int main(int argc, char **argv)
{
    int64_t requests = argc > 2 ? (int64_t)strtod(argv[2], NULL) / ZONES_IN_A_REQUEST : 0;
    long threads = argc > 3 ? strtol(argv[3], NULL, 10) : 16;
    pz_error err;

    if (requests < 1) {
        fprintf(stderr, "usage: synthetic_trace OUT.pz ZONES [THREADS]\n");
        return 2;
    }
    if (write_trace(argv[1], requests, (int)threads, &err) != PZ_OK) {
        fprintf(stderr, "synthetic_trace: %s\n", err.message);
        return 1;
    }
    printf("%" PRId64 "\n", requests * ZONES_IN_A_REQUEST + 1);
    return 0;
}
