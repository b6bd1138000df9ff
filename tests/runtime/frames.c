/* SPDX-License-Identifier: MIT */
/* Programs that work in frames. */
#include <perfzone/dynamic.h>
#include <unistd.h>

#include "scenarios.h"

static void run_frame(int number)
{
    PZ_FRAME_BEGIN("frame");
    {
        PZ_ZONEF("update", "frame=%d", number);
        for (int i = 0; i < 3; i++) {
            PZ_ZONE("entity");
        }
        if (number == 100) {
            PZ_ZONE("load_texture");
            usleep(200000);
        }
    }
    PZ_FRAME_END("frame");
    usleep(2000);
}

static void hitch(void)
{
    PZ_ZONE("level");
    PZ_FRAME_BUDGET("frame", 150e6);
    for (int number = 1; number <= 400; number++)
        run_frame(number);
}

static void paused(void)
{
    for (int number = 1; number <= 9; number++) {
        if (number == 4)
            pz_pause();
        if (number == 7)
            pz_resume();
        PZ_FRAME_NAMED("marks");
        run_frame(number);
    }
}

static void *end_frame(void *unused)
{
    PZ_FRAME_END("ends");
    return unused;
}

static void odd_ends(void)
{
    pz_site *made = pz_site_make(
        &(pz_site_spec){sizeof(pz_site_spec), PZ_SITE_FRAME, .name = {"script and more", 6}});

    PZ_FRAME_END("ends");
    PZ_FRAME_BEGIN("ends");
    pthread_join(start_thread(end_frame, NULL), NULL);
    PZ_FRAME_END("ends");
    PZ_FRAME_BEGIN("ends");
    PZ_FRAME_BEGIN("ends");
    PZ_FRAME_END("ends");
    PZ_FRAME_BEGIN("ends");

    for (int number = 1; number <= 3; number++) {
        pz_frame_budget(made, number == 1 ? 1000 : number == 2 ? UINT64_C(100000000000) : 0);
        pz_frame_begin(made);
        usleep(1000);
        PZ_FRAME_END(argument);
    }
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        SCENARIO(hitch), SCENARIO(paused), SCENARIO(odd_ends), {0}};
    return run_scenario(argc, argv, scenarios);
}
