/* SPDX-License-Identifier: MIT */
/* Changes the code of a running process, with all of its threads stopped for that moment. */
#ifndef PZ_PATCH_REWRITE_H
#define PZ_PATCH_REWRITE_H

#include "patch/area.h"
#include "patch/tracee.h"

typedef struct pz_rewrite {
    pid_t pid;
    GArray *patches; /* of pz_patch */
    GArray *moves;   /* of pz_thread_move; it gets sorted */
    bool takes_out;
    /* The answers. */
    uint32_t skipped; /* patches whose bytes were not as expected */
    uint64_t longest_stop_ns;
} pz_rewrite;

pz_status pz_rewrite_code(pz_rewrite *rewrite, pz_error *err);

#endif
