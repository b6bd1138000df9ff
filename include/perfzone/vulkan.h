/* SPDX-License-Identifier: MIT */
/*
 * GPU zones for Vulkan, in C11 and C++11. All of it is in this header and calls Vulkan through
 * pointers, so it works with any loader. Every call accepts a NULL queue. See docs/gpu.md.
 */
#ifndef PERFZONE_VULKAN_H
#define PERFZONE_VULKAN_H

#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan_core.h>

#include "gpu.h"

typedef struct pz_vk_options {
    VkInstance instance;
    VkPhysicalDevice physical_device;
    VkDevice device;
    PFN_vkGetInstanceProcAddr get_instance_proc_addr;
    /* Creation records into `commands`, submits it to `queue` and waits. It must be resettable.
     * Both may be null if the device has host_query_reset and calibrated timestamps enabled. */
    VkQueue queue;
    VkCommandBuffer commands;
    const char *name;
    int host_query_reset; /* nonzero if the device was created with that feature */
} pz_vk_options;

/* The last two are null unless the device has them enabled. */
typedef struct pz_vk_calls {
    PFN_vkGetPhysicalDeviceProperties properties;
    PFN_vkGetPhysicalDeviceQueueFamilyProperties families;
    PFN_vkCreateQueryPool create_pool;
    PFN_vkDestroyQueryPool destroy_pool;
    PFN_vkGetQueryPoolResults results;
    PFN_vkCmdWriteTimestamp write_timestamp;
    PFN_vkCmdResetQueryPool reset_in_commands;
    PFN_vkBeginCommandBuffer begin_commands;
    PFN_vkEndCommandBuffer end_commands;
    PFN_vkQueueSubmit submit;
    PFN_vkQueueWaitIdle wait_idle;
    PFN_vkResetQueryPoolEXT reset_on_host;
    PFN_vkGetCalibratedTimestampsEXT read_clock;
} pz_vk_calls;

/** The zones of one VkQueue. */
typedef struct pz_vk {
    pz_gpu *gpu;
    VkDevice device;
    VkQueryPool pool;
    pz_vk_calls calls;
} pz_vk;

typedef struct pz_vk_zone {
    pz_vk *queue;
    VkCommandBuffer commands;
    uint32_t query;
} pz_vk_zone;

typedef struct pz_vk_collection_ {
    pz_vk *queue;
    VkCommandBuffer commands;
} pz_vk_collection_;

static inline int pz_vk_read_(void *context, uint32_t query, uint64_t *ticks)
{
    const pz_vk *queue = PZ_CAST_(pz_vk_collection_ *, context)->queue;
    return queue->calls.results(queue->device, queue->pool, query, 1, sizeof *ticks, ticks,
                                sizeof *ticks, VK_QUERY_RESULT_64_BIT) == VK_SUCCESS;
}

static inline void pz_vk_reset_(void *context, uint32_t first, uint32_t count)
{
    const pz_vk_collection_ *collection = PZ_CAST_(pz_vk_collection_ *, context);
    const pz_vk *queue = collection->queue;

    if (queue->calls.reset_on_host)
        queue->calls.reset_on_host(queue->device, queue->pool, first, count);
    else
        queue->calls.reset_in_commands(collection->commands, queue->pool, first, count);
}

static inline int pz_vk_read_clock_(pz_vk *queue)
{
    VkCalibratedTimestampInfoEXT clock = {VK_STRUCTURE_TYPE_CALIBRATED_TIMESTAMP_INFO_EXT, NULL,
                                          VK_TIME_DOMAIN_DEVICE_EXT};
    uint64_t ticks, deviation, since = pz_gpu_cpu_ns();

    if (!queue->calls.read_clock ||
        queue->calls.read_clock(queue->device, 1, &clock, &ticks, &deviation) != VK_SUCCESS)
        return 0;
    pz_gpu_calibrate(queue->gpu, ticks, since);
    return 1;
}

