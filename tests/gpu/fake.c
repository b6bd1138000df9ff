/* SPDX-License-Identifier: MIT */
/*
 * A GPU that is only a counter, made from the CPU's clock with an offset, a wrong rate and a wrap.
 * Its "work" is done on this thread between two CPU zones, which say where the GPU's must be.
 *
 * usage: fake PART [BITS [RATE_ERROR [calibrated]]]
 */
#include <perfzone/gpu.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <tracy/TracyC.h>
#include <unistd.h>

#define QUERIES 64
#define NS_PER_TICK 52.083

static pz_gpu *gpu;
static unsigned bits = 64;
static double rate_error;
static uint64_t origin_ns, offset = UINT64_MAX - 1000000; /* wraps after 52 ms */
static uint64_t written[QUERIES];
static bool is_written[QUERIES], resets_late;

static uint64_t counter(void)
{
    double ns = (double)(pz_gpu_cpu_ns() - origin_ns) * (1 + rate_error);
    return (offset + (uint64_t)(ns / NS_PER_TICK)) << (64 - bits) >> (64 - bits);
}

static void calibrate(void)
{
    for (int i = 0; i < 3; i++) {
        uint64_t since = pz_gpu_cpu_ns();
        pz_gpu_calibrate(gpu, counter(), since);
    }
}

static void run(uint32_t query)
{
    usleep(50);
    if (query != PZ_GPU_NO_QUERY) {
        written[query] = counter();
        is_written[query] = true;
    }
}

static int read_query(void *unused, uint32_t query, uint64_t *ticks)
{
    (void)unused;
    *ticks = written[query];
    return is_written[query];
}

static void reset_queries(void *unused, uint32_t first, uint32_t count)
{
    (void)unused;
    if (!resets_late)
        memset(is_written + first, 0, count);
}

static void collect(void)
{
    pz_gpu_collect(gpu, read_query, reset_queries, NULL);
}

/* Records a whole zone, and gives its first query. */
static uint32_t submit(const char *name)
{
    PZ_ZONE("submit");
    uint32_t query = pz_gpu_zone_begin(
        gpu, pz_site_make(&(pz_site_spec){sizeof(pz_site_spec), .name = {name, strlen(name)}}));
    return pz_gpu_zone_end(gpu, query) == PZ_GPU_NO_QUERY ? PZ_GPU_NO_QUERY : query;
}

static void run_whole(uint32_t query)
{
    run(query);
    run(query == PZ_GPU_NO_QUERY ? query : query + 1);
}

static void frames(bool calibrates)
{
    for (int frame = 0; frame < 100; frame++) {
        if (calibrates && pz_gpu_wants_calibration(gpu))
            calibrate();

        uint32_t query = submit("draw");
        {
            PZ_ZONE("around");
            written[query] = counter();
            {
                PZ_ZONE("inside");
                usleep(4000);
            }
            written[query + 1] = counter();
        }
        is_written[query] = is_written[query + 1] = true;
        collect();
    }
}

static void disorder(void)
{
    uint32_t child = submit("child"), parent = submit("parent"), late = submit("late");
    uint32_t left = submit("left"), right = submit("right");

    submit("never");
    run(parent);
    run_whole(child);
    collect();
    run(parent + 1);
    run_whole(late);
    is_written[late] = is_written[late + 1] = false;
    run(left);
    run(right);
    run(left + 1);
    run(right + 1);
    collect();
    is_written[late] = is_written[late + 1] = true;
    collect();
    pz_gpu_name(gpu, "renamed");
    run_whole(submit("submit"));
    collect();
}

static void stale(void)
{
    resets_late = true;
    for (int i = 0; i < 2 * QUERIES; i++) {
        uint32_t query = submit("draw");
        collect();
        run_whole(query);
        collect();
    }
}

static void restart(void)
{
    uint32_t query = submit("torn");
    run(query);
    offset -= 1000000000;
    run(query + 1);
    collect();
    calibrate();
    run_whole(submit("after"));
    collect();
}

static void uncollected(void)
{
    for (int i = 0; i < QUERIES; i++)
        run_whole(submit("draw"));
    collect();
}

static void overslept(void)
{
    run_whole(submit("ambiguous"));
    usleep(100000);
    collect();
}

static void *record_zones(void *unused)
{
    static pz_site site = {.name = "threaded"};

    for (int i = 0; i < 2000; i++) {
        uint32_t query = pz_gpu_zone_begin(gpu, &site);
        pz_gpu_timestamp(gpu, query, counter());
        pz_gpu_timestamp(gpu, pz_gpu_zone_end(gpu, query), counter());
        pz_gpu_collect(gpu, NULL, NULL, NULL);
    }
    return unused;
}

static void threads(void)
{
    pthread_t others[3];

    pz_gpu_destroy(gpu);
    gpu = pz_gpu_create(&(pz_gpu_options){sizeof(pz_gpu_options), .ns_per_tick = NS_PER_TICK});
    calibrate();
    for (int i = 0; i < 3; i++)
        pthread_create(&others[i], NULL, record_zones, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(others[i], NULL);
}

static void tracy(void)
{
    static const struct ___tracy_source_location_data outer = {"outer", "f", "f.c", 1, 0};
    int64_t times[4];

    ___tracy_emit_gpu_new_context(
        (struct ___tracy_gpu_new_context_data){(int64_t)counter(), (float)NS_PER_TICK, 200});
    ___tracy_emit_gpu_time_sync((struct ___tracy_gpu_time_sync_data){(int64_t)counter(), 200});
    ___tracy_emit_gpu_context_name((struct ___tracy_gpu_context_name_data){200, "wgpu!", 4});
    ___tracy_emit_gpu_zone_begin((struct ___tracy_gpu_zone_begin_data){(uintptr_t)&outer, 9, 200});
    ___tracy_emit_gpu_zone_begin_alloc_serial((struct ___tracy_gpu_zone_begin_data){
        ___tracy_alloc_srcloc(2, "f.c", 3, "inner", 5), 10, 200});
    ___tracy_emit_gpu_zone_end((struct ___tracy_gpu_zone_end_data){11, 200});
    ___tracy_emit_gpu_zone_end((struct ___tracy_gpu_zone_end_data){12, 200});
    for (int i = 0; i < 4; i++) {
        usleep(50);
        times[i] = (int64_t)counter();
    }
    for (int i = 0; i < 4; i++)
        ___tracy_emit_gpu_time((struct ___tracy_gpu_time_data){times[i], (uint16_t)(9 + i), 200});
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } parts[] = {{"disorder", disorder},       {"stale", stale},         {"restart", restart},
                 {"uncollected", uncollected}, {"overslept", overslept}, {"tracy", tracy},
                 {"threads", threads}};

    bits = count > 2 ? (unsigned)atoi(words[2]) : bits;
    rate_error = count > 3 ? atof(words[3]) : 0;
    origin_ns = pz_gpu_cpu_ns();
    gpu = pz_gpu_create(
        &(pz_gpu_options){sizeof(pz_gpu_options), bits, NS_PER_TICK, "fake", QUERIES});
    calibrate();
    if (strcmp(words[1], "frames") == 0)
        frames(count > 4);
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) {
        if (strcmp(words[1], parts[i].name) == 0)
            parts[i].run();
    }
    pz_gpu_destroy(gpu);
    return 0;
}
