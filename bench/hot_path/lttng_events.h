/* SPDX-License-Identifier: MIT */
/* A zone as LTTng-UST tracepoints. LTTng includes this file several times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "lttng_events.h"

#if !defined(PZ_BENCH_LTTNG_EVENTS_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define PZ_BENCH_LTTNG_EVENTS_H

#include <lttng/tracepoint.h>

/* clang-format off */
/* NOLINTBEGIN */
LTTNG_UST_TRACEPOINT_EVENT(bench, begin, LTTNG_UST_TP_ARGS(), LTTNG_UST_TP_FIELDS())
LTTNG_UST_TRACEPOINT_EVENT(bench, end, LTTNG_UST_TP_ARGS(), LTTNG_UST_TP_FIELDS())
LTTNG_UST_TRACEPOINT_EVENT(bench, begin_values,
    LTTNG_UST_TP_ARGS(int, integer, double, real, const char *, text),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(int, i, integer)
                        lttng_ust_field_float(double, x, real)
                        lttng_ust_field_string(s, text)))
/* NOLINTEND */
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
