// Creating and mapping tensors' memory.
#include "backends/vulkan/tensor_memory.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/memory.h"

anl_status gpu_memory_create(Device *device, int64_t bytes, Memory **created) {
    GpuMemory *memory = ALLOCATE(GpuMemory, 1);
    if (!memory) return FAIL_OUT_OF_MEMORY();
    anl_status status = allocation_create((Gpu *)device, HEAP_DEVICE, bytes, &memory->device);
    memory->base = (Memory){device, bytes, memory->device.address};
    if (status == ANL_OK)
        *created = &memory->base;
    else
        memory_free(memory);
    return status;
}

void gpu_memory_destroy(Memory *base) {
    if (!base) return;
    GpuMemory *memory = (GpuMemory *)base;
    allocation_destroy((Gpu *)base->device, &memory->device);
    allocation_destroy((Gpu *)base->device, &memory->staging);
    backing_destroy((Gpu *)base->device, &memory->shared);
    memory_free(memory);
}

anl_status gpu_memory_window(GpuMemory *memory, const Allocation **window) {
    *window = memory->device.mapped ? &memory->device : &memory->staging;
    if ((*window)->mapped) return ANL_OK;
    return allocation_create((Gpu *)memory->base.device, HEAP_HOST, memory->device.bytes, &memory->staging);
}

void record_ownership(Gpu *gpu, VkCommandBuffer commands, const GpuMemory *memory, Ownership change) {
    if (!memory->outside_family) return;
    uint32_t ours = gpu->family_count > 1 ? VK_QUEUE_FAMILY_IGNORED : gpu->adapter.queue_family;
    bool takes = change == OWNERSHIP_TAKE;
    VkBufferMemoryBarrier barrier = {VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                                     .srcAccessMask = takes ? 0 : VK_ACCESS_MEMORY_WRITE_BIT,
                                     .dstAccessMask =
                                         takes ? VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT : 0,
                                     .srcQueueFamilyIndex = takes ? memory->outside_family : ours,
                                     .dstQueueFamilyIndex = takes ? ours : memory->outside_family,
                                     .buffer = memory->device.buffer,
                                     .offset = memory->device.offset,
                                     .size = memory->device.bytes};
    gpu->vk.CmdPipelineBarrier(commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, 0, 0,
                               NULL, 1, &barrier, 0, NULL);
}

typedef struct Transfer {
    const GpuMemory *memory;
    const Allocation *from, *to;
} Transfer;

static void record_transfer(Gpu *gpu, VkCommandBuffer commands, const void *argument) {
    const Transfer *transfer = argument;
    Allocation used = allocation_part(transfer->from, 0, round_up(transfer->memory->base.bytes, ARENA_ALIGNMENT));
    record_ownership(gpu, commands, transfer->memory, OWNERSHIP_TAKE);
    record_copy(gpu, commands, &used, transfer->to);
    record_ownership(gpu, commands, transfer->memory, OWNERSHIP_GIVE_BACK);
}

anl_status gpu_memory_map(Memory *base, anl_access access, void **data) {
    GpuMemory *memory = (GpuMemory *)base;
    Gpu *gpu = (Gpu *)base->device;
    const Allocation *window;
    TRY(vulkan_check(gpu->failure, "map a tensor"));
    TRY(gpu_memory_window(memory, &window));
    if (access & ANL_READ) {
        if (window == &memory->staging)
            TRY(batch_run_once(gpu, record_transfer, &(Transfer){memory, &memory->device, window}));
        TRY(allocation_invalidate(gpu, window));
    }
    *data = window->mapped;
    return ANL_OK;
}

anl_status gpu_memory_unmap(Memory *base, anl_access access) {
    if (!(access & ANL_WRITE)) return ANL_OK;
    GpuMemory *memory = (GpuMemory *)base;
    Gpu *gpu = (Gpu *)base->device;
    const Allocation *window;
    TRY(gpu_memory_window(memory, &window));
    TRY(allocation_flush(gpu, window));
    if (window != &memory->staging) return ANL_OK;
    return batch_run_once(gpu, record_transfer, &(Transfer){memory, window, &memory->device});
}
