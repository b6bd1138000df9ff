/* SPDX-License-Identifier: MIT */
/*
 * Checks on a real PMU driver. It needs only libc, so that it also runs in the Arm guest.
 *
 * usage: hardware_checks [--exact] [CHECK...]     exits with 77 where there is no PMU
 *        hardware_checks --loop TURNS             prints what a region counts, for perf stat
 *        hardware_checks --overhead               prints the instructions that a region adds
 *
 * Real CPUs count an extra instruction at each interrupt, so only --exact demands equality.
 */
#include <inttypes.h>
#include <perfzone/counters.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>

#include "workloads.h"

enum {
    TRIES = 3,
    THREADS = 4,
    SKIPPED = 77
};

static bool exact;
static unsigned failures;

#define CHECK(condition) check(condition, #condition, __LINE__)

static void check(bool holds, const char *text, int line)
{
    if (holds)
        return;
    printf("  line %d: %s is false\n", line, text);
    failures++;
}

static bool agrees(uint64_t counted, uint64_t expected)
{
    uint64_t slack = exact ? 0 : 20000 + expected / 4;
    if (counted + (exact ? 0 : 1000) >= expected && counted <= expected + slack)
        return true;
    printf("  counted %" PRIu64 ", expected %" PRIu64 "\n", counted, expected);
    return false;
}

static pz_counters *open_set(const char *events, uint32_t flags)
{
    pz_counters *set;
    if (pz_counters_open(events, flags, &set) < 0) {
        printf("%s\n", pz_counters_last_error());
        exit(1);
    }
    return set;
}

__attribute__((noinline)) static pz_region_result count_once(pz_counters *set, uint64_t turns)
{
    pz_region region;
    pz_region_result result;

    pz_region_begin(set, &region);
    spin(turns);
    pz_region_end(set, &region);
    pz_region_wait(set, &region, 0, &result);
    return result;
}

/* The least of a few, since a retry of the seqlock adds instructions. */
static pz_region_result count_loop(pz_counters *set, size_t column, uint64_t turns)
{
    pz_region_result least = count_once(set, turns);
    for (int i = 1; i < TRIES; i++) {
        pz_region_result result = count_once(set, turns);
        if (result.values[column] < least.values[column])
            least = result;
    }
    return least;
}

static void check_linear(pz_counters *set, size_t column, uint64_t most_turns)
{
    uint64_t constant = count_loop(set, column, 1).values[column] - 2;
    for (uint64_t turns = 10; turns <= most_turns; turns *= 10) {
        pz_region_result result = count_loop(set, column, turns);
        CHECK(result.status[column] == PZ_COUNT_EXACT);
        CHECK(agrees(result.values[column], 2 * turns + constant));
    }
}

static void loops(void)
{
    static const uint32_t ways[] = {0, PZ_COUNTERS_SYSCALL_READS};
    for (size_t i = 0; i < 2; i++) {
        pz_counters *set = open_set("instructions", ways[i]);
        check_linear(set, 0, 1000000);
        pz_counters_close(set);
    }
}

static void host_prctl(void)
{
    pz_counters *set = open_set("cycles,instructions", 0);
    CHECK(prctl(PR_TASK_PERF_EVENTS_DISABLE) == 0);
    check_linear(set, 1, 1000000);
    pz_counters_close(set);
}

/* Cycles equal instructions in the guest, so events that stay at 0 show up mixed columns. */
static void eight_events(void)
{
    pz_counters *set = open_set(exact ? "page-faults,rc0,cycles,rc1,instructions,task-clock,rc2,cs"
                                      : "page-faults,major-faults,cycles,alignment-faults,"
                                        "instructions,task-clock,emulation-faults,cs",
                                PZ_COUNTERS_ALL_OR_NONE);
    check_linear(set, 4, 1000000);
    pz_region_result result = count_loop(set, 4, 1000000);
    CHECK(result.values[0] == 0 && result.values[1] == 0 && result.values[3] == 0);
    CHECK(result.values[6] == 0 && result.values[2] > 100000 && result.values[5] > 0);
    pz_counters_close(set);
}

