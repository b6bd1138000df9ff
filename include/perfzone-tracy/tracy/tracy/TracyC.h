/* SPDX-License-Identifier: MIT */
/* Tracy's markup for C, recorded by perfzone. Without TRACY_ENABLE it compiles away. */
#ifndef PERFZONE_TRACY_C_H
#define PERFZONE_TRACY_C_H

#include "../common/perfzone_tracy.h"

#ifdef PZ_TRACY_ON_

#include <stdlib.h>

struct ___tracy_source_location_data {
    const char *name;
    const char *function;
    const char *file;
    uint32_t line;
    uint32_t color;
};

/* The two halves of a pz_zone. Programs keep this in 8 bytes, and some keep only `id`. */
typedef struct ___tracy_c_zone_context {
    uint32_t id;
    int32_t active;
} TracyCZoneCtx;

typedef pz_tracy_lock *TracyCLockCtx;

enum TracyPlotFormatEnum {
    TracyPlotFormatNumber,
    TracyPlotFormatMemory,
    TracyPlotFormatPercentage,
    TracyPlotFormatWatt
};

PZ_INLINE_ TracyCZoneCtx pz_tracy_context_of(pz_zone zone)
{
    TracyCZoneCtx context;

    context.id = PZ_CAST_(uint32_t, zone);
    context.active = zone >> 32 ? PZ_CAST_(int32_t, zone >> 32) : zone != 0;
    return context;
}

PZ_INLINE_ pz_zone pz_tracy_zone_of(TracyCZoneCtx context)
{
    uint64_t high = PZ_CAST_(uint32_t, context.active);
    return high > 1 ? high << 32 | context.id : high ? pz_tracy_open_zone(context.id) : 0;
}

PZ_INLINE_ TracyCZoneCtx pz_tracy_begin_at(pz_site *site)
{
    return pz_tracy_context_of(site ? pz_inline_begin_at(site) : 0);
}

PZ_INLINE_ pz_site *pz_tracy_site_of(const struct ___tracy_source_location_data *place, int depth)
{
    return PZ_ACTIVE_() && place ? pz_tracy_site(place->name, place->function, place->file,
                                                 place->line, PZ_TRACY_FLAGS_(place->color, depth))
                                 : PZ_TRACY_NULL_;
}

/* An "allocated source location" is a site, and so may be used any number of times. */
PZ_INLINE_ pz_site *pz_tracy_allocated_site(uint64_t location, int depth)
{
    pz_site *site = PZ_TRACY_CONVERT_(pz_site *, PZ_CAST_(uintptr_t, location));
    return site && depth > 0 ? pz_tracy_site(site->name, site->function, site->file, site->line,
                                             site->flags | PZ_TRACY_STACK_)
                             : site;
}

PZ_INLINE_ uint64_t pz_tracy_allocate_site(uint32_t line, const char *file, size_t file_bytes,
                                           const char *function, size_t function_bytes,
                                           const char *name, size_t name_bytes, uint32_t rgb)
{
    return PZ_ADDRESS_(pz_tracy_sized_site(name, name_bytes, function, function_bytes, file,
                                           file_bytes, line, PZ_COLOUR(rgb)));
}

/* Some releases of Tracy take a colour last, and some do not. */
#define PZ_TRACY_TWO_(first, second, ...) first, second
#define ___tracy_alloc_srcloc(line, file, file_bytes, function, ...)                               \
    PZ_EXPAND_(PZ_TRACY_UNNAMED_(line, file, file_bytes, function, __VA_ARGS__, 0, 0))
#define PZ_TRACY_UNNAMED_(line, file, file_bytes, function, function_bytes, rgb, ...)              \
    pz_tracy_allocate_site(line, file, file_bytes, function, function_bytes, PZ_TRACY_NULL_, 0, rgb)
#define ___tracy_alloc_srcloc_name(line, file, file_bytes, function, function_bytes, name, ...)    \
    pz_tracy_allocate_site(line, file, file_bytes, function, function_bytes, name,                 \
                           PZ_EXPAND_(PZ_TRACY_TWO_(__VA_ARGS__, 0, 0)))

