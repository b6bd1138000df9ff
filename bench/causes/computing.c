/* SPDX-License-Identifier: MIT */
/* The call's own thread computes for too long. */
#include <regex.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "causes.h"

#define FOR_A_WHILE(stalls)                                                                        \
    for (long end = cpu_time_us() + ((stalls) ? STALL_US : USUAL_US); cpu_time_us() < end;)

WORK(rebuild_index)

static void rare_path(bool stalls)
{
    if (stalls)
        rebuild_index(true);
}

static OWN_FRAME void checksum(bool stalls)
{
    FOR_A_WHILE(stalls)
    for (int i = 0; i < 20000; i++)
        sink += (unsigned long)i;
}

static inline __attribute__((always_inline)) void mix_rounds(void)
{
    for (int i = 0; i < 20000; i++)
        sink ^= sink >> 3 ^ (unsigned long)i;
}

static void inlined(bool stalls)
{
    FOR_A_WHILE(stalls)
    mix_rounds();
}

static OWN_FRAME void walk_tree(int depth, bool stalls)
{
    volatile char locals[200];
    locals[depth % 200] = 1;
    if (depth > 0)
        walk_tree(depth - 1, stalls);
    else
        compute(stalls ? STALL_US : USUAL_US);
    sink += (unsigned long)locals[depth % 200];
}

static void deep_recursion(bool stalls)
{
    walk_tree(stalls ? 2000 : 3, stalls);
}

static int compare_scores(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static OWN_FRAME void sort_scores(bool stalls)
{
    static int scores[400000];
    size_t count = stalls ? sizeof scores / sizeof *scores : 50;
    for (size_t i = 0; i < count; i++)
        scores[i] = (int)(i * 2654435761u % 1000003);
    qsort(scores, count, sizeof *scores, compare_scores);
}

static regex_t pattern;

static void compile_pattern(void)
{
    must(regcomp(&pattern, "(a|aa)*(a|b)*c", REG_EXTENDED) == 0);
}

static OWN_FRAME void match_route(bool stalls)
{
    static char path[600];
    memset(path, 'a', sizeof path - 1);
    FOR_A_WHILE(stalls)
    sink += (unsigned long)regexec(&pattern, path + (stalls ? 0 : sizeof path - 5), 0, NULL, 0);
}

static char snapshots[2][8 << 20];

static void touch_snapshots(void)
{
    memset(snapshots, 1, sizeof snapshots);
}

static OWN_FRAME void copy_snapshot(bool stalls)
{
    FOR_A_WHILE(stalls)
    memcpy(snapshots[0], snapshots[1], stalls ? sizeof *snapshots : 1000 + sink % 8);
}

static OWN_FRAME void format_report(bool stalls)
{
    char text[400];
    FOR_A_WHILE(stalls)
    for (int i = 0; i < 20; i++)
        sink += (unsigned long)snprintf(text, sizeof text, "%.40f", 1e100 / (i + 3));
}

static void *nodes[400000];

static void fill_cache(bool stalls)
{
    for (size_t i = 0; stalls && i < sizeof nodes / sizeof *nodes; i++)
        nodes[i * 7919 % (sizeof nodes / sizeof *nodes)] = malloc(24);
}

static OWN_FRAME void evict_cache(bool stalls)
{
    for (size_t i = 0; stalls && i < sizeof nodes / sizeof *nodes; i++)
        free(nodes[i]);
}

static void fragment_heap(bool stalls)
{
    fill_cache(stalls);
    evict_cache(stalls);
}

/* One large allocation makes the allocator merge all the small blocks that were freed. */
static OWN_FRAME void allocate_reply(bool stalls)
{
    nodes[0] = malloc(stalls ? 50000 : 24);
    sink += (unsigned long)nodes[0];
    free(nodes[0]);
}

WORK(collect_garbage)

static void on_signal(int number)
{
    collect_garbage(number == SIGUSR2);
}

static void catch_signals(void)
{
    const struct sigaction action = {.sa_handler = on_signal};
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGUSR2, &action, NULL);
}

static void signal_handler(bool stalls)
{
    raise(stalls ? SIGUSR2 : SIGUSR1);
}

WORK(read_keys)
WORK(read_values)
WORK(check_types)
WORK(link_sections)

static OWN_FRAME void reload_config(bool stalls)
{
    FOR_A_WHILE(stalls)
    {
        read_keys(false);
        read_values(false);
        check_types(false);
        link_sections(false);
    }
}

static void many_helpers(bool stalls)
{
    if (stalls)
        reload_config(true);
}

/* Two causes, in different calls, through the same helper. */
static void two_causes(bool stalls)
{
    static int stall_count;
    if (stalls && stall_count++ == 0)
        read_keys(true);
    else if (stalls)
        rebuild_index(true);
}

const cause computing_causes[] = {
    {"rare-path", "rebuild_index", rare_path},
    {"larger-input", "checksum", checksum},
    {"inlined", "mix_rounds", inlined},
    {"deep-recursion", "walk_tree", deep_recursion},
    {"qsort", "sort_scores", sort_scores},
    {"regex", "match_route", match_route, compile_pattern},
    {"memcpy", "copy_snapshot", copy_snapshot, touch_snapshots},
    {"printf", "format_report", format_report},
    {"many-frees", "evict_cache", evict_cache, NULL, fill_cache},
    {"heap-merge", "allocate_reply.*malloc", allocate_reply, NULL, fragment_heap},
    {"signal-handler", "collect_garbage", signal_handler, catch_signals},
    {"many-helpers", "reload_config", many_helpers},
    {"two-causes", "rebuild_index", two_causes},
    {0}};
