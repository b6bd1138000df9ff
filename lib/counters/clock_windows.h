/* SPDX-License-Identifier: MIT */
/* QueryPerformanceCounter: the clock of ETW sessions, and the runtime's monotonic one. */
#ifndef PZ_COUNTERS_CLOCK_WINDOWS_H
#define PZ_COUNTERS_CLOCK_WINDOWS_H

#include <stdint.h>
#include <windows.h>

static inline uint64_t pz_windows_ticks_per_second(void)
{
    LARGE_INTEGER frequency;
    QueryPerformanceFrequency(&frequency);
    return (uint64_t)frequency.QuadPart;
}

static inline uint64_t pz_windows_ticks(void)
{
    LARGE_INTEGER now;
    QueryPerformanceCounter(&now);
    return (uint64_t)now.QuadPart;
}

static inline uint64_t pz_windows_ticks_to_ns(uint64_t ticks)
{
    uint64_t rate = pz_windows_ticks_per_second();
    return ticks / rate * 1000000000u + ticks % rate * 1000000000u / rate;
}

static inline uint64_t pz_windows_ms_to_ticks(uint32_t ms)
{
    return pz_windows_ticks_per_second() * ms / 1000;
}

#endif
