/* SPDX-License-Identifier: MIT */
/*
 * A hash table of plain structs that can write out what changed since it last did. All that
 * ingest must remember across a crash lies in ledgers, so saving it needs only a layout.
 *
 * A value refers to others by key. Only its first `transient_bytes` may hold pointers: those are
 * not saved, and are zero after loading. Values stay where they are unless they are resized.
 */
#ifndef PZ_INGEST_STATE_SAVED_MAP_H
#define PZ_INGEST_STATE_SAVED_MAP_H

#include <glib.h>

#include "ingest/state/layout.h"

typedef struct pz_ledger_key {
    uint64_t id;
    uint32_t scope;
} pz_ledger_key;

#define PZ_KEY(scope, id) ((pz_ledger_key){(id), (scope)})

/** What the ledgers of one trace share. */
typedef struct pz_ledger_account {
    size_t used_bytes;
    bool saving;
} pz_ledger_account;

typedef struct pz_ledger {
    pz_ledger_account *account;
    const pz_layout *layout;
    size_t transient_bytes;
    void (*release)(void *value); /* frees what the transient part points to; may be NULL */
    GHashTable *entries;
    void **recent; /* most look-ups are of the same few values */
    GPtrArray *changed;
    GArray *removed;
} pz_ledger;

/** Frees the values, and forgets the changes. */
void pz_ledger_clear(pz_ledger *ledger);

uint32_t pz_ledger_count(const pz_ledger *ledger);

/** NULL if there is none. After changing a value, touch it. */
void *pz_ledger_find(const pz_ledger *ledger, pz_ledger_key key);
void pz_ledger_touch(pz_ledger *ledger, void *value);

/** Adds or resizes a value, and touches it. New bytes are zero. */
void *pz_ledger_put(pz_ledger *ledger, pz_ledger_key key, size_t size);
void pz_ledger_remove(pz_ledger *ledger, void *value);

pz_ledger_key pz_ledger_key_of(const void *value);
size_t pz_ledger_size_of(const void *value);

/** The values in the order of their keys, for g_ptr_array_unref(). */
GPtrArray *pz_ledger_list(const pz_ledger *ledger);

/** Appends nothing if there is nothing to save. */
void pz_ledger_save(pz_ledger *ledger, bool whole, GByteArray *out);

/** Applies one save. False if it is malformed. */
bool pz_ledger_load(pz_ledger *ledger, pz_input in);

#endif
