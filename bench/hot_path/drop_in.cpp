/* SPDX-License-Identifier: MIT */
/* What Tracy's markup costs through the drop-in, beside PZ_ZONE in the same program. */
#include <tracy/Tracy.hpp>
#include <tracy/TracyC.h>

#include "batches.h"

static void own_zones()
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        PZ_ZONE("own");
    }
}

static void scoped_zones()
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        ZoneScoped;
    }
}

static void c_zones()
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        TracyCZone(zone, 1);
        TracyCZoneEnd(zone);
    }
}

static void located_zones()
{
    static const tracy::SourceLocationData place{"located", __func__, __FILE__, __LINE__, 0};
    for (int i = 0; i < BATCH_SIZE; i++)
        tracy::ScopedZone zone(&place);
}

/* The library's share: the timestamps are there at once, and no driver is called. */
static void gpu_zones()
{
    static pz_site site = {"gpu"};
    static const pz_gpu_options options = {sizeof options};
    static pz_gpu *gpu = pz_gpu_create(&options);
    uint64_t now = pz_gpu_cpu_ns();

    pz_gpu_calibrate(gpu, now, now);
    for (int i = 0; i < BATCH_SIZE; i++)
        pz_gpu_zone_end(gpu, pz_gpu_zone_begin(gpu, &site));
    now = pz_gpu_cpu_ns();
    pz_gpu_collect(
        gpu,
        [](void *start, uint32_t query, uint64_t *ticks) {
            *ticks = *static_cast<uint64_t *>(start) + query;
            return 1;
        },
        nullptr, &now);
}

int main()
{
    measure("drop_in_own", own_zones, nullptr, 1);
    measure("drop_in", scoped_zones, nullptr, 1);
    measure("drop_in_c", c_zones, nullptr, 1);
    measure("drop_in_located", located_zones, nullptr, 1);
    measure("gpu", gpu_zones, nullptr, 1);
}
