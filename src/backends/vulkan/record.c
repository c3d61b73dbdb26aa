// Writes an executable's commands into command buffers: copies from the host, dispatches, copies back.
#include "backends/vulkan/executable.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <string.h>

#define COMPUTE VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT
#define TRANSFER VK_PIPELINE_STAGE_TRANSFER_BIT

// A slow GPU takes some 25 microseconds over even the smallest dispatch and its barrier.
static const double LEAST_COST = 1e-4;

static VkDeviceAddress base_address(const Recording *recording, const Location *location) {
    const GpuExecutable *executable = recording->executable;
    switch (location->kind) {
    case LOCATION_NONE: return 0;
    case LOCATION_WEIGHTS: return executable->weights[location->index]->allocation.address;
    case LOCATION_SCRATCH: return executable->scratch.address;
    case LOCATION_FAULTS: return recording->faults.address;
    case LOCATION_BUFFER: break;
    }
    const Buffer *buffer = &executable->plan->buffers[location->index];
    if (buffer->kind != BUFFER_BOUND) return executable->arenas[buffer->arena].address + buffer->arena_offset;
    const GpuMemory *memory = executable->ports[buffer->binding].memory;
    return memory ? memory->device.address : 0;
}

static void record_dispatch(const Recording *recording, VkCommandBuffer commands, const Command *command) {
    Gpu *gpu = recording->executable->gpu;
    uint32_t push[DISPATCH_PUSH_WORDS];
    memcpy(push, command->push, sizeof push);
    for (int i = 0; i < command->location_count; i++) {
        VkDeviceAddress address = base_address(recording, &command->locations[i]) + command->locations[i].offset;
        memcpy(&push[2 * i], &address, sizeof address);
    }
    gpu->vk.CmdPushConstants(commands, gpu->pipelines.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof push, push);
    const uint32_t *first = command->first_group, *count = command->group_count;
    gpu->vk.CmdDispatchBase(commands, first[0], first[1], first[2], count[0], count[1], count[2]);
}

static anl_status record_uploads(const GpuExecutable *executable, Batch *batch, VkCommandBuffer *commands) {
    int count = 0;
    for (const Port *port = executable->ports; port < executable->ports + executable->plan->binding_count; port++) {
        if (!port->is_uploaded || !port_is_staged(port)) continue;
        for (int64_t start = 0; start < port->bytes; start += UPLOAD_PIECE_BYTES, count++) {
            if (start > 0) TRY(batch_split(executable->gpu, batch, commands));
            Allocation from = allocation_part(port->window, start, UPLOAD_PIECE_BYTES);
            Allocation to = allocation_part(&port->stand_in->device, start, UPLOAD_PIECE_BYTES);
            record_copy(executable->gpu, *commands, &from, &to);
        }
    }
    if (count > 0) record_barrier(executable->gpu, *commands, TRANSFER, COMPUTE | TRANSFER);
    return ANL_OK;
}

static void record_downloads(const GpuExecutable *executable, VkCommandBuffer commands) {
    int count = 0;
    for (const Port *port = executable->ports; port < executable->ports + executable->plan->binding_count; port++) {
        if (!port->is_downloaded || !port_is_staged(port)) continue;
        if (count++ == 0) record_barrier(executable->gpu, commands, COMPUTE, TRANSFER);
        record_copy(executable->gpu, commands, &port->stand_in->device, port->window);
    }
}

static void record_ownerships(const GpuExecutable *executable, VkCommandBuffer commands, Ownership change) {
    for (int i = 0; i < executable->plan->binding_count; i++) {
        const GpuMemory *memory = executable->ports[i].memory;
        if (!memory || !memory->outside_family) continue;
        for (int earlier = 0; earlier < i; earlier++)
            if (executable->ports[earlier].memory == memory) memory = NULL; // one tensor may be several inputs
        if (memory) record_ownership(executable->gpu, commands, memory, change);
    }
}

