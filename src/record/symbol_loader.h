/* SPDX-License-Identifier: MIT */
/*
 * Reads a module's debug information on another thread. That can take seconds, in which the
 * collector would drain no buffer, and the program's zones would wait for room.
 */
#ifndef PZ_RECORD_SYMBOL_LOADER_H
#define PZ_RECORD_SYMBOL_LOADER_H

#include "ingest/ingest.h"

typedef struct pz_symbol_loader pz_symbol_loader;

pz_symbol_loader *pz_symbol_loader_new(void);
void pz_symbol_loader_free(pz_symbol_loader *loader);

/**
 * True once ingest has the module's symbols, or they cannot be had; with `waits`, always, and
 * ingest may have to read them itself. Until then, ask about no other module.
 */
bool pz_symbol_loader_is_done(pz_symbol_loader *loader, const pz_module_record *module, bool waits,
                              pz_ingest *ingest);

#endif
