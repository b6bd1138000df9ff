/* SPDX-License-Identifier: MIT */
/* The C zones that Rust's are set against, in the same program. */
#include <perfzone/perfzone.h>

#include "../hot_path/batches.h"

void c_empty_zones(void);
void c_zones_with_an_integer(void);
void c_zones_with_values(void);

void c_empty_zones(void)
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        PZ_ZONE("empty");
    }
}

void c_zones_with_an_integer(void)
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        PZ_ZONEF("integer", "i=%d", i);
    }
}

void c_zones_with_values(void)
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        PZ_ZONEF("values", "i=%d x=%f s=%s", i, bench_real, bench_text);
    }
}
