/* SPDX-License-Identifier: MIT */
/*
 * How the library that `perfzone record` preloads finds the program's own copy of libperfzone,
 * so that locks and allocations land among its zones. A static copy exports no symbols, so each
 * copy leaves an ELF note that leads to its table.
 */
#ifndef PZ_RUNTIME_DISCOVERY_H
#define PZ_RUNTIME_DISCOVERY_H

#include <perfzone/perfzone.h>
#include <stdbool.h>

/** The calls do nothing if the runtime itself caused them, and may come before constructors. */
typedef struct pz_runtime_calls {
    void (*load)(void); /* start the environment's recording now, not at the first event */
    void (*interpose_locks)(void);
    void (*lock_waiting)(const void *lock, unsigned mode);
    void (*lock_acquired)(const void *lock, unsigned mode);
    void (*lock_failed)(const void *lock, unsigned mode);
    void (*lock_releasing)(const void *lock, unsigned mode);
    void (*lock_destroyed)(const void *lock);
    void (*interpose_heap)(bool sees_frees);
    void (*heap_allocated)(uintptr_t address, size_t bytes);
    void (*heap_freeing)(uintptr_t address);
} pz_runtime_calls;

/**
 * A library that embeds the runtime defines this, with any value. Its copy then starts only when
 * it is used, rather than when it is loaded.
 */
extern const int pz_runtime_is_embedded;

/** The first other copy in the process, or else the caller's own. It allocates nothing. */
const pz_runtime_calls *pz_runtime_find(void);

/** This copy's. */
extern const pz_runtime_calls pz_runtime_own_calls;

#endif
