/* SPDX-License-Identifier: MIT */
/* Retention's arithmetic: how much of each trace has to go. */
#ifndef PZ_SERVER_COLLECT_RETENTION_H
#define PZ_SERVER_COLLECT_RETENTION_H

#include <stddef.h>
#include <stdint.h>

/** A trace, with its detail taken to lie evenly between two times on the server's clock. */
typedef struct pz_holding {
    double oldest_ns, newest_ns;
    uint64_t spare_bytes; /* what it could give up */
    uint64_t cut_bytes;   /* the result */
} pz_holding;

/** Shares out a cut of `excess_bytes`, or of all there is, so that the oldest detail goes. */
void pz_retention_plan(pz_holding *holdings, size_t count, uint64_t excess_bytes);

#endif
