// Recording, submitting and waiting.
#include "backends/vulkan/gpu.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "base/memory.h"

#include <string.h>

// In milliseconds. Waking from sleep takes about 0.1, so the time around a batch's expected end is spent spinning,
// unless the batch is so long that nobody would notice.
static const double SPIN_BEFORE_END = 0.5, SPIN_DURATION = 1.5, LONGEST_SPUN_FOR = 5;
// For each submission, with room for other programs' work. A software driver is slow, not hung.
static const double HARDWARE_PATIENCE = 30e3, SOFTWARE_PATIENCE = 600e3;
// A batch that took longer than this is worth a pause between its submissions, in which it can be interrupted.
static const double LONG_DURATION = 250;

// A call that fails may leave anything in its result, so that is kept only on success.
static anl_status create_pool_and_fence(Gpu *gpu, Batch *batch) {
    if (!batch->pool) {
        VkCommandPoolCreateInfo info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                        .queueFamilyIndex = gpu->adapter.queue_family};
        VkCommandPool pool;
        TRY(vulkan_check(gpu->vk.CreateCommandPool(gpu->device, &info, NULL, &pool), "create a command pool"));
        batch->pool = pool;
    }
    if (batch->fence) return ANL_OK;
    VkFenceCreateInfo info = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkFence fence;
    TRY(vulkan_check(gpu->vk.CreateFence(gpu->device, &info, NULL, &fence), "create a fence"));
    batch->fence = fence;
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
    TRY(open_buffer(gpu, batch, commands));
    record_opening(gpu, *commands);
    return ANL_OK;
}

anl_status batch_split(Gpu *gpu, Batch *batch, VkCommandBuffer *commands) {
    TRY(close_buffer(gpu, batch));
    return open_buffer(gpu, batch, commands);
}

anl_status batch_end(Gpu *gpu, Batch *batch) {
    record_closing(gpu, batch->buffers[batch->count - 1]);
    return close_buffer(gpu, batch);
}

static void queue_acquire(Gpu *gpu) {
    lock_acquire(&gpu->queue_lock);
    if (gpu->application.lock_queue) gpu->application.lock_queue(gpu->application.user, gpu->queue);
}

static void queue_release(Gpu *gpu) {
    if (gpu->application.unlock_queue) gpu->application.unlock_queue(gpu->application.user, gpu->queue);
    lock_release(&gpu->queue_lock);
}

// After a failure, no fence tells when the work that was sent is over. Even a lost device must be waited for.
static anl_status recover(Gpu *gpu, VkResult result, const char *action) {
    VkResult drained = VK_TIMEOUT;
    if (result != VK_TIMEOUT) {
        queue_acquire(gpu);
        drained = gpu->vk.QueueWaitIdle(gpu->queue);
        queue_release(gpu);
    }
    if (drained != VK_SUCCESS || result == VK_ERROR_DEVICE_LOST) {
        bool is_over = drained == VK_SUCCESS || drained == VK_ERROR_DEVICE_LOST;
        result = gpu->failure = is_over ? VK_ERROR_DEVICE_LOST : VK_TIMEOUT;
    }
    return vulkan_check(result, action);
}

void batch_abandon(Gpu *gpu, Batch *batch) {
    if (batch->submitted > 0 && !gpu_is_hung(gpu)) (void)recover(gpu, VK_SUCCESS, "abandon work");
    batch->submitted = 0;
}

// `info` may be NULL, to submit the fence alone.
static VkResult submit(Gpu *gpu, const VkSubmitInfo *info, VkFence fence) {
    VkResult result = fence ? gpu->vk.ResetFences(gpu->device, 1, &fence) : VK_SUCCESS;
    if (result != VK_SUCCESS) return result;
    queue_acquire(gpu);
    result = gpu->vk.QueueSubmit(gpu->queue, info != NULL, info, fence);
    queue_release(gpu);
    return result;
}

// A wait holds up later submissions too, and a signal comes after earlier ones.
static VkResult submit_next(Gpu *gpu, Batch *batch, const Order *order) {
    bool is_first = batch->submitted == 0, is_last = batch->submitted + 1 == batch->count;
    VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                         .pCommandBuffers = &batch->buffers[batch->submitted]};
    VkTimelineSemaphoreSubmitInfo values = {VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO};
    VkPipelineStageFlags stages[ANL_MAX_SEMAPHORES];
    if (order) {
        for (int i = 0; i < ANL_MAX_SEMAPHORES; i++) stages[i] = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
        info.pNext = &values;
        info.waitSemaphoreCount = values.waitSemaphoreValueCount = is_first ? order->waits.count : 0;
        info.pWaitSemaphores = order->waits.handles;
        info.pWaitDstStageMask = stages;
        values.pWaitSemaphoreValues = order->waits.values;
        info.signalSemaphoreCount = values.signalSemaphoreValueCount = is_last ? order->signals.count : 0;
        info.pSignalSemaphores = order->signals.handles;
        values.pSignalSemaphoreValues = order->signals.values;
    }
    return submit(gpu, &info, is_last ? batch->fence : VK_NULL_HANDLE);
}

