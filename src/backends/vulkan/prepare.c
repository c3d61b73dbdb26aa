// Turns a plan into an executable: a kernel for each step, then pipelines, weights and memory for them all.
#include "backends/vulkan/executable.h"

#include "base/error.h"

#include <stdlib.h>

static const KernelFamily *const families[PRIMITIVE_COUNT] = {
    [PRIMITIVE_MAP] = &map_family,
    [PRIMITIVE_REDUCE] = &reduce_family,
    [PRIMITIVE_SCAN] = &scan_family,
    [PRIMITIVE_NORMALIZE] = &normalize_family,
    [PRIMITIVE_CONVOLVE] = &convolve_family,
    [PRIMITIVE_MATMUL] = &matmul_family,
    [PRIMITIVE_ATTEND] = &attend_family,
    [PRIMITIVE_POOL] = &pool_family,
    [PRIMITIVE_RESAMPLE] = &resample_family,
    [PRIMITIVE_GATHER] = &gather_family,
    [PRIMITIVE_SCATTER] = &scatter_family,
    [PRIMITIVE_SORT] = &sort_family,
    [PRIMITIVE_SUPPRESS] = &suppress_family,
    [PRIMITIVE_COMPACT] = &compact_family,
    [PRIMITIVE_CORRELATE] = &correlate_family,
    [PRIMITIVE_COVARY] = &covary_family,
};

// A chain is launched at its last step, by the family of its first.
static const KernelFamily *family_of(const Plan *plan, const Step *step) {
    return families[chain_head(plan, step)->primitive];
}

int gpu_list_kernels(Device *device, const Plan *plan, const Step *step, KernelName names[KERNEL_CANDIDATE_CAPACITY]) {
    if (step->chained) {
        names[0] = (KernelName){"chained"};
        return 1;
    }
    return family_of(plan, step)->list(&(Launch){&((Gpu *)device)->adapter.traits, plan, step}, names);
}

int gpu_chain_length(Device *device, const Plan *plan, const Step *steps, int count) {
    const KernelFamily *family = families[steps->primitive];
    if (!family->chain_length) return 1;
    return family->chain_length(&(Launch){&((Gpu *)device)->adapter.traits, plan, steps}, count);
}

static anl_status launch_step(Preparation *preparation, const Step *step) {
    GpuExecutable *executable = preparation->executable;
    KernelName names[KERNEL_CANDIDATE_CAPACITY];
    if (step->kernel > 0 && step->kernel > gpu_list_kernels(&executable->gpu->base, executable->plan, step, names))
        return FAIL(ANL_ERROR_ARGUMENT, "there is no kernel %d", step->kernel);
    Launch launch = {&executable->gpu->adapter.traits, executable->plan, step, preparation};
    if (step->chained) return ANL_OK;
    return family_of(executable->plan, step)->launch(&launch, step->kernel > 0 ? step->kernel - 1 : 0);
}

static int compare_commands(const void *first, const void *second) {
    const Command *a = first, *b = second;
    return a->stage != b->stage   ? a->stage - b->stage
           : a->phase != b->phase ? a->phase - b->phase
                                  : a->sequence - b->sequence;
}

static anl_status launch_steps(Preparation *preparation) {
    GpuExecutable *executable = preparation->executable;
    const Plan *plan = executable->plan;
    for (const Step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        if (step > plan->steps && step->stage != step[-1].stage) preparation->scratch_used = 0;
        anl_status status = launch_step(preparation, step);
        if (status != ANL_OK)
            return FAIL_WITHIN(status, "%s %s", primitive_name(step->primitive), step_text(step).text);
    }
    TRY(add_prefetches(preparation));
    if (executable->commands) qsort(executable->commands, executable->command_count, sizeof(Command), compare_commands);
    return ANL_OK;
}

static Port *port_of(const GpuExecutable *executable, const View *view) {
    const Buffer *buffer = plan_buffer(executable->plan, view);
    return buffer->kind == BUFFER_BOUND ? &executable->ports[buffer->binding] : NULL;
}

