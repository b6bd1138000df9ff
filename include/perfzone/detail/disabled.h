/* SPDX-License-Identifier: MIT */
/* What perfzone.h becomes under PERFZONE_DISABLE. Include perfzone.h, not this file. */
#ifndef PERFZONE_DETAIL_DISABLED_H
#define PERFZONE_DETAIL_DISABLED_H

#if defined(__GNUC__) || defined(__clang__)
#define PZ_INLINE_ static inline __attribute__((no_instrument_function, unused))
#else
#define PZ_INLINE_ static __inline
#endif

#define PZ_ACTIVE_() 0

/* Values stay in unevaluated operands, so that variables used only in markup draw no warning. */
#define PZ_MENTION_(call) PZ_CAST_(void, sizeof((call), 0))
#define PZ_SITE_WITH_(kind, flags, name) (PZ_CAST_(void, flags), pz_disabled_site("", name))
#define PZ_ADD_VALUES_(site, ...) pz_zone_addf(PZ_INNERMOST_ZONE, site, __VA_ARGS__)
#define PZ_SCOPED_AT_(zone, site) PZ_MENTION_(pz_zone_begin(site))
#define PZ_SCOPED_(zone, fixed, flags, group, name) PZ_MENTION_(pz_disabled_site(group, name))
#define PZ_SCOPEDF_(zone, fixed, flags, group, name, ...)                                          \
    PZ_MENTION_(pz_zone_beginf(pz_disabled_site(group, name), __VA_ARGS__))
#define PZ_SCOPED_NAMED_(zone, text) PZ_MENTION_(pz_zone_begin_named(text))
#define PZ_BEGIN_(zone, flags, group, name) pz_zone zone = (PZ_SCOPED_(zone, 0, 0, group, name), 0U)
#define PZ_BEGINF_(zone, flags, group, name, ...)                                                  \
    pz_zone zone = (PZ_SCOPEDF_(zone, 0, 0, group, name, __VA_ARGS__), 0U)
#define PZ_END_(zone) PZ_CAST_(void, zone)
#define PZ_EVENT_WITH_(flags, name, call, ...) PZ_MENTION_(call)
#define PZ_ALWAYS_(name, call) PZ_MENTION_(call)
#define PZ_IF_ACTIVE_(call) PZ_MENTION_(call)

pz_site *pz_disabled_site(const char *group, const char *name); /* never called */

PZ_INLINE_ char *pz_last_error(char *text, size_t text_bytes)
{
    if (text && text_bytes > 0)
        text[0] = 0;
    return text;
}

PZ_INLINE_ pz_status pz_start(const pz_options *options)
{
    (void)options;
    return PZ_OK;
}

PZ_INLINE_ pz_status pz_stop(void)
{
    return PZ_OK;
}

PZ_INLINE_ pz_status pz_flush(uint32_t timeout_ms)
{
    (void)timeout_ms;
    return PZ_OK;
}

PZ_INLINE_ pz_status pz_snapshot(const char *path)
{
    (void)path;
    return PZ_ERR_STATE;
}

PZ_INLINE_ void pz_pause(void)
{
}

PZ_INLINE_ void pz_resume(void)
{
}

PZ_INLINE_ int pz_is_recording(void)
{
    return 0;
}

PZ_INLINE_ pz_connection pz_connection_state(void)
{
    return PZ_CONNECTION_NONE;
}

PZ_INLINE_ pz_status pz_connection_wait(uint32_t timeout_ms)
{
    (void)timeout_ms;
    return PZ_ERR_STATE;
}

PZ_INLINE_ void pz_thread_name(const char *format, ...)
{
    (void)format;
}

PZ_INLINE_ void pz_thread_group(const char *group)
{
    (void)group;
}

PZ_INLINE_ uint64_t pz_thread_id(void)
{
    return 0;
}

PZ_INLINE_ void pz_thread_name_of(uint64_t thread_id, const char *format, ...)
{
    (void)thread_id, (void)format;
}

PZ_INLINE_ void pz_thread_group_of(uint64_t thread_id, const char *group)
{
    (void)thread_id, (void)group;
}

PZ_INLINE_ pz_zone pz_zone_begin(pz_site *site)
{
    (void)site;
    return 0;
}

PZ_INLINE_ pz_zone pz_zone_beginf(pz_site *site, const char *format, ...)
{
    (void)site, (void)format;
    return 0;
}

