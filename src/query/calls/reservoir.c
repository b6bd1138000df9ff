/* SPDX-License-Identifier: MIT */
/* Reservoir sampling. */
#include "query/calls/reservoir.h"

#include "store/span.h"

void pz_reservoir_offer(pz_reservoir *sample, const pz_span *span)
{
    GPtrArray *spans = sample->spans;
    sample->offered++;
    if (spans->len < sample->max_count && sample->bytes < sample->max_bytes) {
        sample->bytes += pz_span_copy_bytes(span);
        g_ptr_array_add(spans, pz_span_copy(span));
        return;
    }
    uint64_t place = (uint64_t)(g_rand_double(sample->random) * (double)sample->offered);
    if (place < spans->len) {
        g_free(spans->pdata[place]);
        spans->pdata[place] = pz_span_copy(span);
    }
}
