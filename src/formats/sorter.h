/* SPDX-License-Identifier: MIT */
/* Sorts more records than fit in memory: sorted runs go to a nameless file and are merged. */
#ifndef PZ_FORMATS_SORTER_H
#define PZ_FORMATS_SORTER_H

#include <glib.h>
#include <stdint.h>

#include "base/error.h"

/** Compared member by member. */
typedef struct pz_sort_key {
    uint64_t group;
    int64_t first, second, third;
} pz_sort_key;

typedef struct pz_sort_record {
    pz_sort_key key;
    const uint8_t *bytes; /* not aligned */
    size_t size;
} pz_sort_record;

typedef struct pz_sorter pz_sorter;

/** What does not fit in `memory_bytes` goes to a file in `folder`. */
pz_sorter *pz_sorter_new(const char *folder, size_t memory_bytes);
void pz_sorter_free(pz_sorter *sorter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pz_sorter, pz_sorter_free)

void pz_sorter_add(pz_sorter *sorter, pz_sort_key key, const void *bytes, size_t size);
uint64_t pz_sorter_count(const pz_sorter *sorter);

/** The next record in order, until the next call; NULL at the end. No more may then be added. */
const pz_sort_record *pz_sorter_next(pz_sorter *sorter);

/** The first failure to write or read the file, after which records are missing. */
pz_status pz_sorter_status(const pz_sorter *sorter, pz_error *err);

#endif
