/* SPDX-License-Identifier: MIT */
/*
 * The library that `perfzone record --locks --memory` preloads. Each of its functions calls the
 * one that it hides, and reports to the program's own libperfzone, or else to an embedded copy.
 *
 * It is built twice, with and without memory/, so that --locks alone leaves the allocator alone.
 */
#ifndef PZ_PRELOAD_PRELOAD_H
#define PZ_PRELOAD_PRELOAD_H

#include "preload/next.h"
#include "runtime/discovery.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): this pastes a list of parameters. */

/** Starts the definition of a function that hides another library's. */
#define PZ_INTERPOSER(type, name, parameters)                                                      \
    __attribute__((visibility("default"))) type name parameters;                                   \
    type name parameters

/* NOLINTEND(bugprone-macro-parentheses) */

/* Inlined, so that a recorded stack starts at the function that the program called. */
#define PZ_PRELOAD_INLINE static inline __attribute__((always_inline))

/** The runtime, now started, if PERFZONE_INTERPOSE lists `kind`; otherwise NULL. */
const pz_runtime_calls *pz_preload_start(const char *kind);

#endif