PZ_INLINE_ TracyCZoneCtx ___tracy_emit_zone_begin_callstack(
    const struct ___tracy_source_location_data *location, int depth, int active)
{
    return pz_tracy_begin_at(active ? pz_tracy_site_of(location, depth) : PZ_TRACY_NULL_);
}

PZ_INLINE_ TracyCZoneCtx
___tracy_emit_zone_begin(const struct ___tracy_source_location_data *location, int active)
{
    return ___tracy_emit_zone_begin_callstack(location, 0, active);
}

PZ_INLINE_ TracyCZoneCtx ___tracy_emit_zone_begin_alloc_callstack(uint64_t location, int depth,
                                                                  int active)
{
    return pz_tracy_begin_at(pz_tracy_allocated_site(active ? location : 0, depth));
}

PZ_INLINE_ TracyCZoneCtx ___tracy_emit_zone_begin_alloc(uint64_t location, int active)
{
    return ___tracy_emit_zone_begin_alloc_callstack(location, 0, active);
}

PZ_INLINE_ void ___tracy_emit_zone_end(TracyCZoneCtx context)
{
    pz_zone zone = pz_tracy_zone_of(context);
    pz_inline_end(&zone);
}

PZ_INLINE_ TracyCLockCtx
___tracy_announce_lockable_ctx(const struct ___tracy_source_location_data *location)
{
    TracyCLockCtx lock = PZ_CAST_(TracyCLockCtx, calloc(1, sizeof(pz_tracy_lock)));
    if (lock)
        pz_lock_name(lock, pz_tracy_either(location->name, location->function));
    return lock;
}

PZ_INLINE_ void ___tracy_terminate_lockable_ctx(TracyCLockCtx lock)
{
    pz_lock_destroyed(lock);
    free(lock);
}

PZ_INLINE_ int ___tracy_before_lock_lockable_ctx(TracyCLockCtx lock)
{
    pz_tracy_lock_entering(lock, PZ_LOCK_EXCLUSIVE);
    return 1;
}

PZ_INLINE_ int ___tracy_connected(void)
{
    return pz_is_recording();
}

PZ_INLINE_ int ___tracy_profiler_started(void)
{
    return PZ_TRACY_IS_STARTED_;
}

/* The rest of the calls that bindings use. They are functions, since bindings keep pointers. */
#define PZ_TRACY_CALL_(name, parameters, ...)                                                      \
    PZ_INLINE_ void ___tracy_##name parameters                                                     \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
    }
/* clang-format off */
PZ_TRACY_CALL_(startup_profiler, (void), pz_tracy_started(1))
PZ_TRACY_CALL_(shutdown_profiler, (void), pz_tracy_shut_down())
PZ_TRACY_CALL_(set_thread_name, (const char *name), pz_thread_name("%s", name))
PZ_TRACY_CALL_(fiber_enter, (const char *name), pz_tracy_fiber_enter(name))
PZ_TRACY_CALL_(fiber_leave, (void), pz_fiber_leave())

PZ_TRACY_CALL_(emit_zone_text, (TracyCZoneCtx zone, const char *text, size_t bytes),
               pz_tracy_zone_text(pz_tracy_zone_of(zone), text, bytes))
PZ_TRACY_CALL_(emit_zone_name, (TracyCZoneCtx zone, const char *text, size_t bytes),
               pz_tracy_zone_name(pz_tracy_zone_of(zone), text, bytes))
PZ_TRACY_CALL_(emit_zone_color, (TracyCZoneCtx zone, uint32_t rgb),
               pz_tracy_zone_colour(pz_tracy_zone_of(zone), rgb))
PZ_TRACY_CALL_(emit_zone_value, (TracyCZoneCtx zone, uint64_t value),
               pz_tracy_zone_value(pz_tracy_zone_of(zone), value))

