// An executable's recordings: finding one to replay, and lending them to runs that the host does not attend.
#include "backends/vulkan/executable.h"

#include "base/error.h"
#include "shaders.h"

#include <string.h>

// Addresses are multiples of 4. A stand-in may come to lie where a destroyed tensor did, and commands name a shared
// tensor's buffer as well as its address, so the low bits set those two apart.
static uint64_t port_identity(const Port *port) {
    if (!port->memory) return 0;
    return port->memory->serial ? 4 * port->memory->serial + 2 : port->memory->device.address + (port->host != NULL);
}

static bool recording_fits(const Recording *recording, const Extras *extras) {
    const GpuExecutable *executable = recording->executable;
    for (int i = 0; i < executable->plan->binding_count; i++)
        if (recording->identities[i] != port_identity(&executable->ports[i])) return false;
    return recording->last_run != 0 && !recording->is_held && recording->is_unattended == (extras->unattended != NULL);
}

static anl_status recording_create(GpuExecutable *executable, Recording **created) {
    Recording *recording = memory_allocate(1, sizeof(Recording) + executable->plan->binding_count * sizeof(uint64_t));
    if (!recording) return FAIL_OUT_OF_MEMORY();
    anl_status status =
        allocation_create(executable->gpu, HEAP_HOST, FAULT_WORD_COUNT * sizeof(uint32_t), &recording->faults);
    if (status != ANL_OK) {
        memory_free(recording);
        return status;
    }
    recording->executable = executable;
    recording->next = executable->recordings;
    *created = executable->recordings = recording;
    return ANL_OK;
}

// One that holds nothing, else a new one while there are few, else the one that was run longest ago.
static anl_status recording_vacate(GpuExecutable *executable, Recording **vacant) {
    Recording *oldest = NULL;
    int count = 0;
    for (Recording *other = executable->recordings; other; other = other->next) {
        if (other->is_held) continue;
        if (!oldest || other->last_run < oldest->last_run) oldest = other;
        count++;
    }
    if (!oldest || (oldest->last_run && count < RECORDING_CAPACITY)) TRY(recording_create(executable, &oldest));
    *vacant = oldest;
    oldest->last_run = 0;
    memset(oldest->faults.mapped, 0, oldest->faults.bytes);
    return allocation_flush(executable->gpu, &oldest->faults);
}

anl_status recording_obtain(GpuExecutable *executable, const Extras *extras, Recording **obtained) {
    bool is_replayable = !extras->timestamps && !(extras->unattended && extras->unattended->commands);
    Recording *recording = is_replayable ? executable->recordings : NULL;
    while (recording && !recording_fits(recording, extras)) recording = recording->next;
    if (!recording) {
        TRY(recording_vacate(executable, &recording));
        TRY(recording_write(recording, extras));
        recording->is_unattended = extras->unattended != NULL;
        for (int i = 0; i < executable->plan->binding_count; i++)
            recording->identities[i] = port_identity(&executable->ports[i]);
    }
    if (is_replayable) recording->last_run = ++executable->run_count;
    *obtained = recording;
    return ANL_OK;
}

anl_status recording_faults(Recording *recording, unsigned *faults) {
    TRY(allocation_invalidate(recording->executable->gpu, &recording->faults));
    const uint32_t *words = (const uint32_t *)recording->faults.mapped;
    *faults = (words[0] ? FAULT_OVERFLOW : 0) | (words[1] ? FAULT_INDEX : 0);
    return ANL_OK;
}

void recordings_destroy(GpuExecutable *executable) {
    for (Recording *recording = executable->recordings, *next; recording; recording = next) {
        next = recording->next;
        batch_destroy(executable->gpu, &recording->batch);
        allocation_destroy(executable->gpu, &recording->faults);
        memory_free(recording);
    }
}

static anl_status prepare_carrying(GpuExecutable *executable) {
    if (executable->carry_pipeline) return ANL_OK;
    Pipeline *pipeline;
    TRY(pipeline_acquire(executable->gpu, &(Dispatch){&shader_carry, {CARRY_GROUP_SIZE}}, false, &pipeline));
    anl_status status = pipelines_compile(executable->gpu);
    if (status == ANL_OK)
        executable->carry_pipeline = pipeline;
    else
        pipeline_release(executable->gpu, pipeline);
    return status;
}

anl_status gpu_unattended_start(Executable *base, const UnattendedRun *run, Recording **started) {
    GpuExecutable *executable = (GpuExecutable *)base;
    Recording *recording;
    TRY(vulkan_check(executable->gpu->failure, "start a run"));
    if (run->carry_count > 0) TRY(prepare_carrying(executable));
    TRY(executable_bind(executable, run->bindings));
    TRY(recording_obtain(executable, &(Extras){.unattended = run}, &recording));
    if (!run->commands) TRY(batch_submit(executable->gpu, &recording->batch, &run->order));
    recording->is_held = true;
    *started = recording;
    return ANL_OK;
}

anl_status gpu_unattended_check(Recording *recording, unsigned *faults) {
    Gpu *gpu = recording->executable->gpu;
    if (recording->batch.is_running) TRY(batch_wait(gpu, &recording->batch));
    TRY(vulkan_check(gpu->failure, "finish work"));
    return recording_faults(recording, faults);
}

VkDescriptorBufferInfo gpu_unattended_faults(const Recording *recording) {
    const Allocation *faults = &recording->faults;
    return (VkDescriptorBufferInfo){faults->buffer, faults->offset, FAULT_WORD_COUNT * sizeof(uint32_t)};
}

void gpu_unattended_release(Recording *recording) {
    if (recording->batch.is_running) (void)batch_wait(recording->executable->gpu, &recording->batch);
    recording->is_held = false;
}