// Where steps write only part of a buffer on the host, the rest must make the round trip.
static void describe_ports(const GpuExecutable *executable) {
    const Plan *plan = executable->plan;
    for (const Step *step = plan->steps; step < plan->steps + plan->step_count; step++) {
        Port *port = port_of(executable, &step->output);
        if (port) port->written_count += shape_count(&step->output.shape);
        for (int i = 0; i < step_read_count(step); i++)
            if ((port = port_of(executable, step_read(step, i)))) port->is_uploaded = true;
    }
    for (const Buffer *buffer = plan->buffers; buffer < plan->buffers + plan->buffer_count; buffer++) {
        if (buffer->kind != BUFFER_BOUND) continue;
        Port *port = &executable->ports[buffer->binding];
        port->bytes = buffer_bytes(buffer);
        port->is_downloaded = port->written_count > 0;
        if (port->is_downloaded) port->is_uploaded = port->written_count != buffer->count;
    }
}

static anl_status create_arrays(GpuExecutable *executable) {
    const Plan *plan = executable->plan;
    executable->ports = region_allocate(&executable->region, plan->binding_count, sizeof(Port));
    executable->arenas = region_allocate(&executable->region, plan->arena_count, sizeof(Allocation));
    if (!executable->ports || !executable->arenas) return FAIL_OUT_OF_MEMORY();
    describe_ports(executable);
    return ANL_OK;
}

static anl_status allocate_working_memory(Preparation *preparation) {
    GpuExecutable *executable = preparation->executable;
    Gpu *gpu = executable->gpu;
    for (int i = 0; i < executable->plan->arena_count; i++)
        TRY(allocation_create(gpu, HEAP_DEVICE, executable->plan->arena_bytes[i], &executable->arenas[i]));
    if (preparation->scratch_bytes)
        TRY(allocation_create(gpu, HEAP_DEVICE, preparation->scratch_bytes, &executable->scratch));
    return ANL_OK;
}

static anl_status build(Preparation *preparation) {
    Gpu *gpu = preparation->executable->gpu;
    TRY(create_arrays(preparation->executable));
    TRY(launch_steps(preparation));
    TRY(allocate_working_memory(preparation));
    TRY(pipelines_compile(gpu));
    return gpu_weights_fill(gpu, preparation->packings, preparation->packing_count);
}

anl_status gpu_prepare(Device *device, const Plan *plan, WeightStore *store, Executable **prepared) {
    GpuExecutable *executable = ALLOCATE(GpuExecutable, 1);
    if (!executable) return FAIL_OUT_OF_MEMORY();
    *executable = (GpuExecutable){{device}, (Gpu *)device, plan, store};
    Preparation preparation = {executable};
    anl_status status = build(&preparation);
    region_free(&preparation.region);
    if (status == ANL_OK)
        *prepared = &executable->base;
    else
        gpu_release(&executable->base);
    return status;
}

void gpu_release(Executable *base) {
    if (!base) return;
    GpuExecutable *executable = (GpuExecutable *)base;
    Gpu *gpu = executable->gpu;
    recordings_destroy(executable);
    if (executable->carry_pipeline) pipeline_release(gpu, executable->carry_pipeline);
    for (int i = 0; i < executable->command_count; i++) pipeline_release(gpu, executable->commands[i].pipeline);
    for (int i = 0; i < executable->weights_count; i++)
        weight_store_release(executable->store, &executable->weights[i]->base);
    for (int i = 0; executable->ports && i < executable->plan->binding_count; i++)
        gpu_memory_destroy((Memory *)executable->ports[i].stand_in);
    for (int i = 0; executable->arenas && i < executable->plan->arena_count; i++)
        allocation_destroy(gpu, &executable->arenas[i]);
    allocation_destroy(gpu, &executable->scratch);
    region_free(&executable->region);
    memory_free(executable);
}
