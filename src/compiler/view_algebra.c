// Arithmetic on views.
#include "compiler/view_algebra.h"

#include <stdlib.h>

// False if the offset is past the end of the shape.
static bool split_offset(int64_t offset, const anl_shape *shape, int64_t *indices) {
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        indices[axis] = offset % shape->dims[axis];
        offset /= shape->dims[axis];
    }
    return offset == 0;
}

bool view_place(const View *view, const anl_shape *shape, Placement *placement) {
    *placement = (Placement){0};
    if (view->offset < 0 || !split_offset(view->offset, shape, placement->start)) return false;
    for (int axis = 0; axis < shape->rank; axis++)
        placement->low[axis] = placement->high[axis] = placement->start[axis];
    for (int view_axis = 0; view_axis < view->shape.rank; view_axis++) {
        int64_t last = view->shape.dims[view_axis] - 1, stride = view->strides[view_axis];
        int64_t *move = placement->moves[view_axis];
        if (last > 0 && !split_offset(llabs(stride), shape, move)) return false;
        for (int axis = 0; axis < shape->rank; axis++) {
            if (stride < 0) move[axis] = -move[axis];
            (stride < 0 ? placement->low : placement->high)[axis] += last * move[axis];
        }
    }
    for (int axis = 0; axis < shape->rank; axis++)
        if (placement->low[axis] < 0 || placement->high[axis] >= shape->dims[axis]) return false;
    return true;
}

// Exactly one axis of the view must walk the lanes, over whole blocks or up to the buffer's own padding.
static bool find_blocked_axis(const View *view, const View *stand_in, const Placement *placement, int *found) {
    int blocked = stand_in->blocked_axis;
    *found = NOT_BLOCKED;
    for (int view_axis = 0; view_axis < view->shape.rank; view_axis++) {
        if (placement->moves[view_axis][blocked] % CHANNEL_BLOCK == 0) continue;
        if (*found != NOT_BLOCKED) return false;
        for (int axis = 0; axis < stand_in->shape.rank; axis++)
            if (placement->moves[view_axis][axis] != (axis == blocked)) return false;
        *found = view_axis;
    }
    if (*found == NOT_BLOCKED || placement->start[blocked] % CHANNEL_BLOCK != 0) return false;
    int64_t size = view->shape.dims[*found];
    return size % CHANNEL_BLOCK == 0 || placement->low[blocked] + size == stand_in->shape.dims[blocked];
}

bool view_compose(const View *view, const View *stand_in, View *composed) {
    View merged = *stand_in;
    views_coalesce((View *[]){&merged}, 1);
    Placement placement;
    if (!view_place(view, &merged.shape, &placement)) return false;
    View result = {.buffer = merged.buffer, .blocked_axis = NOT_BLOCKED, .shape = view->shape};
    if (merged.blocked_axis != NOT_BLOCKED && !find_blocked_axis(view, &merged, &placement, &result.blocked_axis))
        return false;
    result.offset = view_element_offset(&merged, placement.start);
    for (int axis = 0; axis < view->shape.rank; axis++)
        result.strides[axis] = axis == result.blocked_axis
                                   ? merged.strides[merged.blocked_axis]
                                   : view_element_offset(&merged, placement.moves[axis]) - merged.offset;
    *composed = result;
    return true;
}

// Axes of size 1 have no place in memory, so they keep their own.
void view_memory_order(const View *view, int order[ANL_MAX_RANK]) {
    for (int axis = 0; axis < ANL_MAX_RANK; axis++) order[axis] = axis;
    for (int i = 0; i < view->shape.rank; i++) {
        for (int j = i + 1; j < view->shape.rank; j++) {
            int outer = order[i], inner = order[j];
            if (view->shape.dims[outer] == 1 || view->shape.dims[inner] == 1) continue;
            if (llabs(view->strides[inner]) <= llabs(view->strides[outer])) continue;
            order[i] = inner;
            order[j] = outer;
        }
    }
}

View view_transposed(const View *view, const int *order) {
    View result = *view;
    for (int axis = 0; axis < view->shape.rank; axis++) {
        result.shape.dims[axis] = view->shape.dims[order[axis]];
        result.strides[axis] = view->strides[order[axis]];
        if (order[axis] == view->blocked_axis) result.blocked_axis = axis;
    }
    return result;
}

bool views_align(View *const *views, int count, const View *pivot, int64_t element_count) {
    if (shape_count(&pivot->shape) != element_count) return false;
    View original = *pivot;
    int order[ANL_MAX_RANK];
    view_memory_order(&original, order);
    for (int i = 0; i < count; i++) {
        for (int axis = 0; axis < original.shape.rank; axis++) {
            if (original.strides[axis] >= 0) continue;
            views[i]->offset += (original.shape.dims[axis] - 1) * views[i]->strides[axis];
            views[i]->strides[axis] = -views[i]->strides[axis];
        }
        *views[i] = view_transposed(views[i], order);
    }
    return view_is_dense(pivot);
}

bool view_extend_copy(const anl_shape *shape, const View *inner, const View *outer, View *stand_in) {
    View whole = *inner;
    *stand_in = *outer;
    if (views_align((View *[]){&whole, stand_in}, 2, &whole, shape_count(shape))) return true;

    Placement placement;
    if (!view_place(inner, shape, &placement)) return false;
    *stand_in = (View){.buffer = outer->buffer, .blocked_axis = NOT_BLOCKED, .offset = outer->offset, .shape = *shape};
    for (int axis = 0; axis < shape->rank; axis++) {
        for (int view_axis = 0; view_axis < inner->shape.rank; view_axis++)
            if (placement.moves[view_axis][axis] == 1) stand_in->strides[axis] = outer->strides[view_axis];
        stand_in->offset -= placement.start[axis] * stand_in->strides[axis];
    }
    View continued;
    return view_compose(inner, stand_in, &continued) && view_equal(&continued, outer);
}

View view_sliced(const View *view, int axis, int64_t start, int64_t count) {
    View slice = *view;
    slice.offset += start * view->strides[axis];
    slice.shape.dims[axis] = count;
    return slice;
}

bool view_show_blocks(View *view) {
    bool aligned = view->blocked_axis == NOT_BLOCKED && view->strides[1] == 1 && view->offset % CHANNEL_BLOCK == 0;
    for (int axis = 0; axis < view->shape.rank; axis++)
        aligned &= (axis == 1 ? view->shape.dims[axis] : view->strides[axis]) % CHANNEL_BLOCK == 0;
    if (!aligned) return false;
    view->blocked_axis = 1;
    view->strides[1] = CHANNEL_BLOCK;
    return true;
}

bool view_broadcasts(const View *view) {
    for (int axis = 0; axis < view->shape.rank; axis++)
        if (view->strides[axis] == 0 && view->shape.dims[axis] > 1) return true;
    return false;
}
