/* SPDX-License-Identifier: MIT */
/* A fair sample of the spans that are offered to it, within a count and a size. */
#ifndef PZ_QUERY_CALLS_RESERVOIR_H
#define PZ_QUERY_CALLS_RESERVOIR_H

#include <glib.h>

#include "store/model.h"

/** Start with the first four, and the rest zero. */
typedef struct pz_reservoir {
    GPtrArray *spans; /* empty; gets copies, which it must free with g_free() */
    GRand *random;
    size_t max_count, max_bytes;
    size_t bytes;
    uint64_t offered;
} pz_reservoir;

void pz_reservoir_offer(pz_reservoir *sample, const pz_span *span);

#endif
