/* SPDX-License-Identifier: MIT */
/* Totals for each call path: the tree behind call trees and flame graphs. */
#ifndef PZ_STORE_SUMMARY_PATHS_H
#define PZ_STORE_SUMMARY_PATHS_H

#include <glib.h>
#include <stdint.h>

#include "store/format/columns.h"

enum {
    /* Past this many, a new path's time goes to a child of site 0 under its last known caller. */
    PZ_CALL_PATHS_MAX = 1 << 17,
    PZ_CALL_PATH_SLOTS = 4 /* for each path there is room for, so that few collide */
};

typedef struct pz_call_path {
    uint32_t parent, site;
    uint64_t count, total, self; /* of complete calls */
} pz_call_path;

/** Zeroed, it is empty. Otherwise path 0 is the root, and parents come before their children. */
typedef struct pz_call_paths {
    pz_call_path *paths;
    uint32_t count, capacity;
    uint32_t *slots; /* open addressing */
} pz_call_paths;

static inline uint32_t pz_call_path_hash(uint32_t parent, uint32_t site)
{
    return (uint32_t)(((uint64_t)parent << 32 | site) * 0x9e3779b97f4a7c15u >> 40);
}

uint32_t pz_call_paths_add(pz_call_paths *table, uint32_t parent, uint32_t site);

/** Finds or adds a path. Inside an overflow path, gives `parent` itself. */
static inline uint32_t pz_call_paths_child(pz_call_paths *table, uint32_t parent, uint32_t site)
{
    if (table->count) {
        uint32_t found = table->slots[pz_call_path_hash(parent, site) &
                                      (PZ_CALL_PATH_SLOTS * table->capacity - 1)];
        if (found && table->paths[found].parent == parent && table->paths[found].site == site)
            return found;
    }
    return pz_call_paths_add(table, parent, site);
}

/** Adds calls to a path that pz_call_paths_child() gave for `parent`. */
static inline void pz_call_paths_count(pz_call_paths *table, uint32_t parent, uint32_t path,
                                       uint64_t count, uint64_t total, uint64_t self)
{
    table->paths[path].self += self;
    if (path != parent) {
        table->paths[path].count += count;
        table->paths[path].total += total;
    }
}

void pz_call_paths_encode(const pz_call_paths *table, pz_packer *packer, GByteArray *out);

/** Adds stored paths to the table. False if they are damaged. */
bool pz_call_paths_decode(const pz_columns *columns, pz_call_paths *table);

void pz_call_paths_clear(pz_call_paths *table);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_call_paths, pz_call_paths_clear)

#endif
