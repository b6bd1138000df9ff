/* SPDX-License-Identifier: MIT */
/* The frames of vulkan.c in Tracy's markup. */
#include "vulkan_device.h"

#include <optional>
#include <string>
#include <tracy/TracyVulkan.hpp>

static TracyVkCtx create(const test_device &gpu, const std::string &mode)
{
#ifdef TRACY_VK_USE_SYMBOL_TABLE
    if (mode == "host")
        return TracyVkContextHostCalibrated(gpu.instance, gpu.physical, gpu.device,
                                            vkGetInstanceProcAddr, vkGetDeviceProcAddr);
    return TracyVkContextCalibrated(gpu.instance, gpu.physical, gpu.device, gpu.queue, gpu.commands,
                                    vkGetInstanceProcAddr, vkGetDeviceProcAddr);
#else
    auto clock = reinterpret_cast<PFN_vkGetCalibratedTimestampsEXT>(
        vkGetDeviceProcAddr(gpu.device, "vkGetCalibratedTimestampsEXT"));
    if (mode == "host")
        return TracyVkContextHostCalibrated(gpu.physical, gpu.device, vkResetQueryPool, nullptr,
                                            clock);
    if (mode == "calibrated")
        return TracyVkContextCalibrated(gpu.physical, gpu.device, gpu.queue, gpu.commands, nullptr,
                                        clock);
    return TracyVkContext(gpu.physical, gpu.device, gpu.queue, gpu.commands);
#endif
}

static void record_frame(const test_device &gpu, TracyVkCtx context)
{
    ZoneScopedN("record");
    TracyVkZoneC(context, gpu.commands, "pass", tracy::Color::Red);
    TracyVkNamedZone(context, off, gpu.commands, "off", false);
    std::optional<tracy::VkCtxScope> fill;
    fill.emplace(context, 1, "f", 1, "g", 1, "fill", 4, gpu.commands, true);
    fill_buffer(&gpu);
}

int main(int, char **words)
{
    test_device gpu = open_device(words[1]);
    TracyVkCtx context = create(gpu, words[1]);

    TracyVkContextName(context, "queue", 5);
    for (int frame = 0; frame < FRAMES; frame++) {
        begin_commands(&gpu);
        TracyVkCollect(context, gpu.commands);
        record_frame(gpu, context);
        ZoneScopedN("run");
        run_commands(&gpu);
    }
    TracyVkDestroy(context);
}