PZ_TRACY_CALL_(emit_frame_mark, (const char *name), pz_tracy_frame(pz_frame_mark, name))
PZ_TRACY_CALL_(emit_frame_mark_start, (const char *name), pz_tracy_frame(pz_frame_begin, name))
PZ_TRACY_CALL_(emit_frame_mark_end, (const char *name), pz_tracy_frame(pz_frame_end, name))
PZ_TRACY_CALL_(emit_frame_image,
               (const void *image, uint16_t width, uint16_t height, uint8_t offset, int flip),
               (void)image, (void)width, (void)height, (void)offset, (void)flip)

PZ_TRACY_CALL_(emit_plot, (const char *name, double value), pz_tracy_plot(name, value))
PZ_TRACY_CALL_(emit_plot_float, (const char *name, float value),
               pz_tracy_plot(name, PZ_CAST_(double, value)))
PZ_TRACY_CALL_(emit_plot_int, (const char *name, int64_t value),
               pz_tracy_plot(name, PZ_CAST_(double, value)))
PZ_TRACY_CALL_(emit_plot_config, (const char *name, int format, int step, int fill, uint32_t rgb),
               (void)step, (void)fill, pz_tracy_plot_style(name, format, rgb))

PZ_TRACY_CALL_(emit_message, (const char *text, size_t bytes, int depth),
               (void)depth, pz_tracy_message(text, bytes, 0, ""))
PZ_TRACY_CALL_(emit_messageL, (const char *text, int depth),
               (void)depth, pz_tracy_literal_message(text, 0, ""))
PZ_TRACY_CALL_(emit_messageC, (const char *text, size_t bytes, uint32_t rgb, int depth),
               (void)depth, pz_tracy_message(text, bytes, rgb, ""))
PZ_TRACY_CALL_(emit_messageLC, (const char *text, uint32_t rgb, int depth),
               (void)depth, pz_tracy_literal_message(text, rgb, ""))
PZ_TRACY_CALL_(emit_message_appinfo, (const char *text, size_t bytes),
               pz_tracy_message(text, bytes, 0, "app info"))

PZ_TRACY_CALL_(emit_memory_alloc, (const void *at, size_t bytes, int secure),
               (void)secure, pz_tracy_alloc(at, bytes, 0, PZ_TRACY_NULL_))
PZ_TRACY_CALL_(emit_memory_alloc_callstack, (const void *at, size_t bytes, int depth, int secure),
               (void)secure, pz_tracy_alloc(at, bytes, depth, PZ_TRACY_NULL_))
PZ_TRACY_CALL_(emit_memory_alloc_named, (const void *at, size_t bytes, int secure, const char *pool),
               (void)secure, pz_tracy_alloc(at, bytes, 0, pool))
PZ_TRACY_CALL_(emit_memory_alloc_callstack_named,
               (const void *at, size_t bytes, int depth, int secure, const char *pool),
               (void)secure, pz_tracy_alloc(at, bytes, depth, pool))
PZ_TRACY_CALL_(emit_memory_free, (const void *at, int secure),
               (void)secure, pz_tracy_free(at, PZ_TRACY_NULL_))
PZ_TRACY_CALL_(emit_memory_free_callstack, (const void *at, int depth, int secure),
               (void)depth, (void)secure, pz_tracy_free(at, PZ_TRACY_NULL_))
PZ_TRACY_CALL_(emit_memory_free_named, (const void *at, int secure, const char *pool),
               (void)secure, pz_tracy_free(at, pool))
PZ_TRACY_CALL_(emit_memory_free_callstack_named,
               (const void *at, int depth, int secure, const char *pool),
               (void)depth, (void)secure, pz_tracy_free(at, pool))

PZ_TRACY_CALL_(after_lock_lockable_ctx, (TracyCLockCtx lock),
               pz_tracy_lock_entered(lock, PZ_LOCK_EXCLUSIVE, 1))
PZ_TRACY_CALL_(after_try_lock_lockable_ctx, (TracyCLockCtx lock, int taken),
               pz_tracy_lock_entered(lock, PZ_LOCK_TRY, taken))
