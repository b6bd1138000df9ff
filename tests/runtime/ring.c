/* SPDX-License-Identifier: MIT */
/* Programs that record far more than their ring holds, and then take snapshots. */
#include <perfzone/perfzone.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "scenarios.h"

enum {
    FLOOD = 400000,
    THREADS = 3,
    FIBERS = 8,
    DEPTH_MAX = 6
};

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static void flood(int count)
{
    for (int i = 0; i < count; i++) {
        PZ_ZONEF("tick", "i=%d", i);
    }
}

/* Prints the least and the most that "level" can have lasted. */
static void open_zones(void)
{
    long long before = now_ns();
    PZ_BEGINF(level, "level", "map=%s", "harbour");
    long long begun = now_ns();

    pz_thread_name("game");
    PZ_PLOT("players", 4);
    PZ_ASYNC_BEGINF("download", 9, "url=%s", "/a");
    PZ_ASYNC_BEGIN("download", 10);
    PZ_ASYNC_END("download", 10);
    for (int frame = 1; frame <= 3; frame++) {
        PZ_FRAME();
        PZ_ZONE("setup");
        PZ_VALUES_OF(level, "frames=%d", frame);
        usleep(10000);
    }
    {
        PZ_ZONE_WITH(PZ_SITE_STACK, "", "flood");
        PZ_VALUES("count=%d", FLOOD);
        flood(FLOOD);
    }
    PZ_FRAME();
    PZ_ASYNC_END("download", 9);
    long long ending = now_ns();
    PZ_END(level);
    printf("%lld %lld\n", ending - begun, now_ns() - before);
    PZ_ZONE("saving");
    CHECK(pz_snapshot("out.pzs") == PZ_OK);
}

static void nest(int depth)
{
    PZ_ZONEF("nested", "depth=%d", depth);
    if (depth > 1)
        nest(depth - 1);
    else
        flood(FLOOD);
    PZ_VALUES("ended=%d", depth);
}

static void too_deep(void)
{
    nest(500);
    CHECK(pz_snapshot("out.pzs") == PZ_OK);
}

typedef struct fiber {
    atomic_flag is_running;
    int depth;
    pz_zone zones[DEPTH_MAX];
    int calls[DEPTH_MAX];
} fiber;

static fiber fibers[FIBERS];
static atomic_int last_call;

static void begin_call(fiber *own)
{
    int call = ++last_call, parent = own->depth ? own->calls[own->depth - 1] : 0;
    PZ_BEGINF(zone, "call", "call=%d parent=%d", call, parent);
    own->calls[own->depth] = call;
    own->zones[own->depth++] = zone;
}

static void end_call(fiber *own)
{
    own->depth--;
    PZ_VALUES("ended=%d", own->calls[own->depth]);
    PZ_END(own->zones[own->depth]);
}

static void *run_fibers(void *seed_at)
{
    PZ_ZONE("worker");
    for (int turn = 0; turn < 20000; turn++) {
        int index = rand_r(seed_at) % FIBERS;
        fiber *own = &fibers[index];

        if (atomic_flag_test_and_set(&own->is_running))
            continue;
        pz_fiber_enter((uint64_t)index, "job");
        for (int steps = rand_r(seed_at) % 4; steps >= 0; steps--) {
            if (own->depth < 2 || (own->depth < DEPTH_MAX && rand_r(seed_at) % 2))
                begin_call(own);
            else
                end_call(own);
        }
        pz_fiber_leave();
        atomic_flag_clear(&own->is_running);
        /* The ring can put only so many switches of one pass in order. */
        if (turn % 100 == 0)
            pz_flush(10000);
    }
    return NULL;
}

static void moving_fibers(void)
{
    unsigned seeds[THREADS] = {1, 2, 3};
    pthread_t threads[THREADS];

    for (int i = 0; i < THREADS; i++)
        threads[i] = start_thread(run_fibers, &seeds[i]);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (int i = 0; i < FIBERS; i++) {
        pz_fiber_enter((uint64_t)i, NULL);
        while (fibers[i].depth > 0)
            end_call(&fibers[i]);
        pz_fiber_leave();
    }
    CHECK(pz_snapshot("out.pzs") == PZ_OK);
}

static void *short_life(void *lock)
{
    pz_thread_name("visitor with rather a long name, to take up room");
    pz_lock_name(lock, "a lock with rather a long name, to take up room");
    pz_lock_destroyed(lock);
    flood(20);
    return NULL;
}

static void passing_threads(void)
{
    static char locks[3000];

    for (size_t i = 0; i < sizeof locks; i++)
        pthread_join(start_thread(short_life, &locks[i]), NULL);
    CHECK(pz_snapshot("out.pzs") == PZ_OK);
}

static void *save_to_pipe(void *unused)
{
    CHECK(pz_snapshot("pipe") == PZ_OK);
    return unused;
}

/* The test reads the first byte of the snapshot, and no more until the second flood is over. */
static void slow_file(void)
{
    flood(FLOOD);
    pthread_t saver = start_thread(save_to_pipe, NULL);
    await_test();
    flood(FLOOD + 1);
    announce("flooded");
    pthread_join(saver, NULL);
    CHECK(pz_snapshot("out.pzs") == PZ_OK);
}

static void forked(void)
{
    int status;

    flood(5);
    if (fork() == 0) {
        flood(7);
        _exit(pz_snapshot("out.pzs") != PZ_OK);
    }
    CHECK(wait(&status) > 0 && status == 0);
    CHECK(pz_snapshot("parent.pzs") == PZ_OK);
}

static void misuse(void)
{
    static char buffer[PZ_BUFFER_MIN_BYTES];
    pz_options options = {sizeof options, .output = "file.pzs"};
    char why[256];

    CHECK(pz_snapshot("out.pzs") == PZ_ERR_STATE);
    CHECK(pz_start(&options) == PZ_OK && pz_snapshot("out.pzs") == PZ_ERR_STATE);
    CHECK(pz_stop() == PZ_OK);

    options = (pz_options){sizeof options, .output = "ring", buffer, sizeof buffer};
    CHECK(pz_start(&options) == PZ_OK && pz_snapshot(NULL) == PZ_ERR_ARGUMENT);
    CHECK(pz_snapshot("absent/out.pzs") == PZ_ERR_IO);
    CHECK(strstr(pz_last_error(why, sizeof why), "absent/out.pzs: No such file"));
    CHECK(pz_snapshot("notes.txt") == PZ_ERR_IO);
    flood(1);
    CHECK(pz_snapshot("out.pzs") == PZ_OK);
    flood(1);
    CHECK(pz_snapshot("out.pzs") == PZ_OK);
    CHECK(pz_stop() == PZ_OK && pz_snapshot("late.pzs") == PZ_ERR_STATE);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {SCENARIO(open_zones),    SCENARIO(too_deep),
                                         SCENARIO(moving_fibers), SCENARIO(passing_threads),
                                         SCENARIO(slow_file),     SCENARIO(forked),
                                         SCENARIO(misuse),        {0}};
    return run_scenario(argc, argv, scenarios);
}
