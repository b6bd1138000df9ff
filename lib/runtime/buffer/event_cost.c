/* SPDX-License-Identifier: MIT */
/*
 * A thread can be stalled every few hundred nanoseconds for milliseconds on end, as on a virtual
 * CPU with a busy sibling. So a measurement is the quickest of many short batches, and the figure
 * is the least of several measurements that lie far apart.
 */
#include "runtime/buffer/event_cost.h"

#include "runtime/recording.h"

enum {
    BATCHES = 32,
    BATCH_READS = 32,
    BATCH_READS_MAX = 1024,
    REFINEMENTS = 10
};

static struct {
    pz_clock_record origin; /* the longer the span, the truer the length of a tick */
    double least_ticks;     /* 0 until a batch has seen the clock move */
    uint32_t refinements_left;
} own;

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

static void measure(void)
{
    uint64_t ticks = pz_ticks();

    read_batch(&ticks); /* to start on a step of the clock */
    for (int batch = 0; batch < BATCHES; batch++) {
        uint64_t start = ticks;
        uint32_t reads = read_batch(&ticks);
        double each = (double)(ticks - start) / reads;
        if (ticks > start && (own.least_ticks == 0 || each < own.least_ticks))
            own.least_ticks = each;
    }
    pz_clock_record now = pz_ticks_sample(pz_now.steady_ticks);
    if (now.ticks <= own.origin.ticks)
        return;
    double ps = own.least_ticks * 1000 * (double)(now.monotonic_ns - own.origin.monotonic_ns) /
                (double)(now.ticks - own.origin.ticks);
    pz_poke(&pz_now.buffer.header->event_cost_ps, ps < UINT32_MAX ? (uint32_t)ps : UINT32_MAX);
}

void pz_event_cost_measure(void)
{
    own.origin = pz_ticks_sample(pz_now.steady_ticks);
    own.least_ticks = 0;
    own.refinements_left = REFINEMENTS;
    measure();
}

void pz_event_cost_refine(void)
{
    if (own.refinements_left == 0)
        return;
    own.refinements_left--;
    measure();
}
