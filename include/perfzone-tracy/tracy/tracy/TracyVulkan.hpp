/* SPDX-License-Identifier: MIT */
/* Tracy's Vulkan markup, on <perfzone/vulkan.h>. Include Vulkan, or its loader, first. */
#ifndef PERFZONE_TRACY_VULKAN_HPP
#define PERFZONE_TRACY_VULKAN_HPP

#include "Tracy.hpp"

#ifdef PZ_TRACY_ON_

#include <perfzone/vulkan.h>

namespace tracy
{

/* A class, because programs declare it ahead. */
class VkCtx
{
  public:
    explicit VkCtx(pz_vk *created) : queue(created)
    {
    }
    VkCtx(const VkCtx &) = delete;
    VkCtx &operator=(const VkCtx &) = delete;
    ~VkCtx()
    {
        pz_vk_destroy(queue);
    }

    void Collect(VkCommandBuffer commands)
    {
        pz_vk_collect(queue, commands);
    }
    void Name(const char *name, size_t bytes)
    {
        pz_tracy_gpu_name(queue ? queue->gpu : nullptr, name, bytes);
    }

    pz_vk *const queue; /* null if the device has no timestamps */
};

class VkCtxScope
{
  public:
    VkCtxScope(VkCtx *context, VkCommandBuffer commands, pz_site *site) noexcept
        : zone_(pz_vk_zone_begin(context ? context->queue : nullptr, commands, site))
    {
    }
    template <class... Options>
    VkCtxScope(VkCtx *context, const SourceLocationData *location, VkCommandBuffer commands,
               Options... options) noexcept
        : VkCtxScope(context, commands, detail::site_of(location, detail::zone_options(options...)))
    {
    }
    template <class... Options>
    VkCtxScope(VkCtx *context, uint32_t line, const char *file, size_t file_bytes,
               const char *function, size_t function_bytes, const char *name, size_t name_bytes,
               VkCommandBuffer commands, Options... options) noexcept
        : VkCtxScope(context, commands,
                     detail::site_of(line, file, file_bytes, function, function_bytes, name,
                                     name_bytes, detail::zone_options(options...)))
    {
    }
    VkCtxScope(const VkCtxScope &) = delete;
    VkCtxScope &operator=(const VkCtxScope &) = delete;
    ~VkCtxScope()
    {
        pz_vk_zone_end(&zone_);
    }

  private:
    pz_vk_zone zone_;
};

inline void DestroyVkContext(VkCtx *context)
{
    delete context;
}

namespace detail
{

inline VkCtx *vk_context(pz_vk_calls calls, VkPhysicalDevice physical_device, VkDevice device,
                         VkQueue queue, VkCommandBuffer commands,
                         PFN_vkResetQueryPoolEXT reset_on_host,
                         PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsEXT,
                         PFN_vkGetCalibratedTimestampsEXT read_clock)
{
    pz_vk_options options{nullptr, physical_device, device, nullptr, queue, commands, "Vulkan", 0};
    calls.reset_on_host = reset_on_host;
    calls.read_clock = read_clock;
    return new VkCtx(pz_vk_create_with(&options, &calls));
}

inline VkCtx *vk_context(VkInstance instance, VkPhysicalDevice physical_device, VkDevice device,
                         VkQueue queue, VkCommandBuffer commands, PFN_vkGetInstanceProcAddr find,
                         PFN_vkGetDeviceProcAddr)
{
    pz_vk_options options{instance, physical_device, device,   find,
                          queue,    commands,        "Vulkan", queue == nullptr};
    return new VkCtx(pz_vk_create(&options));
}

inline void vk_collect(VkCtx *context, VkCommandBuffer commands)
{
    if (context)
        context->Collect(commands);
}

inline void vk_name(VkCtx *context, const char *name, size_t bytes)
{
    if (context)
        context->Name(name, bytes);
}

} // namespace detail
} // namespace tracy

using TracyVkCtx = tracy::VkCtx *;

#ifdef TRACY_VK_USE_SYMBOL_TABLE

