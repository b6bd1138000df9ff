/* SPDX-License-Identifier: MIT */
/* Sites and stacks that are named from symbols: now, or when the symbols arrive. */
#ifndef PZ_INGEST_NAMES_NAMING_H
#define PZ_INGEST_NAMES_NAMING_H

#include "ingest/names/modules.h"

/** The name of the variable at `place`, for g_free(); NULL if no symbols at hand have one. */
char *pz_naming_variable(pz_ingest *ingest, pz_place place);

/** Defines a zone named for the function at `place`, or a lock named for the variable there. */
const pz_site_info *pz_naming_define_site(pz_ingest *ingest, const pz_site_info *site,
                                          pz_place place);

/** The trace's id for a run of return addresses, or 0 past a limit. */
uint32_t pz_naming_stack(pz_stream *stream, pz_bytes addresses, int64_t time);

/** The same for an observer's frames. A function that was inlined gets a frame of its own. */
uint32_t pz_naming_observed_stack(pz_stream *stream, pz_bytes frames, int64_t time);

void pz_naming_add_frame(pz_ingest *ingest, const pz_named_frame_record *record);

/** Names all that waits for symbols that are now at hand. */
void pz_naming_retry(pz_ingest *ingest);

/** A site with the name of `original`. If that still waits for its symbols, so does this. */
const pz_site_info *pz_naming_define_variant(pz_ingest *ingest, const pz_site_info *original,
                                             const pz_site_info *variant);

#endif
