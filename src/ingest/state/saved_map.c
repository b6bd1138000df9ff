/* SPDX-License-Identifier: MIT */
/* A map is saved as the keys that were removed, then the values that changed. */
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

static void **recent_slot(const pz_saved_map *map, const entry *key)
{
    return &map->recent[hash_entry(key) >> (32 - RECENT_BITS)];
}

static void free_entry(pz_saved_map *map, entry *freed)
{
    if (map->release)
        map->release(freed->words);
    map->account->used_bytes -= OVERHEAD_BYTES + freed->size;
    g_free(freed);
}

void pz_saved_map_clear(pz_saved_map *map)
{
    if (!map->entries)
        return;
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, map->entries);
    for (gpointer next; g_hash_table_iter_next(&entries, &next, NULL);)
        free_entry(map, next);
    g_hash_table_unref(g_steal_pointer(&map->entries));
    g_free(map->recent);
    g_ptr_array_unref(map->changed);
    g_array_unref(map->removed);
}

uint32_t pz_saved_map_count(const pz_saved_map *map)
{
    return map->entries ? g_hash_table_size(map->entries) : 0;
}

void *pz_saved_map_find(const pz_saved_map *map, pz_saved_map_key key)
{
    if (!map->entries)
        return NULL;
    entry probe = {key.id, key.scope};
    void **slot = recent_slot(map, &probe);
    if (!*slot || !same_key(*slot, &probe))
        *slot = g_hash_table_lookup(map->entries, &probe);
    entry *found = *slot;
    return found ? found->words : NULL;
}

void pz_saved_map_touch(pz_saved_map *map, void *value)
{
    entry *touched = entry_of(value);
    if (map->account->saving && !touched->changed_at) {
        g_ptr_array_add(map->changed, touched);
        touched->changed_at = map->changed->len;
    }
}

static void detach(pz_saved_map *map, entry *detached)
{
    g_hash_table_remove(map->entries, detached);
    *recent_slot(map, detached) = NULL;
    if (detached->changed_at) {
        entry *last = map->changed->pdata[map->changed->len - 1];
        g_ptr_array_remove_index_fast(map->changed, detached->changed_at - 1);
        last->changed_at = detached->changed_at;
        detached->changed_at = 0;
    }
}

void *pz_saved_map_put(pz_saved_map *map, pz_saved_map_key key, size_t size)
{
    if (!map->entries) {
        map->entries = g_hash_table_new(hash_entry, same_key);
        map->recent = g_new0(void *, 1 << RECENT_BITS);
        map->changed = g_ptr_array_new();
        map->removed = g_array_new(false, false, sizeof(pz_saved_map_key));
    }
    void *value = pz_saved_map_find(map, key);
    entry *old = value ? entry_of(value) : NULL;
    if (!old || old->size != size) {
        entry *added = g_malloc0(sizeof *added + word_count(size) * sizeof(uint64_t));
        *added = (entry){key.id, key.scope, (uint32_t)size, .saved = old && old->saved};
        map->account->used_bytes += OVERHEAD_BYTES + size;
        if (old) {
            memcpy(added->words, old->words, MIN(size, old->size));
            detach(map, old);
            map->account->used_bytes -= OVERHEAD_BYTES + old->size;
            g_free(old);
        }
        g_hash_table_add(map->entries, added);
        value = added->words;
    }
    pz_saved_map_touch(map, value);
    return value;
}

void pz_saved_map_remove(pz_saved_map *map, void *value)
{
    entry *removed = entry_of(value);
    pz_saved_map_key key = pz_saved_map_key_of(value);
    if (removed->saved && map->account->saving)
        g_array_append_val(map->removed, key);
    detach(map, removed);
    free_entry(map, removed);
}

pz_saved_map_key pz_saved_map_key_of(const void *value)
{
    return PZ_KEY(entry_of(value)->scope, entry_of(value)->id);
}

size_t pz_saved_map_size_of(const void *value)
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

GPtrArray *pz_saved_map_list(const pz_saved_map *map)
{
    GPtrArray *values = g_ptr_array_sized_new(pz_saved_map_count(map));
    if (!map->entries)
        return values;
    GHashTableIter entries;
    g_hash_table_iter_init(&entries, map->entries);
    for (gpointer next; g_hash_table_iter_next(&entries, &next, NULL);)
        g_ptr_array_add(values, ((entry *)next)->words);
    g_ptr_array_sort(values, compare_keys);
    return values;
}

static void put_key(GByteArray *out, pz_saved_map_key key)
{
    pz_put_number(out, key.scope);
    pz_put_number(out, key.id);
}

void pz_saved_map_save(pz_saved_map *map, bool whole, GByteArray *out)
{
    if (!map->entries || (!whole && !map->removed->len && !map->changed->len))
        return;
    guint removed = whole ? 0 : map->removed->len;
    pz_put_number(out, removed);
    for (guint i = 0; i < removed; i++)
        put_key(out, g_array_index(map->removed, pz_saved_map_key, i));

    guint count = map->changed->len;
    g_autofree gpointer *all = whole ? g_hash_table_get_keys_as_array(map->entries, &count) : NULL;
    pz_put_number(out, count);
    for (guint i = 0; i < count; i++) {
        entry *saved = (all ? all : map->changed->pdata)[i];
        put_key(out, PZ_KEY(saved->scope, saved->id));
        pz_layout_encode(map->layout, saved->words, saved->size, out);
        saved->saved = true;
        saved->changed_at = 0;
    }
    g_ptr_array_set_size(map->changed, 0);
    g_array_set_size(map->removed, 0);
}

static pz_saved_map_key get_key(pz_input *in)
{
    uint32_t scope = (uint32_t)pz_get_at_most(in, UINT32_MAX);
    return PZ_KEY(scope, pz_get_number(in));
}

bool pz_saved_map_load(pz_saved_map *map, pz_input in)
{
    for (uint64_t count = pz_get_number(&in); count > 0 && !in.failed; count--) {
        void *value = pz_saved_map_find(map, get_key(&in));
        if (value)
            pz_saved_map_remove(map, value);
    }
    for (uint64_t count = pz_get_number(&in); count > 0 && !in.failed; count--) {
        pz_saved_map_key key = get_key(&in);
        size_t size = pz_layout_decode_size(map->layout, &in);
        uint8_t *value = pz_saved_map_put(map, key, size);
        memset(value + map->transient_bytes, 0, size - map->transient_bytes);
        pz_layout_decode(map->layout, value, size, &in);
        entry_of(value)->saved = true;
    }
    return !in.failed && pz_input_left(&in) == 0;
}
