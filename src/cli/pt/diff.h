/* SPDX-License-Identifier: MIT */
/* The part of `perfzone diff` that only Intel PT traces have. */
#ifndef PZ_CLI_PT_DIFF_H
#define PZ_CLI_PT_DIFF_H

#include "base/json.h"
#include "store/read/trace.h"

/** Prints nothing unless both traces came from Intel PT. `json` is NULL for text. */
void pz_cli_pt_diff(pz_trace *before, pz_trace *after, size_t function_limit, pz_json *json);

#endif
