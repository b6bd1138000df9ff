/* SPDX-License-Identifier: MIT */
/* Makes a trace of a file in any format that can be imported. The file's content tells which. */
#ifndef PZ_FORMATS_IMPORT_H
#define PZ_FORMATS_IMPORT_H

#include "base/progress.h"
#include "pt/perf_data/image.h"

typedef struct pz_import_options {
    pz_pt_code_options pt_code; /* with any `images`, the input is taken for Intel PT */
    const char *pt_clock;       /* for pz_pt_raw_clock_parse(); "" if it is not known */
} pz_import_options;

/**
 * Writes the finished trace `output`, which must not exist. What was skipped is in its notices.
 * After a failure, the caller removes what is at `output`. `progress` may be NULL.
 */
pz_status pz_import(const char *input, const char *output, const pz_import_options *options,
                    const pz_progress *progress, pz_error *err);

#endif
