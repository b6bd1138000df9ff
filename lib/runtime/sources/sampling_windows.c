/* SPDX-License-Identifier: MIT */
/* Windows has no stack samples. */
#include "runtime/sources/sampling.h"

void pz_sampling_start(const pz_settings *settings)
{
    (void)settings;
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
