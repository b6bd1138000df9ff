/* SPDX-License-Identifier: MIT */
/* Sparse storage for the histogram. */
#include "store/summary/histogram.h"

#include <glib.h>

static uint32_t shift_of(uint32_t bucket)
{
    return MAX(bucket >> PZ_OCTAVE_BITS, 1) - 1;
}

int64_t pz_bucket_low(uint32_t bucket)
{
    uint32_t shift = shift_of(bucket);
    return (int64_t)(bucket - (shift << PZ_OCTAVE_BITS)) << shift;
}

int64_t pz_bucket_high(uint32_t bucket)
{
    return pz_bucket_low(bucket) + ((INT64_C(1) << shift_of(bucket)) - 1);
}

static uint64_t *octave_of(uint64_t **octaves, uint32_t octave)
{
    if (!octaves[octave])
        octaves[octave] = g_new0(uint64_t, PZ_OCTAVE_BUCKETS);
    return octaves[octave];
}

uint64_t *pz_histogram_octave(pz_histogram *histogram, uint32_t octave)
{
    if (!histogram->octaves) {
        histogram->octaves = g_new0(uint64_t *, PZ_OCTAVES);
        while (histogram->few_count) {
            uint32_t bucket = histogram->few[--histogram->few_count];
            octave_of(histogram->octaves, bucket >> PZ_OCTAVE_BITS)[bucket % PZ_OCTAVE_BUCKETS]++;
        }
    }
    return octave_of(histogram->octaves, octave);
}

void pz_histogram_add_bucket(pz_histogram *histogram, uint32_t bucket, uint64_t count)
{
    if (histogram->octaves || count > (uint64_t)(PZ_HISTOGRAM_FEW - histogram->few_count)) {
        pz_histogram_octave(histogram, bucket >> PZ_OCTAVE_BITS)[bucket % PZ_OCTAVE_BUCKETS] +=
            count;
        return;
    }
    for (; count > 0; count--)
        histogram->few[histogram->few_count++] = (uint16_t)bucket;
}

void pz_histogram_merge(pz_histogram *into, const pz_histogram *from)
{
    for (uint32_t i = 0; i < from->few_count; i++)
        pz_histogram_add_bucket(into, from->few[i], 1);
    for (uint32_t octave = 0; from->octaves && octave < PZ_OCTAVES; octave++) {
        if (!from->octaves[octave])
            continue;
        uint64_t *counts = pz_histogram_octave(into, octave);
        for (uint32_t i = 0; i < PZ_OCTAVE_BUCKETS; i++)
            counts[i] += from->octaves[octave][i];
    }
}

void pz_histogram_clear(pz_histogram *histogram)
{
    for (uint32_t octave = 0; histogram->octaves && octave < PZ_OCTAVES; octave++)
        if (histogram->octaves[octave])
            g_free(histogram->octaves[octave]);
    g_free(histogram->octaves);
    *histogram = (pz_histogram){0};
}

static uint64_t next_of_few(const pz_histogram *histogram, uint32_t *bucket)
{
    uint32_t least = PZ_BUCKETS;
    uint64_t count = 0;
    for (uint32_t i = 0; i < histogram->few_count; i++) {
        if (histogram->few[i] < *bucket || histogram->few[i] > least)
            continue;
        count = histogram->few[i] == least ? count + 1 : 1;
        least = histogram->few[i];
    }
    *bucket = least;
    return count;
}

uint64_t pz_histogram_next(const pz_histogram *histogram, uint32_t *bucket)
{
    if (!histogram->octaves)
        return next_of_few(histogram, bucket);
    for (; *bucket < PZ_BUCKETS; ++*bucket) {
        const uint64_t *counts = histogram->octaves[*bucket >> PZ_OCTAVE_BITS];
        if (!counts)
            *bucket |= PZ_OCTAVE_BUCKETS - 1;
        else if (counts[*bucket % PZ_OCTAVE_BUCKETS])
            return counts[*bucket % PZ_OCTAVE_BUCKETS];
    }
    return 0;
}
