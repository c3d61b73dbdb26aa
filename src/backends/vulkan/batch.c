// Recording, submitting and waiting.
#include "backends/vulkan/gpu.h"

#include "base/error.h"
#include "base/memory.h"

#include <string.h>

// In milliseconds. Waking from sleep takes about 0.1, so the time around a batch's expected end is spent spinning.
static const double SPIN_BEFORE_END = 0.5, SPIN_DURATION = 1.5;
// For each submission, with room for other programs' work. A software driver is slow, not hung.
static const double HARDWARE_PATIENCE = 30e3, SOFTWARE_PATIENCE = 600e3;

static anl_status create_pool_and_fence(Gpu *gpu, Batch *batch) {
    VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .queueFamilyIndex = gpu->adapter.queue_family};
    VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    if (!batch->pool)
        TRY(vulkan_check(gpu->vk.CreateCommandPool(gpu->device, &pool, NULL, &batch->pool), "create a command pool"));
    if (!batch->fence)
        TRY(vulkan_check(gpu->vk.CreateFence(gpu->device, &fence, NULL, &batch->fence), "create a fence"));
    return ANL_OK;
}

static anl_status add_buffer(Gpu *gpu, Batch *batch) {
    VkCommandBuffer *buffers = ALLOCATE(VkCommandBuffer, batch->capacity + 1);
    if (!buffers) return FAIL_OUT_OF_MEMORY();
    if (batch->buffers) memcpy(buffers, batch->buffers, batch->capacity * sizeof(VkCommandBuffer));
    memory_free(batch->buffers);
    batch->buffers = buffers;
    VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = batch->pool,
                                        .commandBufferCount = 1};
    TRY(vulkan_check(gpu->vk.AllocateCommandBuffers(gpu->device, &info, &buffers[batch->capacity]), "record commands"));
    batch->capacity++;
    return ANL_OK;
}

static anl_status open_buffer(Gpu *gpu, Batch *batch, VkCommandBuffer *commands) {
    if (batch->count == batch->capacity) TRY(add_buffer(gpu, batch));
    *commands = batch->buffers[batch->count++];
    VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    return vulkan_check(gpu->vk.BeginCommandBuffer(*commands, &info), "record commands");
}

static anl_status close_buffer(Gpu *gpu, Batch *batch) {
    return vulkan_check(gpu->vk.EndCommandBuffer(batch->buffers[batch->count - 1]), "record commands");
}

anl_status batch_begin(Gpu *gpu, Batch *batch, VkCommandBuffer *commands) {
    TRY(vulkan_check(gpu->failure, "record commands"));
    TRY(create_pool_and_fence(gpu, batch));
    TRY(vulkan_check(gpu->vk.ResetCommandPool(gpu->device, batch->pool, 0), "record commands"));
    batch->count = 0;
    return open_buffer(gpu, batch, commands);
}

anl_status batch_split(Gpu *gpu, Batch *batch, VkCommandBuffer *commands) {
    TRY(close_buffer(gpu, batch));
    return open_buffer(gpu, batch, commands);
}

anl_status batch_end(Gpu *gpu, Batch *batch) {
    VkPipelineStageFlags device = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
    record_barrier(gpu, batch->buffers[batch->count - 1], device, device | VK_PIPELINE_STAGE_HOST_BIT);
    return close_buffer(gpu, batch);
}

// Work that may still be running can neither be waited for nor have its memory freed, so the device is given up.
static anl_status give_up(Gpu *gpu, VkResult result, const char *action) {
    gpu->failure = result;
    return vulkan_check(result, action);
}

anl_status batch_submit_one(Gpu *gpu, Batch *batch) {
    TRY(vulkan_check(gpu->failure, "submit work"));
    bool is_last = batch->submitted + 1 == batch->count;
    VkResult result = is_last ? gpu->vk.ResetFences(gpu->device, 1, &batch->fence) : VK_SUCCESS;
    VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                         .pCommandBuffers = &batch->buffers[batch->submitted]};
    lock_acquire(&gpu->queue_lock);
    if (result == VK_SUCCESS)
        result = gpu->vk.QueueSubmit(gpu->queue, 1, &info, is_last ? batch->fence : VK_NULL_HANDLE);
    lock_release(&gpu->queue_lock);
    if (result == VK_ERROR_DEVICE_LOST || (result != VK_SUCCESS && batch->submitted > 0))
        return give_up(gpu, result, "submit work");
    TRY(vulkan_check(result, "submit work"));
    batch->submitted++;
    return ANL_OK;
}

