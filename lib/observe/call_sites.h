/* SPDX-License-Identifier: MIT */
/*
 * What the machine code says about a word on a stack. A stack also holds the return addresses of
 * calls that are over, and these checks tell most of them from the live ones.
 */
#ifndef PZ_OBSERVE_CALL_SITES_H
#define PZ_OBSERVE_CALL_SITES_H

#include "observe/mappings.h"

typedef enum pz_call_kind {
    PZ_CALL_NONE, /* no call returns to this address */
    PZ_CALL_DIRECT,
    PZ_CALL_INDIRECT
} pz_call_kind;

/** The call that returns to `address`. A direct one has a `*target`, past any PLT stub. */
pz_call_kind pz_call_before(const pz_mappings *mappings, uint64_t address, uint64_t *target);

/** Whether the call that returns to `address` can have led into the function that holds `inside`.
 */
bool pz_call_may_reach(const pz_mappings *mappings, uint64_t address, uint64_t inside);

/**
 * How far below its frame pointer the function that holds `inside` keeps its SP, at least. False
 * if its prologue is not the usual one, so that the distance may be much more.
 */
bool pz_frame_bytes(const pz_mappings *mappings, uint64_t inside, uint64_t *bytes);

/** The start of the short function, `target` or one it jumps to, that makes a system call; or 0. */
uint64_t pz_system_call_wrapper(const pz_mappings *mappings, uint64_t target);

/** Whether the function that holds `inside` is a wrapper of the system call with that number. */
bool pz_wrapper_makes(const pz_mappings *mappings, uint64_t inside, uint32_t number);

/** Whether the instruction that ends at `address` is a system call. */
bool pz_follows_system_call(const pz_mappings *mappings, uint64_t address);

#endif
