/* SPDX-License-Identifier: MIT */
/* Tracy's markup for C++11, recorded by perfzone. Without TRACY_ENABLE it compiles away. */
#ifndef PERFZONE_TRACY_HPP
#define PERFZONE_TRACY_HPP

#include "../client/TracyLock.hpp"
#include "../client/TracyProfiler.hpp"
#include "../common/TracyColor.hpp"

#ifdef PZ_TRACY_ON_

/* Programs that were written for Tracy count on getting these. */
#include <assert.h>

#include <atomic>
#include <limits>

#if defined(TRACY_ALLOW_SHADOW_WARNING)
#define PZ_TRACY_MAY_SHADOW_(...) __VA_ARGS__;
#elif defined(__GNUC__) || defined(__clang__)
#define PZ_TRACY_MAY_SHADOW_(...)                                                                  \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Wshadow\"") __VA_ARGS__;     \
    _Pragma("GCC diagnostic pop")
#else
#define PZ_TRACY_MAY_SHADOW_(...)                                                                  \
    __pragma(warning(push)) __pragma(warning(disable : 4456)) __VA_ARGS__;                         \
    __pragma(warning(pop))
#endif

/* NOLINTBEGIN(bugprone-macro-parentheses): `zone` is a name being declared. */
#define PZ_TRACY_ZONE_(zone, name, flags, active)                                                  \
    PZ_TRACY_MAY_SHADOW_(PZ_TRACY_DECLARE_(zone, name, flags);                                     \
                         ::tracy::ScopedZone zone(::tracy::detail::begun_zone{                     \
                             (active) ? pz_inline_begin(PZ_TRACY_PLACE_(zone, name, flags)) : 0}))
#define PZ_TRACY_TRANSIENT_(zone, name, flags, active)                                             \
    PZ_TRACY_MAY_SHADOW_(::tracy::ScopedZone zone(::tracy::detail::begun_zone{                     \
        pz_zone_begin(PZ_TRACY_TRANSIENT_SITE_(name, flags, active))}))
/* NOLINTEND(bugprone-macro-parentheses) */
#define PZ_TRACY_TRANSIENT_SITE_(name, flags, active)                                              \
    ((active) && PZ_ACTIVE_() ? pz_tracy_site(name, TracyFunction, TracyFile, TracyLine, flags)    \
                              : nullptr)

#define TracyLockableN(type, variable, name)                                                       \
    ::tracy::Lockable<type> variable                                                               \
    {                                                                                              \
        name                                                                                       \
    }
#define TracySharedLockableN(type, variable, name)                                                 \
    ::tracy::SharedLockable<type> variable                                                         \
    {                                                                                              \
        name                                                                                       \
    }
#define LockableBase(type) ::tracy::Lockable<type>
#define SharedLockableBase(type) ::tracy::SharedLockable<type>

#else

#define PZ_TRACY_MAY_SHADOW_(...) __VA_ARGS__;
#define PZ_TRACY_ZONE_(zone, name, flags, active)
#define PZ_TRACY_TRANSIENT_(zone, name, flags, active)

#define TracyLockableN(type, variable, name) type variable
#define TracySharedLockableN(type, variable, name) type variable
#define LockableBase(type) type
#define SharedLockableBase(type) type

#endif

#define SuppressVarShadowWarning PZ_TRACY_MAY_SHADOW_
#define TracyNoop PZ_TRACY_IF_ON_(static_cast<void>(pz_is_recording()))

/* Zones. N adds a name, C a colour and S a call stack. */

#define ZoneNamedNCS(zone, name, color, depth, active)                                             \
    PZ_TRACY_ZONE_(zone, name, PZ_TRACY_FLAGS_(color, depth), active)
#define ZoneNamedNS(zone, name, depth, active) ZoneNamedNCS(zone, name, 0, depth, active)
#define ZoneNamedCS(zone, color, depth, active)                                                    \
    ZoneNamedNCS(zone, PZ_TRACY_NO_NAME_, color, depth, active)
#define ZoneNamedS(zone, depth, active) ZoneNamedCS(zone, 0, depth, active)
#define ZoneNamedNC(zone, name, color, active)                                                     \
    ZoneNamedNCS(zone, name, color, PZ_TRACY_DEPTH_, active)
