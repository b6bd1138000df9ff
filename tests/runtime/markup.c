/* SPDX-License-Identifier: MIT */
/* Markup that is unbalanced, deep, plentiful or oddly spelt. */
#include <dlfcn.h>
#include <perfzone/perfzone.h>
#include <setjmp.h>
#include <time.h>
#include <unistd.h>

#include "scenarios.h"

static jmp_buf landing;

__attribute__((constructor(101))) static void before_main(void)
{
    PZ_ZONE("constructor");
}

__attribute__((destructor)) static void after_main(void)
{
    PZ_ZONE("destructor");
}

static void nothing(void)
{
}

static void *end_elsewhere(void *zone)
{
    PZ_ZONE("other thread");
    pz_zone_end(*(pz_zone *)zone);
    return NULL;
}

static void unbalanced(void)
{
    PZ_BEGIN(outer, "outer");
    PZ_BEGIN(forgotten, "forgotten");
    pz_zone stale = outer;
    PZ_END(outer);
    PZ_END(outer);
    PZ_END(forgotten);
    pz_zone_end(stale);

    PZ_BEGIN(after, "after");
    pthread_join(start_thread(end_elsewhere, &after), NULL);
    {
        PZ_ZONE("inside");
    }
    PZ_END(after);
}

static void descend(int depth)
{
    PZ_ZONEF("recursive", "depth=%d", depth);
    if (depth == 5)
        longjmp(landing, 1);
    if (depth != 2 || setjmp(landing) == 0)
        descend(depth + 1);
}

static void jumps(void)
{
    descend(0);
    PZ_ZONE("after");
}

static void recurse(int depth)
{
    PZ_ZONE("deep");
    if (depth > 1)
        recurse(depth - 1);
}

static void deep(void)
{
    recurse(10000);
}

static void many_sites(void)
{
    static pz_site sites[100000];

    for (int i = 0; i < 100000; i++) {
        char name[32];
        snprintf(name, sizeof name, "site %d", i);
        sites[i] = (pz_site){.name = name, .function = __func__, .file = __FILE__};
        pz_zone_end(pz_zone_begin(&sites[i]));
    }
}

static void odd_strings(void)
{
    static char huge[1 << 20];
    const char *volatile missing = NULL;

    memset(huge, 'x', sizeof huge - 1);
    {
        PZ_ZONEF("null", "text=%s", missing);
    }
    {
        PZ_ZONEF("huge", "a=%s b=%s c=%s n=%d", huge, huge, huge, 5);
    }
    {
        PZ_ZONEF("bytes", "text=%s", "caf\xe9 \xff");
    }
    {
        PZ_ZONE(NULL);
    }
    {
        PZ_ZONE("name \xff");
    }
    pz_zone_end(pz_zone_begin_named(huge));
    pz_zone_end(pz_zone_begin_named(missing));
    pz_zone_end(pz_zone_begin(NULL));
    pz_thread_group(missing);
    pz_thread_name("%s", huge);
    pz_lock_name(huge, missing);
}

static void pauses(void)
{
    PZ_BEGIN(before, "begun before");
    pz_pause();
    CHECK(!pz_is_recording());
    PZ_END(before);
    {
        PZ_ZONE("during");
    }
    PZ_BEGIN(during, "begun during");
    pz_resume();
    {
        PZ_ZONE("after");
    }
    PZ_END(during);
}

static void unloads(void)
{
    for (int round = 0; round < 2; round++) {
        for (const char *which = getenv("PLUGINS"); which && *which; which++) {
            char path[4096];
            void (*entry)(void);

            snprintf(path, sizeof path, "%s_%c.so", argument, *which);
            void *library = dlopen(path, RTLD_NOW);
            CHECK(library);
            *(void **)&entry = dlsym(library, "enter_plugin");
            entry();
            CHECK(dlclose(library) == 0 && !dlopen(path, RTLD_NOW | RTLD_NOLOAD));
        }
    }
}

static long long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* Prints bounds on the zone's duration, from just inside it and just outside. */
static void sleeps(void)
{
    long long outside = now_ns();
    PZ_BEGIN(zone, "sleep");
    long long inside = now_ns();
    usleep(60000);
    inside = now_ns() - inside;
    PZ_END(zone);
    printf("%lld %lld\n", inside, now_ns() - outside);
}

static void adopts(void)
{
    pz_options options = {sizeof options, .app = "game", .build = "1.4", .output = "unused.pzs"};

    CHECK(pz_start(&options) == PZ_OK);
    CHECK(pz_start(&options) == PZ_ERR_STATE);
    {
        PZ_ZONE("first");
    }
    CHECK(pz_stop() == PZ_OK);
    {
        PZ_ZONE("between");
    }
    options.output = NULL;
    CHECK(pz_start(&options) == PZ_OK);
    PZ_ZONE("second");
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {SCENARIO(nothing),
                                         SCENARIO(unbalanced),
                                         SCENARIO(jumps),
                                         SCENARIO(deep),
                                         SCENARIO(many_sites),
                                         SCENARIO(odd_strings),
                                         SCENARIO(pauses),
                                         SCENARIO(unloads),
                                         SCENARIO(sleeps),
                                         SCENARIO(adopts),
                                         {0}};
    return run_scenario(argc, argv, scenarios);
}
