/* SPDX-License-Identifier: MIT */
/*
 * The tick rate is measured from the first open to now, and again whenever that span has doubled.
 * No region is longer than the span, so none is off by more than a few readings of the clock.
 */
#include "counters/perf/region_clock.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "counters/perf/sysfs.h"

enum {
    FIRST_SPAN_NS = 100000,
    PAIRING_TRIES = 4
};

typedef struct instant {
    uint64_t ticks, ns;
} instant;

static bool cpu_clock_is_steady;
static instant origin;
static _Atomic double ns_per_tick;
static _Atomic uint64_t remeasure_at_ticks;

uint64_t pz_region_clock_system_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

/* Of a few tries, the one that was least interrupted. */
static instant read_both_clocks(void)
{
    instant best = {0};
    uint64_t narrowest = UINT64_MAX;

    for (int i = 0; i < PAIRING_TRIES; i++) {
        uint64_t before = pz_region_clock_ticks(true);
        uint64_t ns = pz_region_clock_system_ns();
        uint64_t width = pz_region_clock_ticks(true) - before;
        if (width <= narrowest) {
            narrowest = width;
            best = (instant){before + width / 2, ns};
        }
    }
    return best;
}

static void measure_rate(void)
{
    instant now = read_both_clocks();
    uint64_t span_ticks = now.ticks - origin.ticks;
    double rate = (double)(now.ns - origin.ns) / (double)span_ticks, known = ns_per_tick;

    /* A suspend stops one clock and not the other; the rate from before it still holds. */
    if (known == 0 || (rate > known * 0.98 && rate < known * 1.02))
        ns_per_tick = rate;
    remeasure_at_ticks = now.ticks + span_ticks;
}

bool pz_cpu_clock_is_steady(void)
{
#ifdef __x86_64__
    char sources[256];
    unsigned a, b, c, d;

    /* The kernel tests the counter across CPUs, and takes it off this list if it fails. That
     * outranks the invariant-TSC bit, which a hypervisor may hide or set wrongly. */
    if (pz_sysfs_text(sources, sizeof sources - 1, "/sys/devices/system/clocksource/%s",
                      "clocksource0/available_clocksource")) {
        memcpy(sources + strlen(sources), " ", sizeof " ");
        return strncmp(sources, "tsc ", 4) == 0 || strstr(sources, " tsc ");
    }
    return __get_cpuid(0x80000007, &a, &b, &c, &d) && (d & 1u << 8);
#else
    return true;
#endif
}

static void start(void)
{
    cpu_clock_is_steady = pz_cpu_clock_is_steady();
    if (!cpu_clock_is_steady)
        return;
    origin = read_both_clocks();
    while (pz_region_clock_system_ns() - origin.ns < FIRST_SPAN_NS) {
    }
    measure_rate();
}

bool pz_region_clock_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    return cpu_clock_is_steady;
}

uint64_t pz_region_clock_ns(uint64_t elapsed_ticks, uint64_t now_ticks)
{
    if (now_ticks > atomic_load_explicit(&remeasure_at_ticks, memory_order_relaxed))
        measure_rate();
    double rate = atomic_load_explicit(&ns_per_tick, memory_order_relaxed);
    return (uint64_t)(int64_t)((double)(int64_t)elapsed_ticks * rate + 0.5);
}