/* Resets every query and, if `stamps`, reads the clock by way of query 0. */
static inline int pz_vk_run_once_(pz_vk *queue, const pz_vk_options *options, uint32_t queries,
                                  int stamps)
{
    const pz_vk_calls *calls = &queue->calls;
    pz_vk_collection_ collection = {queue, options->commands};
    VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, NULL, 0, NULL};
    VkSubmitInfo submit = {
        VK_STRUCTURE_TYPE_SUBMIT_INFO, NULL, 0, NULL, NULL, 1, &options->commands, 0, NULL};
    uint64_t ticks, since;

    if (!options->queue || !options->commands ||
        calls->begin_commands(options->commands, &begin) != VK_SUCCESS)
        return 0;
    calls->reset_in_commands(options->commands, queue->pool, 0, queries);
    if (stamps)
        calls->write_timestamp(options->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, queue->pool,
                               0);
    if (calls->end_commands(options->commands) != VK_SUCCESS)
        return 0;
    since = pz_gpu_cpu_ns();
    if (calls->submit(options->queue, 1, &submit, VK_NULL_HANDLE) != VK_SUCCESS ||
        calls->wait_idle(options->queue) != VK_SUCCESS ||
        (stamps && !pz_vk_read_(&collection, 0, &ticks)))
        return 0;
    if (stamps)
        pz_gpu_calibrate(queue->gpu, ticks, since);
    return 1;
}

static inline int pz_vk_prepare_(pz_vk *queue, const pz_vk_options *options)
{
    if (!pz_vk_read_clock_(queue)) {
        for (int tries = 0; tries < 4; tries++) {
            if (!pz_vk_run_once_(queue, options, 1, 1))
                return 0;
        }
    }
    if (!queue->calls.reset_on_host)
        return pz_vk_run_once_(queue, options, PZ_GPU_QUERIES_MAX, 0);
    queue->calls.reset_on_host(queue->device, queue->pool, 0, PZ_GPU_QUERIES_MAX);
    return 1;
}

/* A queue's family cannot be asked for, so this takes the narrowest counter of any. */
static inline pz_gpu *pz_vk_create_gpu_(const pz_vk_options *options, const pz_vk_calls *calls)
{
    VkPhysicalDeviceProperties properties;
    VkQueueFamilyProperties families[32];
    uint32_t count = sizeof families / sizeof *families;
    pz_gpu_options gpu = {sizeof gpu, 0, 0, NULL, 0};

    calls->properties(options->physical_device, &properties);
    calls->families(options->physical_device, &count, families);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t bits = families[i].timestampValidBits;
        if (bits > 0 && (gpu.valid_bits == 0 || bits < gpu.valid_bits))
            gpu.valid_bits = bits;
    }
    gpu.ns_per_tick = PZ_CAST_(double, properties.limits.timestampPeriod);
    gpu.name = options->name;
    return gpu.valid_bits > 0 ? pz_gpu_create(&gpu) : NULL;
}

/** Records what has finished, and frees the queue. Call it once the GPU is idle. */
static inline void pz_vk_destroy(pz_vk *queue)
{
    pz_vk_collection_ collection = {queue, NULL};

    if (!queue)
        return;
    if (queue->pool) {
        pz_gpu_collect(queue->gpu, pz_vk_read_, NULL, &collection);
        queue->calls.destroy_pool(queue->device, queue->pool, NULL);
    }
    pz_gpu_destroy(queue->gpu);
    free(queue);
}

/** As pz_vk_create(), for a program that has the calls at hand and gives no instance. */
static inline pz_vk *pz_vk_create_with(const pz_vk_options *options, const pz_vk_calls *calls)
{
    VkQueryPoolCreateInfo pool = {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                  NULL,
                                  0,
                                  VK_QUERY_TYPE_TIMESTAMP,
                                  PZ_GPU_QUERIES_MAX,
                                  0};
    pz_vk *queue = PZ_CAST_(pz_vk *, calloc(1, sizeof(pz_vk)));

    if (!queue)
        return NULL;
    queue->device = options->device;
    queue->calls = *calls;
    queue->gpu = pz_vk_create_gpu_(options, calls);
    if (!queue->gpu || calls->create_pool(queue->device, &pool, NULL, &queue->pool) != VK_SUCCESS)
        queue->pool = VK_NULL_HANDLE;
    if (queue->pool && pz_vk_prepare_(queue, options))
        return queue;
    pz_vk_destroy(queue);
    return NULL;
}

/* Function pointers all have one size, and a copy needs no cast. */
static inline void pz_vk_keep_(void *call, PFN_vkVoidFunction found)
{
    if (found)
        memcpy(call, &found, sizeof found);
}

