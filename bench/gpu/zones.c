/* SPDX-License-Identifier: MIT */
/* The library's share of a GPU zone's cost: the timestamps are there at once, from no driver. */
#include <perfzone/gpu.h>

#include "../hot_path/batches.h"

static pz_gpu *gpu;

static int read_query(void *start, uint32_t query, uint64_t *ticks)
{
    *ticks = *(uint64_t *)start + query;
    return 1;
}

static void record_and_collect(void)
{
    static pz_site site = {.name = "draw"};
    uint64_t now = pz_gpu_cpu_ns();

    pz_gpu_calibrate(gpu, now, now);
    for (int i = 0; i < BATCH_SIZE; i++)
        pz_gpu_zone_end(gpu, pz_gpu_zone_begin(gpu, &site));
    now = pz_gpu_cpu_ns();
    pz_gpu_collect(gpu, read_query, NULL, &now);
}

int main(void)
{
    gpu = pz_gpu_create(&(pz_gpu_options){sizeof(pz_gpu_options)});
    measure("gpu", record_and_collect, NULL, 1);
    pz_gpu_destroy(gpu);
    return 0;
}
