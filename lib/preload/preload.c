/* SPDX-License-Identifier: MIT */
/* Finds the hidden functions and the runtime. PERFZONE_INTERPOSE lists "locks" and "memory". */
#include "preload/preload.h"

#include <stdlib.h>
#include <string.h>

const int pz_runtime_is_embedded = 1;

const pz_runtime_calls *pz_preload_start(const char *kind)
{
    static const pz_runtime_calls *runtime;
    const char *wanted = getenv("PERFZONE_INTERPOSE");

    if (!wanted || !strstr(wanted, kind))
        return NULL;
    if (!runtime) {
        pz_next_find_all();
        runtime = pz_runtime_find();
        runtime->load();
    }
    return runtime;
}
