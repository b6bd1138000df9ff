/* SPDX-License-Identifier: MIT */
/* Zones for programs compiled with -finstrument-functions. */
#ifndef PZ_RUNTIME_MARKUP_FUNCTIONS_H
#define PZ_RUNTIME_MARKUP_FUNCTIONS_H

#include "runtime/buffer/writer.h"

PZ_API void __cyg_profile_func_enter(void *function, void *call_site);
PZ_API void __cyg_profile_func_exit(void *function, void *call_site);

void pz_functions_reset(void);

/** Give back the blocks in which the thread's calls were kept. */
void pz_functions_release(uint32_t first_call_block);

#endif
