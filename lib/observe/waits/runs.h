/* SPDX-License-Identifier: MIT */
/* Who ran on which CPU, lately. A run is a thread's stay on a CPU between two context switches. */
#ifndef PZ_OBSERVE_WAITS_RUNS_H
#define PZ_OBSERVE_WAITS_RUNS_H

#include <stdbool.h>
#include <stdint.h>

enum {
    PZ_RUNS_KEPT = 8192,
    PZ_RUNS_CPUS_MAX = 1024
};

typedef enum pz_run_ending {
    PZ_RUN_GOES_ON,
    PZ_RUN_PREEMPTED,
    PZ_RUN_BLOCKED,
    PZ_RUN_ENDED /* by an exit or an exec */
} pz_run_ending;

typedef struct pz_run {
    uint64_t from_ns, to_ns; /* UINT64_MAX while it goes on */
    uint64_t last_block_ns;  /* when its thread last began to block, before this run */
    uint32_t tid, pid, parent_pid;
    uint32_t cpu;
    pz_run_ending ending;
} pz_run;

typedef struct pz_runs {
    uint64_t count;
    uint64_t known_from_ns; /* earlier runs may be missing */
    uint32_t cpu_count;
    pz_run current[PZ_RUNS_CPUS_MAX];
    pz_run ended[PZ_RUNS_KEPT];
} pz_runs;

void pz_runs_begin(pz_runs *runs, pz_run run);
void pz_runs_end(pz_runs *runs, uint32_t tid, uint32_t cpu, uint64_t ns, pz_run_ending ending);

/** Records were lost, so all up to `ns` is in doubt. */
void pz_runs_forget(pz_runs *runs, uint64_t ns);

/** Gives each run that overlaps [from_ns, to_ns], the latest first. `*cursor` starts as 0. */
const pz_run *pz_runs_next(const pz_runs *runs, uint64_t from_ns, uint64_t to_ns, uint64_t *cursor);

/** The thread that had the CPU for most of that time, if observed threads had over half; or 0. */
uint32_t pz_runs_occupant(const pz_runs *runs, uint32_t cpu, uint64_t from_ns, uint64_t to_ns);

#endif
