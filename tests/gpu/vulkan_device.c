/* SPDX-License-Identifier: MIT */
/* Lavapipe has one family of queues and one type of memory, so nothing is chosen here. */
#include "vulkan_device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BUFFER_BYTES (32 << 20)
#define CHECK(call) ((call) >= VK_SUCCESS ? (void)0 : (fputs(#call " failed\n", stderr), abort()))

static void open_queue(test_device *gpu, const char *mode)
{
    const char *extension = VK_EXT_CALIBRATED_TIMESTAMPS_EXTENSION_NAME;
    VkPhysicalDeviceVulkan12Features features = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
        .hostQueryReset = strcmp(mode, "host") == 0};
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                     .pQueuePriorities = &(float){1}};
    VkDeviceCreateInfo device = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                 &features,
                                 .queueCreateInfoCount = 1,
                                 .pQueueCreateInfos = &queue,
                                 .enabledExtensionCount = strcmp(mode, "plain") != 0,
                                 .ppEnabledExtensionNames = &extension};

    CHECK(vkCreateDevice(gpu->physical, &device, NULL, &gpu->device));
    vkGetDeviceQueue(gpu->device, 0, 0, &gpu->queue);
}

test_device open_device(const char *mode)
{
    VkApplicationInfo app = {VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_2};
    VkInstanceCreateInfo instance = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                     .pApplicationInfo = &app};
    VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT};
    VkCommandBufferAllocateInfo commands = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                            .commandBufferCount = 1};
    VkBufferCreateInfo buffer = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = BUFFER_BYTES,
                                 .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkMemoryAllocateInfo size = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                 .allocationSize = BUFFER_BYTES};
    VkMemoryRequirements needs;
    VkDeviceMemory memory;
    test_device gpu;

    CHECK(vkCreateInstance(&instance, NULL, &gpu.instance));
    CHECK(vkEnumeratePhysicalDevices(gpu.instance, &(uint32_t){1}, &gpu.physical));
    open_queue(&gpu, mode);
    CHECK(vkCreateCommandPool(gpu.device, &pool, NULL, &commands.commandPool));
    CHECK(vkAllocateCommandBuffers(gpu.device, &commands, &gpu.commands));
    CHECK(vkCreateBuffer(gpu.device, &buffer, NULL, &gpu.buffer));
    vkGetBufferMemoryRequirements(gpu.device, gpu.buffer, &needs);
    size.allocationSize = needs.size;
    CHECK(vkAllocateMemory(gpu.device, &size, NULL, &memory));
    CHECK(vkBindBufferMemory(gpu.device, gpu.buffer, memory, 0));
    return gpu;
}

void begin_commands(const test_device *gpu)
{
    VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    CHECK(vkBeginCommandBuffer(gpu->commands, &begin));
}

void fill_buffer(const test_device *gpu)
{
    vkCmdFillBuffer(gpu->commands, gpu->buffer, 0, BUFFER_BYTES, 7);
}

void run_commands(const test_device *gpu)
{
    VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                           .pCommandBuffers = &gpu->commands};

    CHECK(vkEndCommandBuffer(gpu->commands));
    CHECK(vkQueueSubmit(gpu->queue, 1, &submit, VK_NULL_HANDLE));
    CHECK(vkQueueWaitIdle(gpu->queue));
}
