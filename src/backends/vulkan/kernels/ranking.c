// Sort and suppress.
#include "backends/vulkan/kernels/general.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "shaders.h"

enum { MERGE_WAYS = 8, ENTRY_BYTES = 16, BOX_BYTES = 16 };

anl_status launch_sorting(Launch *launch, const Sorting *sorting, int *next_phase) {
    int64_t rows = geometry_row_count(&sorting->geometry);
    Teams teams = {usual_group_size(launch), 1};
    while (teams.team_size < smaller(teams.group_size, sorting->length)) teams.team_size *= 2;

    // Each pass reads what the one before wrote.
    Location buffers[2] = {0};
    int64_t run_length = 0, merged_length = teams.team_size;
    for (*next_phase = 0; run_length < sorting->length; run_length = merged_length, merged_length *= MERGE_WAYS) {
        int pass = (*next_phase)++;
        bool is_last = merged_length >= sorting->length;
        if (!is_last && pass < 2) TRY(launch_scratch(launch, rows * sorting->length * ENTRY_BYTES, &buffers[pass]));
        Dispatch dispatch = {&shader_sort,
                             {[3] = pass == 0, [4] = is_last, [5] = sorting->descends},
                             .phase = pass,
                             .locations = {sorting->target,
                                           {LOCATION_FAULTS},
                                           sorting->source,
                                           buffers[(pass + 1) % 2],
                                           buffers[pass % 2]},
                             .location_count = 5};
        dispatch_allow_strides(&dispatch, &launch->step->output);
        for (int i = 0; i < launch->step->input_count; i++) dispatch_allow_strides(&dispatch, &launch->step->inputs[i]);
        dispatch_set_teams(&dispatch, launch, teams, rows * divide_up(sorting->length, teams.team_size));
        dispatch_add_words(&dispatch, (int64_t[]){sorting->length, sorting->kept, rows, run_length, sorting->extent},
                           5);
        TRY(dispatch_add_geometry(&dispatch, launch, &sorting->geometry));
        TRY(launch_dispatch(launch, &dispatch));
    }
    return ANL_OK;
}

static anl_status launch_sort(Launch *launch, int kernel) {
    (void)kernel;
    const Step *step = launch->step;
    Sorting sorting = {.length = line_length(&step->inputs[0]),
                       .kept = line_length(&step->output),
                       .descends = step->parameters.descending};
    geometry_add_lines(&sorting.geometry, launch, &step->output);
    geometry_add_lines(&sorting.geometry, launch, &step->inputs[0]);
    geometry_forget_vectors(&sorting.geometry);
    geometry_arrange(&sorting.geometry, 1);
    TRY(launch_locate(launch, &step->output, &sorting.target));
    TRY(launch_locate(launch, &step->inputs[0], &sorting.source));
    int next_phase;
    return launch_sorting(launch, &sorting, &next_phase);
}

static anl_status launch_suppress(Launch *launch, int kernel) {
    (void)kernel;
    const Step *step = launch->step;
    const View *boxes = &step->inputs[0], first_corners = view_of_line_starts(boxes);
    Geometry geometry = {0};
    geometry_add_lines(&geometry, launch, &step->output);
    geometry_add_lines(&geometry, launch, &first_corners);
    geometry_add_lines(&geometry, launch, &step->inputs[1]);
    geometry_forget_vectors(&geometry);
    geometry_arrange(&geometry, 0);
    int64_t rows = geometry_row_count(&geometry), count = line_length(&step->output);
    int64_t limit = larger(smaller(step->parameters.limit, count), 0);

    Dispatch dispatch = {&shader_suppress};
    dispatch_set_groups(&dispatch, launch, rows);
    TRY(dispatch_add_target(&dispatch, launch, &step->output));
    for (int i = 0; i < 2; i++) TRY(dispatch_add_view(&dispatch, launch, &step->inputs[i]));
    TRY(launch_scratch(launch, rows * limit * BOX_BYTES, &dispatch.locations[dispatch.location_count++]));
    dispatch_add_words(&dispatch, (int64_t[]){count, boxes->strides[boxes->shape.rank - 1], limit}, 3);
    dispatch_add_float(&dispatch, step->parameters.threshold);
    TRY(dispatch_add_geometry(&dispatch, launch, &geometry));
    return launch_dispatch(launch, &dispatch);
}

const KernelFamily sort_family = {list_only_kernel, launch_sort};
const KernelFamily suppress_family = {list_only_kernel, launch_suppress};
