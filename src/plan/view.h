// Views: how a step sees the elements of a buffer.
#pragma once

#include "base/shape.h"

// Blocked tensors are stored as [N][C / 16][H][W][16].
enum { CHANNEL_BLOCK = 16, NOT_BLOCKED = -1 };

// An element lies at offset + the sum of index * stride over the axes, counted in elements. A stride may be zero, which
// broadcasts, or negative. Along the blocked axis the term is instead index / 16 * stride + index % 16.
//
// In a blocked view the offset and every stride are multiples of 16, and the lanes that round its blocked axis up to
// 16 belong to it: whoever writes the view sets them to zero, and whoever reads it may rely on that.
typedef struct View {
    int buffer;
    int blocked_axis;
    int64_t offset;
    anl_shape shape;
    int64_t strides[ANL_MAX_RANK];
} View;

View view_dense(int buffer, const anl_shape *shape);
// Dense, with axis 1 blocked.
View view_blocked(int buffer, const anl_shape *shape);

static inline int64_t view_axis_offset(const View *view, int axis, int64_t index) {
    if (axis != view->blocked_axis) return index * view->strides[axis];
    return index / CHANNEL_BLOCK * view->strides[axis] + index % CHANNEL_BLOCK;
}

int64_t view_element_offset(const View *view, const int64_t *indices);

// Row-major with no gaps, at any offset.
bool view_is_dense(const View *view);
// Both give the same element for every index.
bool view_equal(const View *a, const View *b);

// The lowest element that the view touches and one past the highest, padding lanes included.
typedef struct Span {
    int64_t begin, end;
} Span;
Span view_span(const View *view);

// Drops axes of size 1 and merges neighbours wherever all the views, which have one shape, allow it.
// Blocked axes stay as they are. At least one axis is left.
void views_coalesce(View *const *views, int count);
