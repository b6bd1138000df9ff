/* SPDX-License-Identifier: MIT */
/* From totals by site to rows by name. */
#include "query/stats.h"

#include <stdlib.h>
#include <string.h>

#include "query/calls/split.h"
#include "query/wording.h"
#include "store/read/recursion.h"

enum {
    VALUE_CHARACTERS = 60
};

static int by_total(const void *a, const void *b)
{
    const pz_stats_row *x = a, *y = b;
    uint64_t first = pz_totals_time(&x->totals), second = pz_totals_time(&y->totals);
    if (first != second)
        return first < second ? 1 : -1;
    int order = strcmp(x->site->name, y->site->name);
    return order ? order : (x->site->id > y->site->id) - (x->site->id < y->site->id);
}

pz_status pz_stats_query(pz_trace *trace, const pz_selection *selection, bool by_site,
                         pz_stats *out, pz_error *err)
{
    if (selection->where) {
        pz_selection any = *selection;
        any.where = NULL;
        PZ_TRY(pz_stats_query(trace, &any, by_site, out, err));
        PZ_TRY(pz_stats_narrow(trace, selection, by_site, out, err));
        qsort(out->rows, out->count, sizeof *out->rows, by_total);
        return PZ_OK;
    }
    g_auto(pz_site_totals) table = {0};
    *out = (pz_stats){0};
    PZ_TRY(pz_trace_totals(trace, selection, &table, &out->coverage, err));

    const pz_catalog *catalog = pz_trace_catalog(trace);
    g_autoptr(GHashTable) first_of_name = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree uint32_t *families = g_new0(uint32_t, table.count + 1);
    for (uint32_t i = 0; i < table.count; i++) {
        char *name = (char *)pz_catalog_site(catalog, table.rows[i].site)->name;
        if (by_site || !g_hash_table_contains(first_of_name, name))
            g_hash_table_insert(first_of_name, name, GUINT_TO_POINTER(i + 1));
        families[i] = GPOINTER_TO_UINT(g_hash_table_lookup(first_of_name, name));
    }
    PZ_TRY(pz_trace_find_recursion(trace, selection, &out->coverage, families, &table, err));

    g_autofree size_t *places = g_new0(size_t, table.count + 1);
    out->rows = g_new(pz_stats_row, table.count + 1);
    for (uint32_t i = 0; i < table.count; i++) {
        const pz_site_info *site = pz_catalog_site(catalog, table.rows[i].site);
        if (families[i] != i + 1) {
            pz_stats_row *row = &out->rows[places[families[i] - 1]];
            pz_totals_merge(&row->totals, &table.rows[i]);
            row->site = site->id < row->site->id ? site : row->site;
            continue;
        }
        places[i] = out->count;
        out->rows[out->count++] = (pz_stats_row){site, table.rows[i]};
        table.rows[i] = (pz_totals){.site = table.rows[i].site};
    }
    qsort(out->rows, out->count, sizeof *out->rows, by_total);
    return PZ_OK;
}

void pz_stats_clear(pz_stats *stats)
{
    for (size_t i = 0; i < stats->count; i++) {
        pz_totals_clear(&stats->rows[i].totals);
        g_free(stats->rows[i].by);
    }
    g_free(stats->rows);
    *stats = (pz_stats){0};
}

char *pz_coverage_sentence(const pz_trace *trace, const pz_coverage *coverage)
{
    const pz_trace_info *info = pz_trace_describe(trace);
    if (!coverage->widened)
        return NULL;
    return g_strdup_printf(
        coverage->is_ragged ? "Only summaries are left of that time, so besides the range asked "
                              "for this counts some calls from as far as %s and %s."
                            : "Only summaries are left of that time, so this covers %s to %s.",
        pz_format_in_unit(info->unit, (double)MAX(coverage->from, 0)).text,
        pz_format_in_unit(info->unit, (double)MIN(coverage->to, info->end)).text);
}

const pz_row_type pz_coverage_row =
    PZ_ROW_TYPE("Coverage", {"from", PZ_CELL_ID, PZ_IN_TRACE_UNIT},
                {"to", PZ_CELL_ID, PZ_IN_TRACE_UNIT}, {"widened", PZ_CELL_BOOL});

void pz_coverage_put(pz_result *record, const pz_coverage *coverage)
{
    int64_t end = pz_trace_describe(record->trace)->end;
    PZ_PUT(pz_result_nest(record), coverage->from == INT64_MIN ? 0 : coverage->from,
           coverage->to == INT64_MAX ? end + 1 : coverage->to, coverage->widened);
}

const pz_stats_row *pz_stats_find(const pz_stats *stats, const char *name)
{
    for (size_t i = 0; i < stats->count; i++)
        if (strcmp(stats->rows[i].site->name, name) == 0)
            return &stats->rows[i];
    return NULL;
}

