// Writes an executable's commands into command buffers: copies from the host, dispatches, copies back.
#include "backends/vulkan/executable.h"

#include "base/error.h"

#include <string.h>

#define COMPUTE VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT
#define TRANSFER VK_PIPELINE_STAGE_TRANSFER_BIT

static VkDeviceAddress base_address(const GpuExecutable *executable, const Location *location) {
    switch (location->kind) {
    case LOCATION_NONE: return 0;
    case LOCATION_WEIGHTS: return executable->weights[location->index]->allocation.address;
    case LOCATION_SCRATCH: return executable->scratch.address;
    case LOCATION_FAULTS: return executable->faults.address;
    case LOCATION_BUFFER: break;
    }
    const Buffer *buffer = &executable->plan->buffers[location->index];
    if (buffer->kind == BUFFER_BOUND) return executable->ports[buffer->binding].address;
    return executable->arenas[buffer->arena].address + buffer->arena_offset;
}

static void record_dispatch(const GpuExecutable *executable, VkCommandBuffer commands, const Command *command) {
    Gpu *gpu = executable->gpu;
    uint32_t push[DISPATCH_PUSH_WORDS];
    memcpy(push, command->push, sizeof push);
    for (int i = 0; i < command->location_count; i++) {
        VkDeviceAddress address = base_address(executable, &command->locations[i]) + command->locations[i].offset;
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

anl_status executable_record(GpuExecutable *executable, Batch *batch, VkQueryPool timestamps) {
    Gpu *gpu = executable->gpu;
    VkCommandBuffer commands;
    TRY(batch_begin(gpu, batch, &commands));
    if (timestamps) gpu->vk.CmdResetQueryPool(commands, timestamps, 0, executable->command_count + 1);
    TRY(record_uploads(executable, batch, &commands));
    if (timestamps) gpu->vk.CmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps, 0);

    const Pipeline *bound = NULL;
    double cost = 0;
    uint32_t stamps = 1;
    for (int i = 0; i < executable->command_count; i++) {
        const Command *command = &executable->commands[i];
        if (i > 0 && (command->stage != command[-1].stage || command->phase != command[-1].phase))
            record_barrier(gpu, commands, COMPUTE, COMPUTE);
        if (cost > 0 && cost + command->cost > 1) {
            TRY(batch_split(gpu, batch, &commands));
            bound = NULL;
            cost = 0;
        }
        cost += command->cost;
        if (command->pipeline != bound)
            gpu->vk.CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, command->pipeline->handle);
        bound = command->pipeline;
        record_dispatch(executable, commands, command);
        if (timestamps && command_ends_step(executable, i))
            gpu->vk.CmdWriteTimestamp(commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps, stamps++);
    }
    record_downloads(executable, commands);
    return batch_end(gpu, batch);
}
