/* SPDX-License-Identifier: MIT */
/*
 * perfzone-selftest: confirms on a Windows machine that counters through ETW are true. Run it as
 * an administrator. Exit status: 0 all is well, 1 a check failed, 2 nothing can be counted here.
 *
 * Interrupts add to a thread's counts and never take away, so each check uses the least of a few
 * tries.
 */
#include <perfzone/counters.h>

#include <stdio.h>
#include <string.h>
#include <windows.h>

#include "work.h"

enum {
    TURNS = 10000000,
    TRIES = 7,
    THREADS = 32,
    LATENCY_LIMIT_MS = 100
};

static pz_counters *set;
static unsigned failures;
static volatile LONG regions_lost, regions_tried;

static void report(bool passed, const char *claim, const char *figure, double value)
{
    printf("%-6s %-58s %s: %.4g\n", passed ? "ok" : "FAILED", claim, figure, value);
    failures += !passed;
}

static pz_region_result finish(pz_region *region)
{
    pz_region_result result;
    pz_region_wait(set, region, PZ_WAIT_FOREVER, &result);
    InterlockedIncrement(&regions_tried);
    if (result.status[0] != PZ_COUNT_EXACT)
        InterlockedIncrement(&regions_lost);
    return result;
}

/* Two halves of a loop, with `between` in the middle if it is not NULL. */
static pz_region_result least_of_tries(uint32_t turns, void (*between)(void))
{
    pz_region_result least;
    for (int i = 0; i < TRIES; i++) {
        pz_region region;
        pz_region_begin(set, &region);
        work_spin(turns / 2);
        if (between)
            between();
        work_spin(turns / 2);
        pz_region_end(set, &region);
        pz_region_result result = finish(&region);
        if (i == 0 || result.values[0] < least.values[0])
            least = result;
    }
    return least;
}

static void report_ratio(const char *claim, uint64_t count, double expected)
{
    double ratio = (double)count / expected;
    report(count != PZ_COUNT_NONE && ratio > 0.97 && ratio < 1.03, claim, "to expected", ratio);
}

static void report_switches(const char *claim, const pz_region_result *result)
{
    report(result->context_switches_status == PZ_COUNT_EXACT && result->context_switches > 0, claim,
           "switches", (double)result->context_switches);
}

static void check_overlap(double loop)
{
    uint64_t least[2] = {PZ_COUNT_NONE, PZ_COUNT_NONE};
    for (int i = 0; i < TRIES; i++) {
        pz_region regions[2];
        pz_region_begin(set, &regions[0]);
        work_spin(TURNS);
        pz_region_begin(set, &regions[1]);
        work_spin(TURNS);
        pz_region_end(set, &regions[0]);
        work_spin(2 * TURNS);
        pz_region_end(set, &regions[1]);
        for (int which = 0; which < 2; which++) {
            uint64_t count = finish(&regions[which]).values[0];
            least[which] = count < least[which] ? count : least[which];
        }
    }
    report_ratio("the first of two overlapping regions is right", least[0], 2 * loop);
    report_ratio("so is the second", least[1], 3 * loop);
}

static void move(void)
{
    work_move();
}

static DWORD WINAPI run_thread(void *count)
{
    *(uint64_t *)count = least_of_tries(TURNS, work_sleep).values[0];
    return 0;
}

static void check_threads(double loop)
{
    HANDLE threads[THREADS];
    uint64_t counts[THREADS] = {0};
    for (int i = 0; i < THREADS; i++)
        threads[i] = CreateThread(NULL, 0, run_thread, &counts[i], 0, NULL);
    uint64_t lowest = PZ_COUNT_NONE, highest = 0;
    for (int i = 0; i < THREADS; i++) {
        WaitForSingleObject(threads[i], INFINITE);
        CloseHandle(threads[i]);
        lowest = counts[i] < lowest ? counts[i] : lowest;
        highest = counts[i] > highest ? counts[i] : highest;
    }
    report_ratio("none of 32 threads misses its own instructions", lowest, loop);
    report_ratio("none gets the others'", highest, loop);
}

static void check_latency(void)
{
    ULONGLONG start_ms = GetTickCount64();
    least_of_tries(0, NULL);
    double each_ms = (double)(GetTickCount64() - start_ms) / TRIES;
    report(each_ms < LATENCY_LIMIT_MS, "results arrive within tens of milliseconds", "ms", each_ms);
}

static void list_events(void)
{
    static const char *const events[] = {
        "cycles",           "thread-cycles",        "branches", "branch-misses", "cache-misses",
        "cache-references", "L1-dcache-load-misses"};
    for (size_t i = 0; i < sizeof events / sizeof *events; i++) {
        pz_counters *one;
        if (pz_counters_open(events[i], 0, &one) == PZ_OK)
            printf("%s: can be counted\n", events[i]);
        else
            puts(pz_counters_last_error());
        pz_counters_close(one);
    }
}

static void print_log(void *context, const char *line)
{
    (void)context;
    printf("  log: %s\n", line);
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        puts("Usage: perfzone-selftest\n"
             "Checks that this machine's hardware counters give true counts through ETW.\n"
             "Run it as an administrator. It takes a few seconds.");
        return strcmp(argv[1], "--help") == 0 ? 0 : 2;
    }
    printf("perfzone %d.%d.%d: counters through ETW\n", PZ_VERSION_MAJOR, PZ_VERSION_MINOR,
           PZ_VERSION_PATCH);
    pz_counters_set_log(print_log, NULL);
    if (pz_counters_open("instructions", 0, &set) != PZ_OK) {
        printf("Cannot count %s\n", pz_counters_last_error());
        return 2;
    }

    double loop = (double)least_of_tries(TURNS, NULL).values[0];
    report(loop >= TURNS && loop < 32.0 * TURNS, "a loop takes a few instructions a turn", "a turn",
           loop / TURNS);
    report_ratio("four times the turns take four times as many",
                 least_of_tries(4 * TURNS, NULL).values[0], 4 * loop);
    double empty = (double)least_of_tries(0, NULL).values[0];
    report(empty < loop / 1000, "an empty region counts next to nothing", "instructions", empty);
    check_overlap(loop);

    pz_region_result slept = least_of_tries(TURNS, work_sleep);
    report_ratio("a sleeping thread counts nothing", slept.values[0], loop);
    report_switches("its sleep is a context switch", &slept);
    if (work_move()) {
        pz_region_result moved = least_of_tries(TURNS, move);
        report_ratio("counts follow a thread to another CPU", moved.values[0], loop);
        report_switches("its move is a context switch", &moved);
    }
    check_threads(loop);
    check_latency();
    report(regions_lost * 10 < regions_tried, "few regions are spoilt by lost events", "spoilt",
           regions_lost);
    pz_counters_close(set);

    pz_counters_set_log(NULL, NULL);
    list_events();
    puts(failures ? "FAILED: do not trust counters on this machine" : "PASSED");
    return failures ? 1 : 0;
}
