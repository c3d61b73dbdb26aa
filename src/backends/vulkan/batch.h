// Command buffers that are submitted one after another and waited for together.
#pragma once

#include "backends/vulkan/heap.h"
#include "backends/vulkan/sharing.h"

#define OUR_STAGES (VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT)

// A zeroed batch is an empty one.
typedef struct Batch {
    VkCommandPool pool;
    VkFence fence;
    VkCommandBuffer *buffers;
    int count, capacity, submitted;
    double submitted_at, last_duration; // in milliseconds
    bool is_running;
} Batch;

// Forgets what was recorded, and opens the first command buffer.
anl_status batch_begin(Gpu *gpu, Batch *batch, VkCommandBuffer *commands);
// Closes the open command buffer and opens another, which will be a submission of its own.
anl_status batch_split(Gpu *gpu, Batch *batch, VkCommandBuffer *commands);
// What the batch wrote is then visible to the host and to later batches.
anl_status batch_end(Gpu *gpu, Batch *batch);

// Sends one command buffer ahead of the others, which must then be submitted or abandoned. `order` may be NULL.
// After any failure, nothing of the batch is still running, unless the GPU is hung.
anl_status batch_submit_one(Gpu *gpu, Batch *batch, const Order *order);
anl_status batch_submit(Gpu *gpu, Batch *batch, const Order *order);
void batch_abandon(Gpu *gpu, Batch *batch);
anl_status batch_wait(Gpu *gpu, Batch *batch);
void batch_destroy(Gpu *gpu, Batch *batch);

// Records a batch, runs it and waits.
typedef void Recorder(Gpu *gpu, VkCommandBuffer commands, const void *argument);
anl_status batch_run_once(Gpu *gpu, Recorder *recorder, const void *argument);

// Later commands of the second stages wait for earlier ones of the first, and see their writes.
void record_barrier(Gpu *gpu, VkCommandBuffer commands, VkPipelineStageFlags before, VkPipelineStageFlags after);
// The barriers that begin and end all of Anylane's work, and order it with the application's and the host's.
void record_opening(Gpu *gpu, VkCommandBuffer commands);
void record_closing(Gpu *gpu, VkCommandBuffer commands);
// As much as both hold.
void record_copy(Gpu *gpu, VkCommandBuffer commands, const Allocation *from, const Allocation *to);
