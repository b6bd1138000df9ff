/* SPDX-License-Identifier: MIT */
/* Names under which collectors leave facts in a trace for queries to read. */
#ifndef PZ_STORE_PROPERTIES_H
#define PZ_STORE_PROPERTIES_H

#include "store/catalog.h"

/** The property that lists the cuts and damage of the trace's stream, a line each; "" if none. */
#define PZ_PROPERTY_STREAM_PROBLEMS "stream_problems"

/** How many ns the host's time of day has gained on the trace's own clock, as last seen. */
#define PZ_PROPERTY_WALL_DRIFT "wall_drift"

/* What the program said of a plot or a group of threads, whose name follows these. */
#define PZ_PROPERTY_PLOT_UNIT "plot_unit:"
#define PZ_PROPERTY_PLOT_COLOUR "plot_colour:" /* as "#rrggbb" */
#define PZ_PROPERTY_GROUP_ORDER "group_order:"

/** In a snapshot of a ring: the time from which no event was overwritten. */
#define PZ_PROPERTY_SNAPSHOT_FROM "snapshot_from"

/** The latest budget, in nanoseconds, of the series of frames whose name follows. */
#define PZ_PROPERTY_FRAME_BUDGET "frame_budget:"

/** What the samples' weights count, such as "cycles"; "" if they are nanoseconds. */
#define PZ_PROPERTY_SAMPLE_UNIT "sample_unit"

/** Not "" if the samples' times are not known. They are then stored as 0, and never shown. */
#define PZ_PROPERTY_UNTIMED "untimed"

static inline bool pz_is_untimed(const pz_catalog *catalog)
{
    return *pz_catalog_property(catalog, PZ_PROPERTY_UNTIMED);
}

/** The attachment in which `record` lists what it interposed, as in "locks,memory". */
#define PZ_INTERPOSED_ATTACHMENT "interposed"

#endif
