/* SPDX-License-Identifier: MIT */
/*
 * GPU zones for any API that can write a timestamp into a queue of commands. vulkan.h and opengl.h
 * are built on these calls, and docs/gpu.md shows how to add another API.
 *
 * A "query" is the place for one timestamp, numbered from 0. A zone has two: its begin's, which is
 * even, and the next. Every call accepts a NULL queue, and may be made from any thread, but not
 * from a signal handler. None waits for the GPU.
 */
#ifndef PERFZONE_GPU_H
#define PERFZONE_GPU_H

#include "perfzone.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PZ_GPU_NO_QUERY UINT32_MAX
#define PZ_GPU_QUERIES_MAX 65536

/** One queue of a GPU, with its clock. */
typedef struct pz_gpu pz_gpu;

typedef struct pz_gpu_options {
    uint32_t struct_bytes; /* sizeof(pz_gpu_options); new fields go last, zero means default */
    uint32_t valid_bits;   /* after which the GPU's counter wraps; 64 */
    double ns_per_tick;    /* 1 */
    const char *name;      /* keeps 63 bytes; "GPU" */
    uint32_t queries;      /* even, and at most PZ_GPU_QUERIES_MAX, which is the default */
} pz_gpu_options;

/** If that query's timestamp has been written, store it and give nonzero. It must not wait. */
typedef int pz_gpu_read_query(void *context, uint32_t query, uint64_t *ticks);

/** These queries are done with, and will be given out again. */
typedef void pz_gpu_reset_queries(void *context, uint32_t first, uint32_t count);

#ifndef PERFZONE_DISABLE

/** It lasts through any number of recordings. NULL if an option is invalid or memory is short. */
PZ_API pz_gpu *pz_gpu_create(const pz_gpu_options *options);

/** Zones whose timestamps have not come are counted as lost. No other thread may be using it. */
PZ_API void pz_gpu_destroy(pz_gpu *gpu);

PZ_API void pz_gpu_name(pz_gpu *gpu, const char *name);

/** The CPU's time, for pz_gpu_calibrate(). */
PZ_API uint64_t pz_gpu_cpu_ns(void);

/**
 * The GPU's counter was `ticks` at some moment between `since_ns`, from pz_gpu_cpu_ns(), and now.
 * Call it once before the first zone and, if the counter can be read without waiting, whenever
 * pz_gpu_wants_calibration() says so.
 */
PZ_API void pz_gpu_calibrate(pz_gpu *gpu, uint64_t ticks, uint64_t since_ns);
PZ_API int pz_gpu_wants_calibration(pz_gpu *gpu);

/**
 * Gives the query into which to write the timestamp of the zone's begin, or PZ_GPU_NO_QUERY if the
 * zone is not recorded. The zone is linked to the innermost one that is open on this thread.
 */
PZ_API uint32_t pz_gpu_zone_begin(pz_gpu *gpu, pz_site *site);

/** Gives the query for the end of the zone that began with `query`, or PZ_GPU_NO_QUERY. */
PZ_API uint32_t pz_gpu_zone_end(pz_gpu *gpu, uint32_t query);

/** For APIs that deliver timestamps by themselves, in place of a pz_gpu_read_query. */
PZ_API void pz_gpu_timestamp(pz_gpu *gpu, uint32_t query, uint64_t ticks);

/**
 * Ask `read` for the timestamps that are due, record the zones that are then whole, and hand their
 * queries to `reset`. Either may be NULL. Call it about once a frame.
 */
PZ_API void pz_gpu_collect(pz_gpu *gpu, pz_gpu_read_query *read, pz_gpu_reset_queries *reset,
                           void *context);

#else

#define PZ_GPU_NOTHING_(type, name, parameters, ...)                                               \
    PZ_INLINE_ type pz_gpu_##name parameters                                                       \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
    }
/* clang-format off */
PZ_GPU_NOTHING_(pz_gpu *, create, (const pz_gpu_options *options), (void)options; return NULL)
PZ_GPU_NOTHING_(void, destroy, (pz_gpu *gpu), (void)gpu)
PZ_GPU_NOTHING_(void, name, (pz_gpu *gpu, const char *name), (void)gpu, (void)name)
PZ_GPU_NOTHING_(uint64_t, cpu_ns, (void), return 0)
PZ_GPU_NOTHING_(void, calibrate, (pz_gpu *gpu, uint64_t ticks, uint64_t since_ns),
                (void)gpu, (void)ticks, (void)since_ns)
PZ_GPU_NOTHING_(int, wants_calibration, (pz_gpu *gpu), (void)gpu; return 0)
PZ_GPU_NOTHING_(uint32_t, zone_begin, (pz_gpu *gpu, pz_site *site),
                (void)gpu, (void)site; return PZ_GPU_NO_QUERY)
PZ_GPU_NOTHING_(uint32_t, zone_end, (pz_gpu *gpu, uint32_t query),
                (void)gpu, (void)query; return PZ_GPU_NO_QUERY)
PZ_GPU_NOTHING_(void, timestamp, (pz_gpu *gpu, uint32_t query, uint64_t ticks),
                (void)gpu, (void)query, (void)ticks)
PZ_GPU_NOTHING_(void, collect,
                (pz_gpu *gpu, pz_gpu_read_query *read, pz_gpu_reset_queries *reset, void *context),
                (void)gpu, (void)read, (void)reset, (void)context)
/* clang-format on */

#endif

#ifdef __cplusplus
}
#endif

/*
 * For an API's macros. `api`_zone is its type for an open zone, `api`_zone_begin(..., site) makes
 * one, and `api`_zone_end(&zone) ends it.
 */
/* NOLINTBEGIN(bugprone-macro-parentheses): `zone` is a name being declared. */
#ifdef PERFZONE_DISABLE
#define PZ_GPU_BEGIN_(zone, api, flags, name, ...)                                                 \
    api##_zone zone = api##_zone_begin(__VA_ARGS__, ((void)sizeof(name), PZ_CAST_(pz_site *, NULL)))
#else
#define PZ_GPU_BEGIN_(zone, api, flags, name, ...)                                                 \
    PZ_DECLARE_(zone, PZ_IS_FIXED_(flags, "", name));                                              \
    api##_zone zone = api##_zone_begin(                                                            \
        __VA_ARGS__, pz_inline_site(PZ_PLACE_(zone, PZ_SITE_ZONE, flags, "", name)))
#endif

#ifdef __cplusplus
template <class Zone> class pz_gpu_scope
{
  public:
    pz_gpu_scope(const Zone &zone, void (*end)(Zone *)) : zone_(zone), end_(end)
    {
    }
    ~pz_gpu_scope()
    {
        end_(&zone_);
    }
    pz_gpu_scope(const pz_gpu_scope &) = delete;
    pz_gpu_scope &operator=(const pz_gpu_scope &) = delete;

  private:
    Zone zone_;
    void (*end_)(Zone *);
};

#define PZ_GPU_GUARD_(zone, api) const pz_gpu_scope<api##_zone> zone##_scope(zone, api##_zone_end)
#elif defined(_MSC_VER) && !defined(__clang__)
#define PZ_GPU_GUARD_(zone, api) PZ_GUARD_(zone, 0) /* which says that this needs C++ */
#else
#define PZ_GPU_GUARD_(zone, api)                                                                   \
    api##_zone zone##_scope __attribute__((cleanup(api##_zone_end), unused)) = zone
#endif

#define PZ_GPU_SCOPED_(zone, api, flags, name, ...)                                                \
    PZ_GPU_BEGIN_(zone, api, flags, name, __VA_ARGS__);                                            \
    PZ_GPU_GUARD_(zone, api)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