PZ_TRACY_CALL_(after_unlock_lockable_ctx, (TracyCLockCtx lock),
               pz_tracy_lock_left(lock, PZ_LOCK_EXCLUSIVE))
PZ_TRACY_CALL_(mark_lockable_ctx,
               (TracyCLockCtx lock, const struct ___tracy_source_location_data *location),
               (void)lock, (void)location)
PZ_TRACY_CALL_(custom_name_lockable_ctx, (TracyCLockCtx lock, const char *name, size_t bytes),
               pz_tracy_lock_name(lock, name, bytes))
/* clang-format on */

#include "../common/perfzone_tracy_gpu.h"

#define PZ_TRACY_C_ZONE_(zone, name, flags, active)                                                \
    PZ_TRACY_DECLARE_(zone, name, flags);                                                          \
    TracyCZoneCtx zone =                                                                           \
        pz_tracy_context_of((active) ? pz_inline_begin(PZ_TRACY_PLACE_(zone, name, flags)) : 0);

#else

typedef const void *TracyCZoneCtx;
typedef const void *TracyCLockCtx;

#define PZ_TRACY_C_ZONE_(zone, name, flags, active)

#endif

/* Programs write these with a semicolon and without. */
#define PZ_TRACY_C_(...) PZ_TRACY_IF_ON_(__VA_ARGS__;)

#define TracyCZoneNCS(zone, name, color, depth, active)                                            \
    PZ_TRACY_C_ZONE_(zone, name, PZ_TRACY_FLAGS_(color, depth), active)
#define TracyCZoneNS(zone, name, depth, active) TracyCZoneNCS(zone, name, 0, depth, active)
#define TracyCZoneCS(zone, color, depth, active)                                                   \
    TracyCZoneNCS(zone, PZ_TRACY_NO_NAME_, color, depth, active)
#define TracyCZoneS(zone, depth, active) TracyCZoneCS(zone, 0, depth, active)
#define TracyCZoneNC(zone, name, color, active)                                                    \
    TracyCZoneNCS(zone, name, color, PZ_TRACY_DEPTH_, active)
#define TracyCZoneN(zone, name, active) TracyCZoneNC(zone, name, 0, active)
#define TracyCZoneC(zone, color, active) TracyCZoneCS(zone, color, PZ_TRACY_DEPTH_, active)
#define TracyCZone(zone, active) TracyCZoneC(zone, 0, active)
#define TracyCZoneEnd(zone) PZ_TRACY_C_(___tracy_emit_zone_end(zone))
#define TracyCZoneText(zone, text, size) PZ_TRACY_C_(___tracy_emit_zone_text(zone, text, size))
#define TracyCZoneName(zone, text, size) PZ_TRACY_C_(___tracy_emit_zone_name(zone, text, size))
#define TracyCZoneColor(zone, color) PZ_TRACY_C_(___tracy_emit_zone_color(zone, color))
#define TracyCZoneValue(zone, value) PZ_TRACY_C_(___tracy_emit_zone_value(zone, value))

#define TracyCFrameMark TracyCFrameMarkNamed("frame")
#define TracyCFrameMarkNamed(name) PZ_TRACY_C_(___tracy_emit_frame_mark(name))
#define TracyCFrameMarkStart(name) PZ_TRACY_C_(___tracy_emit_frame_mark_start(name))
#define TracyCFrameMarkEnd(name) PZ_TRACY_C_(___tracy_emit_frame_mark_end(name))
#define TracyCFrameImage(image, width, height, offset, flip)                                       \
    PZ_TRACY_C_(___tracy_emit_frame_image(image, width, height, offset, flip))

#define TracyCPlot(name, value) PZ_TRACY_C_(___tracy_emit_plot(name, value))
#define TracyCPlotF(name, value) PZ_TRACY_C_(___tracy_emit_plot_float(name, value))
#define TracyCPlotI(name, value) PZ_TRACY_C_(___tracy_emit_plot_int(name, value))
#define TracyCPlotConfig(name, format, step, fill, color)                                          \
    PZ_TRACY_C_(___tracy_emit_plot_config(name, format, step, fill, color))

