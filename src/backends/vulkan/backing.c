// Chooses a type of memory and allocates it, within the driver's limits and the context's budget.
#include "backends/vulkan/gpu.h"

#include "base/error.h"

enum {
    LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
    VISIBLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
    COHERENT = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
    CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
    PREFERENCE_COUNT = 3,
};

// Best first. Drivers list plainer types earlier. A full GPU falls back on host memory, which is slow but works.
static const VkMemoryPropertyFlags own_preferences[HEAP_KIND_COUNT][PREFERENCE_COUNT] = {
    [HEAP_DEVICE] = {LOCAL | VISIBLE | CACHED, LOCAL, VISIBLE},
    [HEAP_HOST] = {VISIBLE | CACHED | COHERENT, VISIBLE | CACHED, VISIBLE},
};
// What the other side most likely takes, where it does not say.
static const VkMemoryPropertyFlags shared_preferences[HEAP_KIND_COUNT][PREFERENCE_COUNT] = {
    [HEAP_DEVICE] = {LOCAL, VISIBLE, 0},
    [HEAP_HOST] = {VISIBLE | CACHED | COHERENT, VISIBLE | COHERENT, VISIBLE | COHERENT},
};

// Types with further properties need features that are not enabled.
static int find_memory_type(const Gpu *gpu, uint32_t allowed, VkMemoryPropertyFlags wanted, VkDeviceSize bytes) {
    const VkPhysicalDeviceMemoryProperties *memory = &gpu->adapter.memory;
    for (uint32_t i = 0; i < memory->memoryTypeCount; i++) {
        VkMemoryPropertyFlags flags = memory->memoryTypes[i].propertyFlags;
        if (allowed >> i & 1 && (flags & wanted) == wanted && !(flags & ~(LOCAL | VISIBLE | COHERENT | CACHED)) &&
            bytes <= memory->memoryHeaps[memory->memoryTypes[i].heapIndex].size)
            return (int)i;
    }
    return -1;
}

static VkResult allocate(Gpu *gpu, const BackingRequest *request, VkMemoryRequirements needs, Backing *backing) {
    VkMemoryDedicatedAllocateInfo dedicated = {VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO, request->link,
                                               .buffer = backing->buffer};
    VkMemoryAllocateFlagsInfo addressable = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                             request->is_dedicated ? &dedicated : request->link,
                                             VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
    const VkMemoryPropertyFlags *preferences =
        (request->handle_type ? shared_preferences : own_preferences)[request->kind];
    VkResult result = request->imported_bytes ? VK_ERROR_INVALID_EXTERNAL_HANDLE : VK_ERROR_OUT_OF_DEVICE_MEMORY;
    for (int i = 0; i < PREFERENCE_COUNT; i++) {
        int type = find_memory_type(gpu, needs.memoryTypeBits, preferences[i], needs.size);
        if (type < 0) continue;
        VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &addressable, needs.size, type};
        result = gpu->vk.AllocateMemory(gpu->device, &info, NULL, &backing->memory);
        backing->type = type;
        if (result != VK_ERROR_OUT_OF_DEVICE_MEMORY || request->imported_bytes) break;
        needs.memoryTypeBits &= ~(1u << type);
    }
    if (result != VK_SUCCESS) backing->memory = VK_NULL_HANDLE;
    return result;
}

// Sharing a buffer among families costs nothing, and spares the application transfers of ownership.
static anl_status create_buffer(Gpu *gpu, const BackingRequest *request, Backing *backing) {
    VkExternalMemoryBufferCreateInfo external = {VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO, NULL,
                                                 request->handle_type};
    VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                               request->handle_type ? &external : NULL,
                               .size = request->bytes,
                               .usage = ANL_VULKAN_BUFFER_USAGE,
                               .sharingMode =
                                   gpu->family_count > 1 ? VK_SHARING_MODE_CONCURRENT : VK_SHARING_MODE_EXCLUSIVE,
                               .queueFamilyIndexCount = gpu->family_count,
                               .pQueueFamilyIndices = gpu->families};
    VkBuffer buffer;
    TRY(vulkan_check(gpu->vk.CreateBuffer(gpu->device, &info, NULL, &buffer), "create a buffer"));
    backing->buffer = buffer;
    return ANL_OK;
}

anl_status backing_create(Gpu *gpu, const BackingRequest *request, Backing *backing) {
    TRY(create_buffer(gpu, request, backing));
    if (++gpu->backing_count > gpu->adapter.properties.limits.maxMemoryAllocationCount)
        return FAIL(ANL_ERROR_OUT_OF_MEMORY, "the GPU's driver allows no more allocations");
    VkMemoryRequirements needs;
    gpu->vk.GetBufferMemoryRequirements(gpu->device, backing->buffer, &needs);
    if (request->memory_types) needs.memoryTypeBits &= request->memory_types;
    if (!request->imported_bytes) {
        TRY(device_charge(&gpu->base, (int64_t)needs.size));
        backing->charged_bytes = (int64_t)needs.size;
    } else if (request->handle_type != VK_EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_RESOURCE_BIT) { // which knows its own size
        if (needs.size > request->imported_bytes)
            return FAIL(ANL_ERROR_ARGUMENT, "the memory has %llu bytes, and this GPU needs %llu for the tensor",
                        (unsigned long long)request->imported_bytes, (unsigned long long)needs.size);
        needs.size = request->imported_bytes;
    }
    TRY(vulkan_check(allocate(gpu, request, needs, backing),
                     request->imported_bytes ? "import memory" : "allocate memory"));
    TRY(vulkan_check(gpu->vk.BindBufferMemory(gpu->device, backing->buffer, backing->memory, 0), "bind memory"));
    backing->address = buffer_address(gpu, backing->buffer);
    return ANL_OK;
}

void backing_destroy(Gpu *gpu, Backing *backing) {
    if (!backing->buffer) return;
    if (!gpu_is_hung(gpu)) {
        gpu->vk.DestroyBuffer(gpu->device, backing->buffer, NULL);
        gpu->vk.FreeMemory(gpu->device, backing->memory, NULL);
    }
    gpu->backing_count--;
    device_refund(&gpu->base, backing->charged_bytes);
    *backing = (Backing){0};
}

VkDeviceAddress buffer_address(Gpu *gpu, VkBuffer buffer) {
    VkBufferDeviceAddressInfo info = {VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = buffer};
    return gpu->vk.GetBufferDeviceAddress(gpu->device, &info);
}
