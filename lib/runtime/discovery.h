/* SPDX-License-Identifier: MIT */
/*
 * How the libraries that `perfzone record` loads find the program's own copy of libperfzone, so
 * that locks, allocations and patched calls land among its zones. A static copy exports no symbols,
 * so each copy leaves an ELF note that leads to its table.
 */
#ifndef PZ_RUNTIME_DISCOVERY_H
#define PZ_RUNTIME_DISCOVERY_H

#include <perfzone/dynamic.h>
#include <stdbool.h>

/** What the agent needs to write events itself. The offsets are from the thread pointer. */
typedef struct pz_runtime_parts {
    const uint32_t *gate;
    intptr_t writer_offset, inside_offset;
} pz_runtime_parts;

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

    /* For the agent. */
    pz_runtime_parts (*parts)(void);
    pz_status (*attach)(const char *const *variables);
    void (*detach)(void);
    pz_zone (*zone_begin)(pz_site *site, const pz_datum *values, uintptr_t caller);
    void (*zone_end)(pz_zone zone, pz_site *result, const pz_datum *values); /* or two NULLs */
    void (*zone_abandon)(pz_zone zone);
    void (*zone_lost)(const char *notice); /* which may be NULL */

    const int *is_embedded;
} pz_runtime_calls;

/**
 * A library that embeds the runtime defines this, with any value. Its copy then starts only when
 * it is used, rather than when it is loaded.
 */
extern const int pz_runtime_is_embedded;

/** The program's own copy, or else the first embedded one. It allocates nothing. */
const pz_runtime_calls *pz_runtime_find(void);

/** This copy's. */
extern const pz_runtime_calls pz_runtime_own_calls;

#endif
