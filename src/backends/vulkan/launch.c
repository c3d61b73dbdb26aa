// What a kernel may ask of the backend while it turns a step into dispatches.
#include "backends/vulkan/executable.h"

#include "base/arithmetic.h"
#include "base/error.h"

#include <math.h>
#include <string.h>

// A quarter of a second's work for the slowest GPU of each kind, since watchdogs reset a GPU after two.
static const struct {
    double operations, bytes;
} submission_budgets[] = {
    [ANL_DEVICE_DISCRETE_GPU] = {100e9, 5e9},
    [ANL_DEVICE_INTEGRATED_GPU] = {20e9, 2e9},
    [ANL_DEVICE_SOFTWARE_GPU] = {1e9, 1e8},
};
enum { MATRIX_SPEEDUP = 10 };

static anl_status add_weights(Launch *launch, Digest key, int64_t bytes, Packing packing, GpuWeights **weights) {
    Preparation *preparation = launch->preparation;
    Packing *packings =
        region_grow(&preparation->region, preparation->packings, preparation->packing_count, sizeof(Packing));
    if (!packings) return FAIL_OUT_OF_MEMORY();
    preparation->packings = packings;
    TRY(gpu_weights_create(preparation->executable->gpu, bytes, &packing.weights));
    weight_store_add(preparation->executable->store, key, &packing.weights->base);
    packings[preparation->packing_count++] = packing;
    *weights = packing.weights;
    return ANL_OK;
}

anl_status launch_pack(Launch *launch, Digest key, int64_t bytes, Packer *packer, const void *argument,
                       size_t argument_size, Location *location) {
    GpuExecutable *executable = launch->preparation->executable;
    GpuWeights **all =
        region_grow(&executable->region, executable->weights, executable->weights_count, sizeof(GpuWeights *));
    if (!all) return FAIL_OUT_OF_MEMORY();
    executable->weights = all;
    GpuWeights *weights = (GpuWeights *)weight_store_find(executable->store, key);
    if (!weights) {
        const void *copy = argument_size ? region_copy(&launch->preparation->region, argument, 1, argument_size) : NULL;
        if (argument_size && !copy) return FAIL_OUT_OF_MEMORY();
        TRY(add_weights(launch, key, bytes, (Packing){.launch = *launch, .packer = packer, .argument = copy},
                        &weights));
    }
    *location = (Location){LOCATION_WEIGHTS, executable->weights_count};
    all[executable->weights_count++] = weights;
    return ANL_OK;
}

anl_status launch_pack_in_parts(Launch *launch, Digest key, int64_t bytes, Packer *packer, const void *argument,
                                size_t argument_size, Location *location) {
    enum { SHARED_BYTES = 4 << 20, PART_BYTES = 256 << 10 };
    Launch parted = *launch;
    parted.part_count = bytes < SHARED_BYTES ? 1 : (int)(bytes / PART_BYTES);
    return launch_pack(&parted, key, bytes, packer, argument, argument_size, location);
}

static void pack_unchanged(const Launch *launch, const void *argument, void *packed) {
    (void)launch;
    const Buffer *buffer = argument;
    memcpy(packed, buffer->data, buffer_bytes(buffer));
}

anl_status launch_locate(Launch *launch, const View *view, Location *location) {
    const Buffer *buffer = plan_buffer(launch->plan, view);
    *location = (Location){LOCATION_BUFFER, view->buffer};
    if (buffer->kind == BUFFER_CONSTANT)
        TRY(launch_pack(launch, buffer->identity, buffer_bytes(buffer), pack_unchanged, buffer, sizeof *buffer,
                        location));
    location->offset = view->offset * (int64_t)anl_dtype_size(buffer->dtype);
    return ANL_OK;
}

