// Creating and mapping tensors' memory.
#include "backends/vulkan/tensor_memory.h"

#include "base/error.h"
#include "base/memory.h"

anl_status gpu_memory_create(Device *device, int64_t bytes, Memory **created) {
    GpuMemory *memory = ALLOCATE(GpuMemory, 1);
    if (!memory) return FAIL_OUT_OF_MEMORY();
    memory->base = (Memory){device, bytes};
    anl_status status = allocation_create((Gpu *)device, HEAP_DEVICE, bytes, &memory->device);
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
    memory_free(memory);
}

anl_status gpu_memory_window(GpuMemory *memory, const Allocation **window) {
    *window = memory->device.mapped ? &memory->device : &memory->staging;
    if ((*window)->mapped) return ANL_OK;
    return allocation_create((Gpu *)memory->base.device, HEAP_HOST, memory->base.bytes, &memory->staging);
}

static void record_download(Gpu *gpu, VkCommandBuffer commands, const void *argument) {
    const GpuMemory *memory = argument;
    record_copy(gpu, commands, &memory->device, &memory->staging);
}

static void record_upload(Gpu *gpu, VkCommandBuffer commands, const void *argument) {
    const GpuMemory *memory = argument;
    record_copy(gpu, commands, &memory->staging, &memory->device);
}

anl_status gpu_memory_map(Memory *base, anl_access access, void **data) {
    GpuMemory *memory = (GpuMemory *)base;
    Gpu *gpu = (Gpu *)base->device;
    const Allocation *window;
    TRY(vulkan_check(gpu->failure, "map a tensor"));
    TRY(gpu_memory_window(memory, &window));
    if (access & ANL_READ) {
        if (window == &memory->staging) TRY(batch_run_once(gpu, record_download, memory));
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
    return window == &memory->staging ? batch_run_once(gpu, record_upload, memory) : ANL_OK;
}
