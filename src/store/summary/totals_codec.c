/* SPDX-License-Identifier: MIT */
/* A node's statistics as columns: the rows, and the counts of their histograms. */
#include <string.h>

#include "store/format/events.h"
#include "store/summary/totals.h"

enum {
    ROWS,
    BUCKETS, /* most counts are 0 or 1, so they take half a byte: i is low, i + PAIRS high */
    EXCESS,  /* what more there is, for each half byte that is full */
    COLUMN_COUNT,
    PAIRS = PZ_OCTAVE_BUCKETS / 2,
    FULL = 15
};

static void put_octave(GByteArray *buckets, GByteArray *excess, const uint64_t *counts)
{
    uint8_t pairs[PAIRS], more[PZ_OCTAVE_BUCKETS * PZ_VARINT_MAX_BYTES], *end = more;
    for (size_t i = 0; i < PAIRS; i++) {
        uint64_t low = counts[i], high = counts[i + PAIRS];
        pairs[i] = (uint8_t)(MIN(low, FULL) | MIN(high, FULL) << 4);
        if (low >= FULL)
            end = pz_varint_put(end, low - FULL);
        if (high >= FULL)
            end = pz_varint_put(end, high - FULL);
    }
    g_byte_array_append(buckets, pairs, PAIRS);
    if (end > more)
        g_byte_array_append(excess, more, (guint)(end - more));
}

/* The mask of the octaves that follow; or 0, and the bucket of each call. */
static void put_histogram(GByteArray *rows, GByteArray *buckets, GByteArray *excess,
                          const pz_histogram *histogram)
{
    uint64_t mask = 0;
    for (uint32_t octave = 0; histogram->octaves && octave < PZ_OCTAVES; octave++) {
        if (histogram->octaves[octave]) {
            mask |= UINT64_C(1) << octave;
            put_octave(buckets, excess, histogram->octaves[octave]);
        }
    }
    pz_put_number(rows, mask);
    for (uint32_t i = 0; i < histogram->few_count; i++)
        pz_put_number(rows, histogram->few[i]);
}

static void put_row(GByteArray *rows, const pz_totals *row)
{
    pz_put_number(rows, row->site);
    pz_put_number(rows, row->count);
    pz_put_number(rows, row->incomplete);
    pz_put_number(rows, row->total);
    pz_put_number(rows, row->self);
    pz_put_number(rows, row->count ? (uint64_t)row->min : 0);
    pz_put_number(rows, (uint64_t)row->max);
    pz_put_number(rows, row->value_count);
    if (row->value_count) {
        pz_put_real(rows, row->value_sum);
        pz_put_real(rows, row->value_min);
        pz_put_real(rows, row->value_max);
    }
    pz_put_number(rows, row->counter_count);
    for (uint32_t i = 0; i < row->counter_count; i++) {
        pz_put_number(rows, row->counters[i].calls);
        pz_put_number(rows, row->counters[i].total);
        pz_put_number(rows, row->counters[i].estimated_calls);
        pz_put_number(rows, row->counters[i].self_calls);
        pz_put_number(rows, row->counters[i].self);
    }
}

void pz_site_totals_encode(const pz_site_totals *table, pz_packer *packer, GByteArray *out)
{
    g_autoptr(GByteArray) rows = g_byte_array_new();
    g_autoptr(GByteArray) buckets = g_byte_array_new();
    g_autoptr(GByteArray) excess = g_byte_array_new();
    for (uint32_t i = 0; i < table->count; i++) {
        put_row(rows, &table->rows[i]);
        put_histogram(rows, buckets, excess, &table->rows[i].histogram);
    }
    pz_column columns[] = {pz_column_of(rows),
                           {buckets->data, buckets->len, .is_noise = true},
                           {excess->data, excess->len, .is_noise = true}};
    pz_pack(packer, columns, COLUMN_COUNT, out);
}

static void get_row(pz_input *rows, pz_totals *row)
{
    row->site = (uint32_t)pz_get_at_most(rows, PZ_SITES_MAX);
    row->count = pz_get_number(rows);
    row->incomplete = pz_get_number(rows);
    row->total = pz_get_number(rows);
    row->self = pz_get_number(rows);
    row->min = pz_get_duration(rows);
    row->max = pz_get_duration(rows);
    row->value_count = pz_get_number(rows);
    if (row->value_count) {
        row->value_sum = pz_get_real(rows);
        row->value_min = pz_get_real(rows);
        row->value_max = pz_get_real(rows);
    }
    row->counter_count = (uint32_t)pz_get_at_most(rows, PZ_TRACE_COUNTERS_MAX);
    for (uint32_t i = 0; i < row->counter_count; i++) {
        row->counters[i] = (pz_counter_totals){.calls = pz_get_number(rows)};
        row->counters[i].total = pz_get_number(rows);
        row->counters[i].estimated_calls = pz_get_number(rows);
        row->counters[i].self_calls = pz_get_number(rows);
        row->counters[i].self = pz_get_number(rows);
    }
}

static void add_octave(pz_input *buckets, pz_input *excess, uint64_t *restrict counts)
{
    uint8_t pairs[PAIRS], any_full = 0;
    pz_input stored = pz_get_bytes(buckets, PAIRS);
    if (stored.failed)
        return;
    memcpy(pairs, stored.at, PAIRS);
    for (size_t i = 0; i < PAIRS; i++) {
        counts[i] += pairs[i] & FULL;
        counts[i + PAIRS] += pairs[i] >> 4;
        any_full |= ((pairs[i] & FULL) == FULL) | (pairs[i] >= FULL << 4);
    }
    for (size_t i = 0; any_full && i < PAIRS; i++) {
        if ((pairs[i] & FULL) == FULL)
            counts[i] += pz_get_number(excess);
        if (pairs[i] >> 4 == FULL)
            counts[i + PAIRS] += pz_get_number(excess);
    }
}

bool pz_site_totals_decode(const pz_columns *columns, bool with_histograms, pz_site_totals *table)
{
    pz_input rows = columns->column[ROWS], buckets = columns->column[BUCKETS];
    pz_input excess = columns->column[EXCESS];

    while (pz_input_left(&rows)) {
        pz_counter_totals counters[PZ_TRACE_COUNTERS_MAX];
        pz_totals row = {.counters = counters};
        get_row(&rows, &row);
        uint64_t mask = pz_get_at_most(&rows, (UINT64_C(1) << PZ_OCTAVES) - 1);
        if (rows.failed || (mask == 0 && row.count > PZ_HISTOGRAM_FEW))
            return false;
        while (mask == 0 && row.histogram.few_count < row.count)
            row.histogram.few[row.histogram.few_count++] =
                (uint16_t)pz_get_at_most(&rows, PZ_BUCKETS - 1);

        pz_totals *into = pz_site_totals_row(table, row.site);
        pz_totals_merge(into, &row);
        for (; with_histograms && mask && !buckets.failed; mask &= mask - 1)
            add_octave(&buckets, &excess,
                       pz_histogram_octave(&into->histogram, __builtin_ctzll(mask)));
    }
    return !rows.failed && !buckets.failed && !excess.failed;
}
