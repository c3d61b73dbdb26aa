// The primitives that fold lines: reduce, scan, compact and normalize.
#include "backends/vulkan/kernels/geometry.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "shaders.h"

enum { PARTIAL_BYTES = 16, LOADS_PER_MEMBER = 4 };

// Lines, cut into segments where there are too few of them to keep the device busy.
typedef struct Lines {
    Geometry geometry; // the target, the source, then any operands
    int64_t length, row_count, segment_length, segment_count;
    Teams teams;
    Location partials;
} Lines;

static Geometry step_geometry(const Launch *launch) {
    const Step *step = launch->step;
    void (*add)(Geometry *, const Launch *, const View *) =
        step->primitive == PRIMITIVE_REDUCE ? geometry_add_points : geometry_add_lines;
    Geometry geometry = {0};
    add(&geometry, launch, &step->output);
    geometry_add_lines(&geometry, launch, &step->inputs[0]);
    for (int i = 0; i < step->operand_count; i++) add(&geometry, launch, &step->operands[i]);
    geometry_arrange(&geometry, 1);
    return geometry;
}

static anl_status lines_create(Launch *launch, Lines *lines) {
    // A second pass costs about as much as the shorter share; the longer bounds rounding errors and the time of a loop.
    enum { SHORTEST_SHARE = 32, LONGEST_SHARE = 2048 };
    *lines = (Lines){step_geometry(launch), line_length(&launch->step->inputs[0])};
    if (launch->step->primitive != PRIMITIVE_REDUCE) geometry_forget_vectors(&lines->geometry);
    lines->row_count = geometry_row_count(&lines->geometry);
    int64_t loads = lines->geometry.formats[1] & FORMAT_VECTOR ? lines->length / 4 : lines->length;
    Teams teams = lines->teams = teams_for_lines(launch, &lines->geometry, 1, loads, LOADS_PER_MEMBER);

    int64_t share = divide_up(loads, larger(teams.team_size, 1));
    int64_t wanted =
        smaller(busy_invocation_count(launch) / larger(lines->row_count * teams.team_size, 1), share / SHORTEST_SHARE);
    lines->segment_length = round_up(divide_up(lines->length, larger(wanted, share / LONGEST_SHARE + 1)), 4);
    lines->segment_count = divide_up(lines->length, lines->segment_length);
    if (lines->segment_count == 1) return ANL_OK;
    return launch_scratch(launch, lines->segment_count * lines->row_count * PARTIAL_BYTES, &lines->partials);
}

// What reduce.comp and scan.comp share, from `source` to `row_count`.
static anl_status add_lines(Dispatch *dispatch, Launch *launch, const Lines *lines) {
    dispatch_set_teams(dispatch, launch, lines->teams, lines->row_count * lines->segment_count);
    dispatch->constants[3] = launch->step->parameters.combine;
    TRY(dispatch_add_view(dispatch, launch, &launch->step->inputs[0]));
    dispatch_add_location(dispatch, lines->partials);
    dispatch_add_words(dispatch, (int64_t[]){lines->length, lines->segment_length, lines->row_count}, 3);
    return ANL_OK;
}

static anl_status launch_folding(Launch *launch, const Lines *lines, bool reads_partials) {
    Dispatch dispatch = {
        &shader_reduce, {[4] = reads_partials, [5] = lines->segment_count > 1}, .phase = reads_partials};
    TRY(dispatch_set_program(&dispatch, launch, launch->step));
    TRY(add_lines(&dispatch, launch, lines));
    TRY(dispatch_add_geometry(&dispatch, launch, &lines->geometry));
    return launch_dispatch(launch, &dispatch);
}

static anl_status launch_reduce(Launch *launch, int kernel) {
    (void)kernel;
    Lines lines;
    TRY(lines_create(launch, &lines));
    TRY(launch_folding(launch, &lines, false));
    if (lines.segment_count == 1) return ANL_OK;
    lines.length = lines.segment_length = lines.segment_count;
    lines.segment_count = 1;
    lines.teams = teams_choose(launch, lines.row_count, lines.length, LOADS_PER_MEMBER, true);
    return launch_folding(launch, &lines, true);
}

static anl_status launch_scan(Launch *launch, int kernel) {
    (void)kernel;
    const Step *step = launch->step;
    Lines lines;
    TRY(lines_create(launch, &lines));
    if (lines.segment_count > 1) TRY(launch_folding(launch, &lines, false));
    Dispatch dispatch = {&shader_scan, {[4] = step->primitive == PRIMITIVE_COMPACT}, .phase = lines.segment_count > 1};
    TRY(dispatch_add_target(&dispatch, launch, &step->output));
    TRY(add_lines(&dispatch, launch, &lines));
    dispatch_add_word(&dispatch, line_length(&step->output));
    TRY(dispatch_add_geometry(&dispatch, launch, &lines.geometry));
    return launch_dispatch(launch, &dispatch);
}

static anl_status launch_normalize(Launch *launch, int kernel) {
    (void)kernel;
    enum { MOST_HELD = 8, LONG_SHARE = 32, LARGE_GROUP = 1024 };
    const Step *step = launch->step;
    Geometry geometry = step_geometry(launch);
    int64_t length = line_length(&step->output), vectors = divide_up(length, 4), rows = geometry_row_count(&geometry);
    Teams teams = teams_for_lines(launch, &geometry, 1, vectors, 2);
    if (vectors > teams.team_size * LONG_SHARE && rows * teams.team_size < busy_invocation_count(launch) &&
        launch->traits->invocation_limit >= LARGE_GROUP)
        teams = (Teams){LARGE_GROUP, teams.team_size * LARGE_GROUP / teams.group_size, teams.interleave};
    int64_t turns = divide_up(vectors, teams.team_size);

    Dispatch dispatch = {&shader_normalize,
                         {[3] = step->parameters.normalization, [4] = turns <= MOST_HELD ? turns : 0}};
    dispatch_set_teams(&dispatch, launch, teams, rows);
    TRY(dispatch_set_program(&dispatch, launch, step));
    TRY(dispatch_add_view(&dispatch, launch, &step->inputs[0]));
    dispatch_add_word(&dispatch, length);
    dispatch_add_float(&dispatch, step->parameters.epsilon);
    TRY(dispatch_add_geometry(&dispatch, launch, &geometry));
    return launch_dispatch(launch, &dispatch);
}

const KernelFamily reduce_family = {list_only_kernel, launch_reduce};
const KernelFamily scan_family = {list_only_kernel, launch_scan};
const KernelFamily compact_family = {list_only_kernel, launch_scan};
const KernelFamily normalize_family = {list_only_kernel, launch_normalize};
