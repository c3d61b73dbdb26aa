// Device memory: first fit within blocks, since a driver may allow only 4,096 allocations and each one is slow.
#include "backends/vulkan/gpu.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/memory.h"

// Shared blocks grow with what is already held. A request over half that size gets a block of its own.
enum { SMALLEST_BLOCK = 4 << 20, LARGEST_SHARED_BLOCK = 64 << 20 };

typedef struct Block {
    Backing backing;
    int64_t bytes;
    uint8_t *mapped;
    bool is_coherent;
    HeapKind kind;
    Allocation *allocations; // in order of offset
    Allocation *packed;      // there is no gap before its end, so a search starts there; or NULL
    struct Block *next;
} Block;

static anl_status block_initialize(Gpu *gpu, Block *block) {
    TRY(backing_create(gpu, &(BackingRequest){block->kind, block->bytes}, &block->backing));
    VkMemoryPropertyFlags flags = gpu->adapter.memory.memoryTypes[block->backing.type].propertyFlags;
    block->is_coherent = flags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT && !gpu->avoids_coherence;
    if (block->kind == HEAP_DEVICE && (!(flags & VK_MEMORY_PROPERTY_HOST_CACHED_BIT) || gpu->avoids_unified_memory))
        return ANL_OK;
    return vulkan_check(
        gpu->vk.MapMemory(gpu->device, block->backing.memory, 0, VK_WHOLE_SIZE, 0, (void **)&block->mapped),
        "map memory");
}

static void block_destroy(Gpu *gpu, Block *block) {
    backing_destroy(gpu, &block->backing);
    memory_free(block);
}

static anl_status block_create(Gpu *gpu, HeapKind kind, int64_t bytes, Block **created) {
    Block *block = ALLOCATE(Block, 1);
    if (!block) return FAIL_OUT_OF_MEMORY();
    *block = (Block){.bytes = bytes, .kind = kind};
    anl_status status = block_initialize(gpu, block);
    if (status == ANL_OK)
        *created = block;
    else
        block_destroy(gpu, block);
    return status;
}

static int64_t end_of(const Allocation *allocation) {
    return allocation ? allocation->offset + allocation->bytes : 0;
}

static Allocation **link_after(Block *block, Allocation *allocation) {
    return allocation ? &allocation->next : &block->allocations;
}

static bool block_take(Block *block, int64_t bytes, Allocation *allocation) {
    Allocation *before = block->packed, *after;
    for (; (after = *link_after(block, before)) && after->offset - end_of(before) < bytes; before = after)
        if (before == block->packed && after->offset == end_of(before)) block->packed = after;
    int64_t offset = end_of(before);
    if (block->bytes - offset < bytes) return false;
    *allocation = (Allocation){block->backing.buffer,
                               offset,
                               bytes,
                               block->backing.address + offset,
                               block->mapped ? block->mapped + offset : NULL,
                               block,
                               before,
                               after};
    *link_after(block, before) = allocation;
    if (after) after->previous = allocation;
    return true;
}

static anl_status heap_take(Gpu *gpu, HeapKind kind, int64_t bytes, Allocation *allocation) {
    int64_t held = 0;
    Block **link = &gpu->heap.blocks[kind];
    for (; *link; link = &(*link)->next) {
        if (block_take(*link, bytes, allocation)) return ANL_OK;
        held += (*link)->bytes;
    }
    int64_t shared_bytes = smaller(larger(round_up(held / 2, SMALLEST_BLOCK), SMALLEST_BLOCK), LARGEST_SHARED_BLOCK);
    bool is_shared = bytes <= shared_bytes / 2;
    anl_status status = block_create(gpu, kind, is_shared ? shared_bytes : bytes, link);
    if (status == ANL_ERROR_OUT_OF_MEMORY && is_shared) status = block_create(gpu, kind, bytes, link);
    TRY(status);
    block_take(*link, bytes, allocation);
    return ANL_OK;
}

anl_status allocation_create(Gpu *gpu, HeapKind kind, int64_t bytes, Allocation *allocation) {
    if (bytes > gpu->adapter.allocation_limit)
        return FAIL(ANL_ERROR_OUT_OF_MEMORY, "a buffer of %lld bytes is over this GPU's limit of %lld",
                    (long long)bytes, (long long)gpu->adapter.allocation_limit);
    lock_acquire(&gpu->heap.lock);
    anl_status status = heap_take(gpu, kind, round_up(larger(bytes, 1), ARENA_ALIGNMENT), allocation);
    lock_release(&gpu->heap.lock);
    return status;
}

// A small first block stays, so that making and dropping one tensor after another never reaches the driver.
static void release_if_empty(Gpu *gpu, Block *block) {
    Block **link = &gpu->heap.blocks[block->kind];
    if (block->allocations || (*link == block && block->bytes <= SMALLEST_BLOCK)) return;
    while (*link != block) link = &(*link)->next;
    *link = block->next;
    block_destroy(gpu, block);
}

void allocation_destroy(Gpu *gpu, Allocation *allocation) {
    Block *block = allocation->block;
    if (!block) return;
    lock_acquire(&gpu->heap.lock);
    *link_after(block, allocation->previous) = allocation->next;
    if (allocation->next) allocation->next->previous = allocation->previous;
    if (allocation->offset < end_of(block->packed)) block->packed = allocation->previous;
    release_if_empty(gpu, block);
    lock_release(&gpu->heap.lock);
    *allocation = (Allocation){0};
}

Allocation allocation_part(const Allocation *whole, int64_t start, int64_t bytes) {
    return (Allocation){whole->buffer,
                        whole->offset + start,
                        smaller(bytes, whole->bytes - start),
                        whole->address + start,
                        whole->mapped ? whole->mapped + start : NULL,
                        whole->block};
}

// ARENA_ALIGNMENT is the largest atom that Vulkan allows, so no neighbour is touched.
static anl_status synchronize(Gpu *gpu, const Allocation *allocation, PFN_vkFlushMappedMemoryRanges call) {
    if (!allocation->block || allocation->block->is_coherent) return ANL_OK;
    VkMappedMemoryRange range = {VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, NULL, allocation->block->backing.memory,
                                 allocation->offset, allocation->bytes};
    return vulkan_check(call(gpu->device, 1, &range), "synchronize mapped memory");
}

anl_status allocation_flush(Gpu *gpu, const Allocation *allocation) {
    return synchronize(gpu, allocation, gpu->vk.FlushMappedMemoryRanges);
}

anl_status allocation_invalidate(Gpu *gpu, const Allocation *allocation) {
    return synchronize(gpu, allocation, gpu->vk.InvalidateMappedMemoryRanges);
}

void heap_destroy(Gpu *gpu) {
    for (int kind = 0; kind < HEAP_KIND_COUNT; kind++)
        for (Block *block = gpu->heap.blocks[kind], *next; block; block = next) {
            next = block->next;
            block_destroy(gpu, block);
        }
}
