/* SPDX-License-Identifier: MIT */
/* What a trace's counter counts, however it was spelt: cycles, cpu-cycles:u or TotalCycles. */
#ifndef PZ_QUERY_COUNTER_NAMES_H
#define PZ_QUERY_COUNTER_NAMES_H

#include "counters/names/event_names.h"
#include "store/catalog.h"

/** The end of the name that says which modes were counted, such as ":u"; or "". */
const char *pz_counter_modifier(const char *name);

/** The generic event that the name stands for, if it is one of perf's. */
bool pz_counter_generic(const char *name, pz_generic_event *event);

/** Whether it counts the generic event `wanted`, under perf's name or Windows', in any mode. */
bool pz_counter_is(const char *name, const char *wanted);

/** The id of the counter of `wanted` in the same modes as the counter `like`, or 0. */
uint32_t pz_counter_beside(const pz_catalog *catalog, const char *like, const char *wanted);

#endif
