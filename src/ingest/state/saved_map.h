/* SPDX-License-Identifier: MIT */
/*
 * A hash table of plain structs that can write out what changed since it last did. All that
 * ingest must remember across a crash lies in saved maps, so saving it needs only a layout.
 *
 * A value refers to others by key. Only its first `transient_bytes` may hold pointers: those are
 * not saved, and are zero after loading. Values stay where they are unless they are resized.
 */
#ifndef PZ_INGEST_STATE_SAVED_MAP_H
#define PZ_INGEST_STATE_SAVED_MAP_H

#include <glib.h>

#include "ingest/state/layout.h"

typedef struct pz_saved_map_key {
    uint64_t id;
    uint32_t scope;
} pz_saved_map_key;

#define PZ_KEY(scope, id) ((pz_saved_map_key){(id), (scope)})

/** What the saved maps of one trace share. */
typedef struct pz_saved_map_account {
    size_t used_bytes;
    bool saving;
} pz_saved_map_account;

typedef struct pz_saved_map {
    pz_saved_map_account *account;
    const pz_layout *layout;
    size_t transient_bytes;
    void (*release)(void *value); /* frees what the transient part points to; may be NULL */
    GHashTable *entries;
    void **recent; /* most look-ups are of the same few values */
    GPtrArray *changed;
    GArray *removed;
} pz_saved_map;

/** Frees the values, and forgets the changes. */
void pz_saved_map_clear(pz_saved_map *map);

uint32_t pz_saved_map_count(const pz_saved_map *map);

/** NULL if there is none. After changing a value, touch it so that it is saved. */
void *pz_saved_map_find(const pz_saved_map *map, pz_saved_map_key key);
void pz_saved_map_touch(pz_saved_map *map, void *value);

/** Adds or resizes a value, and touches it. New bytes are zero. */
void *pz_saved_map_put(pz_saved_map *map, pz_saved_map_key key, size_t size);
void pz_saved_map_remove(pz_saved_map *map, void *value);

pz_saved_map_key pz_saved_map_key_of(const void *value);
size_t pz_saved_map_size_of(const void *value);

/** The values in the order of their keys, for g_ptr_array_unref(). */
GPtrArray *pz_saved_map_list(const pz_saved_map *map);

/** Appends nothing if there is nothing to save. */
void pz_saved_map_save(pz_saved_map *map, bool whole, GByteArray *out);

/** Applies one save. False if it is malformed. */
bool pz_saved_map_load(pz_saved_map *map, pz_input in);

#endif
