/* SPDX-License-Identifier: MIT */
/* The catalog's file: a block for each definition, of which the last for an id holds. */
#ifndef PZ_STORE_FORMAT_DEFINITIONS_H
#define PZ_STORE_FORMAT_DEFINITIONS_H

#include "store/catalog.h"
#include "store/format/bytes.h"

#define PZ_CATALOG_FILE "catalog"

/* Stored. A block is the class, the id, and the class's fields. */
typedef enum pz_class {
    PZ_CLASS_SITE,
    PZ_CLASS_PROCESS,
    PZ_CLASS_TRACK,
    PZ_CLASS_STACK,
    PZ_CLASS_COUNTER,
    PZ_CLASS_NOTICE,
    PZ_CLASS_PROPERTY,
    PZ_CLASS_KIND, /* its id is the kind's number plus 1 */
    PZ_CLASS_TEXT,
    PZ_CLASS_FRAME,
    PZ_CLASS_CALL,  /* a frame, and the call that led to it */
    PZ_CLASS_BATCH, /* many small definitions in one block; it has no id of its own */
    PZ_CLASS_COUNT
} pz_class;

/** A writer's catalog also remembers which fields it has seen, to give equal ones one id. */
pz_catalog *pz_catalog_new(bool for_writing);
void pz_catalog_free(pz_catalog *catalog);

/** Takes in blocks of the file. False if some were damaged and had to be passed over. */
bool pz_catalog_load(pz_catalog *catalog, pz_input blocks);

/**
 * Takes in a definition and appends its block, unless it says nothing new. With id 0 it finds or
 * adds one. Gives the id, or 0 past the class's limit.
 */
uint32_t pz_catalog_define(pz_catalog *catalog, pz_class which, uint32_t id,
                           const GByteArray *fields, GByteArray *blocks);

extern const pz_kind_info pz_known_kinds[PZ_KIND_COUNT];

bool pz_catalog_stores_kind(const pz_catalog *catalog, pz_kind id);
void pz_kind_encode(const pz_kind_info *kind, GByteArray *fields);

/** For g_free(), even if it leaves the input failed. Its texts are kept in `texts`. */
pz_kind_info *pz_kind_decode(pz_kind id, pz_input *in, GStringChunk *texts);

#endif
