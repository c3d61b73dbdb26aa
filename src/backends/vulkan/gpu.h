// An open Vulkan device, and all that its executables share.
#pragma once

#include "backends/vulkan/adapter.h"
#include "backends/vulkan/batch.h"
#include "backends/vulkan/pipeline.h"
#include "base/thread_pool.h"

struct Gpu {
    Device base;
    Adapter adapter;
    Digest driver_identity; // changes with the GPU's model and the driver's version
    char *cache_directory;  // NULL for none
    bool avoids_unified_memory, avoids_coherence;

    anl_vulkan_device application; // zeroed where the device is our own; `create_info` is not kept
    Instance application_instance;
    uint32_t families[QUEUE_FAMILY_CAPACITY], family_count; // that the application's device has queues of

    VkDevice device;
    DeviceFunctions vk;
    VkQueue queue;
    Lock queue_lock;
    _Atomic VkResult failure; // once set, nothing more is submitted

    ThreadPool *threads;
    Heap heap;
    atomic_uint backing_count;
    PipelineSet pipelines;
    Batch errand; // for batch_run_once
    Lock errand_lock;
};

static inline bool gpu_is_borrowed(const Gpu *gpu) {
    return gpu->application.device != VK_NULL_HANDLE;
}

// Work may still be running, so Vulkan objects are leaked rather than destroyed under it.
static inline bool gpu_is_hung(const Gpu *gpu) {
    return gpu->failure == VK_TIMEOUT;
}

// Fills in the adapter, device and queue from the application's.
anl_status gpu_borrow(Gpu *gpu, const anl_vulkan_device *application);

// Learns the traits that only running a shader shows, and drops those that prove faulty.
anl_status gpu_examine(Gpu *gpu);
