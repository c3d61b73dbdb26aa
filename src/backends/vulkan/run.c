// One run: bindings in, a recording replayed, outputs and faults back.
#include "backends/vulkan/executable.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <string.h>

// One core cannot fill the memory bus, but waking others costs about as much as copying a megabyte.
enum { COPY_CHUNK_BYTES = 256 << 10, PARALLEL_COPY_BYTES = 1 << 20 };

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
    if (binding->memory) {
        port->address = ((GpuMemory *)binding->memory)->device.address;
        return ANL_OK;
    }
    if (!port->stand_in) {
        Memory *memory;
        TRY(gpu_memory_create(&gpu->base, port->bytes, &memory));
        port->stand_in = (GpuMemory *)memory;
    }
    TRY(gpu_memory_window(port->stand_in, &port->window));
    port->address = port->stand_in->device.address;
    return ANL_OK;
}

static anl_status bind_ports(GpuExecutable *executable, const Binding *bindings) {
    for (int i = 0; i < executable->plan->binding_count; i++)
        TRY(bind_port(executable->gpu, &executable->ports[i], &bindings[i]));
    return ANL_OK;
}

// A stand-in may come to lie where a destroyed tensor did, so an odd value marks it.
static VkDeviceAddress port_identity(const Port *port) {
    return port->address + (port->host != NULL);
}

static bool recording_fits(const GpuExecutable *executable, const Recording *recording) {
    for (int i = 0; i < executable->plan->binding_count; i++)
        if (recording->addresses[i] != port_identity(&executable->ports[i])) return false;
    return recording->last_run != 0;
}

static Recording *oldest_recording(GpuExecutable *executable) {
    Recording *oldest = executable->recordings;
    for (Recording *other = oldest + 1; other < executable->recordings + RECORDING_CAPACITY; other++)
        if (other->last_run < oldest->last_run) oldest = other;
    return oldest;
}

static anl_status upload(Gpu *gpu, const Port *port, Batch *batch) {
    for (int64_t start = 0; start < port->bytes; start += UPLOAD_PIECE_BYTES) {
        if (start > 0 && port_is_staged(port)) TRY(batch_submit_one(gpu, batch));
        Allocation piece = allocation_part(port->window, start, UPLOAD_PIECE_BYTES);
        copy_on_host(
            gpu, (HostCopy){piece.mapped, (uint8_t *)port->host + start, smaller(piece.bytes, port->bytes - start)});
        TRY(allocation_flush(gpu, &piece));
    }
    return ANL_OK;
}

static anl_status start(GpuExecutable *executable, Recording *recording) {
    Gpu *gpu = executable->gpu;
    anl_status status = ANL_OK;
    for (int i = 0; i < executable->plan->binding_count && status == ANL_OK; i++)
        if (executable->ports[i].host && executable->ports[i].is_uploaded)
            status = upload(gpu, &executable->ports[i], &recording->batch);
    // Only the batch's fence tells when pieces that went ahead are done.
    if (status != ANL_OK && recording->batch.submitted > 0 && batch_submit(gpu, &recording->batch) == ANL_OK)
        (void)batch_wait(gpu, &recording->batch);
    TRY(status);
    executable->running = recording;
    return batch_submit(gpu, &recording->batch);
}

anl_status gpu_submit(Executable *base, const Binding *bindings) {
    GpuExecutable *executable = (GpuExecutable *)base;
    TRY(bind_ports(executable, bindings));
    Recording *recording = executable->recordings, *end = recording + RECORDING_CAPACITY;
    while (recording < end && !recording_fits(executable, recording)) recording++;
    if (recording == end) {
        recording = oldest_recording(executable);
        recording->last_run = 0;
        TRY(executable_record(executable, &recording->batch, VK_NULL_HANDLE));
        for (int i = 0; i < executable->plan->binding_count; i++)
            recording->addresses[i] = port_identity(&executable->ports[i]);
    }
    recording->last_run = ++executable->run_count;
    return start(executable, recording);
}

static anl_status collect_faults(GpuExecutable *executable, unsigned *faults) {
    TRY(allocation_invalidate(executable->gpu, &executable->faults));
    uint32_t *words = (uint32_t *)executable->faults.mapped;
    *faults = (words[0] ? FAULT_OVERFLOW : 0) | (words[1] ? FAULT_INDEX : 0);
    if (*faults == 0) return ANL_OK;
    memset(words, 0, FAULT_WORD_COUNT * sizeof *words);
    return allocation_flush(executable->gpu, &executable->faults);
}

anl_status gpu_wait(Executable *base, unsigned *faults) {
    GpuExecutable *executable = (GpuExecutable *)base;
    TRY(batch_wait(executable->gpu, &executable->running->batch));
    for (const Port *port = executable->ports; port < executable->ports + executable->plan->binding_count; port++) {
        if (!port->host || !port->is_downloaded) continue;
        TRY(allocation_invalidate(executable->gpu, port->window));
        copy_on_host(executable->gpu, (HostCopy){port->host, port->window->mapped, port->bytes});
    }
    return collect_faults(executable, faults);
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
        if (timing->duration_ms == 0) timing->start_ms = reached;
        if (end <= reached) continue;
        timing->duration_ms += end - reached;
        reached = end;
    }
}

static anl_status run_stamped(GpuExecutable *executable, VkQueryPool pool, uint64_t *ticks) {
    Gpu *gpu = executable->gpu;
    Recording *recording = oldest_recording(executable);
    recording->last_run = 0;
    unsigned faults;
    TRY(executable_record(executable, &recording->batch, pool));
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
    TRY(bind_ports(executable, bindings));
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
