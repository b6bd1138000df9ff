/* SPDX-License-Identifier: MIT */
/* The table of call paths, and its stored form. */
#include "store/summary/paths.h"

#include "store/model.h"

static uint32_t *slot_for(const pz_call_paths *table, uint32_t parent, uint32_t site)
{
    for (uint32_t at = pz_call_path_hash(parent, site);; at++) {
        uint32_t *slot = &table->slots[at & (PZ_CALL_PATH_SLOTS * table->capacity - 1)];
        if (!*slot || (table->paths[*slot].parent == parent && table->paths[*slot].site == site))
            return slot;
    }
}

static void grow(pz_call_paths *table)
{
    table->capacity = MAX(2 * table->capacity, 8);
    table->paths = g_renew(pz_call_path, table->paths, table->capacity);
    g_free(table->slots);
    table->slots = g_new0(uint32_t, PZ_CALL_PATH_SLOTS * table->capacity);
    if (table->count == 0)
        table->paths[table->count++] = (pz_call_path){0};
    for (uint32_t i = 1; i < table->count; i++)
        *slot_for(table, table->paths[i].parent, table->paths[i].site) = i;
}

uint32_t pz_call_paths_add(pz_call_paths *table, uint32_t parent, uint32_t site)
{
    if (table->count == table->capacity)
        grow(table);
    if (parent && table->paths[parent].site == 0)
        return parent;

    uint32_t *slot = slot_for(table, parent, site);
    if (!*slot && table->count >= PZ_CALL_PATHS_MAX)
        slot = slot_for(table, parent, site = 0);
    if (!*slot) {
        *slot = table->count++;
        table->paths[*slot] = (pz_call_path){parent, site};
    }
    return *slot;
}

void pz_call_paths_encode(const pz_call_paths *table, pz_packer *packer, GByteArray *out)
{
    g_autoptr(GByteArray) links = g_byte_array_new();
    g_autoptr(GByteArray) sums = g_byte_array_new();
    for (uint32_t i = 1; i < table->count; i++) {
        const pz_call_path *path = &table->paths[i];
        pz_put_number(links, i - 1 - path->parent);
        pz_put_number(links, path->site);
        pz_put_number(sums, path->count);
        pz_put_number(sums, path->self);
        pz_put_signed(sums, (int64_t)(path->total - path->self));
    }
    pz_pack(packer, (pz_column[]){pz_column_of(links), pz_column_of(sums)}, 2, out);
}

bool pz_call_paths_decode(const pz_columns *columns, pz_call_paths *table)
{
    pz_input links = columns->column[0], sums = columns->column[1];
    g_autofree uint32_t *mapped = g_new0(uint32_t, pz_input_left(&links) + 1);

    for (uint32_t i = 1; pz_input_left(&links) && !sums.failed; i++) {
        uint32_t parent = mapped[i - 1 - pz_get_at_most(&links, i - 1)];
        mapped[i] = pz_call_paths_child(table, parent, pz_get_at_most(&links, PZ_SITES_MAX));
        uint64_t count = pz_get_number(&sums), self = pz_get_number(&sums);
        uint64_t total = self + (uint64_t)pz_get_signed(&sums);
        pz_call_paths_count(table, parent, mapped[i], count, total, self);
    }
    return !links.failed && !sums.failed;
}

void pz_call_paths_clear(pz_call_paths *table)
{
    g_free(table->paths);
    g_free(table->slots);
    *table = (pz_call_paths){0};
}
