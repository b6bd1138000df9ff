/* SPDX-License-Identifier: MIT */
/* Clock samples, and the lines between them. */
#include "ingest/clock.h"

#include <glib.h>
#include <math.h>
#include <string.h>

int64_t pz_clock_from_monotonic(const pz_clock *clock, uint64_t monotonic_ns)
{
    if (monotonic_ns <= clock->origin_ns)
        return 0;
    uint64_t since = monotonic_ns - clock->origin_ns;
    return since < (uint64_t)PZ_TIME_MAX ? (int64_t)since : PZ_TIME_MAX;
}

/* Forgets the sample whose neighbours are closest for their age: events are mostly recent. */
static void thin(pz_clock *clock)
{
    const pz_clock_sample *samples = clock->samples;
    uint64_t now = samples[clock->count - 1].ticks;
    uint32_t dropped = 1;
    double least = 2;
    for (uint32_t i = 1; i + 1 < clock->count; i++) {
        double share = (double)(samples[i + 1].ticks - samples[i - 1].ticks) /
                       (double)(now - samples[i - 1].ticks);
        if (share < least) {
            least = share;
            dropped = i;
        }
    }
    clock->count--;
    memmove(&clock->samples[dropped], &samples[dropped + 1],
            (clock->count - dropped) * sizeof *samples);
}

/* Whether `sample` is far from where the rate so far puts it. If so, it is moved there. */
static bool mend_jump(pz_clock *clock, pz_clock_sample *sample)
{
    const double least_jump_ns = 20e6, rate_error = 0.25;
    const pz_clock_sample *first = clock->samples, *last = &clock->samples[clock->count - 1];
    if (last->time == first->time)
        return false;

    double rate = (double)(last->ticks - first->ticks) / (double)(last->time - first->time);
    double expected = rate * (double)(sample->time - last->time);
    double passed = (double)(int64_t)(sample->ticks - last->ticks);
    if (fabs(passed - expected) <= rate * least_jump_ns + expected * rate_error ||
        expected >= (double)(UINT64_MAX - last->ticks) / 2)
        return false;

    uint64_t mended = last->ticks + MAX((uint64_t)(expected + 0.5), 1);
    clock->jump_ticks = last->ticks;
    clock->offset_before = clock->offset;
    clock->offset += mended - sample->ticks;
    sample->ticks = mended;
    return true;
}

bool pz_clock_add(pz_clock *clock, uint64_t raw_ticks, uint64_t monotonic_ns)
{
    pz_clock_sample sample = {raw_ticks + clock->offset,
                              pz_clock_from_monotonic(clock, monotonic_ns)};
    bool jumped = false;
    if (clock->count == 0) {
        clock->ticks_are_time = raw_ticks == monotonic_ns;
    } else {
        const pz_clock_sample *last = &clock->samples[clock->count - 1];
        if (sample.time < last->time)
            return false;
        jumped = mend_jump(clock, &sample);
        if (sample.ticks <= last->ticks)
            return false;
    }
    if (clock->count == PZ_CLOCK_SAMPLES)
        thin(clock);
    clock->samples[clock->count++] = sample;
    return jumped;
}

/* How far `ticks` lies outside the time since the last sample before the jump. */
static uint64_t distance_from_recent(const pz_clock *clock, uint64_t ticks)
{
    uint64_t latest = clock->samples[clock->count - 1].ticks;
    if (ticks >= clock->jump_ticks && ticks <= latest)
        return 0;
    return MIN(clock->jump_ticks - ticks, ticks - latest);
}

/* Events from before a jump arrive after it, too. Only one offset makes an event recent. */
uint64_t pz_clock_unwrap_after_jump(const pz_clock *clock, uint64_t raw_ticks)
{
    uint64_t now = raw_ticks + clock->offset, before = raw_ticks + clock->offset_before;
    bool is_past = clock->samples[clock->count - 1].ticks - clock->jump_ticks >
                   MIN(now - before, before - now);
    /* Once the counter has run as far as it jumped, both offsets look recent; but by then every
     * event from before the jump has arrived. */
    return is_past || distance_from_recent(clock, now) <= distance_from_recent(clock, before)
               ? now
               : before;
}

bool pz_clock_is_set(const pz_clock *clock)
{
    return clock->count > 1 || clock->ticks_are_time;
}

static uint64_t at_most_64_bits(unsigned __int128 value)
{
    return value > UINT64_MAX ? UINT64_MAX : (uint64_t)value;
}

static uint64_t slope_between(const pz_clock_sample *from, const pz_clock_sample *to)
{
    return at_most_64_bits(((unsigned __int128)(to->time - from->time) << PZ_CLOCK_FRACTION_BITS) /
                           (to->ticks - from->ticks));
}

static pz_clock_line fixed_at(uint64_t ticks, int64_t time)
{
    return (pz_clock_line){.from_ticks = ticks, .span_ticks = 1, .from_time = time};
}

/* Past the last sample, at the average rate of all of them. */
static pz_clock_line extrapolate(const pz_clock *clock, uint64_t ticks)
{
    const pz_clock_sample *last = &clock->samples[clock->count - 1];
    uint64_t slope = clock->count > 1 ? slope_between(clock->samples, last)
                                      : (uint64_t)clock->ticks_are_time << PZ_CLOCK_FRACTION_BITS;
    if (slope == 0)
        return fixed_at(ticks, last->time);
    uint64_t span = at_most_64_bits(
        ((unsigned __int128)(PZ_TIME_MAX - last->time) << PZ_CLOCK_FRACTION_BITS) / slope);
    if (span > UINT64_MAX - last->ticks)
        span = UINT64_MAX - last->ticks;
    pz_clock_line line = {last->ticks, span, slope, last->time};
    return pz_clock_line_holds(&line, ticks) ? line : fixed_at(ticks, PZ_TIME_MAX);
}

pz_clock_line pz_clock_line_at(const pz_clock *clock, uint64_t ticks)
{
    uint32_t after = clock->count;
    while (after > 0 && clock->samples[after - 1].ticks > ticks)
        after--;
    if (after == 0)
        return fixed_at(ticks, clock->samples[0].time);
    if (after == clock->count)
        return extrapolate(clock, ticks);
    const pz_clock_sample *from = &clock->samples[after - 1], *to = from + 1;
    return (pz_clock_line){from->ticks, to->ticks - from->ticks, slope_between(from, to),
                           from->time};
}
