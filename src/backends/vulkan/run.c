// One run: bindings in, a recording replayed, outputs and faults back.
#include "backends/vulkan/executable.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <string.h>

// One core cannot fill the memory bus, but waking others costs about as much as copying a megabyte.
enum { COPY_CHUNK_BYTES = 256 << 10, PARALLEL_COPY_BYTES = 1 << 20 };
// In milliseconds. Through a longer run, the threads that copy would spin and then fall asleep all the same.
static const double RESTFUL_DURATION = 0.5;

typedef struct HostCopy {
    uint8_t *to;
    const uint8_t *from;
    int64_t bytes;
} HostCopy;

static void copy_task(void *argument, size_t index, int worker) {
    (void)worker;
    const HostCopy *copy = argument;
    int64_t start = (int64_t)index * COPY_CHUNK_BYTES;
    memcpy(copy->to + start, copy->from + start, smaller(copy->bytes - start, COPY_CHUNK_BYTES));
}

static void copy_on_host(Gpu *gpu, HostCopy copy) {
    if (copy.bytes < PARALLEL_COPY_BYTES)
        memcpy(copy.to, copy.from, copy.bytes);
    else
        thread_pool_run(gpu->threads, divide_up(copy.bytes, COPY_CHUNK_BYTES), copy_task, &copy);
}

static anl_status bind_port(Gpu *gpu, Port *port, const Binding *binding) {
    if (!port->is_uploaded && !port->is_downloaded) return ANL_OK;
    port->host = binding->memory ? NULL : binding->host;
    port->memory = (GpuMemory *)binding->memory;
    if (port->memory) return ANL_OK;
    if (!port->stand_in) {
        Memory *memory;
        TRY(gpu_memory_create(&gpu->base, port->bytes, &memory));
        port->stand_in = (GpuMemory *)memory;
    }
    port->memory = port->stand_in;
    return gpu_memory_window(port->stand_in, &port->window);
}

anl_status executable_bind(GpuExecutable *executable, const Binding *bindings) {
    for (int i = 0; i < executable->plan->binding_count; i++)
        TRY(bind_port(executable->gpu, &executable->ports[i], &bindings[i]));
    return ANL_OK;
}

static anl_status upload(Gpu *gpu, const Port *port, Batch *batch) {
    for (int64_t start = 0; start < port->bytes; start += UPLOAD_PIECE_BYTES) {
        if (start > 0 && port_is_staged(port)) TRY(batch_submit_one(gpu, batch, NULL));
        Allocation piece = allocation_part(port->window, start, UPLOAD_PIECE_BYTES);
        copy_on_host(
            gpu, (HostCopy){piece.mapped, (uint8_t *)port->host + start, smaller(piece.bytes, port->bytes - start)});
        TRY(allocation_flush(gpu, &piece));
    }
    return ANL_OK;
}

// After a failure, the part that ran may have left a fault standing, which must not be charged to the next run.
static void recording_spoil(Recording *recording) {
    recording->last_run = 0;
}

static anl_status start(GpuExecutable *executable, Recording *recording) {
    Gpu *gpu = executable->gpu;
    anl_status status = ANL_OK;
    for (int i = 0; i < executable->plan->binding_count && status == ANL_OK; i++)
        if (executable->ports[i].host && executable->ports[i].is_uploaded)
            status = upload(gpu, &executable->ports[i], &recording->batch);
    if (recording->batch.last_duration > RESTFUL_DURATION) thread_pool_rest(gpu->threads);
    if (status == ANL_OK)
        status = batch_submit(gpu, &recording->batch, NULL);
    else
        batch_abandon(gpu, &recording->batch);
    if (status != ANL_OK) recording_spoil(recording);
    executable->running = recording;
    return status;
}

anl_status gpu_submit(Executable *base, const Binding *bindings) {
    GpuExecutable *executable = (GpuExecutable *)base;
    Recording *recording;
    TRY(executable_bind(executable, bindings));
    TRY(recording_obtain(executable, &(Extras){0}, &recording));
    return start(executable, recording);
}

