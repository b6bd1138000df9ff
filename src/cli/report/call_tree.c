/* SPDX-License-Identifier: MIT */
/* The report's call tree, and its totals by zone group. */
#include "cli/report/parts.h"

enum {
    INDENT_MAX = 20
};

/* Marks the zones that --zone chose, with their callers and all they call. */
static bool *choose_nodes(const pz_report *report)
{
    const pz_call_tree *tree = report->tree;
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

/* Unmarks all but the largest that fit the limit, and gives how many there were. */
static size_t keep_largest(const pz_report *report, bool *chosen)
{
    g_autoptr(GArray) order = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (size_t i = 0; i < report->tree->count; i++)
        if (chosen[i])
            g_array_append_val(order, i);
    g_array_sort_with_data(order, by_total, report->tree->nodes);
    for (size_t i = report->limit; i < order->len; i++)
        chosen[g_array_index(order, size_t, i)] = false;
    return order->len;
}

static void add_amounts(const pz_report *report, pz_table *table, uint64_t count, uint64_t total,
                        uint64_t self)
{
    pz_table_text(table, pz_format_count(count).text);
    pz_table_text(table, pz_format_amount(report->trace, (double)total).text);
    pz_table_text(table, count ? pz_format_amount(report->trace, (double)self).text : "-");
}

pz_status pz_report_call_tree(const pz_report *report, pz_error *err)
{
    (void)err;
    const pz_call_tree *tree = report->tree;
    if (report->json) {
        pz_call_tree_json(report->json, "call_tree", report->trace, tree, 0);
        return PZ_OK;
    }
    uint64_t all = 0;
    bool nests = false;
    for (size_t i = 0; i < tree->count; i++) {
        all += tree->nodes[i].depth == 0 ? tree->nodes[i].total : 0;
        nests |= tree->nodes[i].depth > 0;
    }
    if (!nests || report->zones->count == 0)
        return PZ_OK;

    g_autofree bool *chosen = choose_nodes(report);
    size_t path_count = keep_largest(report, chosen);
    g_autoptr(pz_table) table = pz_table_new("zone,>count,>total,>self,>share");
    for (size_t i = 0; i < tree->count; i++) {
        const pz_call_node *node = &tree->nodes[i];
        if (!chosen[i])
            continue;
        g_autofree char *label = pz_report_zone_label(report, node->site, pz_call_node_name(node));
        if (node->depth > INDENT_MAX)
            pz_table_cell(table, "%*u %s", 2 * INDENT_MAX + 1, node->depth, label);
        else
            pz_table_cell(table, "%*s%s", 2 * (int)node->depth, "", label);
        add_amounts(report, table, node->count, node->total, node->self);
        pz_table_cell(table, "%.1f%%", 100 * (double)node->total / (double)MAX(all, 1));
    }
    pz_print_heading("Call tree");
    pz_table_print(table);
    pz_cli_print_rest(path_count, report->limit);
    return PZ_OK;
}

static bool has_groups(const pz_catalog *catalog)
{
    for (uint32_t id = 1; id <= pz_catalog_site_count(catalog); id++)
        if (pz_catalog_site(catalog, id)->kind == PZ_KIND_ZONE &&
            *pz_catalog_site(catalog, id)->group)
            return true;
    return false;
}

pz_status pz_report_groups(const pz_report *report, pz_error *err)
{
    g_auto(pz_call_tree) by_site = {0};
    if (!report->by_site && has_groups(report->catalog))
        PZ_TRY(pz_call_tree_query(report->trace, &report->selection, true, &by_site, err));
    g_autoptr(GArray) groups = pz_call_tree_by_group(report->by_site ? report->tree : &by_site);
    if (report->json) {
        pz_rollups_json(report->json, "groups", report->trace, groups);
        return PZ_OK;
    }
    if (groups->len == 0)
        return PZ_OK;

    g_autoptr(pz_table) table = pz_table_new("group,>count,>total,>self");
    for (guint i = 0; i < MIN(groups->len, report->limit); i++) {
        const pz_rollup *group = &g_array_index(groups, pz_rollup, i);
        pz_table_text(table, group->name);
        add_amounts(report, table, group->count, group->total, group->self);
    }
    pz_print_heading("Zone groups");
    pz_table_print(table);
    pz_cli_print_rest(groups->len, report->limit);
    return PZ_OK;
}
