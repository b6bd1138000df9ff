/* SPDX-License-Identifier: MIT */
/* A Vulkan device with one queue, one command buffer and some memory to fill. Failure aborts. */
#ifndef PZ_TESTS_GPU_VULKAN_DEVICE_H
#define PZ_TESTS_GPU_VULKAN_DEVICE_H

#include <vulkan/vulkan.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    FRAMES = 20
};

typedef struct test_device {
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice device;
    VkQueue queue;
    VkCommandBuffer commands;
    VkBuffer buffer;
} test_device;

/** `mode` is "plain", "calibrated" or "host", which adds host query reset to calibration. */
test_device open_device(const char *mode);

void begin_commands(const test_device *gpu);
void fill_buffer(const test_device *gpu);

/** Ends the commands, submits them and waits. */
void run_commands(const test_device *gpu);

#ifdef __cplusplus
}
#endif

#endif
