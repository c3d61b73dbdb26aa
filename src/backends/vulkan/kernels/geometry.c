// Views of any rank as rows of one line each, and how invocations are spread over them.
#include "backends/vulkan/kernels/geometry.h"

#include "base/arithmetic.h"
#include "base/dtype.h"
#include "base/error.h"

#include <stdlib.h>
#include <string.h>

enum { ID_RANK = 48, ID_VIEW_COUNT, ID_IS_IN_TABLE, ID_FORMATS };
enum { WORD_CAPACITY = GEOMETRY_VIEW_CAPACITY + ANL_MAX_RANK * (GEOMETRY_VIEW_CAPACITY + 1) };
// Elements of a line that neighbouring invocations cover where views disagree on the innermost axis. A subgroup then
// spans several rows too, and every view is reached in whole sectors.
enum { TILE_WIDTH = CHANNEL_BLOCK };

View view_of_line_starts(const View *view) {
    View starts = *view;
    int axis = --starts.shape.rank;
    starts.shape.dims[axis] = starts.strides[axis] = 0;
    if (starts.blocked_axis == axis) starts.blocked_axis = NOT_BLOCKED;
    return starts;
}

static void add(Geometry *geometry, const Launch *launch, View rows, int64_t line_stride, uint32_t format) {
    int index = geometry->view_count++;
    if (index == 0 && view_is_checked(launch, &rows)) format |= FORMAT_CHECKED;
    geometry->rows[index] = rows;
    geometry->line_strides[index] = line_stride;
    geometry->formats[index] = format | (uint32_t)plan_buffer(launch->plan, &rows)->dtype << 8;
}

void geometry_add_lines(Geometry *geometry, const Launch *launch, const View *view) {
    int axis = view->shape.rank - 1;
    uint32_t format = view_format(launch, view, axis);
    if (view->blocked_axis != axis) format &= ~FORMAT_BLOCKED;
    if (!dtype_is_float(plan_buffer(launch->plan, view)->dtype)) format &= FORMAT_BLOCKED;
    add(geometry, launch, view_of_line_starts(view), view->strides[axis], format);
}

void geometry_add_points(Geometry *geometry, const Launch *launch, const View *view) {
    add(geometry, launch, *view, 0, FORMAT_UNIFORM | (view_is_half(launch, view) ? FORMAT_HALF : 0));
}

void geometry_forget_vectors(Geometry *geometry) {
    for (int i = 0; i < geometry->view_count; i++) geometry->formats[i] &= ~(FORMAT_VECTOR | FORMAT_UNIFORM);
}

static void swap_with_next_axis(View *views, int count, int axis) {
    for (View *view = views; view < views + count; view++) {
        View old = *view;
        for (int i = 0; i < 2; i++) {
            view->shape.dims[axis + i] = old.shape.dims[axis + 1 - i];
            view->strides[axis + i] = old.strides[axis + 1 - i];
            if (old.blocked_axis == axis + 1 - i) view->blocked_axis = axis + i;
        }
    }
}

// How far apart neighbours along the axis lie. An axis that does not move counts as the outermost.
static int64_t spacing(const View *view, int axis) {
    if (axis == view->blocked_axis) return 1;
    return view->strides[axis] == 0 || view->shape.dims[axis] == 1 ? INT64_MAX : llabs(view->strides[axis]);
}

static void sort_and_merge_axes(View *views, int count, int leader) {
    for (int sorted = 1; sorted < views->shape.rank; sorted++)
        for (int axis = sorted - 1; axis >= 0 && spacing(&views[leader], axis) < spacing(&views[leader], axis + 1);
             axis--)
            swap_with_next_axis(views, count, axis);
    View *pointers[GEOMETRY_VIEW_CAPACITY];
    for (int i = 0; i < count; i++) pointers[i] = &views[i];
    views_coalesce(pointers, count);
}

void geometry_arrange(Geometry *geometry, int leading_view) {
    sort_and_merge_axes(geometry->rows, geometry->view_count, leading_view);
}

anl_status dispatch_add_geometry(Dispatch *dispatch, Launch *launch, const Geometry *geometry) {
    const View *rows = geometry->rows;
    int rank = geometry_row_count(geometry) > 1 ? rows->shape.rank : 0;
    int32_t words[WORD_CAPACITY];
    int count = 0;
    for (int i = 0; i < geometry->view_count; i++) {
        words[count++] = (int32_t)geometry->line_strides[i];
        uint32_t blocked = rank > 0 && rows[i].blocked_axis != NOT_BLOCKED ? rank - rows[i].blocked_axis : 0;
        dispatch->constants[ID_FORMATS + i] = geometry->formats[i] | blocked << 16;
    }
    for (int axis = rank - 1; axis >= 0; axis--) {
        words[count++] = (int32_t)rows->shape.dims[axis]; // NOLINT(clang-analyzer-security.ArrayBound)
        for (int i = 0; i < geometry->view_count; i++) words[count++] = (int32_t)rows[i].strides[axis];
    }

    bool fits = 2 * (dispatch->location_count + 1) + dispatch->word_count + count <= DISPATCH_PUSH_WORDS;
    dispatch->constants[ID_RANK] = rank;
    dispatch->constants[ID_VIEW_COUNT] = geometry->view_count;
    dispatch->constants[ID_IS_IN_TABLE] = !fits;
    if (!fits) return dispatch_add_table(dispatch, launch, words, count * sizeof *words);
    dispatch_add_location(dispatch, (Location){LOCATION_NONE});
    for (int i = 0; i < count; i++) dispatch_add_word(dispatch, words[i]);
    return ANL_OK;
}

