/* SPDX-License-Identifier: MIT */
/*
 * The areas (hook.h) that the agent has mapped, and writing their patches in and out. A thread may
 * be in a trampoline at any time, so an area stays for as long as its module does, and is used
 * again by a later `record` that would fill it alike. The caller holds the agent's lock.
 */
#ifndef PZ_PATCH_AREAS_H
#define PZ_PATCH_AREAS_H

#include "patch/protocol.h"

typedef struct pz_area {
    uint8_t *memory; /* NULL if this place in the table is free */
    pz_area_offer offer;
    uint64_t module_start, module_bias;
    bool is_filled;
    bool is_active; /* its patches may be in the module */
} pz_area;

/** NULL if there is no space within reach of the module. */
pz_area *pz_area_get(const pz_area_offer *offer, uint64_t start, uint64_t end, uint64_t bias);

/** The area has its bytes. With `write`, also puts its patches in. Gives 0 or an errno. */
int pz_area_activate(pz_area *area, bool write);

/** Frees the areas of a module that has been unloaded. */
void pz_areas_forget(uint64_t module_start);

/** Takes all patches out. Other threads may be running the code, unless `is_alone`. */
void pz_areas_deactivate(bool is_alone);

#endif
