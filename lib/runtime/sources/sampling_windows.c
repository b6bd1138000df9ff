/* SPDX-License-Identifier: MIT */
/* Windows has no stack samples. */
#include "runtime/sources/sampling.h"

void pz_sampling_start(const pz_settings *settings)
{
    (void)settings;
}

bool pz_sampling_is_busy(void)
{
    return false;
}

uint64_t pz_sampling_cpu_ns(void)
{
    return 0;
}

void pz_sampling_stop(void)
{
}

void pz_sampling_forget(void)
{
}

void pz_sampling_poll(void)
{
}
