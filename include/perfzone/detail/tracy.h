/* SPDX-License-Identifier: MIT */
/* The library's part of the drop-in for Tracy's markup. Include <tracy/TracyC.h>, not this file. */
#ifndef PERFZONE_DETAIL_TRACY_H
#define PERFZONE_DETAIL_TRACY_H

#include "../dynamic.h"
#include "../gpu.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The site of a zone, which is called after its function if it has no name. It may be NULL. */
PZ_API pz_site *pz_tracy_site(const char *name, const char *function, const char *file,
                              uint32_t line, uint32_t flags);
PZ_API pz_site *pz_tracy_sized_site(const char *name, size_t name_bytes, const char *function,
                                    size_t function_bytes, const char *file, size_t file_bytes,
                                    uint32_t line, uint32_t flags);

/** This thread's open zone whose low 32 bits are `id`, or 0. */
PZ_API pz_zone pz_tracy_open_zone(uint32_t id);

PZ_API void pz_tracy_zone_text(pz_zone zone, const char *text, size_t bytes);
PZ_API void pz_tracy_zone_value(pz_zone zone, uint64_t value);
PZ_API void pz_tracy_zone_name(pz_zone zone, const char *name, size_t bytes);
PZ_API void pz_tracy_zone_colour(pz_zone zone, uint32_t rgb);

/** `group` may be NULL. */
PZ_API void pz_tracy_message(const char *text, size_t bytes, uint32_t rgb, const char *group);

/** Sets whether the program thinks the profiler started, unless `started` is negative; gives it. */
PZ_API int pz_tracy_started(int started);

/** Stands beside a lock that is marked by hand. It starts as zeros. */
typedef struct pz_tracy_lock {
    uint32_t guard;
    uint32_t entering; /* threads that are about to take it, or wait */
    uint32_t readers;
    uint32_t depth; /* of the exclusive hold */
    uint32_t owed;  /* releases that the next holder has reported */
    const void *owner;
} pz_tracy_lock;

/* `mode` is as for pz_lock_acquired(). These accept NULL. */
PZ_API void pz_tracy_lock_entering(pz_tracy_lock *lock, unsigned mode);
PZ_API void pz_tracy_lock_entered(pz_tracy_lock *lock, unsigned mode, int taken);
PZ_API void pz_tracy_lock_left(pz_tracy_lock *lock, unsigned mode);
PZ_API void pz_tracy_lock_name(const void *lock, const char *name, size_t bytes);

/** Where the calling thread keeps its pz_gl. */
PZ_API void **pz_tracy_gl_context(void);
PZ_API void pz_tracy_gpu_name(pz_gpu *gpu, const char *name, size_t bytes);

/* Queues and queries that the program has numbered itself. `ticks` in the first two is now. */
PZ_API void pz_tracy_gpu_create(uint8_t id, int64_t ticks, double ns_per_tick);
PZ_API void pz_tracy_gpu_sync(uint8_t id, int64_t ticks);
PZ_API pz_gpu *pz_tracy_gpu(uint8_t id);
PZ_API void pz_tracy_gpu_begin(uint8_t id, uint16_t query, pz_site *site);
PZ_API void pz_tracy_gpu_end(uint8_t id, uint16_t query);
PZ_API void pz_tracy_gpu_time(uint8_t id, uint16_t query, int64_t ticks);

#ifdef __cplusplus
}
#endif

#endif
