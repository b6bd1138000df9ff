/* SPDX-License-Identifier: MIT */
/* Finds the one moment such that dropping all older detail, from every trace, frees enough. */
#include "server/collect/retention.h"

#include <glib.h>
#include <math.h>

enum {
    HALVINGS = 64
};

static uint64_t cut_at(pz_holding *holdings, size_t count, double moment_ns)
{
    uint64_t total = 0;
    for (pz_holding *each = holdings; each < holdings + count; each++) {
        double share = moment_ns >= each->newest_ns ? 1
                       : moment_ns <= each->oldest_ns
                           ? 0
                           : (moment_ns - each->oldest_ns) / (each->newest_ns - each->oldest_ns);
        each->cut_bytes = (uint64_t)(share * (double)each->spare_bytes);
        total += each->cut_bytes;
    }
    return total;
}

void pz_retention_plan(pz_holding *holdings, size_t count, uint64_t excess_bytes)
{
    double too_early = INFINITY, enough = -INFINITY;

    for (size_t i = 0; i < count; i++) {
        too_early = MIN(too_early, holdings[i].oldest_ns);
        enough = MAX(enough, holdings[i].newest_ns);
    }
    for (int i = 0; i < HALVINGS; i++) {
        double middle = (too_early + enough) / 2;
        if (cut_at(holdings, count, middle) >= excess_bytes)
            enough = middle;
        else
            too_early = middle;
    }
    cut_at(holdings, count, excess_bytes ? enough : -INFINITY);
}
