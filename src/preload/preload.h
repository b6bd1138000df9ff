/* SPDX-License-Identifier: MIT */
/*
 * The library that `perfzone record --locks --memory` preloads. Each of its functions calls the
 * one that it hides, and reports to the program's own libperfzone, or else to an embedded copy.
 */
#ifndef PZ_PRELOAD_PRELOAD_H
#define PZ_PRELOAD_PRELOAD_H

#include "runtime/discovery.h"

#define PZ_INTERPOSER __attribute__((visibility("default")))

/* Inlined, so that a recorded stack starts at the function that the program called. */
#define PZ_PRELOAD_INLINE static inline __attribute__((always_inline))

/* Each is NULL until the library's constructor has run, and for good if it was not asked for. */
extern const pz_runtime_calls *pz_preload_locks, *pz_preload_memory;

/** The hidden function; NULL only for a call that the look-up itself has caused. */
void *pz_preload_look_up(void **slot, const char *name);

/** The function `name` of the next library, looked up on first use. */
#define PZ_NEXT(name)                                                                              \
    __extension__({                                                                                \
        static void *slot;                                                                         \
        void *found = __atomic_load_n(&slot, __ATOMIC_RELAXED);                                    \
        (__typeof__(&(name)))(found ? found : pz_preload_look_up(&slot, #name));                   \
    })

#endif