// Clearing the words here, and only when one was raised, spares every run a command and a barrier.
static anl_status collect_faults(Recording *recording, unsigned *faults) {
    TRY(recording_faults(recording, faults));
    if (*faults == 0) return ANL_OK;
    memset(recording->faults.mapped, 0, FAULT_WORD_COUNT * sizeof(uint32_t));
    return allocation_flush(recording->executable->gpu, &recording->faults);
}

anl_status gpu_wait(Executable *base, unsigned *faults) {
    GpuExecutable *executable = (GpuExecutable *)base;
    Recording *recording = executable->running;
    anl_status status = batch_wait(executable->gpu, &recording->batch);
    if (status == ANL_OK) status = collect_faults(recording, faults);
    if (status != ANL_OK) recording_spoil(recording);
    TRY(status);
    for (const Port *port = executable->ports; port < executable->ports + executable->plan->binding_count; port++) {
        if (!port->host || !port->is_downloaded) continue;
        TRY(allocation_invalidate(executable->gpu, port->window));
        copy_on_host(executable->gpu, (HostCopy){port->host, port->window->mapped, port->bytes});
    }
    return ANL_OK;
}

// A step is charged the time by which it moved the end of the work so far, so steps that overlap sum to their stage.
static void fill_timings(GpuExecutable *executable, const uint64_t *ticks, StepTiming *timings) {
    const Plan *plan = executable->plan;
    for (int i = 0; i < plan->step_count; i++) {
        KernelName names[KERNEL_CANDIDATE_CAPACITY];
        gpu_list_kernels(executable->base.device, plan, &plan->steps[i], names);
        timings[i] = (StepTiming){names[larger(plan->steps[i].kernel - 1, 0)]};
    }
    const Adapter *adapter = &executable->gpu->adapter;
    uint64_t mask = UINT64_MAX >> (64 - adapter->timestamp_bits);
    double reached = 0;
    for (int i = 0, stamp = 1; i < executable->command_count; i++) {
        if (!command_ends_step(executable, i)) continue;
        double end = 1e-6 * adapter->properties.limits.timestampPeriod * (double)((ticks[stamp++] - ticks[0]) & mask);
        StepTiming *timing = &timings[executable->commands[i].step];
        if (executable->commands[i].name.text[0]) timing->kernel = executable->commands[i].name;
        if (timing->duration_ms == 0) timing->start_ms = reached;
        if (end <= reached) continue;
        timing->duration_ms += end - reached;
        reached = end;
    }
}

static anl_status run_stamped(GpuExecutable *executable, VkQueryPool pool, uint64_t *ticks) {
    Gpu *gpu = executable->gpu;
    Recording *recording;
    unsigned faults;
    TRY(recording_obtain(executable, &(Extras){.timestamps = pool}, &recording));
    TRY(start(executable, recording));
    TRY(gpu_wait(&executable->base, &faults));
    uint32_t count = 1;
    for (int i = 0; i < executable->command_count; i++) count += command_ends_step(executable, i);
    VkResult result = gpu->vk.GetQueryPoolResults(gpu->device, pool, 0, count, count * sizeof *ticks, ticks,
                                                  sizeof *ticks, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
    return vulkan_check(result, "read timestamps");
}

anl_status gpu_profile(Executable *base, const Binding *bindings, StepTiming *timings) {
    GpuExecutable *executable = (GpuExecutable *)base;
    Gpu *gpu = executable->gpu;
    if (gpu->adapter.timestamp_bits == 0)
        return FAIL(ANL_ERROR_UNSUPPORTED, "this GPU has no timestamps to profile with");
    TRY(executable_bind(executable, bindings));
    VkQueryPoolCreateInfo info = {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO, .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                  .queryCount = executable->command_count + 1};
    VkQueryPool pool;
    TRY(vulkan_check(gpu->vk.CreateQueryPool(gpu->device, &info, NULL, &pool), "create timestamps"));
    uint64_t *ticks = ALLOCATE(uint64_t, info.queryCount);
    anl_status status = ticks ? run_stamped(executable, pool, ticks) : FAIL_OUT_OF_MEMORY();
    if (status == ANL_OK) fill_timings(executable, ticks, timings);
    memory_free(ticks);
    if (!gpu_is_hung(gpu)) gpu->vk.DestroyQueryPool(gpu->device, pool, NULL);
    return status;
}
