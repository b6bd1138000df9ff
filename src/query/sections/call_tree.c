/* SPDX-License-Identifier: MIT */
/* The report's call tree, and its totals by zone group. */
#include "query/calls/tree.h"
#include "query/sections/sections.h"

enum {
    INDENT_MAX = 20
};

/* Marks the zones that --zone chose, with their callers and all they call. */
static bool *choose_nodes(const pz_report *report, const pz_call_tree *tree)
{
    bool *chosen = g_new0(bool, tree->count + 1);
    for (size_t i = 0; i < tree->count; i++)
        chosen[i] = (tree->nodes[i].parent >= 0 && chosen[tree->nodes[i].parent]) ||
                    pz_report_shows_zone(report, tree->nodes[i].site->name);
    for (size_t i = tree->count; i-- > 0;)
        if (chosen[i] && tree->nodes[i].parent >= 0)
            chosen[tree->nodes[i].parent] = true;
    return chosen;
}

/* Callers come before what they call, so any start of this order is a whole tree. */
static int by_total(const void *a, const void *b, void *nodes)
{
    size_t x = *(const size_t *)a, y = *(const size_t *)b;
    uint64_t first = ((pz_call_node *)nodes)[x].total, second = ((pz_call_node *)nodes)[y].total;
    return first != second ? (first < second ? 1 : -1) : (x > y) - (x < y);
}

/* Unmarks all but the largest that fit the limit, and gives how many it unmarked. */
static size_t keep_largest(const pz_call_tree *tree, size_t limit, bool *chosen)
{
    g_autoptr(GArray) order = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (size_t i = 0; i < tree->count; i++)
        if (chosen[i])
            g_array_append_val(order, i);
    g_array_sort_with_data(order, by_total, tree->nodes);
    for (size_t i = limit; i < order->len; i++)
        chosen[g_array_index(order, size_t, i)] = false;
    return order->len - MIN(limit, order->len);
}

/* Indents the chosen rows and hides the rest. A flat tree would only repeat the table of zones. */
static void lay_out(const pz_report *report, const pz_call_tree *tree, pz_result *rows)
{
    bool nests = false;
    for (size_t i = 0; i < tree->count && report->zones->count; i++)
        nests |= tree->nodes[i].depth > 0;
    g_autofree bool *chosen = choose_nodes(report, tree);
    rows->rows_cut = nests ? keep_largest(tree, report->limit, chosen) : 0;
    for (size_t i = 0; i < tree->count; i++) {
        pz_cell *name = pz_result_row(rows, i);
        name->hides_row = !nests || !chosen[i];
        if (name->hides_row)
            continue;
        g_autofree char *earlier = (char *)name->label;
        const char *text = earlier ? earlier : name->text;
        uint32_t depth = tree->nodes[i].depth;
        name->label = depth > INDENT_MAX
                          ? g_strdup_printf("%*u %s", 2 * INDENT_MAX + 1, depth, text)
                          : g_strdup_printf("%*s%s", 2 * (int)depth, "", text);
    }
}

static bool has_groups(const pz_catalog *catalog)
{
    for (uint32_t id = 1; id <= pz_catalog_site_count(catalog); id++)
        if (pz_catalog_site(catalog, id)->kind == PZ_KIND_ZONE &&
            *pz_catalog_site(catalog, id)->group)
            return true;
    return false;
}

static pz_status query(const pz_report *report, pz_result *out, pz_error *err)
{
    g_auto(pz_call_tree) tree = {0}, by_site = {0};
    PZ_TRY(pz_call_tree_query(report->trace, &report->selection, report->by_site, &tree, err));
    pz_result *rows = pz_call_tree_put(out, &tree, 0, report->by_site);
    if (report->limit)
        lay_out(report, &tree, rows);
    if (!report->by_site && has_groups(report->catalog))
        PZ_TRY(pz_call_tree_query(report->trace, &report->selection, true, &by_site, err));
    return pz_groups_put(out, &report->selection, report->by_site ? &tree : &by_site, err);
}

const pz_section pz_call_tree_section = {
    PZ_ROW_TYPE("CallTreeSection", {"call_tree", PZ_CELL_TABLE, 0, "Call tree", &pz_call_node_row},
                {"groups", PZ_CELL_TABLE, 0, "Zone groups", &pz_group_row}),
    query, .needs_whole_report = true};