anl_status batch_submit_one(Gpu *gpu, Batch *batch, const Order *order) {
    VkResult result = gpu->failure == VK_SUCCESS ? submit_next(gpu, batch, order) : gpu->failure;
    if (result == VK_SUCCESS) {
        batch->submitted++;
        return ANL_OK;
    }
    bool is_harmless = batch->submitted == 0 && result != VK_ERROR_DEVICE_LOST;
    batch->submitted = 0;
    return is_harmless ? vulkan_check(result, "submit work") : recover(gpu, result, "submit work");
}

static VkResult sleep_on_fence(Gpu *gpu, Batch *batch, double milliseconds) {
    return gpu->vk.WaitForFences(gpu->device, 1, &batch->fence, VK_TRUE, (uint64_t)(milliseconds * 1e6));
}

static double patience(const Gpu *gpu, const Batch *batch) {
    return batch->count * (gpu->adapter.traits.is_software ? SOFTWARE_PATIENCE : HARDWARE_PATIENCE);
}

// Waits for what has been submitted. After an interruption the rest is dropped.
static anl_status pause_for_interrupt(Gpu *gpu, Batch *batch) {
    VkResult result = submit(gpu, NULL, batch->fence);
    if (result == VK_SUCCESS) result = sleep_on_fence(gpu, batch, patience(gpu, batch));
    anl_status status = result == VK_SUCCESS ? interrupt_poll() : recover(gpu, result, "finish work");
    if (status != ANL_OK) batch->submitted = 0;
    return status;
}

anl_status batch_submit(Gpu *gpu, Batch *batch, const Order *order) {
    bool is_long = batch->last_duration == 0 || batch->last_duration > LONG_DURATION;
    bool pauses = is_long && !order && interrupt_is_possible();
    batch->submitted_at = clock_milliseconds();
    while (batch->submitted < batch->count) {
        TRY(batch_submit_one(gpu, batch, order));
        if (pauses && batch->submitted < batch->count) TRY(pause_for_interrupt(gpu, batch));
    }
    batch->submitted = 0;
    batch->is_running = true;
    return ANL_OK;
}

static VkResult spin_around_end(Gpu *gpu, Batch *batch) {
    double early = batch->submitted_at + batch->last_duration - SPIN_BEFORE_END - clock_milliseconds();
    VkResult result = early > SPIN_BEFORE_END ? sleep_on_fence(gpu, batch, early) : VK_TIMEOUT;
    if (result != VK_TIMEOUT) return result;
    double end = clock_milliseconds() + SPIN_DURATION;
    do result = gpu->vk.GetFenceStatus(gpu->device, batch->fence);
    while (result == VK_NOT_READY && clock_milliseconds() < end);
    return result == VK_NOT_READY ? sleep_on_fence(gpu, batch, patience(gpu, batch)) : result;
}

anl_status batch_wait(Gpu *gpu, Batch *batch) {
    batch->is_running = false;
    bool sleeps = gpu->adapter.traits.is_software || batch->last_duration > LONGEST_SPUN_FOR;
    VkResult result = sleeps ? sleep_on_fence(gpu, batch, patience(gpu, batch)) : spin_around_end(gpu, batch);
    batch->last_duration = clock_milliseconds() - batch->submitted_at;
    return result == VK_SUCCESS ? ANL_OK : recover(gpu, result, "finish work");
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
    TRY(batch_submit(gpu, &gpu->errand, NULL));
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
           (stages & VK_PIPELINE_STAGE_ALL_COMMANDS_BIT ? VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT : 0) |
           (stages & VK_PIPELINE_STAGE_HOST_BIT ? VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT : 0);
}

void record_barrier(Gpu *gpu, VkCommandBuffer commands, VkPipelineStageFlags before, VkPipelineStageFlags after) {
    VkAccessFlags writes =
        accesses_of(before) & (VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT | VK_ACCESS_MEMORY_WRITE_BIT);
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, writes, accesses_of(after)};
    gpu->vk.CmdPipelineBarrier(commands, before, after, 0, 1, &barrier, 0, NULL, 0, NULL);
}

void record_opening(Gpu *gpu, VkCommandBuffer commands) {
    if (gpu_is_borrowed(gpu)) record_barrier(gpu, commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, OUR_STAGES);
}

void record_closing(Gpu *gpu, VkCommandBuffer commands) {
    VkPipelineStageFlags later = gpu_is_borrowed(gpu) ? VK_PIPELINE_STAGE_ALL_COMMANDS_BIT : OUR_STAGES;
    record_barrier(gpu, commands, OUR_STAGES, later | VK_PIPELINE_STAGE_HOST_BIT);
}

void record_copy(Gpu *gpu, VkCommandBuffer commands, const Allocation *from, const Allocation *to) {
    VkBufferCopy region = {from->offset, to->offset, smaller(from->bytes, to->bytes)};
    gpu->vk.CmdCopyBuffer(commands, from->buffer, to->buffer, 1, &region);
}
