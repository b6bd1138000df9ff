/* SPDX-License-Identifier: MIT */
/* A simulated program with every kind of data, which also notes what is true of it. */
#ifndef PZ_TESTS_RANDOM_STREAM_H
#define PZ_TESTS_RANDOM_STREAM_H

#include "support/made_stream.h"

typedef struct stream_truth {
    uint64_t zones, zone_time;
    uint64_t holds, hold_time, waits, wait_time;
    uint64_t frees, lifetime, peak_bytes;
} stream_truth;

/** Each pass sends its threads in a random order. With `lossy`, there are gaps and no truth. */
made_stream *random_stream(uint64_t seed, unsigned passes, bool lossy, stream_truth *truth);

#endif
