/* SPDX-License-Identifier: MIT */
/*
 * What an empty region costs beside two reads of the same events by PAPI and by read(), and what
 * the fault ring adds to a page fault. Prints one "name nanoseconds" a line.
 *
 * usage: bench_regions [PATH_OF_LIBPAPI]
 */
#include <dlfcn.h>
#include <linux/perf_event.h>
#include <perfzone/counters.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "timing.h"

enum {
    TURNS = 10000,
    PAGES = 4096,
    PAPI_NULL = -1,
    PAPI_LIB_VERSION = 21
};

static const char events[] = "page-faults,context-switches";

static pz_counters *open_set(uint32_t flags)
{
    pz_counters *set;
    if (pz_counters_open(events, flags, &set) != PZ_OK) {
        fprintf(stderr, "%s\n", pz_counters_last_error());
        exit(1);
    }
    return set;
}

static pz_counters *with_ring, *without_ring;
static int group_leader, papi_set = PAPI_NULL;
static int (*papi_read)(int, long long *);

static void empty_region(void)
{
    pz_region region;
    pz_region_begin(with_ring, &region);
    pz_region_end(with_ring, &region);
}

static void measure_nothing(pz_counters *set)
{
    pz_region region;
    pz_region_result result;
    pz_region_begin(set, &region);
    pz_region_end(set, &region);
    pz_region_wait(set, &region, 0, &result);
}

static void region_and_result(void)
{
    measure_nothing(with_ring);
}

static void region_without_ring(void)
{
    measure_nothing(without_ring);
}

static void read_pair(void)
{
    uint64_t values[3];
    for (int i = 0; i < 2; i++)
        if (read(group_leader, values, sizeof values) != sizeof values)
            exit(1);
}

static void papi_pair(void)
{
    long long values[2];
    for (int i = 0; i < 2; i++)
        if (papi_read(papi_set, values) != 0)
            exit(1);
}

static int open_software(uint64_t config, int leader)
{
    struct perf_event_attr attr = {.size = sizeof attr,
                                   .type = PERF_TYPE_SOFTWARE,
                                   .config = config,
                                   .read_format = PERF_FORMAT_GROUP,
                                   .exclude_kernel = 1};
    return (int)syscall(SYS_perf_event_open, &attr, 0, -1, leader, 0);
}

/* PAPI is loaded by name, so that the benchmark builds without it. */
static bool start_papi(const char *path)
{
    void *papi = dlopen(path, RTLD_NOW);
    if (!papi)
        return false;
    int (*get_option)(int, void *) = dlsym(papi, "PAPI_get_opt");
    int (*start_library)(int) = dlsym(papi, "PAPI_library_init");
    int (*create)(int *) = dlsym(papi, "PAPI_create_eventset");
    int (*add)(int, const char *) = dlsym(papi, "PAPI_add_named_event");
    int (*start)(int) = dlsym(papi, "PAPI_start");
    papi_read = dlsym(papi, "PAPI_read");

    int major_and_minor = get_option(PAPI_LIB_VERSION, NULL) & ~0xffff;
    return start_library(major_and_minor) == major_and_minor && create(&papi_set) == 0 &&
           add(papi_set, "perf::PAGE-FAULTS") == 0 &&
           add(papi_set, "perf::CONTEXT-SWITCHES") == 0 && start(papi_set) == 0;
}

/* The contestants take turns, so that a drift in the machine's speed falls on all alike. */
static void compare_reads(const char *papi_path)
{
    static struct {
        const char *name;
        void (*run)(void);
        double batches[BATCHES];
    } ways[] = {
        {"region", empty_region},
        {"region_and_result", region_and_result},
        {"region_without_ring", region_without_ring},
        {"read_pair", read_pair},
        {"papi_pair", papi_pair},
    };
    size_t count = sizeof ways / sizeof *ways - !start_papi(papi_path);

    with_ring = open_set(0);
    without_ring = open_set(PZ_COUNTERS_NO_FAULT_RING);
    group_leader = open_software(PERF_COUNT_SW_PAGE_FAULTS, -1);
    open_software(PERF_COUNT_SW_CONTEXT_SWITCHES, group_leader);
    for (int batch = 0; batch < BATCHES; batch++) {
        for (size_t i = 0; i < count; i++) {
            double start = cpu_ns();
            for (int turn = 0; turn < TURNS; turn++)
                ways[i].run();
            ways[i].batches[batch] = (cpu_ns() - start) / TURNS;
        }
    }
    for (size_t i = 0; i < count; i++)
        print_median(ways[i].name, ways[i].batches);
}

static double time_faults(void)
{
    size_t page = (size_t)getpagesize(), bytes = PAGES * page;
    volatile char *pages =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)pages, bytes, MADV_NOHUGEPAGE);

    double start = cpu_ns();
    for (size_t offset = 0; offset < bytes; offset += page)
        pages[offset] = 1;
    double ns = (cpu_ns() - start) / PAGES;
    munmap((void *)pages, bytes);
    return ns;
}

static void compare_faults(void)
{
    double bare[BATCHES], counted[BATCHES], ringed[BATCHES];

    for (int batch = 0; batch < BATCHES; batch++) {
        bare[batch] = time_faults();
        pz_counters *set = open_set(PZ_COUNTERS_NO_FAULT_RING);
        counted[batch] = time_faults();
        pz_counters_close(set);
        set = open_set(0);
        ringed[batch] = time_faults();
        pz_counters_close(set);
    }
    print_median("fault", bare);
    print_median("fault_without_ring", counted);
    print_median("fault_with_ring", ringed);
}

int main(int argc, char **argv)
{
    compare_faults();
    compare_reads(argc > 1 ? argv[1] : "libpapi.so");
    return 0;
}