static void record_carries(const Recording *recording, VkCommandBuffer commands, const UnattendedRun *run) {
    enum { ITEM_BYTES = 16, MOST_GROUPS = 4096 };
    const GpuExecutable *executable = recording->executable;
    Gpu *gpu = executable->gpu;
    record_barrier(gpu, commands, COMPUTE, COMPUTE);
    gpu->vk.CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, executable->carry_pipeline->handle);
    for (const Carry *carry = run->carries; carry < run->carries + run->carry_count; carry++) {
        int64_t count = divide_up(carry->to->bytes, ITEM_BYTES);
        uint64_t push[] = {carry->from->address, carry->to->address, recording->faults.address, (uint64_t)count};
        gpu->vk.CmdPushConstants(commands, gpu->pipelines.layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof push, push);
        gpu->vk.CmdDispatchBase(commands, 0, 0, 0, smaller(divide_up(count, CARRY_GROUP_SIZE), MOST_GROUPS), 1, 1);
    }
}

// Without a batch, there is no cutting the work into submissions, and nothing can fail.
static anl_status record_commands(const Recording *recording, VkQueryPool timestamps, Batch *batch,
                                  VkCommandBuffer *open) {
    const GpuExecutable *executable = recording->executable;
    Gpu *gpu = executable->gpu;
    if (timestamps) gpu->vk.CmdWriteTimestamp(*open, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps, 0);

    const Pipeline *bound = NULL;
    double cost = 0;
    uint32_t stamps = 1;
    for (int i = 0; i < executable->command_count; i++) {
        const Command *command = &executable->commands[i];
        if (i > 0 && (command->stage != command[-1].stage || command->phase != command[-1].phase))
            record_barrier(gpu, *open, COMPUTE, COMPUTE);
        if (batch && cost > 0 && cost + command->cost > 1) {
            TRY(batch_split(gpu, batch, open));
            bound = NULL;
            cost = 0;
        }
        cost += command->cost + LEAST_COST;
        if (command->pipeline != bound)
            gpu->vk.CmdBindPipeline(*open, VK_PIPELINE_BIND_POINT_COMPUTE, command->pipeline->handle);
        bound = command->pipeline;
        record_dispatch(recording, *open, command);
        if (timestamps && command_ends_step(executable, i))
            gpu->vk.CmdWriteTimestamp(*open, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps, stamps++);
    }
    return ANL_OK;
}

static anl_status record_run(const Recording *recording, const Extras *extras, Batch *batch, VkCommandBuffer commands) {
    const GpuExecutable *executable = recording->executable;
    Gpu *gpu = executable->gpu;
    if (extras->timestamps) gpu->vk.CmdResetQueryPool(commands, extras->timestamps, 0, executable->command_count + 1);
    if (extras->unattended) {
        gpu->vk.CmdFillBuffer(commands, recording->faults.buffer, recording->faults.offset, recording->faults.bytes, 0);
        record_barrier(gpu, commands, TRANSFER, COMPUTE);
    }
    TRY(record_uploads(executable, batch, &commands));
    record_ownerships(executable, commands, OWNERSHIP_TAKE);
    TRY(record_commands(recording, extras->timestamps, batch, &commands));
    if (extras->unattended && extras->unattended->carry_count > 0)
        record_carries(recording, commands, extras->unattended);
    record_ownerships(executable, commands, OWNERSHIP_GIVE_BACK);
    record_downloads(executable, commands);
    return ANL_OK;
}

anl_status recording_write(Recording *recording, const Extras *extras) {
    Gpu *gpu = recording->executable->gpu;
    VkCommandBuffer commands = extras->unattended ? extras->unattended->commands : VK_NULL_HANDLE;
    if (commands) {
        record_opening(gpu, commands);
        TRY(record_run(recording, extras, NULL, commands));
        record_closing(gpu, commands);
        return ANL_OK;
    }
    TRY(batch_begin(gpu, &recording->batch, &commands));
    TRY(record_run(recording, extras, &recording->batch, commands));
    return batch_end(gpu, &recording->batch);
}
