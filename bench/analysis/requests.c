/* SPDX-License-Identifier: MIT */
/*
 * Requests of 100 zones each, of which one in a hundred is slow for its size. The zones are
 * empty, so that the recording is as quick as it can be.
 *
 * usage: bench_requests COUNT
 */
#include <perfzone/perfzone.h>
#include <stdint.h>
#include <stdlib.h>

enum {
    STAGES = 9,
    STEPS = 10,
    SIZES = 1000,
    SLOW_SIZE = 990,
    SLOW_SPINS = 100000
};

static void stage(int spins)
{
    PZ_ZONE("stage");
    for (int step = 0; step < STEPS; step++) {
        PZ_ZONE("step");
    }
    if (spins) {
        PZ_ZONE("grow");
        for (volatile int spin = 0; spin < spins; spin++) {
        }
    }
}

int main(int argc, char **argv)
{
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    uint64_t random = 1;
    for (long id = 0; id < count; id++) {
        random = random * 6364136223846793005u + 1442695040888963407u;
        int size = (int)((random >> 33) % SIZES);
        PZ_ZONEF("request", "id=%ld size=%d", id, size);
        for (int index = 0; index < STAGES; index++)
            stage(index == 0 && size >= SLOW_SIZE ? SLOW_SPINS : 0);
    }
    return 0;
}
