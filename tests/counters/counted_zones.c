/* SPDX-License-Identifier: MIT */
/* counted_zones SCENE: zones whose counts and thread states are known beforehand. */
#include <inttypes.h>
#include <perfzone/perfzone.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "workloads.h"

enum {
    CALLS = 20,
    THREADS = 4,
    DEEP = 300,
    IDLE_THREADS = 70,
    YIELDS = 20000
};

static _Thread_local char *unused_pages;

static void fault(size_t count)
{
    touch_pages(unused_pages, count);
    unused_pages += count * (size_t)getpagesize();
}

static void *nested_calls(void *unused)
{
    unused_pages = fresh_pages(CALLS * 111);
    for (int call = 0; call < CALLS; call++) {
        PZ_ZONEF("outer", "call=%d", call);
        fault(10);
        PZ_BEGIN(inner, "inner large");
        fault(100);
        PZ_END(inner);
        PZ_ZONE_WITH(PZ_SITE_COUNTERS, NULL, "inner small");
        fault(1);
    }
    return unused;
}

static void nested(void)
{
    nested_calls(NULL);
}

/* For a recording that the environment has started. */
static void adopting(void)
{
    pz_options options = {sizeof options, .counters = "page-faults"};
    if (pz_start(&options) != PZ_OK)
        exit(1);
    nested();
}

static void declining_states(void)
{
    if (pz_start(&(pz_options){sizeof(pz_options), PZ_START_NO_THREAD_STATE}) != PZ_OK)
        exit(1);
    PZ_ZONE("asleep");
    nap(5);
}

static void threads(void)
{
    pthread_t started[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        pthread_create(&started[i], NULL, nested_calls, NULL);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(started[i], NULL);
}

static void forking(void)
{
    nested();
    PZ_ZONE("across the fork");
    pid_t child = fork();
    nested();
    if (child == 0)
        exit(0);
    waitpid(child, NULL, 0);
}

static void recurse(int depth)
{
    PZ_ZONE("level");
    fault(1);
    if (depth > 1)
        recurse(depth - 1);
}

/* The first descent pages the stack in. */
static void deep(void)
{
    unused_pages = fresh_pages(2 * DEEP);
    recurse(DEEP);
    recurse(DEEP);
}

static void jumping(void)
{
    static jmp_buf way_out;

    unused_pages = fresh_pages(CALLS * 30);
    for (volatile int call = 0; call < CALLS; call++) {
        PZ_BEGIN(outer, "outer");
        fault(10);
        if (!setjmp(way_out)) {
            PZ_BEGIN(left, "left");
            (void)left;
            fault(20);
            longjmp(way_out, 1);
        }
        PZ_END(outer);
    }
}

static atomic_bool rival_may_stop;

static void *be_rival(void *unused)
{
    while (!rival_may_stop)
        spin(1000);
    return unused;
}

static void keep_to_one_cpu(void)
{
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    move_to_cpu(&allowed, 0);
}

static void with_rival(void (*work)(void))
{
    pthread_t rival;
    keep_to_one_cpu();
    pthread_create(&rival, NULL, be_rival, NULL);
    work();
    rival_may_stop = true;
    pthread_join(rival, NULL);
}

__attribute__((noinline)) static void loop(uint64_t turns)
{
    PZ_ZONEF("loop", "turns=%" PRIu64, turns);
    spin(turns);
}

static void growing_loops(void)
{
    for (uint64_t turns = 1; turns <= 10000000; turns *= 10)
        for (int again = 0; again < 3; again++)
            loop(turns);
}

/* For the guest, which has no way to hand a file over but to print it. */
static void loops(void)
{
    pz_options options = {sizeof options, .output = "loops.pzs",
                          .counters = "rc0,instructions,context-switches,cycles,branch-misses"};
    if (pz_start(&options) != PZ_OK)
        exit(1);
    with_rival(growing_loops);
    FILE *stream = pz_stop() == PZ_OK ? fopen(options.output, "rb") : NULL;
    if (!stream)
        exit(1);
    for (int byte; (byte = getc(stream)) != EOF;)
        printf("%02x", byte);
    fclose(stream);
}

static void sleep_in_zone(int naps)
{
    PZ_ZONE("asleep");
    struct rusage before, now;

    /* On a busy machine a nap may be over before the thread gets as far as blocking. */
    getrusage(RUSAGE_THREAD, &before);
    do {
        nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
        getrusage(RUSAGE_THREAD, &now);
    } while (now.ru_nvcsw < before.ru_nvcsw + naps);
}

/* Prints what the scheduler says of the zone: times pre-empted, and nanoseconds of CPU. */
static void compete(void)
{
    struct rusage before, now;
    PZ_ZONE("competing");

    uint64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    getrusage(RUSAGE_THREAD, &before);
    do {
        spin(100000);
        getrusage(RUSAGE_THREAD, &now);
    } while (now.ru_nivcsw < before.ru_nivcsw + 10);
    printf("%ld %" PRIu64 "\n", now.ru_nivcsw - before.ru_nivcsw,
           clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
}

static void states(void)
{
    sleep_in_zone(10);
    with_rival(compete);
}

static void disabling(void)
{
    PZ_ZONE("disabling");
    prctl(PR_TASK_PERF_EVENTS_DISABLE);
    states();
}

static void pausing(void)
{
    sleep_in_zone(5);
    pz_pause();
    nap(5000);
    pz_resume();
    sleep_in_zone(5);
}

static void vanishing(void)
{
    sleep_in_zone(1);
    while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < 60000000)
        spin(100000);
    sleep_in_zone(1);
    _exit(0);
}

static pthread_barrier_t all_attached;

static void *attach_and_idle(void *unused)
{
    PZ_ZONE("idle");
    pthread_barrier_wait(&all_attached);
    for (;;)
        pause();
    return unused;
}

static void *yield_often(void *unused)
{
    pz_thread_name("yielder");
    PZ_ZONE("yielding");
    for (int i = 0; i < YIELDS; i++)
        sched_yield();
    return unused;
}

/* The idle threads use up the large rings, so that two on one CPU overflow their small ones. */
static void storm(void)
{
    pthread_t thread, pair[2];

    pthread_barrier_init(&all_attached, NULL, IDLE_THREADS + 1);
    for (int i = 0; i < IDLE_THREADS; i++)
        pthread_create(&thread, NULL, attach_and_idle, NULL);
    pthread_barrier_wait(&all_attached);
    keep_to_one_cpu();
    for (int i = 0; i < 2; i++)
        pthread_create(&pair[i], NULL, yield_often, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(pair[i], NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {
        {"nested", nested},      {"threads", threads},     {"fork", forking},
        {"deep", deep},          {"longjmp", jumping},     {"loops", loops},
        {"states", states},      {"vanishing", vanishing}, {"pausing", pausing},
        {"storm", storm},        {"adopting", adopting},   {"declining", declining_states},
        {"disabling", disabling}};

    for (size_t i = 0; argc == 2 && i < sizeof scenes / sizeof *scenes; i++) {
        if (strcmp(argv[1], scenes[i].name) == 0) {
            scenes[i].play();
            return 0;
        }
    }
    return 2;
}
