// Pool and resample.
#include "backends/vulkan/kernels/geometry.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "shaders.h"

enum { ID_SOURCE_FORMAT = 8, ID_SOURCE_COLUMN_STRIDE, ID_TARGET_COLUMN_STRIDE, ID_QUADS, ID_FIRST_OWN };
enum { ID_PLANE_SIZE = ID_FIRST_OWN + 6 };
enum { CHANNEL_AXIS = 1 };

// Neighbouring invocations go along the channels as far as those are neighbours in memory.
static int quads_side_by_side(const Step *step) {
    const View *source = &step->inputs[0];
    bool is_interleaved = source->blocked_axis == CHANNEL_AXIS || source->strides[CHANNEL_AXIS] == 1;
    return step->output.blocked_axis == CHANNEL_AXIS || (is_interleaved && source->shape.dims[CHANNEL_AXIS] > 8)
               ? CHANNEL_BLOCK / 4
               : 1;
}

static int64_t place_count(const Step *step) {
    const int64_t *dims = step->output.shape.dims;
    return dims[0] * round_up(divide_up(dims[CHANNEL_AXIS], 4), quads_side_by_side(step)) * dims[2] * dims[3];
}

// For shaders/image.glsl: the epilogue, every input's address, the output's shape, and the outer strides.
static anl_status add_image(Dispatch *dispatch, Launch *launch) {
    const Step *step = launch->step;
    const View *source = &step->inputs[0];
    dispatch->constants[ID_SOURCE_FORMAT] = view_format(launch, source, CHANNEL_AXIS);
    dispatch->constants[ID_SOURCE_COLUMN_STRIDE] = (uint32_t)source->strides[3];
    dispatch->constants[ID_TARGET_COLUMN_STRIDE] = (uint32_t)step->output.strides[3];
    dispatch->constants[ID_QUADS] = quads_side_by_side(step);
    TRY(dispatch_set_epilogue(dispatch, launch, step, CHANNEL_AXIS));
    for (int i = 0; i < step->input_count; i++) TRY(dispatch_add_view(dispatch, launch, &step->inputs[i]));
    dispatch_add_words(dispatch, step->output.shape.dims, 4);
    dispatch_add_words(dispatch, source->strides, 3);
    dispatch_add_words(dispatch, step->output.strides, 3);
    return ANL_OK;
}

// How the taps of each window are shared out.
typedef struct Pooling {
    bool is_unrolled;
    Teams teams;
    int segment_count; // a power of two
    Location partials;
} Pooling;

static Pooling choose_pooling(const Launch *launch) {
    enum { LARGEST_UNROLLED_SIDE = 16, UNROLLED_SHARE = 16, LONGEST_UNROLLED_SHARE = 32 };
    enum { SHARE = 8, SHARE_WORTH_A_PASS = 32, MOST_SEGMENTS = 64 };
    const Step *step = launch->step;
    const int32_t *size = step->parameters.window.size;
    const int64_t *source_size = &step->inputs[0].shape.dims[2], places = place_count(step);
    bool interleave = quads_side_by_side(step) > 1 || step->output.shape.dims[3] > 1;
    if (larger(size[0], size[1]) <= LARGEST_UNROLLED_SIDE) {
        Teams teams = teams_choose(launch, places, size[0], UNROLLED_SHARE / size[1], interleave);
        while (divide_up(size[0], teams.team_size) * size[1] > LONGEST_UNROLLED_SHARE) teams.team_size *= 2;
        return (Pooling){true, teams, 1};
    }
    int64_t taps = smaller(size[0], source_size[0]) * smaller(size[1], source_size[1]);
    Pooling pooling = {false, teams_choose(launch, places, taps, SHARE, interleave), 1};
    if (taps <= pooling.teams.team_size * SHARE_WORTH_A_PASS) return pooling;
    for (int64_t sharers = pooling.teams.team_size; pooling.segment_count < MOST_SEGMENTS; sharers *= 2) {
        if (sharers * SHARE >= taps || places * sharers >= busy_invocation_count(launch)) break;
        pooling.segment_count *= 2;
    }
    return pooling;
}