#define ZoneNamedN(zone, name, active) ZoneNamedNC(zone, name, 0, active)
#define ZoneNamedC(zone, color, active) ZoneNamedCS(zone, color, PZ_TRACY_DEPTH_, active)
#define ZoneNamed(zone, active) ZoneNamedC(zone, 0, active)

#define ZoneScoped ZoneNamed(___tracy_scoped_zone, true)
#define ZoneScopedN(name) ZoneNamedN(___tracy_scoped_zone, name, true)
#define ZoneScopedC(color) ZoneNamedC(___tracy_scoped_zone, color, true)
#define ZoneScopedNC(name, color) ZoneNamedNC(___tracy_scoped_zone, name, color, true)
#define ZoneScopedS(depth) ZoneNamedS(___tracy_scoped_zone, depth, true)
#define ZoneScopedNS(name, depth) ZoneNamedNS(___tracy_scoped_zone, name, depth, true)
#define ZoneScopedCS(color, depth) ZoneNamedCS(___tracy_scoped_zone, color, depth, true)
#define ZoneScopedNCS(name, color, depth)                                                          \
    ZoneNamedNCS(___tracy_scoped_zone, name, color, depth, true)

#define ZoneTransientNCS(zone, name, color, depth, active)                                         \
    PZ_TRACY_TRANSIENT_(zone, name, PZ_TRACY_FLAGS_(color, depth), active)
#define ZoneTransientNS(zone, name, depth, active) ZoneTransientNCS(zone, name, 0, depth, active)
#define ZoneTransientNC(zone, name, color, active)                                                 \
    ZoneTransientNCS(zone, name, color, PZ_TRACY_DEPTH_, active)
#define ZoneTransientN(zone, name, active) ZoneTransientNC(zone, name, 0, active)
#define ZoneTransientS ZoneNamedS /* any site may be unloaded */
#define ZoneTransient ZoneNamed

#define ZoneTextV(zone, text, size) PZ_TRACY_IF_ON_((zone).Text(text, size))
#define ZoneNameV(zone, text, size) PZ_TRACY_IF_ON_((zone).Name(text, size))
#define ZoneTextVF(zone, ...) PZ_TRACY_IF_ON_((zone).TextFmt(__VA_ARGS__))
#define ZoneNameVF(zone, ...) PZ_TRACY_IF_ON_((zone).NameFmt(__VA_ARGS__))
#define ZoneColorV(zone, color) PZ_TRACY_IF_ON_((zone).Color(color))
#define ZoneValueV(zone, value) PZ_TRACY_IF_ON_((zone).Value(value))
#define ZoneIsActiveV(zone) PZ_TRACY_EITHER_((zone).IsActive(), false)
#define ZoneText(text, size) ZoneTextV(___tracy_scoped_zone, text, size)
#define ZoneName(text, size) ZoneNameV(___tracy_scoped_zone, text, size)
#define ZoneTextF(...) ZoneTextVF(___tracy_scoped_zone, __VA_ARGS__)
#define ZoneNameF(...) ZoneNameVF(___tracy_scoped_zone, __VA_ARGS__)
#define ZoneColor(color) ZoneColorV(___tracy_scoped_zone, color)
#define ZoneValue(value) ZoneValueV(___tracy_scoped_zone, value)
#define ZoneIsActive ZoneIsActiveV(___tracy_scoped_zone)

/* Frames, plots and messages */

#define FrameMark FrameMarkNamed("frame")
#define FrameMarkNamed(name) PZ_TRACY_IF_ON_(pz_tracy_frame(pz_frame_mark, name))
#define FrameMarkStart(name) PZ_TRACY_IF_ON_(pz_tracy_frame(pz_frame_begin, name))
#define FrameMarkEnd(name) PZ_TRACY_IF_ON_(pz_tracy_frame(pz_frame_end, name))

#define TracyPlot(name, value) PZ_TRACY_IF_ON_(::tracy::Profiler::PlotData(name, value))
#define TracyPlotConfig(name, ...)                                                                 \
    PZ_TRACY_IF_ON_(::tracy::Profiler::ConfigurePlot(name, __VA_ARGS__))