// A blocked axis if there is one, the target's first; otherwise the target's innermost.
static int choose_line_axis(const View *views, int count) {
    for (int i = 0; i < count; i++)
        if (views[i].blocked_axis != NOT_BLOCKED) return views[i].blocked_axis;
    return views->shape.rank - 1;
}

// A view that is denser across the lines than along them, or -1.
static int find_crossing_view(const View *views, int count) {
    int last = views->shape.rank - 1, found = -1;
    for (int i = 0; i < count; i++)
        for (int axis = 0; axis < last; axis++)
            if (views[i].strides[last] != 0 && spacing(&views[i], axis) < spacing(&views[i], last)) found = i;
    return found;
}

Sweep sweep_over(const Launch *launch, const View *given, int count, int width) {
    View views[GEOMETRY_VIEW_CAPACITY];
    memcpy(views, given, count * sizeof(View));
    sort_and_merge_axes(views, count, 0);
    int last = views->shape.rank - 1;
    for (int axis = choose_line_axis(views, count); axis < last; axis++) swap_with_next_axis(views, count, axis);

    int crossing = find_crossing_view(views, count);
    Sweep sweep = {.length = line_length(views), .width = width, .is_tiled = crossing >= 0};
    sweep.padded_length = views->blocked_axis == last ? round_up(sweep.length, CHANNEL_BLOCK) : sweep.length;
    for (int i = 0; i < count; i++) {
        geometry_add_lines(&sweep.geometry, launch, &views[i]);
        if (width == 8 && view_has_vectors(&views[i], last, 8)) sweep.geometry.formats[i] |= FORMAT_WIDE;
        sweep.is_tiled |= views[i].blocked_axis == last;
    }
    if (width == 1) geometry_forget_vectors(&sweep.geometry);
    geometry_arrange(&sweep.geometry, (int)larger(crossing, 0));
    return sweep;
}

void dispatch_add_sweep(Dispatch *dispatch, const Launch *launch, const Sweep *sweep) {
    int64_t per_line = divide_up(sweep->padded_length, sweep->width);
    int64_t strip = sweep->is_tiled ? smaller(TILE_WIDTH / sweep->width, per_line) : per_line;
    int64_t invocations = round_up(per_line, strip) * geometry_row_count(&sweep->geometry);
    dispatch->constants[0] = usual_group_size(launch);
    dispatch_set_groups(dispatch, launch, divide_up(invocations, usual_group_size(launch)));
    dispatch_add_word(dispatch, sweep->length);
    dispatch_add_word(dispatch, strip);
}

int usual_group_size(const Launch *launch) {
    return launch->traits->invocation_limit >= 256 ? 256 : 128;
}

int64_t busy_invocation_count(const Launch *launch) {
    enum { ASSUMED_UNITS = 32, INVOCATIONS_PER_UNIT = 1024 };
    return (launch->traits->compute_units ? launch->traits->compute_units : ASSUMED_UNITS) * INVOCATIONS_PER_UNIT;
}

Teams teams_choose(const Launch *launch, int64_t rows, int64_t loads, int share, bool interleave) {
    // So many neighbours reach memory in whole sectors; and no member adds so long that rounding errors pile up.
    enum { ROWS_SIDE_BY_SIDE = 4, MEMBERS_SIDE_BY_SIDE = 32, LONGEST_SHARE = 256 };
    Teams teams = {usual_group_size(launch), 1, interleave};
    int limit = interleave && rows >= ROWS_SIDE_BY_SIDE ? teams.group_size / ROWS_SIDE_BY_SIDE : teams.group_size;
    for (; teams.team_size < limit && (int64_t)teams.team_size * share < loads; teams.team_size *= 2) {
        bool is_enough =
            rows * teams.team_size >= busy_invocation_count(launch) && loads <= teams.team_size * LONGEST_SHARE;
        if (is_enough && (interleave || teams.team_size >= MEMBERS_SIDE_BY_SIDE)) break;
    }
    return teams;
}

Teams teams_for_lines(const Launch *launch, const Geometry *geometry, int view, int64_t loads, int share) {
    const View *rows = &geometry->rows[view];
    bool interleave = spacing(rows, rows->shape.rank - 1) < llabs(geometry->line_strides[view]);
    return teams_choose(launch, geometry_row_count(geometry), loads, share, interleave);
}

void dispatch_set_teams(Dispatch *dispatch, const Launch *launch, Teams teams, int64_t team_count) {
    dispatch->constants[0] = teams.group_size;
    dispatch->constants[1] = teams.team_size;
    dispatch->constants[2] = teams.interleave && teams.team_size > 1;
    dispatch_set_groups(dispatch, launch, divide_up(team_count, teams.group_size / teams.team_size));
}
