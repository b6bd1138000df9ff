/* SPDX-License-Identifier: MIT */
/* The catalog keeps each text once, so equal names have equal pointers. */
#include "query/samples/profile.h"

#include <string.h>

void pz_profile_add(void *context, const pz_sample *sample)
{
    pz_profile *profile = context;
    if (!profile->entries) {
        profile->entries = g_array_new(false, false, sizeof(pz_profile_entry));
        profile->places = g_hash_table_new(NULL, NULL);
    }
    /* A pointer's hash is its low half, so the thread goes there too. */
    uint32_t mixed = (sample->stack * PZ_SAMPLE_MODE_COUNT + sample->mode) ^ sample->thread << 12;
    void *key = GSIZE_TO_POINTER((size_t)sample->thread << 32 | mixed);
    guint place = GPOINTER_TO_UINT(g_hash_table_lookup(profile->places, key));
    if (place == 0) {
        g_array_append_vals(profile->entries,
                            &(pz_profile_entry){sample->thread, sample->stack, sample->mode}, 1);
        g_hash_table_insert(profile->places, key, GUINT_TO_POINTER(place = profile->entries->len));
    }

    pz_profile_entry *entry = &g_array_index(profile->entries, pz_profile_entry, place - 1);
    entry->count += sample->count;
    entry->weight += sample->amount;
    profile->count += sample->count;
    profile->weight += sample->amount;
}

void pz_profile_clear(pz_profile *profile)
{
    g_clear_pointer(&profile->entries, g_array_unref);
    g_clear_pointer(&profile->places, g_hash_table_unref);
}

typedef struct tally {
    pz_hot_spot spot;
    bool by_line;
    guint counted_entry; /* the last whose weight is in its total, plus 1 */
} tally;

static guint hash_tally(gconstpointer item)
{
    const tally *t = item;
    return g_direct_hash(t->spot.function) + (t->by_line ? 31 * t->spot.line : 0);
}

static gboolean are_same(gconstpointer left, gconstpointer right)
{
    const tally *a = left, *b = right;
    return a->spot.function == b->spot.function && a->spot.module == b->spot.module &&
           (!a->by_line || (a->spot.file == b->spot.file && a->spot.line == b->spot.line));
}

static tally *tally_of(GHashTable *tallies, const pz_stack_frame *frame, bool by_line)
{
    tally wanted = {{pz_frame_function(frame), frame->module, frame->file, frame->line}, by_line};
    tally *found = g_hash_table_lookup(tallies, &wanted);
    if (!found)
        g_hash_table_add(tallies, found = g_memdup2(&wanted, sizeof wanted));
    return found;
}

static GHashTable *add_up(const pz_profile *profile, const pz_catalog *catalog, bool by_line)
{
    static const pz_stack_frame unknown = {.module = "", .function = "", .file = ""};
    GHashTable *tallies = g_hash_table_new_full(hash_tally, are_same, g_free, NULL);

    for (guint i = 0; i < pz_profile_entry_count(profile); i++) {
        const pz_profile_entry *entry = &g_array_index(profile->entries, pz_profile_entry, i);
        const pz_stack_info *stack = pz_catalog_stack(catalog, entry->stack);
        for (uint32_t level = 0; level < MAX(stack->frame_count, 1); level++) {
            tally *t =
                tally_of(tallies, stack->frame_count ? &stack->frames[level] : &unknown, by_line);
            t->spot.total += t->counted_entry == i + 1 ? 0 : entry->weight;
            t->counted_entry = i + 1;
            if (level > 0)
                continue;
            t->spot.count += entry->count;
            t->spot.self += entry->weight;
            t->spot.kernel += entry->mode == PZ_SAMPLE_USER ? 0 : entry->weight;
        }
    }
    return tallies;
}

static int compare_spots(gconstpointer left, gconstpointer right)
{
    const pz_hot_spot *a = left, *b = right;
    if (a->self != b->self)
        return a->self < b->self ? 1 : -1;
    if (a->total != b->total)
        return a->total < b->total ? 1 : -1;
    int order = strcmp(a->function, b->function);
    return order ? order : (a->line > b->line) - (a->line < b->line);
}

static GArray *list_spots(GHashTable *tallies)
{
    GArray *spots = g_array_new(false, false, sizeof(pz_hot_spot));
    GHashTableIter each;
    g_hash_table_iter_init(&each, tallies);
    for (gpointer item; g_hash_table_iter_next(&each, &item, NULL);) {
        const tally *t = item;
        if (!t->by_line || t->spot.line)
            g_array_append_val(spots, t->spot);
    }
    g_array_sort(spots, compare_spots);
    return spots;
}

GArray *pz_profile_lines(const pz_profile *profile, const pz_catalog *catalog)
{
    g_autoptr(GHashTable) tallies = add_up(profile, catalog, true);
    return list_spots(tallies);
}

GArray *pz_profile_functions(const pz_profile *profile, const pz_catalog *catalog)
{
    g_autoptr(GHashTable) tallies = add_up(profile, catalog, false);
    g_autoptr(GArray) lines = pz_profile_lines(profile, catalog);

    for (guint i = lines->len; i-- > 0;) {
        const pz_hot_spot *line = &g_array_index(lines, pz_hot_spot, i);
        tally *function = g_hash_table_lookup(tallies, &(tally){*line});
        function->spot.file = line->file;
        function->spot.line = line->line;
    }
    return list_spots(tallies);
}
