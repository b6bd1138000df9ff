/* SPDX-License-Identifier: MIT */
/* Values that come late, sites made at run time, colours and styles. */
#include <perfzone/dynamic.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define TEXT(literal) ((pz_string){literal "!", sizeof(literal) - 1})

static void child(void)
{
    PZ_ZONE("child");
}

static void forms(void)
{
    /* The first round goes through the library, and the second takes the inline path. */
    for (int i = 0; i < 2; i++) {
        {
            PZ_ZONEF("after child", "id=%d", 7);
            child();
            PZ_VALUES("status=%d body=%s", 200, "a rather long string");
        }
        {
            PZ_ZONE("replaced");
            for (int n = 1; n <= 3; n++)
                PZ_VALUES("n=%d", n);
        }
        {
            PZ_ZONEF("unnamed", "%d", 1);
            PZ_VALUES("%.1f", 2.5);
        }
        {
            PZ_ZONE_WITH(PZ_SITE_STACK | PZ_COLOUR(0xff8000), "", "stack");
            PZ_VALUES("a=%d b=%s c=%p d=%d e=%d f=%d g=%d h=%s", -1, "", (void *)16, 4, 5, 6, 7,
                      "seven77");
        }
        PZ_BEGIN(outer, "outer");
        PZ_BEGIN(inner, "inner");
        PZ_VALUES_OF(outer, "hits=%d", 3);
        PZ_END(inner);
        PZ_VALUES_OF(inner, "ended=%d", 1);
        PZ_END(outer);
        PZ_VALUES("outside=%d", 1);
    }
}

static void paused(void)
{
    PZ_ZONE("parent");
    for (int i = 0; i < 2; i++) {
        pz_pause();
        PZ_ZONE("hidden");
        pz_resume();
        PZ_VALUES("of_hidden=%d", i);
    }
}

/* Its values lie many chunks after its begin. */
static void long_zone(void)
{
    PZ_ZONEF("long", "name=%s", "first");
    for (int i = 0; i < 100000; i++) {
        PZ_ZONEF("step", "i=%d", i);
        child();
        PZ_VALUES("twice=%d", 2 * i);
    }
    PZ_VALUES("steps=%d", 100000);
    for (int i = 0; i < 20000; i++)
        child();
    PZ_VALUES("more=%d", 20000);
}

static void slow_when_missed(void)
{
    for (int i = 0; i < 400; i++) {
        PZ_ZONE("lookup");
        int missed = i * 7919 % 23 == 5;
        if (missed)
            usleep(20000);
        PZ_VALUES("cache=%s", missed ? "miss" : "hit");
    }
}

static pz_site *make(pz_site_kind kind, pz_string name, uint32_t flags,
                     const pz_argument_spec *arguments, size_t count)
{
    return pz_site_make(&(pz_site_spec){sizeof(pz_site_spec), kind, flags, 12, name, TEXT("main"),
                                        TEXT("shop.lua"), TEXT("scripts"), arguments, count});
}

static void made_sites(void)
{
    const pz_argument_spec arguments[] = {{TEXT("id"), PZ_TYPE_INT},
                                          {TEXT("the %s url"), PZ_TYPE_STRING},
                                          {TEXT("ratio"), PZ_TYPE_DOUBLE}};
    const pz_argument_spec bare = {.type = PZ_TYPE_STRING}, unknown = {.type = 99};
    char name[] = "request";
    pz_site *site = make(PZ_SITE_ZONE, (pz_string){name, 7}, 0, arguments, 3);

    memset(name, 'x', 7);
    if (site != make(PZ_SITE_ZONE, TEXT("request"), 0, arguments, 3) ||
        site == make(PZ_SITE_ZONE, TEXT("request"), 0, arguments, 2))
        exit(1);

    pz_zone zone = pz_zone_begin_with(
        site, (pz_datum[]){{.integer = -5000000000}, {.string = TEXT("/a")}, {.real = 0.25}});
    pz_zone_add(zone, make(PZ_SITE_VALUES, TEXT(""), 0, &bare, 1),
                &(pz_datum){.string = TEXT("note")});
    pz_zone_end(zone);
    {
        PZ_ZONE_AT(make(PZ_SITE_ZONE, TEXT("before"), 0, NULL, 0));
        pz_zone_add(PZ_INNERMOST_ZONE,
                    make(PZ_SITE_VALUES, TEXT("renamed"), PZ_COLOUR(0x00ff00), NULL, 0), NULL);
    }
    pz_zone_end(pz_zone_begin(make(PZ_SITE_ZONE, TEXT("bad"), 0, &unknown, 1)));
    pz_message_with(make(PZ_SITE_MESSAGE, TEXT(""), PZ_COLOUR(0xff0000), &bare, 1),
                    &(pz_datum){.string = TEXT("100%")});
    pz_plot(make(PZ_SITE_PLOT, TEXT("heap"), 0, NULL, 0), 4096);
    pz_memory_alloc(make(PZ_SITE_POOL, TEXT("lua"), 0, NULL, 0), 64, 8);
    for (int i = 0; i < 2; i++)
        pz_frame_mark(make(PZ_SITE_FRAME, TEXT("tick"), 0, NULL, 0));
}

static void *paint(void *unused)
{
    pz_thread_name("painter");
    pz_thread_group("Early");
    PZ_ZONE_WITH(PZ_COLOUR(0x00ff00), "", "green");
    usleep(300000);
    return unused;
}

/* For the viewer's tests. */
static void styled(void)
{
    pthread_t painter;

    pz_thread_group_order("Early", -1);
    pz_thread_group("Late");
    PZ_ZONE("main");
    PZ_PLOT("heap", 4096);
    pthread_create(&painter, NULL, paint, NULL);
    pthread_join(painter, NULL);
}

int main(int argc, char **argv)
{
    const char *what = argc > 1 ? argv[1] : "";

    pz_plot_style("heap", "bytes", 0x0000ff);
    if (strcmp(what, "forms") == 0)
        forms();
    if (strcmp(what, "paused") == 0)
        paused();
    if (strcmp(what, "long") == 0)
        long_zone();
    if (strcmp(what, "why") == 0)
        slow_when_missed();
    if (strcmp(what, "made") == 0)
        made_sites();
    if (strcmp(what, "styled") == 0)
        styled();
    return 0;
}
