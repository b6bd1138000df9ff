/* SPDX-License-Identifier: MIT */
/* The programs and libraries that streams have loaded, and their symbols. */
#ifndef PZ_INGEST_MODULES_H
#define PZ_INGEST_MODULES_H

#include "ingest/state.h"
#include "symbols/symbols.h"

/** An address that means the same in every process. */
typedef struct pz_place {
    uint64_t file;    /* a key among the trace's module files; 0 if no module holds the address */
    uint64_t address; /* within that file */
} pz_place;

void pz_modules_add(pz_stream *stream, const pz_module_record *record);
void pz_modules_end(pz_stream *stream, const pz_ending_record *record);
void pz_modules_restore(pz_stream *stream);

pz_place pz_modules_place_in(pz_stream *stream, uint64_t module, uint64_t address);

/** In whichever module held the address at that time. */
pz_place pz_modules_place(pz_stream *stream, uint64_t address, int64_t time);

/** "" for file 0. */
const char *pz_modules_path(pz_ingest *ingest, uint64_t file);

/** NULL if there are none. Each file is looked for once. */
pz_symbols *pz_modules_symbols(pz_ingest *ingest, uint64_t file);

/** Whether the symbol store could yet get symbols for the file. */
bool pz_modules_may_arrive(pz_ingest *ingest, uint64_t file);

/** Forgets that this build's symbols were not found. False if they were never missed. */
bool pz_modules_look_again(pz_ingest *ingest, const pz_build_id *id);

void pz_modules_close_files(pz_ingest *ingest);

#endif
