/* SPDX-License-Identifier: MIT */
/* Rolling a call tree up by zone group. */
#include <string.h>

#include "query/calls/tree.h"
#include "query/stats.h"

typedef struct group_totals {
    char *name;
    uint64_t count, self;
    uint64_t total; /* time inside it, counted once however its zones nest */
} group_totals;

typedef struct rolling {
    GArray *rollups;
    GHashTable *index_of; /* name to 1 + index */
    GArray *covered_to;   /* for each rollup: the end of the subtree counted last */
} rolling;

static void roll(rolling *state, const char *name, const pz_call_node *node, size_t at,
                 size_t subtree_end)
{
    guint index = GPOINTER_TO_UINT(g_hash_table_lookup(state->index_of, name));
    if (!index) {
        group_totals added = {g_strdup(name)};
        g_array_append_val(state->rollups, added);
        g_array_set_size(state->covered_to, index = state->rollups->len);
        g_hash_table_insert(state->index_of, added.name, GUINT_TO_POINTER(index));
    }
    group_totals *rollup = &g_array_index(state->rollups, group_totals, index - 1);
    size_t *covered_to = &g_array_index(state->covered_to, size_t, index - 1);
    rollup->count += node->count;
    rollup->self += node->self;
    if (at >= *covered_to) {
        rollup->total += node->total;
        *covered_to = subtree_end;
    }
}

static void clear_rollup(void *rollup)
{
    g_free(((group_totals *)rollup)->name);
}

static int by_total(const void *a, const void *b)
{
    const group_totals *x = a, *y = b;
    return x->total != y->total ? (x->total < y->total ? 1 : -1) : strcmp(x->name, y->name);
}

static GArray *roll_up(const pz_call_tree *tree)
{
    g_autoptr(GHashTable) index_of = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) covered_to = g_array_new(FALSE, TRUE, sizeof(size_t));
    rolling state = {g_array_new(FALSE, FALSE, sizeof(group_totals)), index_of, covered_to};
    g_array_set_clear_func(state.rollups, clear_rollup);

    g_autofree size_t *descendants = g_new0(size_t, tree->count + 1);
    for (size_t i = tree->count; i-- > 0;)
        if (tree->nodes[i].parent >= 0)
            descendants[tree->nodes[i].parent] += descendants[i] + 1;

    for (size_t i = 0; i < tree->count; i++) {
        const pz_call_node *node = &tree->nodes[i];
        g_autofree char *name = g_strdup(node->site->group);
        for (char *slash = name; slash && *name;) {
            roll(&state, name, node, i, i + 1 + descendants[i]);
            if ((slash = strrchr(name, '/')))
                *slash = '\0';
        }
    }
    g_array_sort(state.rollups, by_total);
    return state.rollups;
}

static bool is_in_group(const char *own, const char *group)
{
    size_t length = strlen(group);
    return strncmp(own, group, length) == 0 && (own[length] == '\0' || own[length] == '/');
}

static const pz_row_type counter_row = PZ_ROW_TYPE(
    "GroupCounter", {"name", PZ_CELL_TEXT}, {"self", PZ_CELL_INT, PZ_IN_COUNT, .nullable = true});

/* Self counts add up however the zones nest, but only if every call in the group has one. */
static void put_counters(pz_result *out, const pz_site_totals *sites, const char *group)
{
    const pz_catalog *catalog = pz_trace_catalog(out->trace);
    for (uint32_t slot = 0; slot < pz_catalog_counter_count(catalog); slot++) {
        uint64_t self = 0, calls = 0, measured_calls = 0;
        for (uint32_t i = 0; i < sites->count; i++) {
            const pz_totals *row = &sites->rows[i];
            if (!is_in_group(pz_catalog_site(catalog, row->site)->group, group))
                continue;
            calls += row->count;
            measured_calls += pz_totals_counter(row, slot).self_calls;
            self += pz_totals_counter(row, slot).self;
        }
        PZ_PUT(out, pz_catalog_counter(catalog, slot + 1)->name,
               PZ_KNOWN(calls > 0 && measured_calls == calls, self));
    }
}

const pz_row_type pz_group_row = PZ_ROW_TYPE("Group", {"name", PZ_CELL_TEXT, .title = "group"},
                                             {"count", PZ_CELL_INT, PZ_IN_COUNT, "count"},
                                             {"total_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "total"},
                                             {"self_ns", PZ_CELL_INT, PZ_IN_TRACE_UNIT, "self"},
                                             {"counters", PZ_CELL_TABLE, .of = &counter_row});

pz_status pz_groups_put(pz_result *record, const pz_selection *selection, const pz_call_tree *tree,
                        pz_error *err)
{
    g_autoptr(GArray) groups = roll_up(tree);
    g_auto(pz_site_totals) sites = {0};
    if (groups->len && pz_catalog_counter_count(pz_trace_catalog(record->trace)))
        PZ_TRY(pz_trace_totals(record->trace, selection, &sites, NULL, err));
    pz_result *rows = pz_result_nest(record);
    for (guint i = 0; i < groups->len; i++) {
        const group_totals *group = &g_array_index(groups, group_totals, i);
        PZ_PUT(rows, group->name, group->count, group->total, group->self);
        if (group->count == 0)
            pz_result_label(rows, "-");
        put_counters(pz_result_nest(rows), &sites, group->name);
    }
    return PZ_OK;
}
