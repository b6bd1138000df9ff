/* SPDX-License-Identifier: MIT */
/* Perfetto's clocks. A snapshot gives the readings of several at one instant, and so links them. */
#ifndef PZ_FORMATS_PERFETTO_CLOCKS_H
#define PZ_FORMATS_PERFETTO_CLOCKS_H

#include "base/protobuf.h"

enum {
    PZ_CLOCK_MONOTONIC = 3,
    PZ_CLOCK_BOOTTIME = 6
};

/** The clocks that the whole trace shares. */
typedef struct pz_perfetto_clocks {
    GArray *snapshots;
    uint64_t primary;    /* the trace's own; 0 until a snapshot or the first event decides */
    GHashTable *offsets; /* by clock; made on first use */
} pz_perfetto_clocks;

void pz_perfetto_clocks_init(pz_perfetto_clocks *clocks);
void pz_perfetto_clocks_clear(pz_perfetto_clocks *clocks);

/** All snapshots must be added before any time is converted. */
void pz_perfetto_clocks_add(pz_perfetto_clocks *clocks, pz_proto snapshot);

/** Takes a sequence's own clocks from a snapshot into its array, which is made if it is NULL. */
void pz_perfetto_own_clocks_add(GArray **own, pz_proto snapshot);

/** Gives nanoseconds of the trace's clock, and moves on a clock that counts in steps. */
bool pz_perfetto_clocks_convert(pz_perfetto_clocks *clocks, GArray *own, uint64_t clock,
                                uint64_t reading, int64_t *ns);

#endif
