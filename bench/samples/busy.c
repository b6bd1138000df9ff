/* SPDX-License-Identifier: MIT */
/*
 * `busy COUNT` does that many pieces of work of about 20 µs, each a zone if built with -DMARKED.
 * It prints its thread's CPU time as a multiple of the work, so interrupts count against it.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef MARKED
#include <perfzone/perfzone.h>
#else
#define PZ_BEGIN(zone, name)
#define PZ_END(zone)
#endif

enum {
    PIECE_NS = 20000,
    GAP_NS = 500 /* a step that takes this long was interrupted */
};

static int64_t now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Work is counted by the clock, so the CPU's changing speed is no noise. Gives the work done. */
static int64_t work(void)
{
    int64_t done = 0;

    for (int64_t last = now_ns(CLOCK_MONOTONIC), now; done < PIECE_NS; last = now) {
        now = now_ns(CLOCK_MONOTONIC);
        done += now - last < GAP_NS ? now - last : 0;
    }
    return done;
}

int main(int count, char **arguments)
{
    int64_t start = now_ns(CLOCK_THREAD_CPUTIME_ID), done = 0;

    for (long left = count > 1 ? strtol(arguments[1], NULL, 10) : 0; left > 0; left--) {
        PZ_BEGIN(zone, "piece");
        done += work();
        PZ_END(zone);
    }
    printf("%f\n", (double)(now_ns(CLOCK_THREAD_CPUTIME_ID) - start) / (double)(done + 1));
    return 0;
}
