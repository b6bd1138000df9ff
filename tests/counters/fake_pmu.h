/* SPDX-License-Identifier: MIT */
/*
 * A model of an x86 PMU and its driver, behind the pz_perf_sys_* calls. Software events go
 * to the real kernel. The library's real rdpmc instruction traps, and the model answers it.
 *
 * In a unit of work, the event with generic or raw code C happens C + 1 times.
 */
#ifndef PZ_TESTS_COUNTERS_FAKE_PMU_H
#define PZ_TESTS_COUNTERS_FAKE_PMU_H

#include <stdbool.h>
#include <stdint.h>

enum {
    FAKE_P_CORE = 4,
    FAKE_E_CORE = 10,
    FAKE_SLOTS = 0x400,
    FAKE_RETIRING = 0x8000, /* the first of the top-down shares */
    FAKE_LOAD_LATENCY = 0x1cd
};

typedef struct fake_pmu {
    /* The machine. */
    unsigned counters;     /* a larger group does not open */
    unsigned taken;        /* by the NMI watchdog, say: a group that needs them never runs */
    bool user_access;      /* rdpmc is allowed */
    bool rdpmc_is_slow;    /* otherwise read() is */
    uint64_t e_cores_lack; /* a bit for each generic code */
    int choice_error;      /* what a generic event that names its PMU gets, as on Arm before 6.6 */
    bool host_only;        /* an event must exclude guests, as on Apple's cores */
    /* Its state. */
    uint32_t core;
    bool shared_out;         /* groups that are not pinned have lost their turn */
    bool rdpmc_races;        /* the next rdpmc is interrupted, and the counters are set up afresh */
    unsigned moves_at_rdpmc; /* to an E core, just before the rdpmc that brings `rdpmcs` to this */
    unsigned reads, rdpmcs;
    unsigned faults; /* rdpmcs of a register that the core lacks */
} fake_pmu;

extern volatile fake_pmu pmu;

/** Start again with six counters and user access. False where rdpmc does not trap. */
bool fake_pmu_reset(void);

/** After a change of state: put groups on and off the PMU, and rewrite their pages. */
void fake_pmu_schedule(void);

void fake_pmu_work(uint64_t units, uint64_t ns);

#endif
