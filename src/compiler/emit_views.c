// Tensors, and the views of them that cost nothing.
#include "compiler/compiler.h"

#include <inttypes.h>
#include <string.h>

anl_dtype working_dtype(anl_dtype dtype) {
    return dtype == ANL_FLOAT16 || dtype == ANL_BFLOAT16 ? ANL_FLOAT32 : dtype;
}

View tensor_view(const Tensor *tensor) {
    View view = {
        .buffer = tensor->buffer, .blocked_axis = NOT_BLOCKED, .offset = tensor->offset, .shape = tensor->shape};
    memcpy(view.strides, tensor->strides, sizeof view.strides);
    return view;
}

const Tensor *tensor_from_view(Compiler *compiler, anl_dtype dtype, const View *view) {
    Tensor *tensor = SCRATCH(compiler, Tensor, 1);
    *tensor = (Tensor){.dtype = dtype, .shape = {view->shape.rank}, .buffer = view->buffer, .offset = view->offset};
    for (int axis = 0; axis < view->shape.rank; axis++) {
        tensor->shape.dims[axis] = view->shape.dims[axis];
        tensor->strides[axis] = view->strides[axis];
    }
    return tensor;
}

void require_shape(Compiler *compiler, const anl_shape *shape) {
    if (shape_is_valid(shape)) return;
    if (shape->rank > ANL_MAX_RANK) refuse(compiler, "a tensor would have over %d dimensions", ANL_MAX_RANK);
    reject(compiler, "a tensor would have the negative or oversized shape %s", shape_text(shape).text);
}

int checked_axis(Compiler *compiler, int64_t axis, int rank) {
    if (axis < -rank || axis >= rank) reject(compiler, "axis %" PRId64 " is out of range for rank %d", axis, rank);
    return (int)(axis < 0 ? axis + rank : axis);
}

const Tensor *emit_reshape(Compiler *compiler, const Tensor *tensor, anl_shape shape) {
    require_shape(compiler, &shape);
    if (shape_count(&shape) != shape_count(&tensor->shape))
        reject(compiler, "cannot reshape %s to %s", shape_text(&tensor->shape).text, shape_text(&shape).text);
    if (shape_count(&shape) == 0) return emit_empty(compiler, tensor->dtype, shape);
    View view = view_dense(0, &shape), source = tensor_view(tensor);
    if (!view_compose(&view, &source, &view)) return emit_copy(compiler, tensor, shape);
    return tensor_from_view(compiler, tensor->dtype, &view);
}

const Tensor *emit_transpose(Compiler *compiler, const Tensor *tensor, const int *order) {
    bool seen[ANL_MAX_RANK] = {0};
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        if (order[axis] < 0 || order[axis] >= tensor->shape.rank || seen[order[axis]])
            reject(compiler, "the order of axes is not a permutation of %d", tensor->shape.rank);
        seen[order[axis]] = true;
    }
    View view = tensor_view(tensor);
    view = view_transposed(&view, order);
    return tensor_from_view(compiler, tensor->dtype, &view);
}

const Tensor *emit_move_axis(Compiler *compiler, const Tensor *tensor, int from, int to) {
    int rank = tensor->shape.rank, order[ANL_MAX_RANK] = {0};
    from = checked_axis(compiler, from, rank);
    to = checked_axis(compiler, to, rank);
    for (int axis = 0, next = 0; axis < rank; axis++) {
        if (next == from) next++;
        order[axis] = axis == to ? from : next++;
    }
    return emit_transpose(compiler, tensor, order);
}

const Tensor *emit_slice(Compiler *compiler, const Tensor *tensor, int axis, int64_t start, int64_t count,
                         int64_t step) {
    axis = checked_axis(compiler, axis, tensor->shape.rank);
    View view = tensor_view(tensor);
    view.shape.dims[axis] = count;
    if (count == 0) return emit_empty(compiler, tensor->dtype, view.shape);
    int64_t size = tensor->shape.dims[axis], last;
    if (count == 1) step = 1;
    if (count < 0 || !checked_multiply(count - 1, step, &last) || !checked_add(last, start, &last) || start < 0 ||
        start >= size || last < 0 || last >= size)
        reject(compiler, "a slice of axis %d lies outside %s", axis, shape_text(&tensor->shape).text);
    require_shape(compiler, &view.shape);
    view.offset += start * view.strides[axis];
    view.strides[axis] *= step;
    return tensor_from_view(compiler, tensor->dtype, &view);
}

const Tensor *emit_broadcast(Compiler *compiler, const Tensor *tensor, anl_shape shape) {
    require_shape(compiler, &shape);
    if (shape_equal(&shape, &tensor->shape)) return tensor;
    View view = {.buffer = tensor->buffer, .offset = tensor->offset, .shape = shape};
    int added = shape.rank - tensor->shape.rank;
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        int64_t size = tensor->shape.dims[axis];
        if (added < 0 || (size != 1 && size != shape.dims[axis + added]))
            reject(compiler, "cannot broadcast %s to %s", shape_text(&tensor->shape).text, shape_text(&shape).text);
        if (size != 1) view.strides[axis + added] = tensor->strides[axis];
    }
    return tensor_from_view(compiler, tensor->dtype, &view);
}

anl_shape broadcast_shapes(Compiler *compiler, const anl_shape *a, const anl_shape *b) {
    const anl_shape *shorter = a->rank < b->rank ? a : b;
    anl_shape result = a->rank < b->rank ? *b : *a;
    int64_t *sizes = result.dims + (result.rank - shorter->rank);
    for (int axis = 0; axis < shorter->rank; axis++) {
        if (sizes[axis] == 1) sizes[axis] = shorter->dims[axis];
        if (shorter->dims[axis] != 1 && shorter->dims[axis] != sizes[axis])
            reject(compiler, "shapes %s and %s do not broadcast", shape_text(a).text, shape_text(b).text);
    }
    require_shape(compiler, &result);
    return result;
}