#define TracyVkContext(...) ::tracy::detail::vk_context(__VA_ARGS__)
#define TracyVkContextCalibrated TracyVkContext
#define TracyVkContextHostCalibrated(instance, physical_device, device, find, find_in_device)      \
    TracyVkContext(instance, physical_device, device, nullptr, nullptr, find, find_in_device)

#else

/* Named only where a context is made, so that they may be a loader's variables. */
#define PZ_TRACY_VK_CONTEXT_(...)                                                                  \
    ::tracy::detail::vk_context(                                                                   \
        (pz_vk_calls{vkGetPhysicalDeviceProperties, vkGetPhysicalDeviceQueueFamilyProperties,      \
                     vkCreateQueryPool, vkDestroyQueryPool, vkGetQueryPoolResults,                 \
                     vkCmdWriteTimestamp, vkCmdResetQueryPool, vkBeginCommandBuffer,               \
                     vkEndCommandBuffer, vkQueueSubmit, vkQueueWaitIdle, nullptr, nullptr}),       \
        __VA_ARGS__)
#define TracyVkContext(physical_device, device, queue, commands)                                   \
    TracyVkContextCalibrated(physical_device, device, queue, commands, nullptr, nullptr)
#define TracyVkContextCalibrated(physical_device, device, queue, commands, domains, read_clock)    \
    PZ_TRACY_VK_CONTEXT_(physical_device, device, queue, commands, nullptr, domains, read_clock)
#define TracyVkContextHostCalibrated(physical_device, device, reset, domains, read_clock)          \
    PZ_TRACY_VK_CONTEXT_(physical_device, device, nullptr, nullptr, reset, domains, read_clock)

#endif

#else

namespace tracy
{
class VkCtxScope
{
};
} // namespace tracy

using TracyVkCtx = void *;

#define TracyVkContext(...) nullptr
#define TracyVkContextCalibrated(...) nullptr
#define TracyVkContextHostCalibrated(...) nullptr

#endif

#define TracyVkDestroy(context) PZ_TRACY_IF_ON_(::tracy::DestroyVkContext(context);)
#define TracyVkContextName(context, name, size)                                                    \
    PZ_TRACY_IF_ON_(::tracy::detail::vk_name(context, name, size);)
#define TracyVkCollect(context, commands)                                                          \
    PZ_TRACY_IF_ON_(::tracy::detail::vk_collect(context, commands);)
#define TracyVkCollectHost(context) TracyVkCollect(context, nullptr)

/* NOLINTBEGIN(bugprone-macro-parentheses): `zone` is a name being declared. */
#define TracyVkNamedZoneC(context, zone, commands, name, color, active)                            \
    PZ_TRACY_IF_ON_(PZ_TRACY_MAY_SHADOW_(::tracy::VkCtxScope zone(                                 \
        context, commands, PZ_TRACY_TRANSIENT_SITE_(name, PZ_COLOUR(color), active))))
/* NOLINTEND(bugprone-macro-parentheses) */
#define TracyVkNamedZone(context, zone, commands, name, active)                                    \
    TracyVkNamedZoneC(context, zone, commands, name, 0, active)
#define TracyVkZoneC(context, commands, name, color)                                               \
    TracyVkNamedZoneC(context, ___tracy_gpu_zone, commands, name, color, true)
#define TracyVkZone(context, commands, name) TracyVkZoneC(context, commands, name, 0)
#define TracyVkZoneTransient TracyVkNamedZone

/* GPU zones have no call stacks. */
#define TracyVkNamedZoneCS(context, zone, commands, name, color, depth, active)                    \
    TracyVkNamedZoneC(context, zone, commands, name, color, active)
#define TracyVkNamedZoneS(context, zone, commands, name, depth, active)                            \
    TracyVkNamedZone(context, zone, commands, name, active)
#define TracyVkZoneCS(context, commands, name, color, depth)                                       \
    TracyVkZoneC(context, commands, name, color)
#define TracyVkZoneS(context, commands, name, depth) TracyVkZone(context, commands, name)
#define TracyVkZoneTransientS TracyVkNamedZoneS

#endif
