// Views of any rank as rows of one line each, for shaders/geometry.glsl, and how invocations are spread over them.
#pragma once

#include "backends/vulkan/kernels/encode.h"

enum { GEOMETRY_VIEW_CAPACITY = 6 };

// The first view is the target. A zeroed geometry has none.
typedef struct Geometry {
    int view_count;
    View rows[GEOMETRY_VIEW_CAPACITY]; // where each line starts
    int64_t line_strides[GEOMETRY_VIEW_CAPACITY];
    uint32_t formats[GEOMETRY_VIEW_CAPACITY];
} Geometry;

// The view's last axis is the line.
void geometry_add_lines(Geometry *geometry, const Launch *launch, const View *view);
// The view has one element for each row.
void geometry_add_points(Geometry *geometry, const Launch *launch, const View *view);
// Numbers the rows in the order that one view has them in memory. It comes after the last view is added.
void geometry_arrange(Geometry *geometry, int leading_view);
// For a shader that moves single elements: views that differ only in their alignment then share its pipelines.
void geometry_forget_vectors(Geometry *geometry);

static inline int64_t geometry_row_count(const Geometry *geometry) {
    return shape_count(&geometry->rows[0].shape);
}

static inline int64_t line_length(const View *view) {
    return view->shape.dims[view->shape.rank - 1];
}

// The view without its last axis.
View view_of_line_starts(const View *view);

// It takes the last location and the rest of the words.
anl_status dispatch_add_geometry(Dispatch *dispatch, Launch *launch, const Geometry *geometry);

// Work on views of one shape, element by element.
typedef struct Sweep {
    Geometry geometry;
    int64_t length, padded_length; // of a line; a blocked target's padding is written too
    int width;                     // elements an invocation: 1, 4 or 8
    bool is_tiled;                 // the views disagree on which axis is innermost
} Sweep;

Sweep sweep_over(const Launch *launch, const View *given, int count, int width);
// Sets the workgroups, and adds the words `line_length` and `strip`.
void dispatch_add_sweep(Dispatch *dispatch, const Launch *launch, const Sweep *sweep);

// For shaders/team.glsl.
typedef struct Teams {
    int group_size, team_size;
    bool interleave;
} Teams;

// The workgroup size of simple kernels.
int usual_group_size(const Launch *launch);
// About as many invocations as keep the device busy.
int64_t busy_invocation_count(const Launch *launch);
// For lines of `loads` loads, of which each member should have about `share`.
Teams teams_choose(const Launch *launch, int64_t rows, int64_t loads, int share, bool interleave);
// The same for the lines of one view of a geometry.
Teams teams_for_lines(const Launch *launch, const Geometry *geometry, int view, int64_t loads, int share);
// Sets the workgroups, and constants 0 to 2.
void dispatch_set_teams(Dispatch *dispatch, const Launch *launch, Teams teams, int64_t team_count);
