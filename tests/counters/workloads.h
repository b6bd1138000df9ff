/* SPDX-License-Identifier: MIT */
/* Work whose counts are known beforehand, and the scheduler's own figures to compare with. */
#ifndef PZ_TESTS_COUNTERS_WORKLOADS_H
#define PZ_TESTS_COUNTERS_WORKLOADS_H

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

/* A sanitizer's shadow memory would fault too. */
#define UNCHECKED __attribute__((no_sanitize("address", "thread", "undefined"), noinline, unused))

/** Pages that nothing has touched, so that each will fault once. */
static inline char *fresh_pages(size_t count)
{
    size_t bytes = count * (size_t)getpagesize();
    char *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        abort();
    madvise(pages, bytes, MADV_NOHUGEPAGE);
    return pages;
}

UNCHECKED static void touch_pages(volatile char *pages, size_t count)
{
    for (size_t i = 0, size = (size_t)getpagesize(); i < count; i++)
        pages[i * size] = 1;
}

/** Exactly two instructions a turn. `turns` must not be 0. */
UNCHECKED static void spin(uint64_t turns)
{
#ifdef __aarch64__
    __asm__ volatile("1: subs %0, %0, 1; b.ne 1b" : "+r"(turns) : : "cc");
#else
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
#endif
}

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

static inline uint64_t kernel_switches(void)
{
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return (uint64_t)usage.ru_nvcsw + (uint64_t)usage.ru_nivcsw;
}

/** Sleep until the thread has been switched out at least `times` times. */
static inline void nap(unsigned times)
{
    for (uint64_t goal = kernel_switches() + times; kernel_switches() < goal;)
        nanosleep(&(struct timespec){.tv_nsec = 50000}, NULL);
}

/** Move to the allowed CPU of that rank; false if there are not so many. */
static inline bool move_to_cpu(const cpu_set_t *allowed, int rank)
{
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, allowed) || rank-- > 0)
            continue;
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(cpu, &one);
        return sched_setaffinity(0, sizeof one, &one) == 0;
    }
    return false;
}

#endif
