/* SPDX-License-Identifier: MIT */
/* Reading a hardware counter with no system call: rdpmc or mrs, under the page's seqlock. */
#ifndef PZ_COUNTERS_PERF_USER_READ_H
#define PZ_COUNTERS_PERF_USER_READ_H

#include <linux/perf_event.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

typedef const volatile struct perf_event_mmap_page pz_perf_page;

#if defined(__x86_64__)

#define PZ_USER_READ_NAME "rdpmc"

/* Neither rdpmc nor mrs waits for earlier instructions, or holds back later ones. */
static inline void pz_pmu_fence(void)
{
    __asm__ volatile("lfence" ::: "memory");
}

static inline uint64_t pz_pmu_register(uint32_t number)
{
    uint32_t low, high;
    __asm__ volatile("rdpmc" : "=a"(low), "=d"(high) : "c"(number));
    return (uint64_t)high << 32 | low;
}

#elif defined(__aarch64__)

#define PZ_USER_READ_NAME "mrs"

static inline void pz_pmu_fence(void)
{
    __asm__ volatile("isb" ::: "memory");
}

/*
 * The register is part of the instruction, so jump into a table of them. Unlike a switch, that
 * costs the same for each, so an empty region's count does not depend on the registers it got.
 * Number 31 is the cycle counter.
 */
static inline uint64_t pz_pmu_register(uint32_t number)
{
    uint64_t value;
    __asm__ volatile("adr %0, 1f\n"
                     "add %0, %0, %1, lsl 4\n"
                     "br %0\n"
                     "1:\n"
                     ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,"
                     "26,27,28,29,30\n"
                     "hint 36\n" /* bti j */
                     "mrs %0, pmevcntr\\n\\()_el0\n"
                     "b 2f\n"
                     "nop\n"
                     ".endr\n"
                     "hint 36\n"
                     "mrs %0, pmccntr_el0\n"
                     "b 2f\n"
                     "2:"
                     : "=&r"(value)
                     : "r"((uint64_t)number));
    return value;
}

#else
#error "perfzone's counters are written for x86-64 and arm64"
#endif

/*
 * On a hybrid CPU the thread may move to another kind of core just before the instruction, which
 * faults if that core lacks the register. On big.LITTLE it faults whatever the register.
 */
static inline bool pz_pmu_register_is_safe(uint32_t index, bool hybrid)
{
#ifdef __aarch64__
    /* Armv9.4 adds an instruction counter, which is left to read(). */
    return !hybrid && index - 1 < 32;
#else
    /* The fewest that any kind has: those of Alder Lake's E cores. */
    const uint32_t general_counters = 6, fixed_counters = 3, first_fixed = 1u << 30;
    if (hybrid)
        return index - 1 < general_counters || index - 1 - first_fixed < fixed_counters;
    return index != 0;
#endif
}

/**
 * Read the calling thread's own event. `missed_ns` is how long it has been enabled but off the PMU.
 * False if it is off the PMU now, or user access is refused or unsafe: ask the kernel instead.
 */
static inline bool pz_user_read(pz_perf_page *page, bool hybrid, uint64_t *count,
                                uint64_t *missed_ns)
{
    uint32_t sequence;

    do {
        sequence = page->lock;
        atomic_signal_fence(memory_order_seq_cst);
        uint32_t index = page->index;
        if (!page->cap_user_rdpmc || !pz_pmu_register_is_safe(index, hybrid))
            return false;
        /* The kernel keeps the register's value negative, so extend its sign. */
        unsigned shift = (64u - page->pmc_width) & 63;
        int64_t since_offset = (int64_t)(pz_pmu_register(index - 1) << shift) >> shift;
        *count = (uint64_t)page->offset + (uint64_t)since_offset;
        *missed_ns = page->time_enabled - page->time_running;
        atomic_signal_fence(memory_order_seq_cst);
    } while (page->lock != sequence);
    return true;
}

#endif
