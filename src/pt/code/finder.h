/* SPDX-License-Identifier: MIT */
/* Finds the very file that ran: by build id, under --symfs, in perf's cache, or in a kcore. */
#ifndef PZ_PT_CODE_FINDER_H
#define PZ_PT_CODE_FINDER_H

#include "pt/perf_data/image.h"

#define PZ_PT_VDSO "[vdso]"

typedef struct pz_pt_code_finder pz_pt_code_finder;

pz_pt_code_finder *pz_pt_code_finder_new(pz_pt_recording *recording, const char *symfs);
void pz_pt_code_finder_free(pz_pt_code_finder *finder);

/** Appends a pz_pt_mapping for each part of the kcore and of the --image files. */
pz_status pz_pt_code_finder_add_given(pz_pt_code_finder *finder, const pz_pt_code_options *options,
                                      GPtrArray *mappings, pz_error *err);

/** NULL, with a warning on the recording, if there is no such file of that build. */
pz_pt_module *pz_pt_code_finder_find(pz_pt_code_finder *finder, const char *path,
                                     const char *build_id);

/** This kernel's vdso. The descriptor in `*fd` must stay open as long as the module. */
pz_pt_module *pz_pt_open_own_vdso(int *fd);

/** Copies a module that was recorded as `path` into perf's cache, as `perf record` does. */
pz_status pz_pt_cache_module(const pz_pt_module *module, const char *path, pz_error *err);

#endif
