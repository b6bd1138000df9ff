/* SPDX-License-Identifier: MIT */
/*
 * Reads large debug information on another thread. That can take seconds, in which the collector
 * would drain no buffer, and the program's zones would wait for room. Ingest goes on meanwhile, and
 * names the module's stacks when it gets the result.
 */
#ifndef PZ_RECORD_SYMBOL_LOADER_H
#define PZ_RECORD_SYMBOL_LOADER_H

#include "ingest/ingest.h"

typedef struct pz_symbol_loader pz_symbol_loader;

pz_symbol_loader *pz_symbol_loader_new(void);
void pz_symbol_loader_free(pz_symbol_loader *loader);

/** For `read_aside` of ingest's options, with the loader as the context. */
void pz_symbol_loader_add(void *context, uint64_t file, struct pz_symbols *symbols);

/** Gives ingest what has been read; with `waits`, all. True if there was any. */
bool pz_symbol_loader_deliver(pz_symbol_loader *loader, bool waits, pz_ingest *ingest);

#endif
