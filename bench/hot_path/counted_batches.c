/* SPDX-License-Identifier: MIT */
/* batches.h under callgrind: each batch gets a dump of its thread's instructions, by its name. */
#include <stdio.h>
#include <valgrind/callgrind.h>

#include "batches.h"

double bench_real = 0.25;
_Alignas(8) static const char text[] = "widget";
const char *bench_text = text;

static void count(const char *name, const char *suffix, batch_function *batch)
{
    char label[64];

    snprintf(label, sizeof label, "%s%s", name, suffix);
    batch(); /* for first uses */
    CALLGRIND_ZERO_STATS;
    CALLGRIND_TOGGLE_COLLECT;
    batch();
    CALLGRIND_TOGGLE_COLLECT;
    CALLGRIND_DUMP_STATS_AT(label);
}

void measure(const char *name, batch_function *batch, batch_function *baseline, int threads)
{
    if (threads > 1)
        return;
    count(name, "", batch);
    if (baseline)
        count(name, " baseline", baseline);
}
