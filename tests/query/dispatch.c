/* SPDX-License-Identifier: MIT */
/* Frames, async spans and a zone, each with a rare stall; with an argument, more work in a call. */
#include <perfzone/perfzone.h>

#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

static __attribute__((noinline)) void compute(long microseconds)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    long end = now.tv_sec * 1000000 + now.tv_nsec / 1000 + microseconds;
    do {
        for (int i = 0; i < 20000; i++)
            sink += (unsigned long)i;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    } while (now.tv_sec * 1000000 + now.tv_nsec / 1000 < end);
}

static __attribute__((noinline)) void validate(void)
{
    compute(1500);
    sink++;
}

int main(int argc, char **argv)
{
    for (int i = 0; argc > 1 && i < 100; i++) {
        PZ_ZONE("command");
        compute(200);
        if (argv[1][0] == 'n')
            validate();
    }
    for (int frame = 0; argc == 1 && frame < 60; frame++) {
        PZ_FRAME();
        PZ_ASYNC_BEGINF("fetch", frame, "url=%s", frame % 20 == 7 ? "/report" : "/item");
        {
            PZ_ZONE("update");
            usleep(frame % 20 == 7 ? 150000 : 1000);
        }
        PZ_ASYNC_END("fetch", frame);
        if (frame % 20 == 13) {
            PZ_ZONE("load_texture");
            usleep(250000);
        }
    }
    return 0;
}
