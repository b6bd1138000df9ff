/* SPDX-License-Identifier: MIT */
/*
 * A mergeable histogram of durations: exact below 128, then 64 buckets for each doubling, so
 * the middle of a bucket is within 0.8% of all that is in it. A zeroed one is empty.
 */
#ifndef PZ_STORE_SUMMARY_HISTOGRAM_H
#define PZ_STORE_SUMMARY_HISTOGRAM_H

#include <stdbool.h>
#include <stdint.h>

enum {
    PZ_OCTAVE_BITS = 6,
    PZ_OCTAVE_BUCKETS = 1 << PZ_OCTAVE_BITS,
    PZ_OCTAVES = 64 - PZ_OCTAVE_BITS,
    PZ_BUCKETS = PZ_OCTAVES * PZ_OCTAVE_BUCKETS,
    PZ_HISTOGRAM_FEW = 7
};

typedef struct pz_histogram {
    uint64_t **octaves; /* PZ_OCTAVES, each allocated when first used */
    /* Until there are more than a few samples, their buckets: most sites are rarely called. */
    uint16_t few[PZ_HISTOGRAM_FEW], few_count;
} pz_histogram;

static inline uint32_t pz_bucket_of(int64_t value)
{
    if (value < 2 * PZ_OCTAVE_BUCKETS)
        return (uint32_t)value;
    uint32_t shift = 63 - PZ_OCTAVE_BITS - __builtin_clzll((uint64_t)value);
    return (shift << PZ_OCTAVE_BITS) + (uint32_t)((uint64_t)value >> shift);
}

/** The least and the greatest value in a bucket. */
int64_t pz_bucket_low(uint32_t bucket);
int64_t pz_bucket_high(uint32_t bucket);

void pz_histogram_add_bucket(pz_histogram *histogram, uint32_t bucket, uint64_t count);

/** The counts of one octave, to add to. */
uint64_t *pz_histogram_octave(pz_histogram *histogram, uint32_t octave);

static inline void pz_histogram_add(pz_histogram *histogram, int64_t value)
{
    uint32_t bucket = pz_bucket_of(value);
    if (histogram->octaves && histogram->octaves[bucket >> PZ_OCTAVE_BITS])
        histogram->octaves[bucket >> PZ_OCTAVE_BITS][bucket % PZ_OCTAVE_BUCKETS]++;
    else
        pz_histogram_add_bucket(histogram, bucket, 1);
}

void pz_histogram_merge(pz_histogram *into, const pz_histogram *from);
void pz_histogram_clear(pz_histogram *histogram);

/** Finds the first bucket at or after `*bucket` that is not empty; gives its count, or 0. */
uint64_t pz_histogram_next(const pz_histogram *histogram, uint32_t *bucket);

#endif
