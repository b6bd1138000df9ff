/* SPDX-License-Identifier: MIT */
/* Why a name has no function, or not all of its calls. */
#ifndef PZ_PATCH_UNMATCHED_H
#define PZ_PATCH_UNMATCHED_H

#include "patch/binary.h"
#include "patch/request.h"

/** A sentence for the user, for g_free(). Unless `is_final`, libraries may still be loaded. */
char *pz_explain_unmatched(const pz_request *request, const GPtrArray *binaries, bool is_final);

/** Whether the function's own source file has inlined calls of it too. */
bool pz_is_also_inlined(Dwarf_Die *function);

#endif
