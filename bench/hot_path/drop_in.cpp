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

int main()
{
    measure("drop_in_own", own_zones, nullptr, 1);
    measure("drop_in", scoped_zones, nullptr, 1);
    measure("drop_in_c", c_zones, nullptr, 1);
    measure("drop_in_located", located_zones, nullptr, 1);
}
