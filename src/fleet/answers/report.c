/* SPDX-License-Identifier: MIT */
/* The report on many processes, and the list of their labels. */
#include <string.h>

#include "fleet/answers/answers.h"
#include "fleet/answers/columns.h"

enum {
    VALUES_OF_A_LABEL_MAX = 1000
};

static const pz_row_type zone_row = PZ_ROW_TYPE(
    "FleetZone", {"name", PZ_CELL_TEXT, .title = "zone"}, PZ_BY_COLUMN,
    {"count", PZ_CELL_INT, PZ_IN_COUNT, "count"}, {"total_ns", PZ_CELL_INT, PZ_IN_NS, "total"},
    {"nested_ns", PZ_CELL_INT, PZ_IN_NS}, {"self_ns", PZ_CELL_INT, PZ_IN_NS, "self"},
    {"min_ns", PZ_CELL_INT, PZ_IN_NS, "min"}, {"p50_ns", PZ_CELL_INT, PZ_IN_NS, "p50"},
    {"p90_ns", PZ_CELL_INT, PZ_IN_NS}, {"p99_ns", PZ_CELL_INT, PZ_IN_NS, "p99"},
    {"p999_ns", PZ_CELL_INT, PZ_IN_NS}, {"max_ns", PZ_CELL_INT, PZ_IN_NS, "max"},
    PZ_PLACE_COLUMN("slowest"), {NULL, PZ_CELL_TEXT, .title = "slowest in", .nullable = true});

const pz_row_type pz_fleet_report_answer =
    PZ_ROW_TYPE("FleetReport", PZ_SCOPE_COLUMN, {"lost_events", PZ_CELL_INT},
                {"zones", PZ_CELL_TABLE, 0, "Zones", &zone_row});

static int by_key(const void *left, const void *right)
{
    const pz_group_key *a = *(pz_group_key **)left, *b = *(pz_group_key **)right;
    int order = strcmp(a->zone, b->zone);
    for (int i = 0; i < PZ_BY_MAX && !order; i++)
        order = g_strcmp0(a->values[i], b->values[i]);
    return order;
}

static void put_zone(pz_result *rows, const pz_question *question, const pz_group *group)
{
    const pz_totals *totals = &group->totals;
    g_autofree char *values = pz_values_text(question, group->key.values);
    PZ_PUT(rows, group->key.zone);
    if (*values)
        pz_result_label(rows, "%s %s", group->key.zone, values);
    pz_values_put(rows, question, group->key.values);
    PZ_PUT(rows, totals->count, pz_totals_time(totals), totals->total - pz_totals_time(totals),
           totals->self, totals->min);
    PZ_PUT(rows, pz_totals_quantile(totals, 0.5), pz_totals_quantile(totals, 0.9),
           pz_totals_quantile(totals, 0.99), pz_totals_quantile(totals, 0.999), totals->max);
    pz_place_put(rows, group->slowest_in, group->slowest_call);
    PZ_PUT(rows, group->slowest_in ? group->slowest_in->session : NULL);
}

pz_status pz_fleet_report(const GPtrArray *sources, const pz_question *question, const char *sort,
                          pz_result *answer, pz_error *err)
{
    g_autoptr(pz_survey) survey = NULL;
    PZ_TRY(pz_survey_take_checked(sources, question, &survey, err));
    GPtrArray *groups = survey->groups;
    g_ptr_array_sort(groups, by_key);

    /* Stand-in sites carry each group's name and place through the sort. */
    g_autofree pz_site_info *sites = g_new(pz_site_info, groups->len + 1);
    g_autofree pz_stats_row *order = g_new(pz_stats_row, groups->len + 1);
    for (guint i = 0; i < groups->len; i++) {
        const pz_group *group = groups->pdata[i];
        sites[i] = (pz_site_info){.id = i, .name = group->key.zone};
        order[i] = (pz_stats_row){&sites[i], group->totals};
    }
    if (g_str_has_prefix(sort, "counter:"))
        return pz_fail(err, PZ_ERR_ARGUMENT, "a report on many processes has no counters");
    PZ_TRY(
        pz_stats_sort(&(pz_stats){order, groups->len}, NULL, sort, strcmp(sort, "name") == 0, err));

    g_autofree char *scope = pz_scope_sentence(survey);
    pz_result_note(answer, "%s", scope);
    pz_scope_put(answer, survey, question);
    PZ_PUT(answer, survey->lost_events);
    pz_result *rows = pz_result_nest(answer);
    for (guint i = 0; i < groups->len; i++)
        put_zone(rows, question, groups->pdata[order[i].site->id]);
    if (groups->len == 0)
        pz_result_note(rows, "No call matches.");
    return PZ_OK;
}

static const pz_row_type value_row =
    PZ_ROW_TYPE("LabelValue", {"value", PZ_CELL_TEXT}, {"processes", PZ_CELL_INT});

static const pz_row_type label_row =
    PZ_ROW_TYPE("FleetLabel", {"name", PZ_CELL_TEXT}, {"value_count", PZ_CELL_INT},
                {"values", PZ_CELL_TABLE, .of = &value_row});

const pz_row_type pz_fleet_labels_answer =
    PZ_ROW_TYPE("FleetLabels", PZ_SCOPE_COLUMN, {"labels", PZ_CELL_TABLE, .of = &label_row});

static int by_text(const void *left, const void *right, G_GNUC_UNUSED void *context)
{
    return strcmp(left, right);
}

static gboolean put_value(void *value, void *processes, void *rows)
{
    PZ_PUT((pz_result *)rows, (char *)value, GPOINTER_TO_UINT(processes));
    return pz_result_count(rows) == VALUES_OF_A_LABEL_MAX;
}

static gboolean put_label(void *name, void *values, void *rows)
{
    PZ_PUT((pz_result *)rows, (char *)name, g_tree_nnodes(values));
    g_tree_foreach(values, put_value, pz_result_nest(rows));
    return false;
}

pz_status pz_fleet_labels(const GPtrArray *sources, const pz_question *question, pz_result *answer,
                          pz_error *err)
{
    pz_question listing = *question;
    listing.only_processes = true;
    g_autoptr(pz_survey) survey = NULL;
    PZ_TRY(pz_survey_take(sources, &listing, &survey, err));
    g_autoptr(GTree) names = g_tree_new_full(by_text, NULL, NULL, (GDestroyNotify)g_tree_unref);
    for (guint i = 0; i < survey->members->len; i++) {
        for (char **label = ((pz_member *)survey->members->pdata[i])->labels; *label; label += 2) {
            GTree *values = g_tree_lookup(names, label[0]);
            if (!values)
                g_tree_insert(names, label[0], values = g_tree_new_with_data(by_text, NULL));
            g_tree_insert(values, label[1],
                          GUINT_TO_POINTER(GPOINTER_TO_UINT(g_tree_lookup(values, label[1])) + 1));
        }
    }
    pz_scope_put(answer, survey, question);
    g_tree_foreach(names, put_label, pz_result_nest(answer));
    return PZ_OK;
}
