/* SPDX-License-Identifier: MIT */
/* The same markup through an installed Tracy client. */
#include <cstdlib>
#include <mutex>

#include <tracy/Tracy.hpp>

#include "batches.h"
#include "tracy_collector.h"

static void empty_zones()
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        ZoneScopedN("empty");
    }
}

static void zones_with_an_integer()
{
    for (int i = 0; i < BATCH_SIZE; i++) {
        ZoneScopedN("integer");
        ZoneValue(i);
    }
}

/* Tracy keeps a zone's values only as text, or as whole numbers. */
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
    start_tracy_collector();
    measure("empty", empty_zones, nullptr, 1);
    measure("empty_2", empty_zones, nullptr, 2);
    measure("integer", zones_with_an_integer, nullptr, 1);
    measure("values", zones_with_values, nullptr, 1);
    measure("lock", wrapped_locks, plain_locks, 1);
    measure("plot", plot_points, nullptr, 1);
    /* At exit the client would wait for a viewer to say that it has no more questions. */
    std::_Exit(0);
}
