// A tensor's memory on the device, with a window onto it for the host.
#pragma once

#include "backends/vulkan/gpu.h"

typedef struct GpuMemory {
    Memory base;
    Allocation device;
    Allocation staging; // only where the device's memory is not mapped, and not before it is needed
} GpuMemory;

anl_status gpu_memory_create(Device *device, int64_t bytes, Memory **created);
void gpu_memory_destroy(Memory *base);
anl_status gpu_memory_map(Memory *base, anl_access access, void **data);
anl_status gpu_memory_unmap(Memory *base, anl_access access);

// The mapped allocation that the host reads and writes: the device's own, or the staging one.
anl_status gpu_memory_window(GpuMemory *memory, const Allocation **window);
