/* SPDX-License-Identifier: MIT */
/* The same zones through LTTng-UST. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_events.h"

#include "batches.h"

static void empty_zones(void)
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        lttng_ust_tracepoint(bench, begin);
        lttng_ust_tracepoint(bench, end);
    }
}

static void zones_with_values(void)
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        lttng_ust_tracepoint(bench, begin_values, i, bench_real, bench_text);
        lttng_ust_tracepoint(bench, end);
    }
}

int main(void)
{
    if (!lttng_ust_tracepoint_enabled(bench, begin)) {
        measure("off", empty_zones, NULL, 1);
        return 0;
    }
    measure("empty", empty_zones, NULL, 1);
    measure("empty_2", empty_zones, NULL, 2);
    measure("values", zones_with_values, NULL, 1);
    return 0;
}
