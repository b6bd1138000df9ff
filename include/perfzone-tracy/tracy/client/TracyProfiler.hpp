/* SPDX-License-Identifier: MIT */
/* The calls on tracy::Profiler that programs make without a macro. */
#ifndef PERFZONE_TRACY_PROFILER_HPP
#define PERFZONE_TRACY_PROFILER_HPP

#include "../common/TracySystem.hpp"
#include "TracyScoped.hpp"

namespace tracy
{

enum class PlotFormatType : uint8_t {
    Number,
    Memory,
    Percentage,
    Watt
};

enum class MessageSeverity : uint8_t {
    Trace,
    Debug,
    Info,
    Warning,
    Error,
    Fatal
};

#ifdef PZ_TRACY_ON_

class Profiler
{
  public:
    static bool IsConnected()
    {
        return pz_is_recording() != 0;
    }
    static void RequestShutdown()
    {
        (void)pz_flush(1000);
    }
    static bool HasShutdownFinished()
    {
        return true;
    }
    static void SetProgramName(const char *name)
    {
        pz_tracy_literal_message(name, 0, "app info");
    }

    static void SendFrameMark(const char *name)
    {
        pz_tracy_frame(pz_frame_mark, name);
    }
    template <class Number> static void PlotData(const char *name, const Number &value)
    {
        pz_tracy_plot(name, static_cast<double>(value));
    }
    static void ConfigurePlot(const char *name, PlotFormatType format, bool = false, bool = true,
                              uint32_t rgb = 0)
    {
        pz_tracy_plot_style(name, static_cast<int>(format), rgb);
    }

    /* The last parameter of each is the depth of a call stack, which messages do not have. */
    static void Message(const char *text, size_t bytes, int32_t)
    {
        pz_tracy_message(text, bytes, 0, "");
    }
    static void Message(const char *text, int32_t)
    {
        pz_tracy_literal_message(text, 0, "");
    }
    static void MessageColor(const char *text, size_t bytes, uint32_t rgb, int32_t)
    {
        pz_tracy_message(text, bytes, rgb, "");
    }
    static void MessageColor(const char *text, uint32_t rgb, int32_t)
    {
        pz_tracy_literal_message(text, rgb, "");
    }
    static void MessageAppInfo(const char *text, size_t bytes)
    {
        pz_tracy_message(text, bytes, 0, "app info");
    }

    /* The unnamed bool is "secure": these are safe at any time. */
    PZ_MEMBER_ static void MemAlloc(const void *at, size_t bytes, bool)
    {
        pz_tracy_alloc(at, bytes, 0, nullptr);
    }
    PZ_MEMBER_ static void MemAllocNamed(const void *at, size_t bytes, bool, const char *pool)
    {
        pz_tracy_alloc(at, bytes, 0, pool);
    }
    PZ_MEMBER_ static void MemAllocCallstack(const void *at, size_t bytes, int32_t depth, bool)
    {
        pz_tracy_alloc(at, bytes, depth, nullptr);
    }
    PZ_MEMBER_ static void MemAllocCallstackNamed(const void *at, size_t bytes, int32_t depth, bool,
                                                  const char *pool)
    {
        pz_tracy_alloc(at, bytes, depth, pool);
    }
    static void MemFree(const void *at, bool)
    {
        pz_tracy_free(at, nullptr);
    }
    static void MemFreeNamed(const void *at, bool, const char *pool)
    {
        pz_tracy_free(at, pool);
    }
    static void MemFreeCallstack(const void *at, int32_t, bool)
    {
        pz_tracy_free(at, nullptr);
    }
    static void MemFreeCallstackNamed(const void *at, int32_t, bool, const char *pool)
    {
        pz_tracy_free(at, pool);
    }

    static void EnterFiber(const char *name, int32_t = 0)
    {
        pz_tracy_fiber_enter(name);
    }
    static void LeaveFiber()
    {
        pz_fiber_leave();
    }
};

/* Static, or its variable would keep a plug-in from unloading. */
static inline Profiler &GetProfiler()
{
    static Profiler profiler;
    return profiler;
}

/* `perfzone record` or PERFZONE_OUTPUT decides whether the program is recorded. */
inline void StartupProfiler()
{
    pz_tracy_started(1);
}

inline void ShutdownProfiler()
{
    pz_tracy_shut_down();
}

inline bool IsProfilerStarted()
{
    return PZ_TRACY_IS_STARTED_ != 0;
}

inline bool ProfilerAvailable()
{
    return IsProfilerStarted();
}

namespace detail
{

inline void log(MessageSeverity severity, uint32_t rgb, int32_t, size_t bytes, const char *text)
{
    pz_tracy_message(text, bytes, rgb, pz_tracy_severity_name(static_cast<int>(severity)));
}

inline void log(MessageSeverity severity, uint32_t rgb, int32_t, const char *text)
{
    pz_tracy_literal_message(text, rgb, pz_tracy_severity_name(static_cast<int>(severity)));
}

template <class... Arguments> void ignore(const Arguments &...)
{
}

} // namespace detail

#endif

} // namespace tracy

#endif
