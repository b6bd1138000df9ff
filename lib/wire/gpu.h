/* SPDX-License-Identifier: MIT */
/* The data of PZ_OP_GPU_ZONE. */
#ifndef PZ_WIRE_GPU_H
#define PZ_WIRE_GPU_H

#include <stdint.h>

/** One whole zone. A queue's come in batches, each sorted by start, with parents first. */
typedef struct pz_gpu_zone_data {
    uint32_t site;      /* 0 if the event only counts zones that were lost */
    uint32_t name_site; /* whose name is the queue's */
    uint32_t queue;
    uint32_t ends_batch;
    uint64_t start_ns, end_ns; /* on the CPU's monotonic clock */
    uint64_t flow;             /* from the zone that submitted it; with no site, the count */
} pz_gpu_zone_data;

#endif
