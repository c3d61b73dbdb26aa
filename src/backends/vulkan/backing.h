// One buffer, and the one allocation of the driver's that lies behind it.
#pragma once

#include "backends/vulkan/loader.h"

typedef struct Gpu Gpu;

typedef enum HeapKind {
    HEAP_DEVICE, // the fastest for kernels; mapped too where the host reads it at full speed
    HEAP_HOST,   // always mapped
    HEAP_KIND_COUNT,
} HeapKind;

typedef struct BackingRequest {
    HeapKind kind;
    int64_t bytes; // of the buffer
    // The rest is for memory that is shared.
    VkExternalMemoryHandleTypeFlags handle_type;
    const void *link;        // the struct that imports or exports
    uint64_t imported_bytes; // 0 unless it imports
    uint32_t memory_types;   // 0 for any
    bool is_dedicated;
} BackingRequest;

// A zeroed one holds nothing.
typedef struct Backing {
    VkBuffer buffer;
    VkDeviceMemory memory;
    VkDeviceAddress address;
    uint32_t type;
    int64_t charged_bytes; // what was allocated, unless it was imported
} Backing;

// The caller destroys it even after a failure, and can see by `memory` whether an import took place.
anl_status backing_create(Gpu *gpu, const BackingRequest *request, Backing *backing);
void backing_destroy(Gpu *gpu, Backing *backing);

VkDeviceAddress buffer_address(Gpu *gpu, VkBuffer buffer);
