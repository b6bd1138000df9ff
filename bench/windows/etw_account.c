/* SPDX-License-Identifier: MIT */
/*
 * Speed of the ETW accounting on a simulated machine of 16 CPUs, as the number of open regions
 * grows. Prints one line for each: open regions, nanoseconds per event, and nanoseconds per event
 * for a loop that only reads the same events.
 */
#include <stdio.h>

#include "counters/simulator.h"

enum {
    THREADS = 10,
    CASES = 4,
    REPEATS = 15
};

static double read_only_ns(const sim_run *run)
{
    gint64 start_us = g_get_monotonic_time();
    uint64_t sum = 0;
    for (uint32_t i = 0; i < run->events->len; i++)
        for (int counter = 0; counter < SIM_COUNTERS; counter++)
            sum += g_array_index(run->events, sim_event, i).counters[counter];
    __asm__ volatile("" : : "r"(sum));
    return 1000.0 * (g_get_monotonic_time() - start_us) / run->events->len;
}

/* Negative if any closed region is not exact: a fast wrong answer is no result. */
static double accounting_ns(const sim_config *config, sim_run *run)
{
    pz_etw_regions *regions = pz_etw_regions_new(run->regions->len, SIM_COUNTERS);
    pz_etw_account *account = sim_account(config, sim_ample_limits, regions);
    sim_register(run, regions);
    gint64 start_us = g_get_monotonic_time();
    sim_feed(run, account, regions);
    double ns = 1000.0 * (g_get_monotonic_time() - start_us) / run->events->len;

    for (uint32_t i = 0; i < run->regions->len; i++) {
        const sim_region *region = &g_array_index(run->regions, sim_region, i);
        pz_etw_counts counts = {0};
        pz_etw_regions_result(regions, region->id, &counts);
        if (region->closed_ticks && memcmp(&counts, &region->truth, sizeof counts) != 0)
            ns = -1;
    }
    pz_etw_account_free(account);
    pz_etw_regions_free(regions);
    return ns;
}

int main(void)
{
    struct {
        sim_config config;
        sim_run run;
        double best_ns;
        double read_ns;
    } cases[CASES];
    for (uint32_t i = 0, open = 10; i < CASES; i++, open *= 10) {
        cases[i].config = (sim_config){.seed = 1,
                                       .cpus = 16,
                                       .threads = THREADS,
                                       .foreign_threads = 10,
                                       .events = 1500000,
                                       .events_per_fence = 20000,
                                       .switch_one_in = 30,
                                       .min_open = open / THREADS,
                                       .max_open = open / THREADS + 1};
        cases[i].run = sim_generate(&cases[i].config);
        cases[i].best_ns = cases[i].read_ns = G_MAXDOUBLE;
    }
    /* The cases take turns, so that a busy moment does not fall on one of them alone. */
    for (int turn = 0; turn < REPEATS * CASES; turn++) {
        int i = turn % CASES;
        double ns = accounting_ns(&cases[i].config, &cases[i].run);
        double read_ns = read_only_ns(&cases[i].run);
        cases[i].best_ns = MIN(cases[i].best_ns, ns);
        cases[i].read_ns = MIN(cases[i].read_ns, read_ns);
    }
    for (int i = 0; i < CASES; i++) {
        if (cases[i].best_ns < 0) {
            fputs("the accounting gave a wrong count\n", stderr);
            return 1;
        }
        printf("%u %.2f %.2f\n", cases[i].config.min_open * THREADS, cases[i].best_ns,
               cases[i].read_ns);
        sim_free(&cases[i].run);
    }
    return 0;
}
