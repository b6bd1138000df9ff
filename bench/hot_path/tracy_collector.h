/* SPDX-License-Identifier: MIT */
/* Stands in for Tracy's viewer, which packages of the client do not include. */
#ifndef PZ_BENCH_TRACY_COLLECTOR_H
#define PZ_BENCH_TRACY_COLLECTOR_H

/** Connect to this process's client, and discard what it sends. Exits if that cannot be done. */
void start_tracy_collector();

#endif
