// Device memory, handed out as ranges of a few large buffers.
#pragma once

#include "backends/vulkan/backing.h"
#include "base/thread.h"

typedef struct Heap {
    Lock lock;
    struct Block *blocks[HEAP_KIND_COUNT];
} Heap;

// Aligned to ARENA_ALIGNMENT, and rounded up to it. It must not move while it holds memory; a zeroed one holds none.
typedef struct Allocation {
    VkBuffer buffer;
    int64_t offset, bytes;
    VkDeviceAddress address;
    uint8_t *mapped;     // or NULL
    struct Block *block; // NULL for memory from outside the heap, which is coherent if it is mapped
    struct Allocation *previous, *next;
} Allocation;

anl_status allocation_create(Gpu *gpu, HeapKind kind, int64_t bytes, Allocation *allocation);
void allocation_destroy(Gpu *gpu, Allocation *allocation);

// At most `bytes` from `start` on, both multiples of ARENA_ALIGNMENT. It owns nothing.
Allocation allocation_part(const Allocation *whole, int64_t start, int64_t bytes);

// After the host writes mapped memory, and before it reads what the device wrote.
anl_status allocation_flush(Gpu *gpu, const Allocation *allocation);
anl_status allocation_invalidate(Gpu *gpu, const Allocation *allocation);

// Once every allocation is destroyed.
void heap_destroy(Gpu *gpu);
