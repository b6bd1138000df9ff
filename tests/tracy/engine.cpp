/* SPDX-License-Identifier: MIT */
/* Tracy's C++ markup as engines use it. The argument picks a part. It also builds with none. */
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <new>
#include <shared_mutex>
#include <string>
#include <thread>
#include <tracy/Tracy.hpp>

struct Audio {
    static void update()
    {
        ZoneScoped;
    }
};

struct Physics {
    static void update()
    {
        ZoneScopedC(tracy::Color::DarkOrange)
    }
};

static void zones()
{
    ZoneScoped;
    Audio::update();
    Physics::update();
    for (int i = 0; i < 2; i++) {
        ZoneScopedNC("load", 0x123456);
        ZoneText("a.png and more", 5);
        ZoneValue(UINT64_MAX);
        ZoneTextF("try %d", 3);
    }
    {
        ZoneScopedN("job");
        ZoneNameF("job %s", "mesh");
        ZoneColor(tracy::Color::Red);
    }
    {
        ZoneNamedN(outer, "outer", true);
        ZoneNamedN(off, "off", false);
        ZoneTextV(off, "lost", 4);
        ZoneValueV(outer, ZoneIsActiveV(outer) + 2 * ZoneIsActiveV(off));
    }
    for (std::string name : {"one", "two"}) {
        ZoneTransientN(passing, name.c_str(), true);
    }
    ZoneNamedNS(stack, "stack", 8, true);
}

static void many_names()
{
    for (unsigned i = 0; i < 5000; i++) {
        ZoneScopedN("job");
        ZoneNameF("job %u", i);
        ZoneColor(i + 1);
    }
}

static void locations()
{
#ifdef TRACY_ENABLE
    char name[] = "script a";
    const tracy::SourceLocationData place{name, "run", "main.gd", 7, 0x00ff00};
    tracy::ScopedZone zone(&place, true);
    zone.~ScopedZone();
    name[7] = 'b';
    new (&zone) tracy::ScopedZone(&place);

    const tracy::SourceLocationData unnamed{nullptr, "unnamed", "", 0, 0};
    tracy::ScopedZone with_depth(&unnamed, 4, true);
    tracy::ScopedZone off(&unnamed, false);
    tracy::ScopedZone off_with_depth(&unnamed, 0, false);
    tracy::ScopedZone sized(3, "f.lua!", 5, "tick!", 4, nullptr, 0, 0xff, 0, true);
    tracy::ScopedZone plain(3, "f.lua", 5, "tick", 4, "named", 5, 0);
    tracy::ScopedZone sized_off(3, "f.lua", 5, "tick", 4, "off", 3, 0, false);
#endif
}

static void marks()
{
    static char block[2];
    std::string plot = "heap size";

    tracy::SetThreadNameWithHint("100% main", 2);
    TracyAppInfo("build 7", 7);
    TracyPlotConfig(plot.c_str(), tracy::PlotFormatType::Memory, true, false, 0);
    for (int i = 0; i < 3; i++) {
        if (i >= 0)
            FrameMark;
        else
            FrameImage(block, 4, 4, 0, false);
        FrameMarkNamed("net");
        FrameMarkStart("audio");
        TracyPlot(plot.c_str(), int64_t(i) * 1024);
        FrameMarkEnd("audio");
    }
    TracyMessage("50%s done", 4);
    TracyMessageLCS("red", tracy::Color::Red, 8);
    TracyLogString(tracy::MessageSeverity::Warning, 0, 0, "careful");
    TracyAlloc(block, 10);
    TracySecureFree(block);
    TracyAllocS(block, 20, 8);
    TracyFreeS(block, 8);
    TracyAllocN(block + 1, 30, "textures");
    TracyParameterRegister(marks, nullptr);
    static_cast<void>(block);
}

struct Spinner {
    void lock()
    {
    }
    void unlock()
    {
    }
};

struct World {
    TracyLockable(std::mutex, mutex);
    TracySharedLockableN(std::shared_timed_mutex, table, "table");
    TracyLockable(Spinner, spinner);
};

static void locks()
{
    World world;
    LockableName(world.spinner, "spin!", 4);
    std::lock_guard<LockableBase(Spinner)> spinning(world.spinner);
    std::shared_lock<SharedLockableBase(std::shared_timed_mutex)> reading(world.table);
    std::unique_lock<LockableBase(std::mutex)> held(world.mutex);
    LockMark(world.mutex);
    std::thread([&] {
        if (world.mutex.try_lock())
            std::abort();
    }).join();
}

int main(int count, char **words)
{
    std::string part = count > 1 ? words[1] : "";
    if (part == "zones")
        zones();
    if (part == "many_names")
        many_names();
    if (part == "locations")
        locations();
    if (part == "marks")
        marks();
    if (part == "locks")
        locks();
    return TracyIsConnected ? 0 : 3;
}
