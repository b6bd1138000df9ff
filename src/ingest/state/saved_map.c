/* SPDX-License-Identifier: MIT */
/* Ledgers. A save is the keys that were removed, then the values that changed. */
#include "ingest/state/saved_map.h"

#include <string.h>

enum {
    RECENT_BITS = 4,
    OVERHEAD_BYTES = 56 /* an entry's head, its slot in the table and malloc's share */
};

typedef struct entry {
    uint64_t id;
    uint32_t scope, size;
    uint32_t changed_at; /* 1 + its place in `changed`, or 0 */
    bool saved;
    uint64_t words[];
} entry;

static entry *entry_of(const void *value)
{
    return (entry *)((uintptr_t)value - offsetof(entry, words));
}

static size_t word_count(size_t size)
{
    return (size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

static guint hash_entry(gconstpointer hashed)
{
    const entry *key = hashed;
    return (guint)((key->id + ((uint64_t)key->scope << 40)) * 0x9e3779b97f4a7c15U >> 32);
}

static gboolean same_key(gconstpointer left, gconstpointer right)
{
    const entry *a = left, *b = right;
    return a->id == b->id && a->scope == b->scope;
}

static void **recent_slot(const pz_ledger *ledger, const entry *key)
{
    return &ledger->recent[hash_entry(key) >> (32 - RECENT_BITS)];
}

static void free_entry(pz_ledger *ledger, entry *freed)
{
    if (ledger->release)
        ledger->release(freed->words);
    ledger->account->used_bytes -= OVERHEAD_BYTES + freed->size;
    g_free(freed);
}

void pz_ledger_clear(pz_ledger *ledger)
{
    if (!ledger->entries)
        return;
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, ledger->entries);
    for (gpointer next; g_hash_table_iter_next(&entries, &next, NULL);)
        free_entry(ledger, next);
    g_hash_table_unref(g_steal_pointer(&ledger->entries));
    g_free(ledger->recent);
    g_ptr_array_unref(ledger->changed);
    g_array_unref(ledger->removed);
}

uint32_t pz_ledger_count(const pz_ledger *ledger)
{
    return ledger->entries ? g_hash_table_size(ledger->entries) : 0;
}

void *pz_ledger_find(const pz_ledger *ledger, pz_ledger_key key)
{
    if (!ledger->entries)
        return NULL;
    entry probe = {key.id, key.scope};
    void **slot = recent_slot(ledger, &probe);
    if (!*slot || !same_key(*slot, &probe))
        *slot = g_hash_table_lookup(ledger->entries, &probe);
    entry *found = *slot;
    return found ? found->words : NULL;
}

void pz_ledger_touch(pz_ledger *ledger, void *value)
{
    entry *touched = entry_of(value);
    if (ledger->account->saving && !touched->changed_at) {
        g_ptr_array_add(ledger->changed, touched);
        touched->changed_at = ledger->changed->len;
    }
}

static void detach(pz_ledger *ledger, entry *detached)
{
    g_hash_table_remove(ledger->entries, detached);
    *recent_slot(ledger, detached) = NULL;
    if (detached->changed_at) {
        entry *last = ledger->changed->pdata[ledger->changed->len - 1];
        g_ptr_array_remove_index_fast(ledger->changed, detached->changed_at - 1);
        last->changed_at = detached->changed_at;
        detached->changed_at = 0;
    }
}

void *pz_ledger_put(pz_ledger *ledger, pz_ledger_key key, size_t size)
{
    if (!ledger->entries) {
        ledger->entries = g_hash_table_new(hash_entry, same_key);
        ledger->recent = g_new0(void *, 1 << RECENT_BITS);
        ledger->changed = g_ptr_array_new();
        ledger->removed = g_array_new(false, false, sizeof(pz_ledger_key));
    }
    void *value = pz_ledger_find(ledger, key);
    entry *old = value ? entry_of(value) : NULL;
    if (!old || old->size != size) {
        entry *added = g_malloc0(sizeof *added + word_count(size) * sizeof(uint64_t));
        *added = (entry){key.id, key.scope, (uint32_t)size, .saved = old && old->saved};
        ledger->account->used_bytes += OVERHEAD_BYTES + size;
        if (old) {
            memcpy(added->words, old->words, MIN(size, old->size));
            detach(ledger, old);
            ledger->account->used_bytes -= OVERHEAD_BYTES + old->size;
            g_free(old);
        }
        g_hash_table_add(ledger->entries, added);
        value = added->words;
    }
    pz_ledger_touch(ledger, value);
    return value;
}

void pz_ledger_remove(pz_ledger *ledger, void *value)
{
    entry *removed = entry_of(value);
    pz_ledger_key key = pz_ledger_key_of(value);
    if (removed->saved && ledger->account->saving)
        g_array_append_val(ledger->removed, key);
    detach(ledger, removed);
    free_entry(ledger, removed);
}

pz_ledger_key pz_ledger_key_of(const void *value)
{
    return PZ_KEY(entry_of(value)->scope, entry_of(value)->id);
}

size_t pz_ledger_size_of(const void *value)
{
    return entry_of(value)->size;
}

static int compare_keys(gconstpointer left, gconstpointer right)
{
    const entry *a = entry_of(*(void *const *)left), *b = entry_of(*(void *const *)right);
    if (a->scope != b->scope)
        return a->scope < b->scope ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

GPtrArray *pz_ledger_list(const pz_ledger *ledger)
{
    GPtrArray *values = g_ptr_array_sized_new(pz_ledger_count(ledger));
    if (!ledger->entries)
        return values;
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, ledger->entries);
    for (gpointer next; g_hash_table_iter_next(&entries, &next, NULL);)
        g_ptr_array_add(values, ((entry *)next)->words);
    g_ptr_array_sort(values, compare_keys);
    return values;
}

static void put_key(GByteArray *out, pz_ledger_key key)
{
    pz_put_number(out, key.scope);
    pz_put_number(out, key.id);
}

void pz_ledger_save(pz_ledger *ledger, bool whole, GByteArray *out)
{
    if (!ledger->entries || (!whole && !ledger->removed->len && !ledger->changed->len))
        return;
    guint removed = whole ? 0 : ledger->removed->len;
    pz_put_number(out, removed);
    for (guint i = 0; i < removed; i++)
        put_key(out, g_array_index(ledger->removed, pz_ledger_key, i));

    guint count = ledger->changed->len;
    g_autofree gpointer *all =
        whole ? g_hash_table_get_keys_as_array(ledger->entries, &count) : NULL;
    pz_put_number(out, count);
    for (guint i = 0; i < count; i++) {
        entry *saved = (all ? all : ledger->changed->pdata)[i];
        put_key(out, PZ_KEY(saved->scope, saved->id));
        pz_layout_encode(ledger->layout, saved->words, saved->size, out);
        saved->saved = true;
        saved->changed_at = 0;
    }
    g_ptr_array_set_size(ledger->changed, 0);
    g_array_set_size(ledger->removed, 0);
}

static pz_ledger_key get_key(pz_input *in)
{
    uint32_t scope = (uint32_t)pz_get_at_most(in, UINT32_MAX);
    return PZ_KEY(scope, pz_get_number(in));
}

bool pz_ledger_load(pz_ledger *ledger, pz_input in)
{
    for (uint64_t count = pz_get_number(&in); count > 0 && !in.failed; count--) {
        void *value = pz_ledger_find(ledger, get_key(&in));
        if (value)
            pz_ledger_remove(ledger, value);
    }
    for (uint64_t count = pz_get_number(&in); count > 0 && !in.failed; count--) {
        pz_ledger_key key = get_key(&in);
        size_t size = pz_layout_decode_size(ledger->layout, &in);
        uint8_t *value = pz_ledger_put(ledger, key, size);
        memset(value + ledger->transient_bytes, 0, size - ledger->transient_bytes);
        pz_layout_decode(ledger->layout, value, size, &in);
        entry_of(value)->saved = true;
    }
    return !in.failed && pz_input_left(&in) == 0;
}
