/* SPDX-License-Identifier: MIT */
/* The same markup through an installed Tracy client. */
#include <mutex>

#include <tracy/Tracy.hpp>

#include "batches.h"

static void empty_zones()
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        ZoneScopedN("empty");
    }
}

static void zones_with_values()
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        ZoneScopedN("values");
        ZoneTextF("i=%d x=%f s=%s", i, bench_real, bench_text);
    }
}

static void plain_locks()
{
    static std::mutex mutex;
    for (int i = 0; i < BATCH_SIZE; i++)
        std::lock_guard<std::mutex> guard(mutex);
}

static void wrapped_locks()
{
    static TracyLockable(std::mutex, mutex);
    for (int i = 0; i < BATCH_SIZE; i++)
        std::lock_guard<LockableBase(std::mutex)> guard(mutex);
}

static void plot_points()
{
    for (int i = 0; i < BATCH_SIZE; i++)
        TracyPlot("plot", static_cast<double>(i));
}

int main()
{
    measure("empty", empty_zones, nullptr, 1);
    measure("empty_2", empty_zones, nullptr, 2);
    measure("values", zones_with_values, nullptr, 1);
    measure("lock", wrapped_locks, plain_locks, 1);
    measure("plot", plot_points, nullptr, 1);
    return 0;
}
