// Device memory: first fit within blocks, since a driver may allow only 4,096 allocations and each one is slow.
#include "backends/vulkan/gpu.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/memory.h"

// Shared blocks grow with what is already held. A request over half that size gets a block of its own.
enum { SMALLEST_BLOCK = 4 << 20, LARGEST_SHARED_BLOCK = 64 << 20 };

typedef struct Block {
    VkDeviceMemory memory;
    VkBuffer buffer;
    VkDeviceAddress address;
    int64_t bytes;
    uint8_t *mapped;
    bool is_coherent;
    HeapKind kind;
    Allocation *allocations; // in order of offset
    struct Block *next;
} Block;

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
    COHERENT = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
};

// Best first. Drivers list plainer types earlier. A full GPU falls back on host memory, which is slow but works.
static const VkMemoryPropertyFlags preferences[HEAP_KIND_COUNT][3] = {
    [HEAP_DEVICE] = {LOCAL | VISIBLE | CACHED, LOCAL, VISIBLE},
    [HEAP_HOST] = {VISIBLE | CACHED | COHERENT, VISIBLE | CACHED, VISIBLE},
};

static int find_memory_type(const Gpu *gpu, uint32_t allowed, VkMemoryPropertyFlags flags) {
    const VkPhysicalDeviceMemoryProperties *memory = &gpu->adapter.memory;
    for (uint32_t i = 0; i < memory->memoryTypeCount; i++)
        if (allowed >> i & 1 && (memory->memoryTypes[i].propertyFlags & flags) == flags) return (int)i;
    return -1;
}

static VkResult allocate_memory(Gpu *gpu, Block *block, VkMemoryPropertyFlags *flags) {
    VkMemoryRequirements needs;
    gpu->vk.GetBufferMemoryRequirements(gpu->device, block->buffer, &needs);
    VkMemoryAllocateFlagsInfo addressable = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                             .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
    for (size_t i = 0; i < COUNT_OF(preferences[0]) && result == VK_ERROR_OUT_OF_DEVICE_MEMORY; i++) {
        int type = find_memory_type(gpu, needs.memoryTypeBits, preferences[block->kind][i]);
        if (type < 0) continue;
        const VkMemoryType *chosen = &gpu->adapter.memory.memoryTypes[type];
        if (needs.size > gpu->adapter.memory.memoryHeaps[chosen->heapIndex].size) continue;
        *flags = chosen->propertyFlags;
        VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &addressable, needs.size, type};
        result = gpu->vk.AllocateMemory(gpu->device, &info, NULL, &block->memory);
    }
    if (result != VK_SUCCESS) block->memory = VK_NULL_HANDLE;
    return result;
}

static anl_status block_initialize(Gpu *gpu, Block *block) {
    VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = block->bytes,
                               .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT |
                                        VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer buffer;
    TRY(vulkan_check(gpu->vk.CreateBuffer(gpu->device, &info, NULL, &buffer), "create a buffer"));
    block->buffer = buffer;
    VkMemoryPropertyFlags flags = 0;
    TRY(vulkan_check(allocate_memory(gpu, block, &flags), "allocate memory"));
    TRY(vulkan_check(gpu->vk.BindBufferMemory(gpu->device, buffer, block->memory, 0), "bind memory"));
    VkBufferDeviceAddressInfo address = {VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = buffer};
    block->address = gpu->vk.GetBufferDeviceAddress(gpu->device, &address);

    block->is_coherent = flags & COHERENT && !gpu->avoids_coherence;
    if (block->kind == HEAP_DEVICE && (!(flags & CACHED) || gpu->avoids_unified_memory)) return ANL_OK;
    return vulkan_check(gpu->vk.MapMemory(gpu->device, block->memory, 0, VK_WHOLE_SIZE, 0, (void **)&block->mapped),
                        "map memory");
}

static void block_destroy(Gpu *gpu, Block *block) {
    if (!gpu_is_hung(gpu)) {
        gpu->vk.DestroyBuffer(gpu->device, block->buffer, NULL);
        gpu->vk.FreeMemory(gpu->device, block->memory, NULL);
    }
    gpu->heap.block_count--;
    memory_free(block);
}

static anl_status block_create(Gpu *gpu, HeapKind kind, int64_t bytes, Block **created) {
    if (gpu->heap.block_count >= gpu->adapter.properties.limits.maxMemoryAllocationCount)
        return FAIL(ANL_ERROR_OUT_OF_MEMORY, "the GPU's driver allows no more allocations");
    Block *block = ALLOCATE(Block, 1);
    if (!block) return FAIL_OUT_OF_MEMORY();
    *block = (Block){.bytes = bytes, .kind = kind};
    gpu->heap.block_count++;
    anl_status status = block_initialize(gpu, block);
    if (status == ANL_OK)
        *created = block;
    else
        block_destroy(gpu, block);
    return status;
}

static bool block_take(Block *block, int64_t bytes, Allocation *allocation) {
    int64_t offset = 0;
    Allocation **link = &block->allocations;
    for (; *link && (*link)->offset - offset < bytes; link = &(*link)->next) offset = (*link)->offset + (*link)->bytes;
    if (block->bytes - offset < bytes) return false;
    *allocation = (Allocation){
        block->buffer, offset, bytes, block->address + offset, block->mapped ? block->mapped + offset : NULL,
        block,         *link};
    *link = allocation;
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
    TRY(block_create(gpu, kind, bytes > shared_bytes / 2 ? bytes : shared_bytes, link));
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
    Allocation **link = &block->allocations;
    while (*link != allocation) link = &(*link)->next;
    *link = allocation->next;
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
    if (allocation->block->is_coherent) return ANL_OK;
    VkMappedMemoryRange range = {VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE, NULL, allocation->block->memory,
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
