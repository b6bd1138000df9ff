/* SPDX-License-Identifier: MIT */
/* The recording's clock: the CPU's counter where that is steady, else the system's nanoseconds. */
#ifndef PZ_RUNTIME_OS_TICKS_H
#define PZ_RUNTIME_OS_TICKS_H

#include "runtime/os/os.h"

#ifdef _MSC_VER
#include <intrin.h>
#endif

PZ_HOT uint64_t pz_ticks_read(bool steady)
{
    if (PZ_UNLIKELY(!steady))
        return pz_os_monotonic_ns();
#if defined(_MSC_VER) && defined(_M_X64)
    return __rdtsc();
#elif defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ __volatile__("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return pz_os_monotonic_ns();
#endif
}

/**
 * A CPU may read its counter while the load that takes a lock or a pointer from another thread is
 * still under way, and so stamp an event before its cause. After this, it cannot.
 */
PZ_HOT void pz_ticks_fence(void)
{
#if defined(_MSC_VER) && defined(_M_X64)
    _mm_lfence();
#elif defined(__x86_64__)
    __asm__ __volatile__("lfence" ::: "memory");
#elif defined(__aarch64__)
    __asm__ __volatile__("isb" ::: "memory");
#endif
}

/** Of a few tries, the one least disturbed, since an interrupt would bend a whole interval. */
static inline pz_clock_record pz_ticks_sample(bool steady)
{
    pz_clock_record best = {0};
    uint64_t best_spread = UINT64_MAX;

    for (int i = 0; i < 4; i++) {
        uint64_t before = pz_ticks_read(steady);
        uint64_t ns = pz_os_monotonic_ns();
        uint64_t spread = pz_ticks_read(steady) - before;

        if (i == 0 || spread < best_spread) {
            best_spread = spread;
            best = (pz_clock_record){steady ? before + spread / 2 : ns, ns, 0};
        }
    }
    best.wall_ns = pz_os_wall_ns();
    best.wall_ns -= pz_os_monotonic_ns() - best.monotonic_ns;
    return best;
}

#endif
