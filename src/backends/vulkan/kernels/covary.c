// Covary, in one pass of shaders/covary.comp or, where that would leave the device idle, in two.
#include "backends/vulkan/kernels/geometry.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "shaders.h"

// A workgroup's teams take the four quads of one block of channels.
enum { GROUP_SIZE = 128, BLOCK_QUADS = CHANNEL_BLOCK / 4, TEAM_SIZE = GROUP_SIZE / BLOCK_QUADS, MOMENTS_BYTES = 64 };

// Over pixels or, in the second pass, over the segments of the first.
typedef struct Pass {
    int64_t quad_count, length, segment_length;
    Location partials;
    bool reads_partials;
} Pass;

static anl_status launch_pass(Launch *launch, const Pass *pass) {
    const View *inputs = launch->step->inputs, *output = &launch->step->output;
    Dispatch dispatch = {&shader_covary, {[6] = pass->reads_partials}, .phase = pass->reads_partials};
    dispatch_set_teams(&dispatch, launch, (Teams){GROUP_SIZE, TEAM_SIZE, true},
                       pass->quad_count * divide_up(pass->length, pass->segment_length));
    for (int i = 0; i < 2; i++) {
        dispatch.constants[3 + i] = pass->reads_partials ? 0 : view_format(launch, &inputs[i], 1);
        TRY(dispatch_add_view(&dispatch, launch, &inputs[i]));
        dispatch_add_words(&dispatch, inputs[i].strides, 4);
    }
    dispatch.constants[5] = !pass->reads_partials && view_equal(&inputs[0], &inputs[1]);
    TRY(dispatch_add_view(&dispatch, launch, output));
    dispatch_add_location(&dispatch, pass->partials);
    dispatch_add_words(&dispatch, &inputs->shape.dims[2], 2);
    dispatch_add_words(&dispatch, output->strides, 2);
    dispatch_add_words(&dispatch,
                       (int64_t[]){inputs->shape.dims[1], pass->quad_count, pass->length, pass->segment_length}, 4);
    return launch_dispatch(launch, &dispatch);
}

static anl_status launch_covary(Launch *launch, int kernel) {
    (void)kernel;
    enum { SHORTEST_SHARE = 16, LONGEST_SHARE = 1024 };
    const anl_shape *shape = &launch->step->inputs[0].shape;
    Pass pass = {divide_up(shape->dims[1], CHANNEL_BLOCK) * BLOCK_QUADS, shape_count(shape) / shape->dims[1]};
    int64_t share = divide_up(pass.length * pass.quad_count, busy_invocation_count(launch));
    pass.segment_length = TEAM_SIZE * smaller(larger(share, SHORTEST_SHARE), LONGEST_SHARE);
    int64_t segment_count = divide_up(pass.length, pass.segment_length);
    if (segment_count == 1) return launch_pass(launch, &pass);
    TRY(launch_scratch(launch, segment_count * pass.quad_count * MOMENTS_BYTES, &pass.partials));
    TRY(launch_pass(launch, &pass));
    return launch_pass(launch, &(Pass){pass.quad_count, segment_count, segment_count, pass.partials, true});
}

const KernelFamily covary_family = {list_only_kernel, launch_covary};
