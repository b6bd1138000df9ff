/* SPDX-License-Identifier: MIT */
/* Each site's slowest spans, in full. Nodes above the chunks keep them, so they outlive detail. */
#ifndef PZ_STORE_SUMMARY_SLOWEST_H
#define PZ_STORE_SUMMARY_SLOWEST_H

#include "store/format/columns.h"
#include "store/model.h"

enum {
    PZ_SLOWEST_KEPT = 5
};

/** Zeroed, it is empty. */
typedef struct pz_slowest {
    GHashTable *by_site;
    size_t memory_bytes;
} pz_slowest;

/** Copies the span if it is among the slowest. Gives the least duration that would now be. */
int64_t pz_slowest_offer(pz_slowest *slowest, const pz_span *span);
void pz_slowest_clear(pz_slowest *slowest);

void pz_slowest_encode(const pz_slowest *slowest, pz_packer *packer, GByteArray *out);

/** Appends the stored spans in the order they ended, as pointers for g_free(). */
bool pz_slowest_decode(const pz_columns *columns, uint32_t track, GPtrArray *spans);

#endif
