/* SPDX-License-Identifier: MIT */
/* Zones as objects. Engines also make these themselves, for scripts and their own macros. */
#ifndef PERFZONE_TRACY_SCOPED_HPP
#define PERFZONE_TRACY_SCOPED_HPP

#include "../common/perfzone_tracy.h"

#ifdef PZ_TRACY_ON_

#include <stdarg.h>
#include <stdio.h>

#include <type_traits>

namespace tracy
{

struct SourceLocationData {
    const char *name;
    const char *function;
    const char *file;
    uint32_t line;
    uint32_t color;
};

namespace detail
{

/* After a location may come `active`, `depth`, both, or for a named one also a colour. */
struct zone_options {
    zone_options() = default;
    template <class Bool, class = typename std::enable_if<std::is_same<Bool, bool>::value>::type>
    explicit zone_options(Bool is_active) : active(is_active)
    {
    }
    explicit zone_options(long long depth, bool is_active = true)
        : flags(PZ_TRACY_FLAGS_(0, depth)), active(is_active)
    {
    }
    template <class Depth, class = typename std::enable_if<!std::is_same<Depth, bool>::value>::type>
    zone_options(long long color, Depth depth, bool is_active = true)
        : flags(PZ_TRACY_FLAGS_(color, depth)), active(is_active)
    {
    }

    uint32_t flags = 0;
    bool active = true;
};

/* Both give null for a zone that is not to be recorded. */
inline pz_site *site_of(const SourceLocationData *place, zone_options options)
{
    return options.active && place && PZ_ACTIVE_()
               ? pz_tracy_site(place->name, place->function, place->file, place->line,
                               options.flags | PZ_COLOUR(place->color))
               : nullptr;
}

inline pz_site *site_of(uint32_t line, const char *file, size_t file_bytes, const char *function,
                        size_t function_bytes, const char *name, size_t name_bytes,
                        zone_options options)
{
    return options.active && PZ_ACTIVE_()
               ? pz_tracy_sized_site(name, name_bytes, function, function_bytes, file, file_bytes,
                                     line, options.flags)
               : nullptr;
}

struct begun_zone {
    pz_zone zone;
};

} // namespace detail

class ScopedZone
{
  public:
    PZ_MEMBER_ explicit ScopedZone(detail::begun_zone begun) noexcept : zone_(begun.zone)
    {
    }
    template <class... Options>
    PZ_MEMBER_ ScopedZone(const SourceLocationData *location, Options... options) noexcept
        : zone_(begin(detail::site_of(location, detail::zone_options(options...))))
    {
    }
    template <class... Options>
    PZ_MEMBER_ ScopedZone(uint32_t line, const char *file, size_t file_bytes, const char *function,
                          size_t function_bytes, const char *name, size_t name_bytes,
                          Options... options) noexcept
        : zone_(begin(detail::site_of(line, file, file_bytes, function, function_bytes, name,
                                      name_bytes, detail::zone_options(options...))))
    {
    }
    ScopedZone(const ScopedZone &) = delete;
    ScopedZone &operator=(const ScopedZone &) = delete;
    PZ_MEMBER_ ~ScopedZone()
    {
        pz_inline_end(&zone_);
    }

    bool IsActive() const
    {
        return zone_ != 0;
    }
    void Text(const char *text, size_t bytes) const
    {
        pz_tracy_zone_text(zone_, text, bytes);
    }
    void Name(const char *text, size_t bytes) const
    {
        pz_tracy_zone_name(zone_, text, bytes);
    }
    void Color(uint32_t rgb) const
    {
        pz_tracy_zone_colour(zone_, rgb);
    }
    void Value(uint64_t value) const
    {
        pz_tracy_zone_value(zone_, value);
    }
    void TextFmt(const char *format, ...) const
    {
        va_list values;
        va_start(values, format);
        print(pz_tracy_zone_text, format, values);
        va_end(values);
    }
    void NameFmt(const char *format, ...) const
    {
        va_list values;
        va_start(values, format);
        print(pz_tracy_zone_name, format, values);
        va_end(values);
    }

  private:
    PZ_MEMBER_ static pz_zone begin(pz_site *site)
    {
        return site ? pz_inline_begin_at(site) : 0;
    }

    PZ_PRINTF(3, 0)
    void print(void (*add)(pz_zone, const char *, size_t), const char *format, va_list values) const
    {
        char text[2048]; /* more than a zone keeps, so that the library marks the cut */
        if (zone_ != 0 && vsnprintf(text, sizeof text, format, values) >= 0)
            add(zone_, text, strlen(text));
    }

    pz_zone zone_;
};

} // namespace tracy

#endif

#endif
