/* SPDX-License-Identifier: MIT */
/* The programs and libraries that streams have loaded. */
#ifndef PZ_INGEST_NAMES_MODULES_H
#define PZ_INGEST_NAMES_MODULES_H

#include "ingest/names/module_files.h"

void pz_modules_add(pz_stream *stream, const pz_module_record *record);
void pz_modules_end(pz_stream *stream, const pz_ending_record *record);
void pz_modules_add_symbol(pz_stream *stream, const pz_symbol_record *record);
void pz_modules_restore(pz_stream *stream);

pz_place pz_modules_place_in(pz_stream *stream, uint64_t module, uint64_t address);

/**
 * In whichever module held the address at that time. An unload is seen late, so where another
 * module has taken the address meanwhile, it is in none.
 */
pz_place pz_modules_place(pz_stream *stream, uint64_t address, int64_t time);

/** The same for a call stack, where there is no doubt: the runtime looks for unloads before each.
 */
pz_place pz_modules_place_frame(pz_stream *stream, uint64_t address, int64_t time);

#endif