anl_status launch_scratch(Launch *launch, int64_t bytes, Location *location) {
    Preparation *preparation = launch->preparation;
    *location = (Location){LOCATION_SCRATCH, .offset = preparation->scratch_used};
    preparation->scratch_used += round_up(bytes, ARENA_ALIGNMENT);
    preparation->scratch_bytes = larger(preparation->scratch_bytes, preparation->scratch_used);
    return ANL_OK;
}

// Each dispatch of a step is charged the whole step, which errs on the safe side.
static double step_cost(const Launch *launch) {
    anl_device_kind kind = launch->preparation->executable->gpu->adapter.info.kind;
    const Step *step = chain_head(launch->plan, launch->step);
    double operations = (double)step_operations(step) / submission_budgets[kind].operations;
    if (step->half_arithmetic && launch->traits->matrix_m) operations /= MATRIX_SPEEDUP;
    return fmax(operations, (double)step_bytes(launch->plan, step) / submission_budgets[kind].bytes);
}

static anl_status add_slice(Launch *launch, const Dispatch *dispatch, Command command, bool is_split) {
    GpuExecutable *executable = launch->preparation->executable;
    Command *commands =
        region_grow(&executable->region, executable->commands, executable->command_count, sizeof(Command));
    if (!commands) return FAIL_OUT_OF_MEMORY();
    executable->commands = commands;
    TRY(pipeline_acquire(executable->gpu, dispatch, is_split, &command.pipeline));
    command.sequence = executable->command_count;
    commands[executable->command_count++] = command;
    return ANL_OK;
}

// A driver need not check these, and may hang instead.
static anl_status check_limits(const GpuTraits *traits, const Dispatch *dispatch) {
    bool fits = 2 * dispatch->location_count + dispatch->word_count <= DISPATCH_PUSH_WORDS;
    for (int axis = 0; axis < 3; axis++) fits &= dispatch->group_count[axis] <= traits->group_count_limit[axis];
    return fits ? ANL_OK : FAIL(ANL_ERROR_UNSUPPORTED, "too large for shader %s on this GPU", dispatch->shader->name);
}

static anl_status add_slices(Launch *launch, const Dispatch *dispatch, double cost) {
    TRY(check_limits(launch->traits, dispatch));
    Command command = {.location_count = dispatch->location_count,
                       .stage = launch->step->stage,
                       .phase = dispatch->phase,
                       .name = dispatch->name,
                       .step = (int)(launch->step - launch->plan->steps)};
    memcpy(command.group_count, dispatch->group_count, sizeof command.group_count);
    memcpy(command.locations, dispatch->locations, sizeof command.locations);
    memcpy(command.push + 2 * dispatch->location_count, dispatch->words, dispatch->word_count * sizeof(uint32_t));

    int axis = dispatch->group_count[2] > 1 ? 2 : dispatch->group_count[1] > 1 ? 1 : 0;
    int64_t groups = dispatch->group_count[axis];
    int64_t slices = cost > 1 ? (int64_t)fmin(ceil(cost), (double)groups) : 1;
    for (int64_t slice = 0; slice < slices; slice++) {
        command.first_group[axis] = (uint32_t)(groups * slice / slices);
        command.group_count[axis] = (uint32_t)(groups * (slice + 1) / slices) - command.first_group[axis];
        command.cost = cost / (double)slices;
        TRY(add_slice(launch, dispatch, command, slices > 1));
    }
    return ANL_OK;
}

anl_status launch_dispatch(Launch *launch, const Dispatch *dispatch) {
    return add_slices(launch, dispatch, step_cost(launch));
}

anl_status launch_errand(Launch *launch, const Dispatch *dispatch) {
    return add_slices(launch, dispatch, 0);
}

const uint32_t *launch_recent_constants(const Launch *launch, const Shader *shader, int age) {
    const GpuExecutable *executable = launch->preparation->executable;
    if (age >= executable->command_count) return NULL;
    const Pipeline *pipeline = executable->commands[executable->command_count - 1 - age].pipeline;
    return pipeline->shader == shader ? pipeline->constants : NULL;
}
