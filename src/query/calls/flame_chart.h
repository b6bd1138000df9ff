/* SPDX-License-Identifier: MIT */
/*
 * A flame chart draws a thread's sampled stacks over time: a box for each function, below its
 * caller's, for as long as one sample after another has it on the stack.
 */
#ifndef PZ_QUERY_CALLS_FLAME_CHART_H
#define PZ_QUERY_CALLS_FLAME_CHART_H

#include "store/read/trace.h"
#include "store/summary/boxes.h"

/** Whether its spans are samples: points with a stack, whose first argument is their weight. */
bool pz_kind_is_sampled(const pz_kind_info *kind);

/** How many frames, from the innermost, are left without the C library's start of a thread. */
uint32_t pz_stack_own_depth(const pz_stack_info *stack);

/** What the charts of one answer share. In their boxes, a function's number stands for a site. */
typedef struct pz_flame_charts {
    pz_trace *trace;
    uint32_t most_boxes;     /* a chart with more is drawn again with fewer cells */
    uint32_t first_function; /* past the trace's sites */
    GPtrArray *names;
    GHashTable *numbers;
} pz_flame_charts;

pz_flame_charts pz_flame_charts_begin(pz_trace *trace, uint32_t most_boxes);
void pz_flame_charts_clear(pz_flame_charts *charts);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(pz_flame_charts, pz_flame_charts_clear)

static inline const char *pz_flame_function(const pz_flame_charts *charts, uint32_t number)
{
    return charts->names->pdata[number - charts->first_function];
}

/**
 * As pz_trace_boxes(), for a selection of one track of samples. Where several share a cell, one of
 * them stands for all. A box has the id of its first sample.
 */
pz_status pz_flame_chart(pz_flame_charts *charts, pz_selection selection, uint32_t cells,
                         GArray *boxes, pz_error *err);

#endif
