/* SPDX-License-Identifier: MIT */
/* Uses the whole API. The tests compile it as C and as C++, strictly, enabled and disabled. */
#include <perfzone/dynamic.h>
#include <perfzone/perfzone.h>
#include <perfzone/pthread_locks.h>

enum colour {
    RED,
    GREEN
};

struct packed {
    unsigned bits : 3;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void zones(int only_in_markup)
{
    static const struct packed packed = {5};
    const char text[] = "text";

    PZ_FUNCTION();
    PZ_FUNCTIONF("n=%d", only_in_markup);
    PZ_ZONE("plain");
    PZ_ZONEF("none", "no values");
    PZ_ZONEF("four", "a=%d b=%.1f c=%s d=%d", packed.bits, 0.5, text, GREEN);
    PZ_ZONEF("five", "%d %d %d %d %s", 1, 2, 3, 4, text);
    PZ_ZONE_IN("render/shadows", "grouped");
    PZ_ZONEF_IN("render", "grouped too", "n=%zu", sizeof text);
    PZ_ZONE_WITH(PZ_SITE_STACK, NULL, "stack");
    PZ_ZONE_NAMED(text);
    PZ_BEGIN(step, "step");
    PZ_BEGINF(part, "part", "n=%Lg", 1.5L);
    PZ_VALUES("late=%d text=%s", 1, text);
    PZ_VALUES("%d %d %d %d %d %d %d %d %.1f", 1, 2, 3, 4, 5, 6, 7, 8, 0.5);
    PZ_VALUES_OF(step, "no values");
    PZ_END(part);
    PZ_END(step);
}

int main(int argc, char **argv)
{
    pz_lock_name(&mutex, "the mutex");
    pz_thread_name("main %d", argc);
    zones(argc);
    PZ_PLOT("depth", argc);
    PZ_MESSAGE_WITH(PZ_COLOUR(0xff0000), "no values");
    PZ_MESSAGE("argc=%d", argc);
    pz_plot_style("depth", "items", 0x336699);
    pz_thread_group_order("Workers", -1);
    pz_fiber_enter(1, "job");
    pz_fiber_leave();
    pz_fiber_destroyed(1);
    PZ_FRAME();
    PZ_FRAME_NAMED("audio");
    PZ_FRAME_BUDGET("physics", 16e6);
    PZ_FRAME_BEGIN("physics");
    PZ_FRAME_END("physics");
    PZ_FLOW_OUT(1);
    PZ_FLOW_IN(1);
    char header[PZ_TRACEPARENT_BYTES];
    pz_trace_context(pz_trace_propagate("", header));
    PZ_ASYNC_BEGIN("job", 1);
    PZ_ASYNC_BEGINF("job", 2, "kind=%s", "slow");
    PZ_ASYNC_END("job", 1);
    PZ_ASYNC_END("job", 2);
    PZ_ALLOC(argv, 8);
    PZ_FREE(argv);
    PZ_ALLOC_IN("arena", argv, 16);
    PZ_FREE_IN("arena", argv);
    pz_pthread_mutex_lock(&mutex);
    pz_pthread_mutex_unlock(&mutex);
    return pz_stop() != PZ_OK;
}
