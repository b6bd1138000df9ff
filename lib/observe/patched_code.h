/* SPDX-License-Identifier: MIT */
/*
 * Seeing through the code that `record --function` adds to a process (patch/hook.h), so that its
 * stacks are those that it would have had anyway.
 */
#ifndef PZ_OBSERVE_PATCHED_CODE_H
#define PZ_OBSERVE_PATCHED_CODE_H

#include "observe/mappings.h"

#define PZ_AREA_MAGIC UINT64_C(0x31616572617a70cc)

/** The first bytes of an area's code. */
typedef struct pz_area_head {
    uint64_t magic;
    uint64_t base;
    /* A uint32_t for each byte of code: this far past `base` a thread would be in the same state.
     */
    uint64_t origins;
} pz_area_head;

/** The instruction that the one at `address` was moved from; otherwise `address` itself. */
uint64_t pz_patched_code_origin(const pz_mappings *mappings, uint64_t address);

/** If `address` returns to one of the agent's stubs, where that returns to; otherwise itself. */
uint64_t pz_patched_return_address(const pz_mappings *mappings, uint64_t address);

/** Whether `address` is in the agent, whose frames need not follow from their callers' code. */
bool pz_is_agent_code(const pz_mappings *mappings, uint64_t address);

#endif