#define TracyCMessageCS(text, size, color, depth)                                                  \
    PZ_TRACY_C_(___tracy_emit_messageC(text, size, color, depth))
#define TracyCMessageLCS(text, color, depth)                                                       \
    PZ_TRACY_C_(___tracy_emit_messageLC(text, color, depth))
#define TracyCMessageS(text, size, depth) TracyCMessageCS(text, size, 0, depth)
#define TracyCMessageLS(text, depth) TracyCMessageLCS(text, 0, depth)
#define TracyCMessageC(text, size, color) TracyCMessageCS(text, size, color, 0)
#define TracyCMessageLC(text, color) TracyCMessageLCS(text, color, 0)
#define TracyCMessage(text, size) TracyCMessageC(text, size, 0)
#define TracyCMessageL(text) TracyCMessageLC(text, 0)
#define TracyCAppInfo(text, size) PZ_TRACY_C_(___tracy_emit_message_appinfo(text, size))

#define TracyCAllocNS(at, size, depth, pool) PZ_TRACY_C_(pz_tracy_alloc(at, size, depth, pool))
#define TracyCAllocN(at, size, pool) TracyCAllocNS(at, size, PZ_TRACY_DEPTH_, pool)
#define TracyCAllocS(at, size, depth) TracyCAllocNS(at, size, depth, PZ_TRACY_NULL_)
#define TracyCAlloc(at, size) TracyCAllocN(at, size, PZ_TRACY_NULL_)
#define TracyCFreeNS(at, depth, pool) PZ_TRACY_C_((void)(depth), pz_tracy_free(at, pool))
#define TracyCFreeN(at, pool) TracyCFreeNS(at, 0, pool)
#define TracyCFreeS(at, depth) TracyCFreeNS(at, depth, PZ_TRACY_NULL_)
#define TracyCFree(at) TracyCFreeS(at, 0)
#define TracyCSecureAllocNS TracyCAllocNS
#define TracyCSecureAllocN TracyCAllocN
#define TracyCSecureAllocS TracyCAllocS
#define TracyCSecureAlloc TracyCAlloc
#define TracyCSecureFreeNS TracyCFreeNS
#define TracyCSecureFreeN TracyCFreeN
#define TracyCSecureFreeS TracyCFreeS
#define TracyCSecureFree TracyCFree

#define TracyCLockAnnounce(lock)                                                                   \
    PZ_TRACY_C_(do {                                                                               \
        const struct ___tracy_source_location_data pz_place = {#lock, "", "", 0, 0};               \
        (lock) = ___tracy_announce_lockable_ctx(&pz_place);                                        \
    } while (0))
#define TracyCLockTerminate(lock) PZ_TRACY_C_(___tracy_terminate_lockable_ctx(lock))
#define TracyCLockBeforeLock(lock) PZ_TRACY_C_(___tracy_before_lock_lockable_ctx(lock))
#define TracyCLockAfterLock(lock) PZ_TRACY_C_(___tracy_after_lock_lockable_ctx(lock))
#define TracyCLockAfterTryLock(lock, taken)                                                        \
    PZ_TRACY_C_(___tracy_after_try_lock_lockable_ctx(lock, taken))
#define TracyCLockAfterUnlock(lock) PZ_TRACY_C_(___tracy_after_unlock_lockable_ctx(lock))
#define TracyCLockMark(lock) PZ_TRACY_C_((void)(lock))
#define TracyCLockCustomName(lock, name, size) PZ_TRACY_C_(pz_tracy_lock_name(lock, name, size))

#define TracyCSetThreadName(name) PZ_TRACY_C_(___tracy_set_thread_name(name))
#define TracyCFiberEnter(name) PZ_TRACY_C_(___tracy_fiber_enter(name))
#define TracyCFiberLeave PZ_TRACY_C_(___tracy_fiber_leave())
#define TracyCIsConnected PZ_TRACY_EITHER_(___tracy_connected(), 0)
#define TracyCIsStarted PZ_TRACY_EITHER_(___tracy_profiler_started(), 0)

#endif
