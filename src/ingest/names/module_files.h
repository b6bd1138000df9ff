/* SPDX-License-Identifier: MIT */
/* The files of the trace's modules, and their symbols: in the file itself, or sent by a stream. */
#ifndef PZ_INGEST_NAMES_MODULE_FILES_H
#define PZ_INGEST_NAMES_MODULE_FILES_H

#include "ingest/state/state.h"
#include "symbols/symbols.h"

/** An address that means the same in every process. */
typedef struct pz_place {
    uint64_t file;    /* a key among the trace's module files; 0 if no module holds the address */
    uint64_t address; /* within that file */
} pz_place;

/** Gives the file's key. Processes that load one build from one path share it. */
uint64_t pz_module_files_add(pz_ingest *ingest, const pz_module_record *record);

void pz_module_files_add_symbol(pz_ingest *ingest, uint64_t file, const pz_symbol_record *record);

/** "" for file 0. */
const char *pz_module_files_path(pz_ingest *ingest, uint64_t file);

/** The function, or else the variable, at a place. If its file is missing, the trace gets a note.
 */
bool pz_module_files_symbol_at(pz_ingest *ingest, pz_place place, bool function, pz_symbol *out);
bool pz_module_files_line_at(pz_ingest *ingest, pz_place place, pz_source_line *out);

/** As pz_symbols_frames_at(); so it appends at least one. The C library's have no lines. */
void pz_module_files_frames_at(pz_ingest *ingest, pz_place place, GArray *frames);

/** Whether the file's symbols are missing, and the symbol store could yet get them. */
bool pz_module_files_may_arrive(pz_ingest *ingest, uint64_t file);

/** Whether a stack must wait for symbols that are read elsewhere. If large, they begin to be now.
 */
bool pz_module_files_put_aside(pz_ingest *ingest, uint64_t file, bool is_observed);
void pz_module_files_take_back(pz_ingest *ingest, uint64_t file, pz_symbols *symbols);

/** Forgets that this build's symbols were not found. False if they were never missed. */
bool pz_module_files_look_again(pz_ingest *ingest, const pz_build_id *id);

void pz_module_files_close(pz_ingest *ingest);

#endif
