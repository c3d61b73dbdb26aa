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

    VkDevice device;
    DeviceFunctions vk;
    VkQueue queue;
    Lock queue_lock;
    _Atomic VkResult failure; // once set, nothing more is submitted

    ThreadPool *threads;
    Heap heap;
    PipelineSet pipelines;
    Batch errand; // for batch_run_once
    Lock errand_lock;
};

// Work may still be running, so Vulkan objects are leaked rather than destroyed under it.
static inline bool gpu_is_hung(const Gpu *gpu) {
    return gpu->failure != VK_SUCCESS && gpu->failure != VK_ERROR_DEVICE_LOST;
}

// Learns the traits that only running a shader shows, and drops those that prove faulty.
anl_status gpu_examine(Gpu *gpu);
