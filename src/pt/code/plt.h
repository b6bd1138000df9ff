/* SPDX-License-Identifier: MIT */
/* PLT stubs have no symbols of their own, yet every call into a library passes through one. */
#ifndef PZ_PT_CODE_PLT_H
#define PZ_PT_CODE_PLT_H

#include "symbols/symbols.h"

/** The PLT's first entry, through which a stub reaches the dynamic loader on its first use. */
#define PZ_PT_LAZY_BINDING "lazy binding"

/** Appends a pz_symbol named TARGET@plt for each stub of the ELF file. `texts` owns the names. */
void pz_pt_list_plt_stubs(const char *path, pz_symbols *symbols, GStringChunk *texts,
                          GArray *stubs);

#endif
