/* SPDX-License-Identifier: MIT */
/* Has zones, but records only after the line "start". It answers each line with whether it records.
 */
#include <perfzone/perfzone.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <ucontext.h>

#include "shapes.h"

int handle(const char *request);

KEEP int handle(const char *request)
{
    PZ_ZONE("inner");
    return pz_is_recording() && *request;
}

static ucontext_t scheduler, fibers[2];

long yielder(long fiber);
void schedule(void);

KEEP long yielder(long fiber)
{
    pz_fiber_leave();
    swapcontext(&fibers[fiber], &scheduler);
    pz_fiber_enter((uint64_t)fiber + 1, "fiber");
    return fiber;
}

static void run_fiber(int fiber)
{
    pz_fiber_enter((uint64_t)fiber + 1, "fiber");
    for (;;)
        yielder(fiber);
}

KEEP void schedule(void)
{
    static char stacks[2][1 << 16];

    for (volatile int turn = 0; turn < 22; turn++) {
        if (turn < 2) {
            getcontext(&fibers[turn]);
            fibers[turn].uc_stack = (stack_t){stacks[turn], 0, sizeof *stacks};
            makecontext(&fibers[turn], (void (*)(void))run_fiber, 1, turn);
        }
        swapcontext(&scheduler, &fibers[turn % 2]);
    }
}

int main(void)
{
    char line[64];

    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    setvbuf(stdout, NULL, _IOLBF, 0);
    puts("ready");
    while (fgets(line, sizeof line, stdin)) {
        int answer;

        if (strcmp(line, "fibers\n") == 0)
            schedule();
        if (strcmp(line, "start\n") == 0 &&
            pz_start(&(pz_options){sizeof(pz_options), .output = "own.pzs"}) != PZ_OK)
            return 1;
        {
            PZ_ZONE("outer");
            answer = handle(line);
        }
        printf("%d\n", answer);
    }
    return 0;
}
