/* SPDX-License-Identifier: MIT */
/* Uses all of perfzone.hpp. It is also built as C++11, and with the markup disabled. */
#include <condition_variable>
#include <list>
#include <perfzone/perfzone.hpp>
#include <stdexcept>
#include <thread>
#include <vector>

#include "ingest/blocking.h"

namespace game
{
perfzone::mutex unnamed;
}

static perfzone::mutex world("world");

struct meshes {
    static const char *name()
    {
        return "meshes";
    }
};

static void contend()
{
    PZ_ZONE("update");
    std::unique_lock<perfzone::mutex> hold(world);
    auto request = PZ_ASYNC_SPAN("request", 7);
    std::thread other([&request] {
        perfzone::async_span mine = std::move(request);
        announce_thread();
        std::lock_guard<perfzone::mutex> wait(world);
    });
    await_blocked_thread(&world);
    hold.unlock();
    other.join();
}

static void use_other_locks()
{
    std::unique_lock<perfzone::mutex> hold(game::unnamed);
    std::condition_variable_any never;
    never.wait_until(hold, std::chrono::system_clock::time_point());

    perfzone::timed_mutex timed("timed");
    /* GCC 12's TSan misses the call behind try_lock_for(), and then objects to the unlock. */
    if (timed.try_lock_until(std::chrono::system_clock::now() + std::chrono::seconds(1)))
        timed.unlock();
#ifdef PZ_HAS_SHARED_MUTEX_
    perfzone::shared_mutex assets("assets");
    std::shared_lock<perfzone::shared_mutex> read(assets);
    std::thread([&assets] {
        if (assets.try_lock())
            abort();
    }).join();
#endif
}

int main()
{
    contend();
    use_other_locks();
    try {
        perfzone::zone named(std::string("level ") + std::to_string(3));
        std::vector<int, perfzone::allocator<int, meshes>> indices(100);
        std::list<int, perfzone::allocator<int, meshes>> rebound(1);
        throw std::runtime_error("through the zone");
    } catch (const std::runtime_error &) {
        return 0;
    }
}
