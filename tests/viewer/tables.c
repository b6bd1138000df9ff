/* SPDX-License-Identifier: MIT */
/* A program whose recording has what tables tend to get wrong; see viewer/tests/tables.test.ts. */
#include <perfzone/perfzone.h>

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static void stall(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 30000000}, NULL);
}

static void take_hard_values(void)
{
    static const char *volatile texts[] = {NULL, "caf\xe9", "plain"};
    const double reals[] = {NAN, INFINITY, 0.1};
    for (int i = 0; i < 3; i++) {
        PZ_ZONEF("hard \xff", "big=%" PRIu64 " low=%" PRId64 " real=%g text=%s", UINT64_MAX - i,
                 INT64_MIN + i, reals[i], texts[i]);
    }
}

/* Of 41 keys and codes, the last comes once and is the only slow one. */
static void look_up(void)
{
    for (int i = 0; i <= 400; i++) {
        char key[16];
        int code = i < 400 ? i % 40 : 40;
        snprintf(key, sizeof key, "key%d", code);
        PZ_ZONEF("lookup", "key=%s code=%d n=%d", key, code, i);
        if (code == 40)
            stall();
    }
}

static void use_one_name_twice(void)
{
    for (int i = 0; i < 3; i++) {
        PZ_ZONE("twice");
    }
    for (int i = 0; i < 7; i++) {
        PZ_ZONE("twice");
    }
}

/* `churn` allocates most, but `hoard` holds nearly all of the peak of 5,100 bytes. */
static void allocate(void)
{
    static char blocks[3];
    for (int i = 0; i < 20; i++) {
        PZ_ZONE("churn");
        PZ_ALLOC(&blocks[0], 1000);
        PZ_FREE(&blocks[0]);
    }
    {
        PZ_ZONE("keep");
        PZ_ALLOC(&blocks[1], 100);
    }
    PZ_ZONE("hoard");
    PZ_ALLOC(&blocks[2], 5000);
    stall();
    PZ_FREE(&blocks[2]);
}

static void hoard_less_in_a_child(void)
{
    static char block;
    if (fork() == 0) {
        {
            PZ_ZONE("hoard");
            PZ_ALLOC(&block, 2000);
            PZ_FREE(&block);
        }
        pz_stop();
        _exit(0);
    }
    wait(NULL);
}

int main(void)
{
    pz_start(NULL);
    take_hard_values();
    look_up();
    use_one_name_twice();
    allocate();
    hoard_less_in_a_child();
    PZ_PLOT("level", 1234567);
    PZ_MESSAGE("done");
    pz_stop();
    return 0;
}