anl_status batch_submit(Gpu *gpu, Batch *batch) {
    batch->submitted_at = clock_milliseconds();
    while (batch->submitted < batch->count) TRY(batch_submit_one(gpu, batch));
    batch->submitted = 0;
    batch->is_running = true;
    return ANL_OK;
}

static VkResult sleep_on_fence(Gpu *gpu, Batch *batch, double milliseconds) {
    return gpu->vk.WaitForFences(gpu->device, 1, &batch->fence, VK_TRUE, (uint64_t)(milliseconds * 1e6));
}

static VkResult wait_for_hardware(Gpu *gpu, Batch *batch) {
    double early = batch->submitted_at + batch->last_duration - SPIN_BEFORE_END - clock_milliseconds();
    VkResult result = early > SPIN_BEFORE_END ? sleep_on_fence(gpu, batch, early) : VK_TIMEOUT;
    if (result != VK_TIMEOUT) return result;
    double end = clock_milliseconds() + SPIN_DURATION;
    do result = gpu->vk.GetFenceStatus(gpu->device, batch->fence);
    while (result == VK_NOT_READY && clock_milliseconds() < end);
    return result == VK_NOT_READY ? sleep_on_fence(gpu, batch, HARDWARE_PATIENCE * batch->count) : result;
}

anl_status batch_wait(Gpu *gpu, Batch *batch) {
    batch->is_running = false;
    VkResult result = gpu->adapter.info.kind == ANL_DEVICE_SOFTWARE_GPU
                          ? sleep_on_fence(gpu, batch, SOFTWARE_PATIENCE * batch->count)
                          : wait_for_hardware(gpu, batch);
    batch->last_duration = clock_milliseconds() - batch->submitted_at;
    return result == VK_SUCCESS ? ANL_OK : give_up(gpu, result, "finish work");
}

void batch_destroy(Gpu *gpu, Batch *batch) {
    if (batch->is_running) (void)batch_wait(gpu, batch);
    if (!gpu_is_hung(gpu)) {
        gpu->vk.DestroyFence(gpu->device, batch->fence, NULL);
        gpu->vk.DestroyCommandPool(gpu->device, batch->pool, NULL);
    }
    memory_free(batch->buffers);
    *batch = (Batch){0};
}

static anl_status run_errand(Gpu *gpu, Recorder *recorder, const void *argument) {
    VkCommandBuffer commands;
    TRY(batch_begin(gpu, &gpu->errand, &commands));
    recorder(gpu, commands, argument);
    TRY(batch_end(gpu, &gpu->errand));
    gpu->errand.last_duration = 0;
    TRY(batch_submit(gpu, &gpu->errand));
    return batch_wait(gpu, &gpu->errand);
}

anl_status batch_run_once(Gpu *gpu, Recorder *recorder, const void *argument) {
    lock_acquire(&gpu->errand_lock);
    anl_status status = run_errand(gpu, recorder, argument);
    lock_release(&gpu->errand_lock);
    return status;
}

static VkAccessFlags accesses_of(VkPipelineStageFlags stages) {
    return (stages & VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT ? VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT
                                                          : 0) |
           (stages & VK_PIPELINE_STAGE_TRANSFER_BIT ? VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT : 0) |
           (stages & VK_PIPELINE_STAGE_HOST_BIT ? VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT : 0);
}

void record_barrier(Gpu *gpu, VkCommandBuffer commands, VkPipelineStageFlags before, VkPipelineStageFlags after) {
    VkAccessFlags writes = accesses_of(before) & (VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT);
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, writes, accesses_of(after)};
    gpu->vk.CmdPipelineBarrier(commands, before, after, 0, 1, &barrier, 0, NULL, 0, NULL);
}

void record_copy(Gpu *gpu, VkCommandBuffer commands, const Allocation *from, const Allocation *to) {
    VkBufferCopy region = {from->offset, to->offset, to->bytes};
    gpu->vk.CmdCopyBuffer(commands, from->buffer, to->buffer, 1, &region);
}
