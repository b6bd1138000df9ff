/* SPDX-License-Identifier: MIT */
/*
 * A thread can be stalled every few hundred nanoseconds for milliseconds on end, as on a virtual
 * CPU with a busy sibling. So a measurement is the quickest of many short batches, and the figure
 * is the least of several measurements that lie far apart.
 */
#include "runtime/event_cost.h"

#include "runtime/recording.h"

enum {
    BATCHES = 32,
    BATCH_READS = 32,
    BATCH_READS_MAX = 1024,
    REFINEMENTS = 10
};

static uint32_t refinements_left;

/* Goes on until the clock moves, so that a coarse clock's steps do not round the result. */
static uint32_t read_batch(uint64_t *ticks)
{
    uint64_t now = *ticks;
    uint64_t before;
    uint32_t reads = 0;

    do {
        before = now;
        now = pz_ticks();
    } while (++reads < BATCH_READS || (now == before && reads < BATCH_READS_MAX));
    *ticks = now;
    return reads;
}

/* UINT32_MAX if the clock stood still. */
static uint32_t measure_ps(void)
{
    pz_clock_record first = pz_ticks_sample(pz_now.steady_ticks);
    uint64_t ticks = first.ticks;
    double least_ticks = UINT32_MAX;

    read_batch(&ticks);
    for (int batch = 0; batch < BATCHES; batch++) {
        uint64_t start = ticks;
        uint32_t reads = read_batch(&ticks);
        double each = (double)(ticks - start) / reads;
        if (each > 0 && each < least_ticks)
            least_ticks = each;
    }
    pz_clock_record last = pz_ticks_sample(pz_now.steady_ticks);
    if (last.ticks == first.ticks)
        return UINT32_MAX;
    double ps = least_ticks * 1000 * (double)(last.monotonic_ns - first.monotonic_ns) /
                (double)(last.ticks - first.ticks);
    return ps >= 1 && ps < UINT32_MAX ? (uint32_t)ps : UINT32_MAX;
}

static void keep_least(void)
{
    uint32_t *known_ps = &pz_now.buffer.header->event_cost_ps;
    uint32_t ps = measure_ps();

    if (ps != UINT32_MAX && (pz_peek(known_ps) == 0 || ps < pz_peek(known_ps)))
        pz_poke(known_ps, ps);
}

void pz_event_cost_measure(void)
{
    refinements_left = REFINEMENTS;
    keep_least();
}

void pz_event_cost_refine(void)
{
    if (refinements_left == 0)
        return;
    refinements_left--;
    keep_least();
}
