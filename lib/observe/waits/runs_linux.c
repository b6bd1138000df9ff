/* SPDX-License-Identifier: MIT */
/* Runs that have ended lie in a ring, in the order of their ends. */
#include "observe/waits/runs.h"

#include <string.h>
#include <sys/param.h>

enum {
    OCCUPANTS_MAX = 32
};

void pz_runs_begin(pz_runs *runs, pz_run run)
{
    if (run.cpu >= PZ_RUNS_CPUS_MAX)
        return;
    run.to_ns = UINT64_MAX;
    runs->current[run.cpu] = run;
    runs->cpu_count = MAX(runs->cpu_count, run.cpu + 1);
}

void pz_runs_end(pz_runs *runs, uint32_t tid, uint32_t cpu, uint64_t ns, pz_run_ending ending)
{
    if (cpu >= runs->cpu_count || runs->current[cpu].tid != tid)
        return;
    uint64_t last_end_ns = runs->ended[(runs->count - 1) % PZ_RUNS_KEPT].to_ns;
    pz_run *kept = &runs->ended[runs->count++ % PZ_RUNS_KEPT];
    runs->known_from_ns = MAX(runs->known_from_ns, kept->to_ns);
    *kept = runs->current[cpu];
    kept->to_ns = MAX(ns, last_end_ns);
    kept->ending = ending;
    runs->current[cpu].tid = 0;
}

void pz_runs_forget(pz_runs *runs, uint64_t ns)
{
    memset(runs->current, 0, runs->cpu_count * sizeof *runs->current);
    runs->known_from_ns = ns;
}

const pz_run *pz_runs_next(const pz_runs *runs, uint64_t from_ns, uint64_t to_ns, uint64_t *cursor)
{
    while (*cursor < runs->cpu_count) {
        const pz_run *run = &runs->current[(*cursor)++];
        if (run->tid && run->from_ns <= to_ns)
            return run;
    }
    for (uint64_t age; (age = (*cursor)++ - runs->cpu_count) < MIN(runs->count, PZ_RUNS_KEPT);) {
        const pz_run *run = &runs->ended[(runs->count - 1 - age) % PZ_RUNS_KEPT];
        if (run->to_ns < from_ns)
            break;
        if (run->from_ns <= to_ns)
            return run;
    }
    return NULL;
}

uint32_t pz_runs_occupant(const pz_runs *runs, uint32_t cpu, uint64_t from_ns, uint64_t to_ns)
{
    struct {
        uint32_t tid;
        uint64_t ns;
    } shares[OCCUPANTS_MAX] = {0}, *largest = shares;
    uint64_t cursor = 0, total_ns = 0;

    for (const pz_run *run; (run = pz_runs_next(runs, from_ns, to_ns, &cursor));) {
        if (run->cpu != cpu)
            continue;
        uint64_t ns = MIN(run->to_ns, to_ns) - MAX(run->from_ns, from_ns);
        total_ns += ns;
        for (int i = 0; i < OCCUPANTS_MAX; i++) {
            if (shares[i].tid && shares[i].tid != run->tid)
                continue;
            shares[i].tid = run->tid;
            shares[i].ns += ns;
            largest = shares[i].ns > largest->ns ? &shares[i] : largest;
            break;
        }
    }
    return total_ns > (to_ns - from_ns) / 2 ? largest->tid : 0;
}