PZ_INLINE_ pz_zone pz_zone_beginv(pz_site *site, const char *format, va_list values)
{
    (void)site, (void)format, (void)values;
    return 0;
}

PZ_INLINE_ pz_zone pz_zone_begin_named(const char *name)
{
    (void)name;
    return 0;
}

PZ_INLINE_ void pz_zone_end(pz_zone zone)
{
    (void)zone;
}

PZ_INLINE_ void pz_zone_addf(pz_zone zone, pz_site *site, const char *format, ...)
{
    (void)zone, (void)site, (void)format;
}

PZ_INLINE_ void pz_fiber_enter(uint64_t id, const char *name)
{
    (void)id, (void)name;
}

PZ_INLINE_ void pz_fiber_enter_nested(uint64_t id, const char *name)
{
    (void)id, (void)name;
}

PZ_INLINE_ void pz_fiber_leave(void)
{
}

PZ_INLINE_ void pz_fiber_destroyed(uint64_t id)
{
    (void)id;
}

PZ_INLINE_ void pz_thread_group_order(const char *group, int order)
{
    (void)group, (void)order;
}

PZ_INLINE_ void pz_plot_style(const char *name, const char *unit, uint32_t rgb)
{
    (void)name, (void)unit, (void)rgb;
}

PZ_INLINE_ void pz_plot(pz_site *site, double value)
{
    (void)site, (void)value;
}

PZ_INLINE_ void pz_message(pz_site *site, const char *format, ...)
{
    (void)site, (void)format;
}

PZ_INLINE_ void pz_frame_mark(pz_site *site)
{
    (void)site;
}

PZ_INLINE_ void pz_frame_begin(pz_site *site)
{
    (void)site;
}

PZ_INLINE_ void pz_frame_end(pz_site *site)
{
    (void)site;
}

PZ_INLINE_ void pz_frame_budget(pz_site *site, uint64_t budget_ns)
{
    (void)site, (void)budget_ns;
}

PZ_INLINE_ void pz_async_begin(pz_site *site, uint64_t id)
{
    (void)site, (void)id;
}

PZ_INLINE_ void pz_async_beginf(pz_site *site, uint64_t id, const char *format, ...)
{
    (void)site, (void)id, (void)format;
}

PZ_INLINE_ void pz_async_end(pz_site *site, uint64_t id)
{
    (void)site, (void)id;
}

PZ_INLINE_ pz_status pz_trace_context(const char *traceparent)
{
    (void)traceparent;
    return PZ_OK;
}

/* The header is passed on as it came, so that the trace stays whole. */
PZ_INLINE_ const char *pz_trace_propagate(const char *traceparent, char *out)
{
    size_t at = 0;
    for (; traceparent && at < PZ_TRACEPARENT_BYTES - 1 && traceparent[at] >= ' '; at++)
        out[at] = traceparent[at];
    out[at] = 0;
    return out;
}

PZ_INLINE_ void pz_flow_out(uint64_t id)
{
    (void)id;
}

PZ_INLINE_ void pz_flow_in(uint64_t id)
{
    (void)id;
}

PZ_INLINE_ void pz_memory_alloc(pz_site *pool, uintptr_t address, size_t bytes)
{
    (void)pool, (void)address, (void)bytes;
}

PZ_INLINE_ void pz_memory_free(pz_site *pool, uintptr_t address)
{
    (void)pool, (void)address;
}

PZ_INLINE_ void pz_lock_name(const void *lock, const char *name)
{
    (void)lock, (void)name;
}

PZ_INLINE_ void pz_lock_destroyed(const void *lock)
{
    (void)lock;
}

PZ_INLINE_ void pz_lock_waiting(const void *lock, unsigned mode)
{
    (void)lock, (void)mode;
}

PZ_INLINE_ void pz_lock_acquired(const void *lock, unsigned mode)
{
    (void)lock, (void)mode;
}

PZ_INLINE_ void pz_lock_failed(const void *lock, unsigned mode)
{
    (void)lock, (void)mode;
}

PZ_INLINE_ void pz_lock_releasing(const void *lock, unsigned mode)
{
    (void)lock, (void)mode;
}

PZ_INLINE_ int pz_locks_interposed(void)
{
    return 0;
}

#endif
