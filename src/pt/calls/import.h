/* SPDX-License-Identifier: MIT */
/* Makes a trace of an Intel PT recording, with a zone for every function call. */
#ifndef PZ_PT_CALLS_IMPORT_H
#define PZ_PT_CALLS_IMPORT_H

#include "base/progress.h"
#include "pt/perf_data/image.h"

/**
 * `output` must not exist. The recording's warnings, and what was lost, become the trace's
 * notices. `progress` may be NULL.
 */
pz_status pz_pt_import(pz_pt_recording *recording, const pz_pt_code_options *code,
                       const char *output, const pz_progress *progress, pz_error *err);

#endif
