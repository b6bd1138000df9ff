/* SPDX-License-Identifier: MIT */
/* Times here are signed nanoseconds, so that their differences are too. */
#include "runtime/gpu/clock.h"

#define SLACK_NS 1000000       /* an error of this size is never taken for a jump */
#define DRIFT_MAX_NS 100000000 /* nor is a larger one ever taken for drift */
#define DRIFT_MAX 0.001        /* of a good oscillator, with room to spare */
#define RATE_ERROR_MAX 0.01    /* drivers round the period that they state */
#define FARTHEST ((double)(INT64_C(1) << 61))

static int64_t whole(double value)
{
    return (int64_t)(value > FARTHEST ? FARTHEST : value < -FARTHEST ? -FARTHEST : value);
}

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

int64_t pz_gpu_clock_ns(const pz_gpu_clock *clock, uint64_t ticks)
{
    return clock->anchor.ns +
           whole((double)(int64_t)(ticks - clock->anchor.ticks) * clock->ns_per_tick);
}

/* Of the values with these low bits, the one nearest to what the line expects at `ns`. */
static uint64_t nearest(const pz_gpu_clock *clock, uint64_t raw_ticks, int64_t ns)
{
    unsigned unused = 64 - clock->valid_bits;
    uint64_t expected =
        clock->anchor.ticks + (uint64_t)whole((double)(ns - clock->anchor.ns) / clock->ns_per_tick);
    return expected + (uint64_t)((int64_t)((raw_ticks - expected) << unused) >> unused);
}

/* How far the line must move for [start, end] to lie within [from, to]. */
static int64_t step_into(int64_t start, int64_t end, int64_t from, int64_t to)
{
    return start < from ? from - start : end > to ? to - end : 0;
}

static void measure_rate(pz_gpu_clock *clock, pz_gpu_reading reading)
{
    double span = (double)(reading.ns - clock->base.ns);
    int64_t ticks = (int64_t)(reading.ticks - clock->base.ticks);

    if (reading.doubt_ns < clock->base.doubt_ns / 8) {
        clock->base = reading;
    } else if (span > 0 && ticks > 0) {
        double rate = span / (double)ticks;
        double change = rate / clock->ns_per_tick - 1;
        double from_stated = rate / clock->stated_ns_per_tick - 1;
        double doubt = (double)(reading.doubt_ns + clock->base.doubt_ns) / span;

        if ((change > 2 * doubt || change < -2 * doubt) && from_stated < RATE_ERROR_MAX &&
            from_stated > -RATE_ERROR_MAX)
            clock->ns_per_tick = rate;
    }
}

void pz_gpu_clock_calibrate(pz_gpu_clock *clock, uint64_t raw_ticks, int64_t from_ns, int64_t to_ns)
{
    pz_gpu_reading reading = {raw_ticks, from_ns + (to_ns - from_ns) / 2, (to_ns - from_ns) / 2};

    if (clock->ns_per_tick == 0) {
        clock->ns_per_tick = clock->stated_ns_per_tick;
        clock->anchor = clock->base = reading;
        return;
    }
    reading.ticks = nearest(clock, raw_ticks, reading.ns);

    int64_t expected = pz_gpu_clock_ns(clock, reading.ticks);
    int64_t step = step_into(expected, expected, from_ns, to_ns);
    int64_t drift = whole((double)(to_ns - clock->anchor.ns) * RATE_ERROR_MAX);
    int64_t most = SLACK_NS + clock->anchor.doubt_ns + drift;

    if (step > most || step < -most) {
        clock->anchor = clock->base = reading;
        return;
    }
    clock->anchor = (pz_gpu_reading){reading.ticks, expected + step,
                                     least(reading.doubt_ns, clock->anchor.doubt_ns + drift)};
    measure_rate(clock, reading);
}

static int64_t error_bound(const pz_gpu_clock *clock, int64_t ns)
{
    int64_t age = ns > clock->anchor.ns ? ns - clock->anchor.ns : 0;
    return SLACK_NS + clock->anchor.doubt_ns + least(whole((double)age * DRIFT_MAX), DRIFT_MAX_NS);
}

bool pz_gpu_clock_unwrap(const pz_gpu_clock *clock, uint64_t *ticks, int64_t from_ns, int64_t to_ns)
{
    if (clock->ns_per_tick == 0)
        return false;

    double wrap_ns = clock->ns_per_tick * 2 * (double)(UINT64_C(1) << (clock->valid_bits - 1));
    *ticks = nearest(clock, *ticks, from_ns + (to_ns - from_ns) / 2);
    return (double)(to_ns - from_ns + 2 * error_bound(clock, to_ns)) < wrap_ns;
}

bool pz_gpu_clock_admit(pz_gpu_clock *clock, uint64_t start, uint64_t end, int64_t from_ns,
                        int64_t to_ns)
{
    int64_t start_ns = pz_gpu_clock_ns(clock, start), end_ns = pz_gpu_clock_ns(clock, end);
    int64_t step = step_into(start_ns, end_ns, from_ns, to_ns);
    int64_t most = error_bound(clock, to_ns);

    if (end_ns < start_ns || step > most || step < -most || end_ns + step - to_ns > most)
        return false;
    clock->anchor.ns += step;
    return true;
}
