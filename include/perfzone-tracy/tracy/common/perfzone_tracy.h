/* SPDX-License-Identifier: MIT */
/*
 * What the drop-in's C and C++ headers share. They are perfzone's own work, and take only the names
 * of Tracy's markup. docs/tracy.md says what each name becomes.
 */
#ifndef PERFZONE_TRACY_SHARED_H
#define PERFZONE_TRACY_SHARED_H

#include <stddef.h>
#include <stdint.h>

#define TracyConcat(a, b) TracyConcatIndirect(a, b)
#define TracyConcatIndirect(a, b) a##b

/* Tracy's statistics keep two methods called `update` apart by their places. Ours go by name. */
#ifdef TracyFunction
#define PZ_TRACY_OWN_NAME_ TracyFunction
#define PZ_TRACY_OWN_FLAGS_ 0
#else
#define TracyFunction __func__
#define PZ_TRACY_OWN_NAME_ PZ_FUNCTION_NAME_
#define PZ_TRACY_OWN_FLAGS_ PZ_FUNCTION_FLAGS_
#endif
#ifndef TracyFile
#define TracyFile __FILE__
#endif
#ifndef TracyLine
#define TracyLine __LINE__
#endif

#if defined(TRACY_ENABLE) && !defined(PERFZONE_DISABLE)

#include <perfzone/detail/tracy.h>
#include <string.h>

#define PZ_TRACY_ON_ 1
#define PZ_TRACY_IF_ON_(...) __VA_ARGS__
#define PZ_TRACY_EITHER_(on, off) on

#ifndef TRACY_CALLSTACK
#define TRACY_CALLSTACK 0
#endif
/* Settled here, because some programs undefine TRACY_CALLSTACK afterwards. */
#if TRACY_CALLSTACK + 0 > 0
#define PZ_TRACY_DEPTH_ 1
#else
#define PZ_TRACY_DEPTH_ 0
#endif

#ifdef TRACY_NO_CALLSTACK
#define PZ_TRACY_STACK_ 0U
#else
#define PZ_TRACY_STACK_ PZ_CAST_(uint32_t, PZ_SITE_STACK)
#endif
#define PZ_TRACY_FLAGS_(colour, depth) (PZ_COLOUR(colour) | ((depth) > 0 ? PZ_TRACY_STACK_ : 0U))

#ifdef TRACY_MANUAL_LIFETIME
#define PZ_TRACY_IS_STARTED_ pz_tracy_started(-1)
#else
#define PZ_TRACY_IS_STARTED_ 1
#endif

#ifdef __cplusplus
#define PZ_TRACY_NULL_ nullptr
#define PZ_TRACY_CONVERT_(type, value) reinterpret_cast<type>(value)
#else
#define PZ_TRACY_NULL_ NULL
#define PZ_TRACY_CONVERT_(type, value) ((type)(value))
#endif
#define PZ_TRACY_NO_NAME_ "" /* a literal, so that every compiler takes it for a constant */

/* NOLINTBEGIN(bugprone-macro-parentheses): `place` is a name being declared. */
/* A place keeps its site as PZ_ZONE's does. `name` may be NULL, and `flags` may vary. */
#define PZ_TRACY_DECLARE_(place, name, flags) PZ_DECLARE_(place, PZ_IS_FIXED_(flags, "", name))
#define PZ_TRACY_PLACE_(place, name, flags)                                                        \
    PZ_STORAGE_(place), pz_tracy_either(name, PZ_TRACY_OWN_NAME_), TracyFunction, TracyFile, "",   \
        pz_inline_numbers(place##_pz_fixed, TracyLine, PZ_SITE_ZONE,                               \
                          (flags) | pz_tracy_if_empty(name, PZ_TRACY_OWN_FLAGS_))
/* NOLINTEND(bugprone-macro-parentheses) */

PZ_INLINE_ const char *pz_tracy_either(const char *text, const char *otherwise)
{
    return text && *text ? text : otherwise;
}

PZ_INLINE_ uint32_t pz_tracy_if_empty(const char *text, uint32_t flags)
{
    return text && *text ? 0 : flags;
}

/* For a plot, a pool or a series of frames, which the library then finds by its name. */
PZ_INLINE_ pz_site pz_tracy_named(uint32_t kind, const char *name, int depth)
{
    pz_site site;

    memset(&site, 0, sizeof site);
    site.name = name;
    site.kind = kind;
    site.flags = PZ_SITE_VARIES_ | PZ_TRACY_FLAGS_(0, depth);
    return site;
}

PZ_INLINE_ void pz_tracy_frame(void (*mark)(pz_site *), const char *name)
{
    pz_site site = pz_tracy_named(PZ_SITE_FRAME, pz_tracy_either(name, "frame"), 0);
    mark(&site);
}

PZ_INLINE_ void pz_tracy_plot(const char *name, double value)
{
    pz_site site = pz_tracy_named(PZ_SITE_PLOT, name, 0);
    pz_plot(&site, value);
}

/* `format` is a tracy::PlotFormatType. */
PZ_INLINE_ void pz_tracy_plot_style(const char *name, int format, uint32_t rgb)
{
    pz_plot_style(name, format == 1 ? "bytes" : format == 2 ? "%" : format == 3 ? "W" : "", rgb);
}

/* A NULL `pool` is the heap. Programs call these from their allocators, so they never allocate. */
PZ_INLINE_ void pz_tracy_alloc(const volatile void *address, size_t bytes, int depth,
                               const char *pool)
{
    if (!pool && depth <= 0) {
        pz_memory_alloc(PZ_TRACY_NULL_, PZ_ADDRESS_(address), bytes);
    } else {
        pz_site site = pz_tracy_named(PZ_SITE_POOL, pz_tracy_either(pool, "heap"), depth);
        pz_memory_alloc(&site, PZ_ADDRESS_(address), bytes);
    }
}

PZ_INLINE_ void pz_tracy_free(const volatile void *address, const char *pool)
{
    if (!pool) {
        pz_memory_free(PZ_TRACY_NULL_, PZ_ADDRESS_(address));
    } else {
        pz_site site = pz_tracy_named(PZ_SITE_POOL, pool, 0);
        pz_memory_free(&site, PZ_ADDRESS_(address));
    }
}

PZ_INLINE_ void pz_tracy_literal_message(const char *text, uint32_t rgb, const char *group)
{
    pz_tracy_message(text, text ? strlen(text) : 0, rgb, group);
}

/* `severity` is a tracy::MessageSeverity. */
PZ_INLINE_ const char *pz_tracy_severity_name(int severity)
{
    const char *const names[] = {"trace", "debug", "info", "warning", "error", "fatal"};
    return severity >= 0 && severity < 6 ? names[severity] : "";
}

/* Tracy knows a fiber by the address of its name. */
PZ_INLINE_ void pz_tracy_fiber_enter(const char *name)
{
    pz_fiber_enter(PZ_ID_(name), name);
}

PZ_INLINE_ void pz_tracy_shut_down(void)
{
    pz_tracy_started(0);
    (void)pz_flush(1000);
}

#else

#define PZ_TRACY_IF_ON_(...)
#define PZ_TRACY_EITHER_(on, off) off

#endif

#endif
