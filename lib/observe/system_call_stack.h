/* SPDX-License-Identifier: MIT */
/*
 * Finds the system call that a running thread is in, with no privilege and without stopping it.
 *
 * The kernel gives an ordinary user no registers of such a thread, but its stack can be read. A
 * word there that returns from a call to a system call's wrapper is a candidate. It is believed if
 * it unwinds to the start of the thread, with every caller's code agreeing with its callee.
 */
#ifndef PZ_OBSERVE_SYSTEM_CALL_STACK_H
#define PZ_OBSERVE_SYSTEM_CALL_STACK_H

#include "observe/unwinder.h"

/**
 * Searches the stack around `near`, a recent SP, or around its top if that is 0. Where several
 * candidates hold, `out` has the callers that they share. With `is_certain`, the thread is known
 * to be in the kernel, so a call through a pointer may be the wrapper's too. False if none holds.
 * `*seen_ns` is when the stack had been read.
 */
bool pz_find_system_call(const pz_mappings *mappings, uint32_t tid, uint64_t near, bool is_certain,
                         pz_call_stack *out, uint64_t *seen_ns);

#endif
