/* SPDX-License-Identifier: MIT */
/* Ledgers. A save is the keys that were removed, then the values that changed, word by word. */
#include "ingest/ledger.h"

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

void pz_ledger_write_number(GByteArray *out, uint64_t number)
{
    uint8_t bytes[PZ_VARINT_MAX_BYTES];
    g_byte_array_append(out, bytes, (guint)(pz_varint_put(bytes, number) - bytes));
}

bool pz_ledger_read_number(pz_bytes *in, uint64_t *number)
{
    const uint8_t *end = in->data + in->bytes;
    bool read = pz_varint_get(&in->data, end, number);
    in->bytes = (size_t)(end - in->data);
    return read;
}

static void save_entry(const pz_ledger *ledger, entry *saved, GByteArray *out)
{
    size_t words = word_count(saved->size);
    guint start = out->len;
    g_byte_array_set_size(out, start + (3 + words) * PZ_VARINT_MAX_BYTES);
    uint8_t *at = pz_varint_put(out->data + start, saved->scope);
    at = pz_varint_put(pz_varint_put(at, saved->id), saved->size - ledger->transient_bytes);
    for (size_t i = word_count(ledger->transient_bytes); i < words; i++)
        at = pz_varint_put(at, saved->words[i]);
    g_byte_array_set_size(out, (guint)(at - out->data));
    saved->saved = true;
    saved->changed_at = 0;
}

void pz_ledger_save(pz_ledger *ledger, bool whole, GByteArray *out)
{
    guint removed = whole || !ledger->entries ? 0 : ledger->removed->len;
    pz_ledger_write_number(out, removed);
    for (guint i = 0; i < removed; i++) {
        pz_ledger_write_number(out, g_array_index(ledger->removed, pz_ledger_key, i).scope);
        pz_ledger_write_number(out, g_array_index(ledger->removed, pz_ledger_key, i).id);
    }
    if (!ledger->entries) {
        pz_ledger_write_number(out, 0);
        return;
    }
    guint count = ledger->changed->len;
    g_autofree gpointer *all =
        whole ? g_hash_table_get_keys_as_array(ledger->entries, &count) : NULL;
    pz_ledger_write_number(out, count);
    for (guint i = 0; i < count; i++)
        save_entry(ledger, (all ? all : ledger->changed->pdata)[i], out);
    g_ptr_array_set_size(ledger->changed, 0);
    g_array_set_size(ledger->removed, 0);
}

static bool read_key(pz_bytes *in, pz_ledger_key *key)
{
    uint64_t scope;
    if (!pz_ledger_read_number(in, &scope))
        return false;
    key->scope = (uint32_t)scope;
    return pz_ledger_read_number(in, &key->id);
}

static bool load_entry(pz_ledger *ledger, pz_bytes *in)
{
    pz_ledger_key key;
    uint64_t size;
    if (!read_key(in, &key) || !pz_ledger_read_number(in, &size) ||
        size / sizeof(uint64_t) > in->bytes)
        return false;
    size += ledger->transient_bytes;
    entry *loaded = entry_of(pz_ledger_put(ledger, key, size));
    loaded->saved = true;
    for (size_t i = word_count(ledger->transient_bytes); i < word_count(size); i++) {
        if (!pz_ledger_read_number(in, &loaded->words[i]))
            return false;
    }
    return true;
}

bool pz_ledger_load(pz_ledger *ledger, pz_bytes *in)
{
    uint64_t count;
    if (!pz_ledger_read_number(in, &count))
        return false;
    for (pz_ledger_key key; count > 0; count--) {
        if (!read_key(in, &key))
            return false;
        void *value = pz_ledger_find(ledger, key);
        if (value)
            pz_ledger_remove(ledger, value);
    }
    if (!pz_ledger_read_number(in, &count))
        return false;
    for (; count > 0; count--) {
        if (!load_entry(ledger, in))
            return false;
    }
    return true;
}
