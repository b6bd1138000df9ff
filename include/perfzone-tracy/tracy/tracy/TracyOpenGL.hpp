/* SPDX-License-Identifier: MIT */
/* Tracy's OpenGL markup, on <perfzone/opengl.h>. Each thread has at most one context. */
#ifndef PERFZONE_TRACY_OPENGL_HPP
#define PERFZONE_TRACY_OPENGL_HPP

#include "Tracy.hpp"

#ifdef PZ_TRACY_ON_

#include <perfzone/opengl.h>

namespace tracy
{

struct GpuCtxWrapper {
    pz_gl *ptr; /* programs test this to see whether the thread has a context */
};

/* The library keeps it, so that a program and its plug-ins have the same one. */
inline GpuCtxWrapper GetGpuCtx()
{
    return GpuCtxWrapper{static_cast<pz_gl *>(*pz_tracy_gl_context())};
}

class GpuCtxScope
{
  public:
    GpuCtxScope(pz_gl *context, pz_site *site) noexcept : zone_(pz_gl_zone_begin(context, site))
    {
    }
    template <class... Options>
    GpuCtxScope(const SourceLocationData *location, Options... options) noexcept
        : GpuCtxScope(GetGpuCtx().ptr, detail::site_of(location, detail::zone_options(options...)))
    {
    }
    template <class... Options>
    GpuCtxScope(uint32_t line, const char *file, size_t file_bytes, const char *function,
                size_t function_bytes, const char *name, size_t name_bytes,
                Options... options) noexcept
        : GpuCtxScope(GetGpuCtx().ptr,
                      detail::site_of(line, file, file_bytes, function, function_bytes, name,
                                      name_bytes, detail::zone_options(options...)))
    {
    }
    GpuCtxScope(const GpuCtxScope &) = delete;
    GpuCtxScope &operator=(const GpuCtxScope &) = delete;
    ~GpuCtxScope()
    {
        pz_gl_zone_end(&zone_);
    }

  private:
    pz_gl_zone zone_;
};

namespace detail
{

inline void gl_context(const pz_gl_calls &calls)
{
    *pz_tracy_gl_context() = pz_gl_create_with(&calls, "OpenGL");
}

inline void gl_name(const char *name, size_t bytes)
{
    if (GetGpuCtx().ptr)
        pz_tracy_gpu_name(GetGpuCtx().ptr->gpu, name, bytes);
}

} // namespace detail
} // namespace tracy

#endif

/* The calls are named only here, so that they may be a loader's variables. */
#define TracyGpuContext                                                                            \
    PZ_TRACY_IF_ON_(                                                                               \
        ::tracy::detail::gl_context({glGenQueries, glDeleteQueries, glQueryCounter, glGetQueryiv,  \
                                     glGetQueryObjectui64v, glGetInteger64v});)
#define TracyGpuContextName(name, size) PZ_TRACY_IF_ON_(::tracy::detail::gl_name(name, size);)
#define TracyGpuCollect PZ_TRACY_IF_ON_(pz_gl_collect(::tracy::GetGpuCtx().ptr);)

/* NOLINTBEGIN(bugprone-macro-parentheses): `zone` is a name being declared. */
#define TracyGpuNamedZoneC(zone, name, color, active)                                              \
    PZ_TRACY_IF_ON_(PZ_TRACY_MAY_SHADOW_(::tracy::GpuCtxScope zone(                                \
        ::tracy::GetGpuCtx().ptr, PZ_TRACY_TRANSIENT_SITE_(name, PZ_COLOUR(color), active))))
/* NOLINTEND(bugprone-macro-parentheses) */
#define TracyGpuNamedZone(zone, name, active) TracyGpuNamedZoneC(zone, name, 0, active)
#define TracyGpuZoneC(name, color) TracyGpuNamedZoneC(___tracy_gpu_zone, name, color, true)
#define TracyGpuZone(name) TracyGpuZoneC(name, 0)
#define TracyGpuZoneTransient TracyGpuNamedZone

/* GPU zones have no call stacks. */
#define TracyGpuNamedZoneCS(zone, name, color, depth, active)                                      \
    TracyGpuNamedZoneC(zone, name, color, active)
#define TracyGpuNamedZoneS(zone, name, depth, active) TracyGpuNamedZone(zone, name, active)
#define TracyGpuZoneCS(name, color, depth) TracyGpuZoneC(name, color)
#define TracyGpuZoneS(name, depth) TracyGpuZone(name)
#define TracyGpuZoneTransientS TracyGpuNamedZoneS

#endif