static void put_if(pz_json *json, const char *key, bool known, int64_t value)
{
    if (known)
        pz_json_int(json, key, value);
    else
        pz_json_null(json, key);
}

void pz_json_amount(pz_json *json, const pz_trace *trace, const char *stem, bool known,
                    int64_t amount)
{
    bool is_time = pz_trace_describe(trace)->unit == PZ_UNIT_NANOSECONDS;
    char key[64];
    g_snprintf(key, sizeof key, "%s_ns", stem);
    put_if(json, key, known && is_time, amount);
    if (!is_time) {
        g_snprintf(key, sizeof key, "%s_instructions", stem);
        put_if(json, key, known, amount);
    }
}

const pz_row_type pz_counter_totals_row = PZ_ROW_TYPE(
    "CounterTotals", {"name", PZ_CELL_TEXT, .title = "event"},
    {"calls", PZ_CELL_INT, PZ_IN_COUNT, "calls"}, {"estimated_calls", PZ_CELL_INT},
    {"self_calls", PZ_CELL_INT}, {"total", PZ_CELL_INT, PZ_IN_COUNT, "total", .nullable = true},
    {"self", PZ_CELL_INT, PZ_IN_COUNT, "self", .nullable = true},
    {NULL, PZ_CELL_REAL, PZ_IN_COUNT, "per call", .nullable = true});

void pz_counter_totals_put(pz_result *rows, const pz_totals *totals)
{
    const pz_catalog *catalog = pz_trace_catalog(rows->trace);
    pz_result *out = pz_result_nest(rows);
    for (uint32_t slot = 0; slot < pz_catalog_counter_count(catalog); slot++) {
        pz_counter_totals counter = pz_totals_counter(totals, slot);
        bool estimated = counter.estimated_calls, has_self = counter.self_calls == counter.calls;
        PZ_PUT(out, pz_catalog_counter(catalog, slot + 1)->name, counter.calls)->hides_row =
            !counter.calls;
        if (counter.calls < totals->count)
            pz_result_label(out, "%s of %s", pz_format_count(counter.calls).text,
                            pz_format_count(totals->count).text);
        PZ_PUT(out, counter.estimated_calls, counter.self_calls,
               PZ_KNOWN(counter.calls && !counter.is_nested_unknown, pz_counter_count(&counter)))
            ->is_estimate = estimated;
        PZ_PUT(out, PZ_KNOWN(counter.self_calls, counter.self))->is_estimate =
            estimated && has_self;
        if (!has_self)
            pz_result_label(out, "-");
        PZ_PUT(out, PZ_KNOWN(counter.calls, (double)counter.total / (double)counter.calls))
            ->is_estimate = estimated;
    }
}

void pz_site_put_name(pz_result *rows, const pz_site_info *site, const char *name, bool by_site)
{
    PZ_PUT(rows, name);
    g_autofree char *file = by_site && *site->file ? g_path_get_basename(site->file) : NULL;
    if (file)
        pz_result_label(rows, "%s (%s:%u)", name, file, site->line);
    else if (!site->id && !*name)
        pz_result_label(rows, "(unknown)");
}

void pz_stats_put_name(pz_result *rows, const pz_stats_row *row, bool by_site)
{
    pz_site_put_name(rows, row->site, row->site->name, by_site);
    if (!row->by || !*row->by->label)
        return;
    const char *label = pz_result_last(rows)->label;
    g_autofree char *name = g_strdup(label ? label : row->site->name);
    g_autofree char *value = pz_shorten(row->by->label, VALUE_CHARACTERS);
    pz_result_label(rows, "%s %s", name, value);
}

void pz_stats_put(pz_result *rows, const pz_stats_row *row, bool by_site)
{
    const pz_totals *totals = &row->totals;
    const pz_site_info *site = row->site;
    uint64_t count = totals->count, time = pz_totals_time(totals);
    pz_stats_put_name(rows, row, by_site);
    PZ_PUT(rows, site->id, site->function, site->file, site->line, site->group, count,
           totals->incomplete);
    const uint64_t sums[] = {time, totals->total - time, totals->self};
    for (size_t i = 0; i < G_N_ELEMENTS(sums); i++) {
        PZ_PUT(rows, sums[i]);
        if (count == 0)
            pz_result_label(rows, "-");
    }
    PZ_PUT(rows, PZ_KNOWN(count, totals->min), PZ_KNOWN(count, pz_totals_quantile(totals, 0.5)),
           PZ_KNOWN(count, pz_totals_quantile(totals, 0.99)), PZ_KNOWN(count, totals->max));
    pz_counter_totals_put(rows, totals);
}
