// A program with a Vulkan device of its own, on the GPU that the fixture's context is on.
#pragma once

#include "api/fixture.h"
#include "backends/vulkan/gpu.h"

// As RUN_ON_DEVICES, but only on lavapipe unless the arguments say otherwise.
#define RUN_ON_GPUS(tests, argc, argv) \
    run_on_devices(tests, COUNT_OF(tests), (argc) > 1 ? (argc) : 2, (argc) > 1 ? (argv) : (char *[]){"", "llvmpipe"})

typedef struct Application {
    anl_vulkan_device vulkan;
    VkDeviceCreateInfo create_info;
    anl_vulkan_storage *storage;
    DeviceFunctions vk;
    VkQueue queue; // the first of family 0
    VkCommandPool pool;

    // All of its data, which the host can see.
    VkBuffer buffer;
    VkDeviceMemory memory;
    uint8_t *bytes;
} Application;

enum { APPLICATION_BYTES = 1 << 20 };

// Fills in `vulkan` up to the physical device, and a `create_info` with one queue and nothing else.
void application_describe(Application *application);
// Creates the device from `create_info`, and what lies on it.
void application_start(Application *application);
void application_stop(Application *application);

VkCommandBuffer application_begin(Application *application);
void application_end(Application *application, VkCommandBuffer commands);
// Submits and waits.
void application_execute(Application *application, VkCommandBuffer commands);
