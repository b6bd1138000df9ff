/* SPDX-License-Identifier: MIT */
/* Rust's locks, conditions and channels are bare futexes. Only the waiter's stack tells them apart.
 */
#ifndef PZ_QUERY_RUST_WAITS_H
#define PZ_QUERY_RUST_WAITS_H

#include "query/waits.h"

typedef struct pz_rust_wait {
    const char *call; /* as a Rust programmer writes it */
    pz_wait_kind kind;
    const char *object; /* if the futex's own name would say nothing */
} pz_rust_wait;

/** What a thread with this stack waits on, or NULL if it is nothing of Rust's standard library. */
const pz_rust_wait *pz_rust_wait_of(const pz_stack_info *stack);

#endif