typedef struct spinner {
    pthread_t thread;
    pz_counters *set;
    uint64_t turns, constant;
    pz_region_result result;
} spinner;

static atomic_uint pre_empted;

/* Each goes on until all have been switched out in mid-region, so that each has a rival. */
static void *spin_against_others(void *argument)
{
    spinner *self = argument;
    self->constant = count_loop(self->set, 0, 1).values[0] - 2;
    self->result.values[0] = UINT64_MAX;

    for (unsigned kept = 0; pre_empted < THREADS;) {
        pz_region_result result = count_once(self->set, self->turns);
        if (result.context_switches == 0)
            continue;
        if (result.values[0] < self->result.values[0])
            self->result = result;
        pre_empted += ++kept == TRIES;
    }
    return NULL;
}

static void pre_emption(void)
{
    pz_counters *set = open_set("instructions", 0);
    spinner spinners[THREADS];
    cpu_set_t allowed;

    sched_getaffinity(0, sizeof allowed, &allowed);
    move_to_cpu(&allowed, 0);
    for (size_t i = 0; i < THREADS; i++) {
        spinners[i] = (spinner){.set = set, .turns = 5000000 + i * 1000003};
        pthread_create(&spinners[i].thread, NULL, spin_against_others, &spinners[i]);
    }
    for (size_t i = 0; i < THREADS; i++) {
        pthread_join(spinners[i].thread, NULL);
        CHECK(agrees(spinners[i].result.values[0], 2 * spinners[i].turns + spinners[i].constant));
    }
    sched_setaffinity(0, sizeof allowed, &allowed);
    pz_counters_close(set);
}

static void migration(void)
{
    pz_counters *set = open_set("instructions,cpu-migrations", 0);
    pz_region region;
    pz_region_result result;
    cpu_set_t allowed;

    sched_getaffinity(0, sizeof allowed, &allowed);
    uint64_t moves = move_to_cpu(&allowed, 1) ? 10 : 0;
    pz_region_begin(set, &region);
    for (int i = 0; i < 10; i++) {
        move_to_cpu(&allowed, i % 2);
        spin(1000000);
    }
    pz_region_end(set, &region);
    pz_region_wait(set, &region, 0, &result);
    sched_setaffinity(0, sizeof allowed, &allowed);
    CHECK(result.values[0] >= 20000000 && result.values[0] < 25000000);
    CHECK(result.values[1] == moves);
    pz_counters_close(set);
}

#define THRICE(event) event "," event "," event

static void too_many_events(void)
{
    static const char events[] = THRICE(THRICE("instructions")) "," THRICE(THRICE("instructions"));
    pz_counters *set = open_set(events, 0);
    pz_count_status last = pz_counters_status(set, 17);
    CHECK(last == PZ_COUNT_NO_ROOM || last == PZ_COUNT_BUSY);
    check_linear(set, 1, 1000);

    if (access("/sys/bus/event_source/devices/cpu_atom", F_OK) == 0) {
        printf("  the rest is skipped: on a hybrid CPU events never take turns\n");
        pz_counters_close(set);
        return;
    }

    /* Two full sets must take turns: whatever is still called exact has to be right. */
    pz_counters *rival = open_set(events, 0);
    unsigned marked = 0;
    for (int i = 0; i < 30 || (marked == 0 && i < 3000); i++) {
        pz_region_result result = count_once(set, 500000);
        marked += result.status[0] == PZ_COUNT_NOT_SCHEDULED;
        CHECK(result.status[0] != PZ_COUNT_EXACT || result.values[0] >= 1000000);
    }
    CHECK(marked > 0);
    pz_counters_close(rival);
    pz_counters_close(set);

    set = open_set(events, PZ_COUNTERS_MULTIPLEX | PZ_COUNTERS_ALL_OR_NONE);
    uint64_t turns = exact ? 50000000 : 1000000000;
    pz_region_result result = count_once(set, turns);
    for (size_t i = 0; i < result.count; i++) {
        CHECK(result.status[i] == PZ_COUNT_ESTIMATED);
        CHECK(result.values[i] > turns * 3 / 2 && result.values[i] < turns * 5 / 2);
    }
    pz_counters_close(set);
}

