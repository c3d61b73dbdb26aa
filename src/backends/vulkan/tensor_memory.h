// A tensor's memory on the device, with a window onto it for the host.
#pragma once

#include "backends/vulkan/gpu.h"

typedef struct GpuMemory {
    Memory base;
    Allocation device;
    Allocation staging; // only where the device's memory is not mapped, and not before it is needed

    // For memory that was imported or exported.
    Backing shared;
    uint32_t outside_family; // that owns it between our uses; 0 where ownership needs no transfer
    uint64_t serial;         // no other such memory has had this number
} GpuMemory;

anl_status gpu_memory_create(Device *device, int64_t bytes, Memory **created);
void gpu_memory_destroy(Memory *base);
anl_status gpu_memory_map(Memory *base, anl_access access, void **data);
anl_status gpu_memory_unmap(Memory *base, anl_access access);

// The mapped allocation that the host reads and writes: the device's own, or the staging one.
anl_status gpu_memory_window(GpuMemory *memory, const Allocation **window);

// These two come around every use of memory by the device, and record nothing unless it is shared.
typedef enum Ownership { OWNERSHIP_TAKE, OWNERSHIP_GIVE_BACK } Ownership;
void record_ownership(Gpu *gpu, VkCommandBuffer commands, const GpuMemory *memory, Ownership change);
