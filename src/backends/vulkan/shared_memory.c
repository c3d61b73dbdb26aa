// Tensors' memory from outside the heap: imported, exported, or the application's own buffer.
#include "backends/vulkan/handles.h"
#include "backends/vulkan/tensor_memory.h"

#include "base/arithmetic.h"
#include "base/error.h"

// Kernels move up to 16 bytes at once, and write narrow elements as parts of whole words.
enum { TENSOR_ALIGNMENT = 16, WORD_BYTES = 4 };
// No driver pads an allocation of this size, so an importer's buffer comes out the same as ours.
enum { EXPORT_GRAIN = 64 << 10 };

static anl_status require_room(const Gpu *gpu, int64_t bytes, uint64_t start, uint64_t room) {
    if (bytes > gpu->adapter.allocation_limit)
        return FAIL(ANL_ERROR_UNSUPPORTED, "%lld bytes are over this GPU's limit of %lld", (long long)bytes,
                    (long long)gpu->adapter.allocation_limit);
    if (start % TENSOR_ALIGNMENT != 0)
        return FAIL(ANL_ERROR_ARGUMENT, "a tensor must start at a multiple of %d bytes", TENSOR_ALIGNMENT);
    if (room < (uint64_t)round_up(bytes, WORD_BYTES))
        return FAIL(ANL_ERROR_ARGUMENT, "the tensor needs %lld bytes, and only %llu are there",
                    (long long)round_up(bytes, WORD_BYTES), (unsigned long long)room);
    return ANL_OK;
}

static anl_status memory_over(Gpu *gpu, Allocation range, GpuMemory **memory) {
    if (!(*memory = ALLOCATE(GpuMemory, 1))) return FAIL_OUT_OF_MEMORY();
    **memory = (GpuMemory){{&gpu->base, range.bytes, range.address}, range};
    return ANL_OK;
}

// The host needs no transfer of ownership, and a dma-buf may come from another driver altogether.
static uint32_t outside_family(const Gpu *gpu, anl_handle_type type) {
    if (type == ANL_HANDLE_HOST_POINTER) return 0;
    bool is_foreign = type == ANL_HANDLE_DMA_BUF && gpu->adapter.usable.extensions[EXTENSION_FOREIGN_QUEUE];
    return is_foreign ? VK_QUEUE_FAMILY_FOREIGN_EXT : VK_QUEUE_FAMILY_EXTERNAL;
}

// Takes the backing over if all has gone well so far, and otherwise destroys it.
static anl_status adopt(Gpu *gpu, anl_status status, Backing *backing, const anl_shared_memory *shared, int64_t bytes,
                        Memory **adopted) {
    static _Atomic uint64_t serials;
    Allocation range = {backing->buffer, (int64_t)shared->offset, bytes, backing->address + shared->offset};
    GpuMemory *memory = NULL;
    if (status == ANL_OK) status = memory_over(gpu, range, &memory);
    if (status != ANL_OK) {
        backing_destroy(gpu, backing);
        return status;
    }
    if (shared->handle.type == ANL_HANDLE_HOST_POINTER)
        memory->device.mapped = (uint8_t *)shared->handle.pointer + shared->offset;
    memory->shared = *backing;
    memory->outside_family = outside_family(gpu, shared->handle.type);
    memory->serial = ++serials;
    *adopted = &memory->base;
    return ANL_OK;
}

anl_status gpu_memory_import(Device *device, int64_t bytes, const anl_shared_memory *shared, Memory **memory) {
    Gpu *gpu = (Gpu *)device;
    HandleSupport support;
    TRY(handle_require(gpu, shared->handle.type, ANL_IMPORTS_MEMORY, ANL_SEMAPHORE_BINARY, &support));
    TRY(require_room(gpu, bytes, shared->offset, shared->offset < shared->size ? shared->size - shared->offset : 0));
    if (shared->size > gpu->adapter.properties11.maxMemoryAllocationSize || shared->size > INT64_MAX)
        return FAIL(ANL_ERROR_UNSUPPORTED, "this GPU takes no allocation of %llu bytes",
                    (unsigned long long)shared->size);
    bool is_dedicated =
        support.needs_dedicated || (shared->dedicated && shared->handle.type != ANL_HANDLE_HOST_POINTER);
    BackingRequest request = {
        HEAP_DEVICE,
        is_dedicated ? (int64_t)shared->size : (int64_t)shared->offset + round_up(bytes, WORD_BYTES),
        support.vulkan_type,
        .imported_bytes = shared->size,
        .memory_types = shared->memory_types,
        .is_dedicated = is_dedicated,
    };
    Backing backing = {0};
    return adopt(gpu, handle_import_memory(gpu, &shared->handle, request, &backing), &backing, shared, bytes, memory);
}

anl_status gpu_memory_export(Device *device, int64_t bytes, anl_handle_type type, anl_shared_memory *shared,
                             Memory **memory) {
    Gpu *gpu = (Gpu *)device;
    HandleSupport support;
    TRY(handle_require(gpu, type, ANL_EXPORTS_MEMORY, ANL_SEMAPHORE_BINARY, &support));
    TRY(require_room(gpu, bytes, 0, UINT64_MAX));
    VkExportMemoryAllocateInfo link = {VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, NULL, support.vulkan_type};
    BackingRequest request = {HEAP_DEVICE, round_up(bytes, EXPORT_GRAIN), support.vulkan_type, &link,
                              .is_dedicated = support.needs_dedicated};
    Backing backing = {0};
    anl_status status = backing_create(gpu, &request, &backing);
    *shared = (anl_shared_memory){
        .size = (uint64_t)backing.charged_bytes, .dedicated = request.is_dedicated, .memory_types = 1u << backing.type};
    if (status == ANL_OK) status = handle_export_memory(gpu, backing.memory, type, &shared->handle);
    status = adopt(gpu, status, &backing, shared, bytes, memory);
    if (status != ANL_OK) anl_handle_close(&shared->handle);
    return status;
}

anl_status gpu_memory_wrap(Device *device, int64_t bytes, const VkDescriptorBufferInfo *range, Memory **wrapped) {
    Gpu *gpu = (Gpu *)device;
    VkMemoryRequirements whole; // the buffer's size, or a little more, which is all that Vulkan tells of it
    gpu->vk.GetBufferMemoryRequirements(gpu->device, range->buffer, &whole);
    uint64_t room = range->offset < whole.size ? whole.size - range->offset : 0;
    VkDeviceAddress address = buffer_address(gpu, range->buffer) + range->offset;
    TRY(require_room(gpu, bytes, address, range->range < room ? range->range : room));
    GpuMemory *memory;
    TRY(memory_over(gpu, (Allocation){range->buffer, (int64_t)range->offset, bytes, address}, &memory));
    *wrapped = &memory->base;
    return ANL_OK;
}

VkDescriptorBufferInfo gpu_memory_range(const Memory *memory) {
    const Allocation *range = &((const GpuMemory *)memory)->device;
    return (VkDescriptorBufferInfo){range->buffer, range->offset, memory->bytes};
}
