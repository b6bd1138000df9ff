/* SPDX-License-Identifier: MIT */
/* Adding statistics up, and reading quantiles from them. */
#include "store/summary/totals.h"

#include <math.h>
#include <string.h>

void pz_totals_reserve_counters(pz_totals *totals, uint32_t count)
{
    if (count <= totals->counter_count)
        return;
    totals->counters = g_renew(pz_counter_totals, totals->counters, count);
    memset(totals->counters + totals->counter_count, 0,
           (count - totals->counter_count) * sizeof *totals->counters);
    totals->counter_count = count;
}

void pz_totals_merge(pz_totals *into, const pz_totals *from)
{
    if (from->count) {
        into->min = into->count ? MIN(into->min, from->min) : from->min;
        into->max = into->count ? MAX(into->max, from->max) : from->max;
    }
    if (from->value_count) {
        into->value_min =
            into->value_count ? MIN(into->value_min, from->value_min) : from->value_min;
        into->value_max =
            into->value_count ? MAX(into->value_max, from->value_max) : from->value_max;
    }
    into->count += from->count;
    into->incomplete += from->incomplete;
    into->total += from->total;
    into->self += from->self;
    into->nested += from->nested;
    into->is_nested_estimated |= from->is_nested_estimated;
    into->value_count += from->value_count;
    into->value_sum += from->value_sum;
    pz_histogram_merge(&into->histogram, &from->histogram);

    pz_totals_reserve_counters(into, from->counter_count);
    for (uint32_t i = 0; i < from->counter_count; i++) {
        into->counters[i].calls += from->counters[i].calls;
        into->counters[i].total += from->counters[i].total;
        into->counters[i].estimated_calls += from->counters[i].estimated_calls;
        into->counters[i].self_calls += from->counters[i].self_calls;
        into->counters[i].self += from->counters[i].self;
        into->counters[i].nested += from->counters[i].nested;
        into->counters[i].is_nested_unknown |= from->counters[i].is_nested_unknown;
    }
}

void pz_totals_clear(pz_totals *totals)
{
    pz_histogram_clear(&totals->histogram);
    g_free(totals->counters);
    *totals = (pz_totals){0};
}

int64_t pz_totals_quantile(const pz_totals *totals, double fraction)
{
    if (totals->count == 0)
        return 0;
    /* A hair less, because 0.99 * 100 is a little over 99 in binary. */
    double rank = ceil(fraction * (double)totals->count * (1 - 1e-15));
    if (rank <= 1)
        return totals->min;

    uint64_t seen = 0, count;
    for (uint32_t bucket = 0;
         rank < (double)totals->count && (count = pz_histogram_next(&totals->histogram, &bucket));
         bucket++) {
        seen += count;
        if ((double)seen >= rank) {
            int64_t low = MAX(pz_bucket_low(bucket), totals->min);
            return low + (MIN(pz_bucket_high(bucket), totals->max) - low) / 2;
        }
    }
    return totals->max;
}

uint64_t pz_totals_count_over(const pz_totals *totals, int64_t duration)
{
    if (totals->count == 0 || duration >= totals->max)
        return 0;
    if (duration < totals->min)
        return totals->count;

    uint32_t bucket = pz_bucket_of(duration);
    int64_t low = pz_bucket_low(bucket);
    bucket += duration >= low + (pz_bucket_high(bucket) - low) / 2;
    uint64_t over = 0;
    for (uint64_t count; (count = pz_histogram_next(&totals->histogram, &bucket)); bucket++)
        over += count;
    return CLAMP(over, 1, totals->count - 1);
}

pz_totals *pz_site_totals_add(pz_site_totals *table, uint32_t site)
{
    if (site >= table->site_capacity) {
        uint32_t capacity = 1u << g_bit_storage(site | 63);
        uint32_t *row_of_site = g_new0(uint32_t, capacity);
        for (uint32_t i = 0; i < table->count; i++)
            row_of_site[table->rows[i].site] = i + 1;
        g_free(table->row_of_site);
        table->row_of_site = row_of_site;
        table->site_capacity = capacity;
    }
    if (table->count == table->capacity) {
        table->capacity = MAX(2 * table->capacity, 16);
        table->rows = g_renew(pz_totals, table->rows, table->capacity);
    }
    pz_totals *row = &table->rows[table->count++];
    table->row_of_site[site] = table->count;
    *row = (pz_totals){.site = site, .min = INT64_MAX};
    return row;
}

void pz_site_totals_reset(pz_site_totals *table)
{
    for (uint32_t i = 0; i < table->count; i++) {
        table->row_of_site[table->rows[i].site] = 0;
        pz_totals_clear(&table->rows[i]);
    }
    table->count = 0;
}

void pz_site_totals_clear(pz_site_totals *table)
{
    pz_site_totals_reset(table);
    g_free(table->rows);
    g_free(table->row_of_site);
    *table = (pz_site_totals){0};
}
