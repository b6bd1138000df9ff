/* SPDX-License-Identifier: MIT */
/* Tracy's low-level GPU calls, for programs that take their own timestamps. Part of TracyC.h. */
#ifndef PERFZONE_TRACY_GPU_H
#define PERFZONE_TRACY_GPU_H

struct ___tracy_gpu_new_context_data {
    int64_t gpuTime;
    float period;
    uint8_t context, flags, type;
};

struct ___tracy_gpu_context_name_data {
    uint8_t context;
    const char *name;
    uint16_t len;
};

struct ___tracy_gpu_zone_begin_data {
    uint64_t srcloc;
    uint16_t queryId;
    uint8_t context;
};

struct ___tracy_gpu_zone_begin_callstack_data {
    uint64_t srcloc;
    int32_t depth;
    uint16_t queryId;
    uint8_t context;
};

struct ___tracy_gpu_zone_end_data {
    uint16_t queryId;
    uint8_t context;
};

struct ___tracy_gpu_time_data {
    int64_t gpuTime;
    uint16_t queryId;
    uint8_t context;
};

struct ___tracy_gpu_calibration_data {
    int64_t gpuTime, cpuDelta;
    uint8_t context;
};

struct ___tracy_gpu_time_sync_data {
    int64_t gpuTime;
    uint8_t context;
};

PZ_INLINE_ pz_site *pz_tracy_site_at(uint64_t address)
{
    return pz_tracy_site_of(PZ_TRACY_CONVERT_(const struct ___tracy_source_location_data *,
                                              PZ_CAST_(uintptr_t, address)),
                            0);
}

/* Each has a `_serial` twin for use from several threads. Here both are safe for that. */
#define PZ_TRACY_GPU_CALL_(name, type, call)                                                       \
    PZ_TRACY_CALL_(emit_gpu_##name, (const struct ___tracy_gpu_##type##_data data), call)          \
    PZ_TRACY_CALL_(emit_gpu_##name##_serial, (const struct ___tracy_gpu_##type##_data data), call)

/* clang-format off */
PZ_TRACY_GPU_CALL_(new_context, new_context,
                   pz_tracy_gpu_create(data.context, data.gpuTime, PZ_CAST_(double, data.period)))
PZ_TRACY_GPU_CALL_(context_name, context_name,
                   pz_tracy_gpu_name(pz_tracy_gpu(data.context), data.name, data.len))
PZ_TRACY_GPU_CALL_(calibration, calibration, pz_tracy_gpu_sync(data.context, data.gpuTime))
PZ_TRACY_GPU_CALL_(time_sync, time_sync, pz_tracy_gpu_sync(data.context, data.gpuTime))
PZ_TRACY_GPU_CALL_(zone_begin, zone_begin,
                   pz_tracy_gpu_begin(data.context, data.queryId, pz_tracy_site_at(data.srcloc)))
PZ_TRACY_GPU_CALL_(zone_begin_callstack, zone_begin_callstack,
                   pz_tracy_gpu_begin(data.context, data.queryId, pz_tracy_site_at(data.srcloc)))
PZ_TRACY_GPU_CALL_(zone_begin_alloc, zone_begin,
                   pz_tracy_gpu_begin(data.context, data.queryId,
                                      pz_tracy_allocated_site(data.srcloc, 0)))
PZ_TRACY_GPU_CALL_(zone_begin_alloc_callstack, zone_begin_callstack,
                   pz_tracy_gpu_begin(data.context, data.queryId,
                                      pz_tracy_allocated_site(data.srcloc, 0)))
PZ_TRACY_GPU_CALL_(zone_end, zone_end, pz_tracy_gpu_end(data.context, data.queryId))
PZ_TRACY_GPU_CALL_(time, time, pz_tracy_gpu_time(data.context, data.queryId, data.gpuTime))
/* clang-format on */

#endif
