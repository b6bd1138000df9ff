/* SPDX-License-Identifier: MIT */
/* What the `pmu` commands share for Arm cores. */
#ifndef PZ_CLI_PMU_CPU_H
#define PZ_CLI_PMU_CPU_H

#include "cli/command.h"

#define PZ_OPTION_ARM_DATA                                                                         \
    {                                                                                              \
        "data", 0, PZ_OPTION_TEXT, "DIR",                                                          \
            "Read a copy of github.com/ARM-software/data, for newer cores and for descriptions."   \
    }

/** `pmu list --cpu NAME` and `pmu list --cpus`. Gives the exit status. */
int pz_cli_pmu_list_cpu(const pz_args *args);

#endif
