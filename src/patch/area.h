/* SPDX-License-Identifier: MIT */
/* Makes the bytes of an area (lib/patch/hook.h) from a module's plan. */
#ifndef PZ_PATCH_AREA_H
#define PZ_PATCH_AREA_H

#include "patch/plan.h"

/** A thread that is about to run the instruction at `from` may run the one at `to` instead. */
typedef struct pz_thread_move {
    uint64_t from, to;
} pz_thread_move;

typedef struct pz_area_image {
    pz_area_offer offer;
    GByteArray *bytes;
    GArray *patches; /* of pz_patch */
    GArray *moves;   /* of pz_thread_move */
} pz_area_image;

/** For an area at `address`. Its sizes and its key are the same for any address. */
pz_area_image pz_area_image_make(const pz_module_plan *plan, const pz_agent_hello *hello,
                                 const pz_agent_module *module, uint64_t address);
void pz_area_image_clear(pz_area_image *image);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_area_image, pz_area_image_clear)

#endif
