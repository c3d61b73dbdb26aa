// Gather and scatter.
#include "backends/vulkan/kernels/general.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "shaders.h"

static anl_status launch_gather(Launch *launch, int kernel) {
    (void)kernel;
    const Step *step = launch->step;
    const View *data = &step->inputs[0];
    Sweep sweep = sweep_over(launch, (View[]){step->output, view_of_line_starts(data), step->inputs[1]}, 3, 1);

    Dispatch dispatch = {&shader_gather};
    TRY(dispatch_add_target(&dispatch, launch, &step->output));
    for (int i = 0; i < 2; i++) TRY(dispatch_add_view(&dispatch, launch, &step->inputs[i]));
    dispatch_add_sweep(&dispatch, launch, &sweep);
    dispatch_add_words(&dispatch, (int64_t[]){line_length(data), data->strides[data->shape.rank - 1]}, 2);
    TRY(dispatch_add_geometry(&dispatch, launch, &sweep.geometry));
    return launch_dispatch(launch, &dispatch);
}

// Rows that share their indices share their order too. `order` describes scratch memory, with the indices' type.
static anl_status sort_indices(Launch *launch, View *order, Location *location, int *next_phase) {
    View indices = launch->step->inputs[1];
    int last = indices.shape.rank - 1;
    for (int axis = 0; axis < last; axis++)
        if (indices.strides[axis] == 0) indices.shape.dims[axis] = 1;
    *order = view_dense(indices.buffer, &indices.shape);
    TRY(launch_scratch(launch, shape_count(&indices.shape) * (int64_t)sizeof(int64_t), location));

    Sorting sorting = {.target = *location,
                       .length = line_length(&indices),
                       .kept = line_length(&indices),
                       .extent = line_length(&launch->step->output)};
    geometry_add_lines(&sorting.geometry, launch, order);
    geometry_add_lines(&sorting.geometry, launch, &indices);
    geometry_arrange(&sorting.geometry, 0);
    TRY(launch_locate(launch, &indices, &sorting.source));

    order->shape = launch->step->inputs[1].shape;
    for (int axis = 0; axis < last; axis++)
        if (indices.strides[axis] == 0) order->strides[axis] = 0;
    return launch_sorting(launch, &sorting, next_phase);
}

static anl_status launch_scatter(Launch *launch, int kernel) {
    (void)kernel;
    enum { MOST_UNSORTED_UPDATES = 32 };
    const Step *step = launch->step;
    const View *indices = &step->inputs[1], *updates = &step->inputs[2];
    TRY(launch_copy(launch, &step->inputs[0], &step->output));

    bool is_sorted = line_length(updates) > MOST_UNSORTED_UPDATES;
    Dispatch dispatch = {&shader_scatter, {[1] = is_sorted, [3] = step->parameters.combine}, .phase = 1};
    View order;
    Location order_location = {LOCATION_NONE};
    if (is_sorted) TRY(sort_indices(launch, &order, &order_location, &dispatch.phase));

    Sweep sweep = {.length = line_length(updates), .padded_length = line_length(updates), .width = 1};
    const View *views[] = {&step->output, updates, indices, &order};
    for (int i = 0; i < 3 + is_sorted; i++) geometry_add_lines(&sweep.geometry, launch, views[i]);
    geometry_forget_vectors(&sweep.geometry);
    geometry_arrange(&sweep.geometry, 1);
    sweep.is_tiled = sweep.geometry.line_strides[1] != 1;

    TRY(dispatch_add_target(&dispatch, launch, &step->output));
    TRY(dispatch_add_view(&dispatch, launch, updates));
    TRY(dispatch_add_view(&dispatch, launch, indices));
    dispatch_add_location(&dispatch, order_location);
    dispatch_add_sweep(&dispatch, launch, &sweep);
    dispatch_add_word(&dispatch, line_length(&step->output));
    TRY(dispatch_add_geometry(&dispatch, launch, &sweep.geometry));
    return launch_dispatch(launch, &dispatch);
}

const KernelFamily gather_family = {list_only_kernel, launch_gather};
const KernelFamily scatter_family = {list_only_kernel, launch_scatter};