#define TracyMessageCS(text, size, color, depth)                                                   \
    PZ_TRACY_IF_ON_(::tracy::Profiler::MessageColor(text, size, color, depth))
#define TracyMessageLCS(text, color, depth)                                                        \
    PZ_TRACY_IF_ON_(::tracy::Profiler::MessageColor(text, color, depth))
#define TracyMessageS(text, size, depth) TracyMessageCS(text, size, 0, depth)
#define TracyMessageLS(text, depth) TracyMessageLCS(text, 0, depth)
#define TracyMessageC(text, size, color) TracyMessageCS(text, size, color, 0)
#define TracyMessageLC(text, color) TracyMessageLCS(text, color, 0)
#define TracyMessage(text, size) TracyMessageC(text, size, 0)
#define TracyMessageL(text) TracyMessageLC(text, 0)
#define TracyLogString(...) PZ_TRACY_IF_ON_(::tracy::detail::log(__VA_ARGS__))
#define TracyAppInfo(text, size) PZ_TRACY_IF_ON_(::tracy::Profiler::MessageAppInfo(text, size))
#define TracySetProgramName(name) PZ_TRACY_IF_ON_(::tracy::Profiler::SetProgramName(name))

/* Memory */

#define TracyAllocNS(at, size, depth, pool) PZ_TRACY_IF_ON_(pz_tracy_alloc(at, size, depth, pool))
#define TracyAllocN(at, size, pool) TracyAllocNS(at, size, PZ_TRACY_DEPTH_, pool)
#define TracyAllocS(at, size, depth) TracyAllocNS(at, size, depth, nullptr)
#define TracyAlloc(at, size) TracyAllocN(at, size, nullptr)
#define TracyFreeNS(at, depth, pool)                                                               \
    PZ_TRACY_IF_ON_((static_cast<void>(depth), pz_tracy_free(at, pool)))
#define TracyFreeN(at, pool) TracyFreeNS(at, 0, pool)
#define TracyFreeS(at, depth) TracyFreeNS(at, depth, nullptr)
#define TracyFree(at) TracyFreeS(at, 0)
#define TracySecureAllocNS TracyAllocNS
#define TracySecureAllocN TracyAllocN
#define TracySecureAllocS TracyAllocS
#define TracySecureAlloc TracyAlloc
#define TracySecureFreeNS TracyFreeNS
#define TracySecureFreeN TracyFreeN
#define TracySecureFreeS TracyFreeS
#define TracySecureFree TracyFree

/* Locks, fibers and the state of the recording */

#define TracyLockable(type, variable) TracyLockableN(type, variable, #type " " #variable)
#define TracySharedLockable(type, variable)                                                        \
    TracySharedLockableN(type, variable, #type " " #variable)
#define LockableName(variable, name, size) PZ_TRACY_IF_ON_((variable).CustomName(name, size))

#define TracyFiberEnterHint(name, hint) PZ_TRACY_IF_ON_(::tracy::Profiler::EnterFiber(name, hint))
#define TracyFiberEnter(name) TracyFiberEnterHint(name, 0)
#define TracyFiberLeave PZ_TRACY_IF_ON_(pz_fiber_leave())

#define TracyIsConnected PZ_TRACY_EITHER_(::tracy::Profiler::IsConnected(), false)
#define TracyIsStarted PZ_TRACY_EITHER_(::tracy::IsProfilerStarted(), false)

/* These compile, and record nothing. */

#define PZ_TRACY_IGNORE_(...) PZ_TRACY_IF_ON_(::tracy::detail::ignore(__VA_ARGS__))
#define LockMark(variable) static_cast<void>(variable)
#define FrameImage(...) PZ_TRACY_IGNORE_(__VA_ARGS__)
#define TracyParameterRegister(...) PZ_TRACY_IGNORE_(__VA_ARGS__)
#define TracyParameterSetup(...) PZ_TRACY_IGNORE_(__VA_ARGS__)
#define TracySourceCallbackRegister(...) PZ_TRACY_IGNORE_(__VA_ARGS__)

#endif
