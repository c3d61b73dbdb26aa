// Views: how a step sees the elements of a buffer.
#include "plan/view.h"

#include "base/arithmetic.h"

static View view_packed(int buffer, const anl_shape *shape, int blocked_axis) {
    View view = {.buffer = buffer, .blocked_axis = blocked_axis, .shape = *shape};
    int64_t stride = blocked_axis == NOT_BLOCKED ? 1 : CHANNEL_BLOCK;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        view.strides[axis] = stride;
        stride *= axis == blocked_axis ? divide_up(shape->dims[axis], CHANNEL_BLOCK) : shape->dims[axis];
    }
    return view;
}

View view_dense(int buffer, const anl_shape *shape) {
    return view_packed(buffer, shape, NOT_BLOCKED);
}

View view_blocked(int buffer, const anl_shape *shape) {
    return view_packed(buffer, shape, 1);
}

int64_t view_element_offset(const View *view, const int64_t *indices) {
    int64_t offset = view->offset;
    for (int axis = 0; axis < view->shape.rank; axis++) offset += view_axis_offset(view, axis, indices[axis]);
    return offset;
}

bool view_is_dense(const View *view) {
    View dense = view_dense(view->buffer, &view->shape);
    dense.offset = view->offset;
    return view_equal(view, &dense);
}

bool view_equal(const View *a, const View *b) {
    if (a->buffer != b->buffer || a->offset != b->offset || a->blocked_axis != b->blocked_axis) return false;
    if (!shape_equal(&a->shape, &b->shape)) return false;
    for (int axis = 0; axis < a->shape.rank; axis++) {
        bool stride_matters = a->shape.dims[axis] > (axis == a->blocked_axis ? CHANNEL_BLOCK : 1);
        if (stride_matters && a->strides[axis] != b->strides[axis]) return false;
    }
    return true;
}

Span view_span(const View *view) {
    Span span = {view->offset, view->offset + (view->blocked_axis == NOT_BLOCKED ? 1 : CHANNEL_BLOCK)};
    for (int axis = 0; axis < view->shape.rank; axis++) {
        int64_t last = view->shape.dims[axis] - 1;
        int64_t reach = (axis == view->blocked_axis ? last / CHANNEL_BLOCK : last) * view->strides[axis];
        *(reach < 0 ? &span.begin : &span.end) += reach;
    }
    return span;
}

static bool any_blocked(View *const *views, int count, int axis) {
    for (int i = 0; i < count; i++)
        if (views[i]->blocked_axis == axis) return true;
    return false;
}

static bool all_continue(View *const *views, int count, int axis) {
    if (any_blocked(views, count, axis) || any_blocked(views, count, axis + 1)) return false;
    for (int i = 0; i < count; i++)
        if (views[i]->strides[axis] != views[i]->strides[axis + 1] * views[i]->shape.dims[axis + 1]) return false;
    return true;
}

static void remove_axis(View *view, int removed) {
    int rank = --view->shape.rank;
    for (int axis = removed; axis < rank; axis++) {
        view->shape.dims[axis] = view->shape.dims[axis + 1];
        view->strides[axis] = view->strides[axis + 1];
    }
    view->shape.dims[rank] = view->strides[rank] = 0;
    if (view->blocked_axis > removed) view->blocked_axis--;
}

void views_coalesce(View *const *views, int count) {
    const anl_shape *shape = &views[0]->shape;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        bool unit = shape->dims[axis] == 1 && !any_blocked(views, count, axis);
        if (!unit && (axis + 1 == shape->rank || !all_continue(views, count, axis))) continue;
        for (int i = 0; i < count; i++) {
            if (!unit) views[i]->shape.dims[axis + 1] *= views[i]->shape.dims[axis];
            remove_axis(views[i], axis);
        }
    }
    if (shape->rank > 0) return;
    for (int i = 0; i < count; i++) {
        views[i]->shape = SHAPE(1);
        views[i]->strides[0] = 1;
    }
}