/* The kernel reloads a 32-bit counter after 2^31 events. */
static void wrap(void)
{
    pz_counters *set = open_set("instructions", 0);
    uint64_t turns = UINT64_C(1) << 30 | 1 << 20, constant = count_loop(set, 0, 1).values[0] - 2;
    CHECK(agrees(count_once(set, turns).values[0], 2 * turns + constant));
    pz_counters_close(set);
}

static void arm_names(void)
{
    pz_counters *set = open_set("inst_retired,r8,armv8_pmuv3/event=0x8/,cpu/inst_retired/,"
                                "L1D_CACHE_REFILL,L1D_CACHE_RD,L1D_CACHE_REFIL",
                                0);
    for (size_t column = 0; column < 4; column++)
        check_linear(set, column, 1000);
    /* QEMU's core lacks the first of these; the second is in Arm's table and not in sysfs. */
    CHECK(pz_counters_status(set, 4) == PZ_COUNT_UNSUPPORTED);
    CHECK(pz_counters_status(set, 5) != PZ_COUNT_UNKNOWN_EVENT);
    CHECK(strstr(pz_counters_reason(set, 6), "'L1D_CACHE_REFILL'?") != NULL);
    pz_counters_close(set);
}

static uint64_t empty_region_inside(pz_counters *outer, pz_counters *inner)
{
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < 10; i++) {
        pz_region around, region;
        pz_region_result result;
        pz_region_begin(outer, &around);
        if (inner) {
            pz_region_begin(inner, &region);
            pz_region_end(inner, &region);
        }
        pz_region_end(outer, &around);
        pz_region_wait(outer, &around, 0, &result);
        least = result.values[0] < least ? result.values[0] : least;
    }
    return least;
}

static void print_overhead(void)
{
    static const char *const lists[] = {"instructions", "instructions,cycles,page-faults,cs",
                                        "page-faults,cs"};
    for (size_t i = 0; i < 3; i++) {
        pz_counters *outer = open_set("instructions", 0), *inner = open_set(lists[i], 0);
        pz_region_result own;
        pz_counters_overhead(inner, &own);
        printf("%s: adds %" PRIu64 " instructions", lists[i],
               empty_region_inside(outer, inner) - empty_region_inside(outer, NULL));
        printf(i < 2 ? ", and counts %" PRIu64 " of them itself\n" : "\n", own.values[0]);
        pz_counters_close(inner);
        pz_counters_close(outer);
    }
}

static const struct {
    const char *name;
    void (*run)(void);
    bool by_default;
} checks[] = {
    {"loops", loops, true},
    {"host_prctl", host_prctl, true},
    {"eight_events", eight_events, true},
    {"pre_emption", pre_emption, true},
    {"migration", migration, true},
    {"too_many_events", too_many_events, true},
    {"wrap", wrap, false},
    {"arm_names", arm_names, false},
};

int main(int argc, char **argv)
{
    pz_counters *set;
    if (pz_counters_open("instructions", 0, &set) != PZ_OK) {
        printf("%s\n", pz_counters_last_error());
        return SKIPPED;
    }
    if (argc == 3 && strcmp(argv[1], "--loop") == 0) {
        printf("region %" PRIu64 "\n", count_once(set, strtoull(argv[2], NULL, 10)).values[0]);
        return 0;
    }
    pz_counters_close(set);
    if (argc == 2 && strcmp(argv[1], "--overhead") == 0) {
        print_overhead();
        return 0;
    }

    exact = argc > 1 && strcmp(argv[1], "--exact") == 0;
    int first_name = 1 + exact, found = 0;
    for (size_t i = 0; i < sizeof checks / sizeof *checks; i++) {
        bool named = false;
        for (int word = first_name; word < argc; word++)
            named |= strcmp(argv[word], checks[i].name) == 0;
        if (!named && !(checks[i].by_default && first_name == argc))
            continue;
        printf("%s\n", checks[i].name);
        checks[i].run();
        found += named;
    }
    CHECK(found == argc - first_name);
    return failures > 0;
}
