/* SPDX-License-Identifier: MIT */
/* The orders in which statistics can be listed. */
#include <math.h>
#include <string.h>

#include "query/calls/field.h"
#include "query/stats.h"

static const char *const keys[] = {"name", "count", "incomplete", "total", "self",
                                   "min",  "p50",   "p99",        "max"};

enum {
    NAME,
    COUNT,
    INCOMPLETE,
    TOTAL,
    SELF,
    MIN_TIME,
    P50,
    P99,
    MAX_TIME,
    COUNTER
};

typedef struct order {
    int key;
    pz_call_field counter;
    int sign;
} order;

static double counter_figure(const pz_totals *totals, const pz_call_field *field)
{
    pz_counter_totals own = pz_totals_counter(totals, field->slot);
    pz_counter_totals cycles = pz_totals_counter(totals, field->cycles_slot);
    if (!own.calls || own.is_nested_unknown)
        return NAN;
    if (field->kind != PZ_BY_IPC)
        return (double)pz_counter_count(&own) / (double)own.calls;
    return own.calls == cycles.calls
               ? (double)pz_counter_count(&own) / (double)pz_counter_count(&cycles)
               : NAN;
}

static double figure(const pz_totals *totals, const order *by)
{
    if (by->key == COUNT || by->key == INCOMPLETE)
        return (double)(by->key == COUNT ? totals->count : totals->incomplete);
    if (totals->count == 0)
        return NAN;
    if (by->key == P50 || by->key == P99)
        return (double)pz_totals_quantile(totals, by->key == P50 ? 0.5 : 0.99);
    if (by->key == MIN_TIME || by->key == MAX_TIME)
        return (double)(by->key == MIN_TIME ? totals->min : totals->max);
    if (by->key == COUNTER)
        return counter_figure(totals, &by->counter);
    return (double)(by->key == SELF ? totals->self : pz_totals_time(totals));
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const pz_stats_row *x = left, *y = right;
    const order *by = context;
    if (by->key == NAME)
        return by->sign > 0 ? strcmp(x->site->name, y->site->name)
                            : strcmp(y->site->name, x->site->name);
    double a = figure(&x->totals, by), b = figure(&y->totals, by);
    return isnan(a) || isnan(b) ? !!isnan(a) - !!isnan(b) : by->sign * ((a > b) - (a < b));
}

pz_status pz_stats_sort(pz_stats *stats, const pz_catalog *catalog, const char *key, bool ascending,
                        pz_error *err)
{
    order by = {.sign = ascending ? 1 : -1};
    while (by.key < COUNTER && strcmp(keys[by.key], key) != 0)
        by.key++;
    if (by.key == COUNTER && !g_str_has_prefix(key, "counter:"))
        return pz_fail(err, PZ_ERR_ARGUMENT, "statistics cannot be sorted by '%.100s'", key);
    if (by.key == COUNTER)
        PZ_TRY(pz_call_field_parse(catalog, key, &by.counter, err));
    g_qsort_with_data(stats->rows, (gint)stats->count, sizeof *stats->rows, compare_rows, &by);
    return PZ_OK;
}
