/* SPDX-License-Identifier: MIT */
/* <perfzone/vulkan.h> from C. With a second argument, it uses every query more than once. */
#include <perfzone/vulkan.h>

#include "vulkan_device.h"

static void record_frame(const test_device *gpu, pz_vk *queue, int small_zones)
{
    PZ_ZONE("record");
    PZ_VK_ZONE(queue, gpu->commands, "pass");
    PZ_VK_BEGIN(fill, queue, gpu->commands, "fill");
    fill_buffer(gpu);
    PZ_VK_END(fill);
    for (int i = 0; i < small_zones; i++) {
        PZ_VK_ZONE(queue, gpu->commands, "small");
    }
}

int main(int count, char **words)
{
    test_device gpu = open_device(words[1]);
    int on_host = strcmp(words[1], "host") == 0;
    pz_vk *queue =
        pz_vk_create(&(pz_vk_options){gpu.instance, gpu.physical, gpu.device, vkGetInstanceProcAddr,
                                      on_host ? NULL : gpu.queue, gpu.commands, "queue", on_host});

    for (int frame = 0; frame < FRAMES; frame++) {
        begin_commands(&gpu);
        pz_vk_collect(queue, on_host ? NULL : gpu.commands);
        record_frame(&gpu, queue, count > 2 ? 2000 : 0);
        PZ_ZONE("run");
        run_commands(&gpu);
    }
    pz_vk_destroy(queue);
    return 0;
}
