/* SPDX-License-Identifier: MIT */
/* Times batches of an operation in thread CPU time, in turn with batches of the floor. */
#ifndef PZ_BENCH_BATCHES_H
#define PZ_BENCH_BATCHES_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    BATCH_SIZE = 10000
};

/** Runs the operation BATCH_SIZE times. */
typedef void batch_function(void);

/** Prints "NAME NS FLOOR_NS": the medians for one operation, less `baseline` if there is one. */
void measure(const char *name, batch_function *batch, batch_function *baseline, int threads);

/* Values that the compiler cannot see through. */
extern double bench_real;
extern const char *bench_text;

#ifdef __cplusplus
}
#endif

#endif
