/* SPDX-License-Identifier: MIT */
/* The text of source files, for showing beside their instructions. */
#ifndef PZ_PT_CODE_SOURCES_H
#define PZ_PT_CODE_SOURCES_H

#include "pt/code/module.h"

typedef struct pz_pt_sources pz_pt_sources;

pz_pt_sources *pz_pt_sources_new(void);
void pz_pt_sources_free(pz_pt_sources *sources);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_pt_sources, pz_pt_sources_free)

/**
 * The file's lines, as valid UTF-8 with no space around them. There are none if the file is
 * missing, is over 4 MB, or was changed after `module` was built: its lines may have moved.
 */
const GPtrArray *pz_pt_sources_lines(pz_pt_sources *sources, const pz_pt_module *module,
                                     const char *path);

#endif
