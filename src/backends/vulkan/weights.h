// Constants on the device: packed in parallel, and uploaded a batch at a time.
#pragma once

#include "backends/vulkan/gpu.h"

typedef struct GpuWeights {
    Weights base;
    Gpu *gpu;
    Allocation allocation;
} GpuWeights;

// New weights that are still to be filled.
typedef struct Packing {
    GpuWeights *weights;
    Launch launch;
    Packer *packer;
    const void *argument;
    Allocation staged; // a range of the staging memory, where the weights are not mapped themselves
} Packing;

anl_status gpu_weights_create(Gpu *gpu, int64_t bytes, GpuWeights **created);
anl_status gpu_weights_fill(Gpu *gpu, Packing *packings, size_t count);
