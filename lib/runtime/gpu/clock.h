/* SPDX-License-Identifier: MIT */
/*
 * A GPU's ticks as the CPU's nanoseconds: a straight line, moved as little as the facts demand.
 *
 * A calibration is such a fact: the counter had a value at some moment between two CPU times. So is
 * every zone: it ran after it was recorded, and before its timestamps were read. A slow or
 * interrupted reading therefore only says less; it cannot bend the line.
 */
#ifndef PZ_RUNTIME_GPU_CLOCK_H
#define PZ_RUNTIME_GPU_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

typedef struct pz_gpu_reading {
    uint64_t ticks; /* unwrapped */
    int64_t ns, doubt_ns;
} pz_gpu_reading;

/** Set the first two members, and zero the rest. */
typedef struct pz_gpu_clock {
    uint32_t valid_bits;
    double stated_ns_per_tick;
    double ns_per_tick;    /* 0 until the first calibration */
    pz_gpu_reading anchor; /* a point on the line, at the last calibration */
    pz_gpu_reading base;   /* an early calibration, from which the rate is measured */
} pz_gpu_clock;

void pz_gpu_clock_calibrate(pz_gpu_clock *clock, uint64_t raw_ticks, int64_t from_ns,
                            int64_t to_ns);

/** For a timestamp that was taken between the two times. False if it could be any of several. */
bool pz_gpu_clock_unwrap(const pz_gpu_clock *clock, uint64_t *ticks, int64_t from_ns,
                         int64_t to_ns);

/**
 * Moves the line so that the zone from `start` to `end`, which are unwrapped, lies between the two
 * times. False if drift cannot explain that, as after a counter has restarted.
 */
bool pz_gpu_clock_admit(pz_gpu_clock *clock, uint64_t start, uint64_t end, int64_t from_ns,
                        int64_t to_ns);

int64_t pz_gpu_clock_ns(const pz_gpu_clock *clock, uint64_t ticks);

#endif