/** NULL if the device has no timestamps or a call fails. Markup then does nothing. */
static inline pz_vk *pz_vk_create(const pz_vk_options *options)
{
    PFN_vkGetInstanceProcAddr find = options->get_instance_proc_addr;
    PFN_vkGetDeviceProcAddr find_in = NULL;
    VkDevice device = options->device;
    pz_vk_calls calls;

    if (find)
        pz_vk_keep_(&find_in, find(options->instance, "vkGetDeviceProcAddr"));
    if (!find_in)
        return NULL;
    memset(&calls, 0, sizeof calls);
    pz_vk_keep_(&calls.properties, find(options->instance, "vkGetPhysicalDeviceProperties"));
    pz_vk_keep_(&calls.families,
                find(options->instance, "vkGetPhysicalDeviceQueueFamilyProperties"));
    pz_vk_keep_(&calls.create_pool, find_in(device, "vkCreateQueryPool"));
    pz_vk_keep_(&calls.destroy_pool, find_in(device, "vkDestroyQueryPool"));
    pz_vk_keep_(&calls.results, find_in(device, "vkGetQueryPoolResults"));
    pz_vk_keep_(&calls.write_timestamp, find_in(device, "vkCmdWriteTimestamp"));
    pz_vk_keep_(&calls.reset_in_commands, find_in(device, "vkCmdResetQueryPool"));
    pz_vk_keep_(&calls.begin_commands, find_in(device, "vkBeginCommandBuffer"));
    pz_vk_keep_(&calls.end_commands, find_in(device, "vkEndCommandBuffer"));
    pz_vk_keep_(&calls.submit, find_in(device, "vkQueueSubmit"));
    pz_vk_keep_(&calls.wait_idle, find_in(device, "vkQueueWaitIdle"));
    pz_vk_keep_(&calls.read_clock, find_in(device, "vkGetCalibratedTimestampsEXT"));
    pz_vk_keep_(&calls.read_clock, find_in(device, "vkGetCalibratedTimestampsKHR"));
    if (options->host_query_reset) {
        pz_vk_keep_(&calls.reset_on_host, find_in(device, "vkResetQueryPoolEXT"));
        pz_vk_keep_(&calls.reset_on_host, find_in(device, "vkResetQueryPool"));
    }
    return pz_vk_create_with(options, &calls);
}

/**
 * Records the zones that have finished; call it once a frame. `commands` is recording, outside a
 * render pass, and will be submitted. With host_query_reset it may be null.
 */
static inline void pz_vk_collect(pz_vk *queue, VkCommandBuffer commands)
{
    pz_vk_collection_ collection = {queue, commands};

    if (!queue || (!commands && !queue->calls.reset_on_host))
        return;
    if (pz_gpu_wants_calibration(queue->gpu))
        pz_vk_read_clock_(queue);
    pz_gpu_collect(queue->gpu, pz_vk_read_, pz_vk_reset_, &collection);
}

/* Both ends are stamped once the commands before them have finished, so zones do not overlap. */
static inline void pz_vk_stamp_(const pz_vk_zone *zone, uint32_t query)
{
    if (query != PZ_GPU_NO_QUERY)
        zone->queue->calls.write_timestamp(zone->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                                           zone->queue->pool, query);
}

static inline pz_vk_zone pz_vk_zone_begin(pz_vk *queue, VkCommandBuffer commands, pz_site *site)
{
    pz_vk_zone zone = {queue, commands, PZ_GPU_NO_QUERY};

    if (queue && commands)
        pz_vk_stamp_(&zone, zone.query = pz_gpu_zone_begin(queue->gpu, site));
    return zone;
}

/** Set `zone->commands` first to end it in a later command buffer of the same queue. */
static inline void pz_vk_zone_end(pz_vk_zone *zone)
{
    if (zone->query != PZ_GPU_NO_QUERY)
        pz_vk_stamp_(zone, pz_gpu_zone_end(zone->queue->gpu, zone->query));
    zone->query = PZ_GPU_NO_QUERY;
}

/* A zone around what is recorded into `commands` until the end of the scope, or PZ_VK_END. */
#define PZ_VK_ZONE(queue, commands, name) PZ_VK_ZONE_WITH(queue, commands, 0, name)
#define PZ_VK_ZONE_WITH(queue, commands, flags, name)                                              \
    PZ_UNIQUE_(PZ_GPU_SCOPED_, pz_vk, flags, name, queue, commands)
#define PZ_VK_BEGIN(zone, queue, commands, name)                                                   \
    PZ_GPU_BEGIN_(zone, pz_vk, 0, name, queue, commands)
#define PZ_VK_END(zone) pz_vk_zone_end(&(zone))

#endif
