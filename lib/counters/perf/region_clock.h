/* SPDX-License-Identifier: MIT */
/* The clock that times regions on Linux: the CPU's own where it is steady, else the system's. */
#ifndef PZ_COUNTERS_PERF_REGION_CLOCK_H
#define PZ_COUNTERS_PERF_REGION_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

/** Whether the CPU's counter has a constant rate and agrees between CPUs. */
bool pz_cpu_clock_is_steady(void);

/** Choose and calibrate the clock, in about 100 us the first time. True for the CPU's own. */
bool pz_region_clock_start(void);

uint64_t pz_region_clock_system_ns(void);

static inline uint64_t pz_region_clock_ticks(bool cpu_clock)
{
    if (!cpu_clock)
        return pz_region_clock_system_ns();
#ifdef __x86_64__
    return __builtin_ia32_rdtsc();
#else
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#endif
}

/** The nanoseconds in `elapsed_ticks` of the CPU's clock, which read `now_ticks` just now. */
uint64_t pz_region_clock_ns(uint64_t elapsed_ticks, uint64_t now_ticks);

#endif