// Wide windows that slide over a small picture, as in a pyramid, take far fewer loads as rows and then columns.
static bool pools_in_planes(const Launch *launch) {
    enum { SMALLEST_WINDOW = 25, SHARED_QUADS = 3 }; // the last for each pixel
    const Step *step = launch->step;
    const Window *window = &step->parameters.window;
    int64_t pixels = step->output.shape.dims[2] * step->output.shape.dims[3];
    for (int axis = 0; axis < 2; axis++)
        if (window->stride[axis] != 1 || window->dilation[axis] != 1) return false;
    return shape_equal(&step->inputs[0].shape, &step->output.shape) &&
           (int64_t)window->size[0] * window->size[1] >= SMALLEST_WINDOW &&
           pixels <= launch->traits->invocation_limit &&
           SHARED_QUADS * pixels * (int64_t)sizeof(float[4]) <= launch->traits->shared_bytes_limit;
}

static anl_status finish_pool(Dispatch *dispatch, Launch *launch, Location partials) {
    const Step *step = launch->step;
    const Window *window = &step->parameters.window;
    dispatch->constants[3] = step->parameters.combine == COMBINE_MAX;
    dispatch_add_location(dispatch, partials);
    dispatch_add_words(dispatch, &step->inputs[0].shape.dims[2], 2);
    dispatch_add_words(dispatch, (int64_t[]){window->size[0], window->size[1], window->pad[0], window->pad[1]}, 4);
    return launch_dispatch(launch, dispatch);
}

static anl_status launch_pool_planes(Launch *launch) {
    const int64_t *dims = launch->step->output.shape.dims;
    uint32_t pixels = (uint32_t)(dims[2] * dims[3]);
    Dispatch dispatch = {&shader_pool, {pixels, 1, [ID_PLANE_SIZE] = pixels}};
    dispatch_set_groups(&dispatch, launch, place_count(launch->step) / pixels);
    TRY(add_image(&dispatch, launch));
    dispatch.constants[ID_QUADS] = 1;
    return finish_pool(&dispatch, launch, (Location){LOCATION_NONE});
}

static anl_status launch_pool_pass(Launch *launch, const Pooling *pooling, bool reads_partials) {
    const Step *step = launch->step;
    const Window *window = &step->parameters.window;
    Dispatch dispatch = {&shader_pool, {[4] = pooling->segment_count, [5] = reads_partials}, .phase = reads_partials};
    for (int axis = 0; axis < 2; axis++) {
        dispatch.constants[ID_FIRST_OWN + axis] = pooling->is_unrolled ? window->size[axis] : 0;
        dispatch.constants[ID_FIRST_OWN + 2 + axis] = window->stride[axis];
        dispatch.constants[ID_FIRST_OWN + 4 + axis] = window->dilation[axis];
    }
    Teams teams = reads_partials ? (Teams){pooling->teams.group_size, pooling->segment_count} : pooling->teams;
    dispatch_set_teams(&dispatch, launch, teams, place_count(step));
    if (!reads_partials) dispatch.group_count[2] = pooling->segment_count;
    TRY(add_image(&dispatch, launch));
    return finish_pool(&dispatch, launch, pooling->partials);
}

static anl_status launch_pool(Launch *launch, int kernel) {
    (void)kernel;
    if (pools_in_planes(launch)) return launch_pool_planes(launch);
    Pooling pooling = choose_pooling(launch);
    if (pooling.segment_count == 1) return launch_pool_pass(launch, &pooling, false);
    int64_t partial_count = place_count(launch->step) * pooling.segment_count;
    TRY(launch_scratch(launch, partial_count * (int64_t)sizeof(float[4]), &pooling.partials));
    TRY(launch_pool_pass(launch, &pooling, false));
    return launch_pool_pass(launch, &pooling, true);
}

static anl_status launch_resample(Launch *launch, int kernel) {
    (void)kernel;
    const Step *step = launch->step;
    Dispatch dispatch = {&shader_resample, {usual_group_size(launch)}};
    for (int axis = 0; axis < 2; axis++) {
        const View *weights = &step->inputs[2 + 2 * axis];
        dispatch.constants[ID_FIRST_OWN + axis] = (uint32_t)line_length(weights);
        dispatch.constants[ID_FIRST_OWN + 2 + axis] = view_is_half(launch, weights);
    }
    dispatch_set_groups(&dispatch, launch, divide_up(place_count(step), usual_group_size(launch)));
    TRY(add_image(&dispatch, launch));
    return launch_dispatch(launch, &dispatch);
}

const KernelFamily pool_family = {list_only_kernel, launch_pool};
const KernelFamily resample_family = {list_only_kernel, launch_resample};
