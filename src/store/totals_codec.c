/* SPDX-License-Identifier: MIT */
/* A node's statistics as two columns: the rows, and the counts of their histograms. */
#include <string.h>

#include "store/events.h"
#include "store/totals.h"

enum {
    ROWS,
    BUCKETS,
    COLUMN_COUNT
};

/* The mask of the octaves that follow, 64 counts each; or 0, and the bucket of each call. */
static void put_histogram(GByteArray *rows, GByteArray *buckets, const pz_histogram *histogram)
{
    uint64_t mask = 0;
    for (uint32_t octave = 0; histogram->octaves && octave < PZ_OCTAVES; octave++) {
        if (!histogram->octaves[octave])
            continue;
        mask |= UINT64_C(1) << octave;
        uint8_t bytes[PZ_OCTAVE_BUCKETS * PZ_VARINT_MAX_BYTES], *at = bytes;
        for (uint32_t i = 0; i < PZ_OCTAVE_BUCKETS; i++)
            at = pz_varint_put(at, histogram->octaves[octave][i]);
        g_byte_array_append(buckets, bytes, (guint)(at - bytes));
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
    for (uint32_t i = 0; i < table->count; i++) {
        put_row(rows, &table->rows[i]);
        put_histogram(rows, buckets, &table->rows[i].histogram);
    }
    pz_column columns[] = {pz_column_of(rows), {buckets->data, buckets->len, .is_noise = true}};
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
        row->counters[i].calls = pz_get_number(rows);
        row->counters[i].total = pz_get_number(rows);
        row->counters[i].estimated_calls = pz_get_number(rows);
        row->counters[i].self_calls = pz_get_number(rows);
        row->counters[i].self = pz_get_number(rows);
    }
}

static void add_octave(pz_input *buckets, uint64_t *restrict counts)
{
    /* Nearly every count is one byte, and this loop is most of a range query. */
    uint8_t bytes[PZ_OCTAVE_BUCKETS], any = 0x80;
    if (pz_input_left(buckets) >= sizeof bytes) {
        memcpy(bytes, buckets->at, sizeof bytes);
        any = 0;
        for (uint32_t i = 0; i < PZ_OCTAVE_BUCKETS; i++)
            any |= bytes[i];
    }
    if (any < 0x80) {
        for (uint32_t i = 0; i < PZ_OCTAVE_BUCKETS; i++)
            counts[i] += bytes[i];
        buckets->at += sizeof bytes;
        return;
    }
    for (uint32_t i = 0; i < PZ_OCTAVE_BUCKETS; i++)
        counts[i] += pz_get_number(buckets);
}

bool pz_site_totals_decode(const pz_columns *columns, bool with_histograms, pz_site_totals *table)
{
    pz_input rows = columns->column[ROWS], buckets = columns->column[BUCKETS];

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
            add_octave(&buckets, pz_histogram_octave(&into->histogram, __builtin_ctzll(mask)));
    }
    return !rows.failed && !buckets.failed;
}
