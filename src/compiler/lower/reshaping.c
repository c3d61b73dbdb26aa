// Operators that tell a tensor's shape, or give its elements another.
#include "compiler/lower/arrange.h"

void lower_identity(const Call *call) {
    call->outputs[0] = call->inputs[0];
}

// An optional that holds a tensor is that tensor.
void lower_optional_has_element(const Call *call) {
    call->outputs[0] = emit_integer(call->compiler, ANL_BOOL, optional_input(call, 0) != NULL);
}

static int clamped_axis(int64_t axis, int rank) {
    return (int)smaller(larger(axis < 0 ? axis + rank : axis, 0), rank);
}

void lower_shape(const Call *call) {
    const anl_shape *shape = &call->inputs[0]->shape;
    int start = clamped_axis(attribute_integer(call, "start", 0), shape->rank);
    int end = clamped_axis(attribute_integer(call, "end", shape->rank), shape->rank);
    anl_shape *part = scratch(call->compiler, 1, sizeof *part);
    *part = dims_between(shape, start, (int)larger(start, end));
    call->outputs[0] = emit_constant(call->compiler, ANL_INT64, SHAPE(part->rank), part->dims);
}

void lower_size(const Call *call) {
    call->outputs[0] = emit_integer(call->compiler, ANL_INT64, shape_count(&call->inputs[0]->shape));
}

void lower_reshape(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = call->inputs[0];
    if (!optional_input(call, 1)) require_attribute(call, "shape");
    Integers given = input_or_attribute_integers(call, 1, "shape");
    bool zero_copies = !attribute_flag(call, "allowzero", false);
    int64_t *dims = scratch(compiler, given.count, sizeof *dims);
    int inferred = -1;
    for (int axis = 0; axis < given.count; axis++) {
        dims[axis] = given.items[axis];
        if (dims[axis] == 0 && zero_copies) dims[axis] = x->shape.dims[checked_axis(compiler, axis, x->shape.rank)];
        if (dims[axis] != -1) continue;
        if (inferred >= 0) reject(compiler, "only one dimension may be -1");
        inferred = axis;
        dims[axis] = 1;
    }
    anl_shape shape = checked_shape(compiler, (Integers){given.count, dims});
    if (inferred >= 0) {
        // Empty axes cancel out.
        int64_t total = 1, rest = 1;
        bool cancel = shape_count(&shape) == 0;
        for (int axis = 0; axis < x->shape.rank; axis++) total *= larger(x->shape.dims[axis], cancel);
        for (int axis = 0; axis < shape.rank; axis++) rest *= larger(shape.dims[axis], 1);
        shape.dims[inferred] = total / rest;
    }
    call->outputs[0] = emit_reshape(compiler, x, shape);
}

void lower_flatten(const Call *call) {
    const Tensor *x = call->inputs[0];
    int rank = x->shape.rank;
    int axis =
        clamped_axis(checked_range(call->compiler, "axis", attribute_integer(call, "axis", 1), -rank, rank), rank);
    anl_shape shape = SHAPE(count_between(&x->shape, 0, axis), count_between(&x->shape, axis, rank));
    call->outputs[0] = emit_reshape(call->compiler, x, shape);
}

void lower_squeeze(const Call *call) {
    const Tensor *x = call->inputs[0];
    Axes axes = checked_axes(call->compiler, input_or_attribute_integers(call, 1, "axes"), x->shape.rank);
    for (int axis = 0; axis < x->shape.rank; axis++) {
        if (axes.count == 0 && x->shape.dims[axis] == 1) axes.mask |= 1u << axis;
        if (axes.mask >> axis & 1 && x->shape.dims[axis] != 1)
            reject(call->compiler, "axis %d of %s does not have size 1", axis, shape_text(&x->shape).text);
    }
    call->outputs[0] = drop_axes(call->compiler, x, axes.mask);
}

void lower_unsqueeze(const Call *call) {
    const Tensor *x = call->inputs[0];
    if (!optional_input(call, 1)) require_attribute(call, "axes");
    Integers listed = input_or_attribute_integers(call, 1, "axes");
    anl_shape shape = {x->shape.rank + listed.count};
    if (shape.rank > ANL_MAX_RANK) refuse(call->compiler, "rank %d is over the limit of %d", shape.rank, ANL_MAX_RANK);
    unsigned inserted = checked_axes(call->compiler, listed, shape.rank).mask;
    for (int axis = 0, next = 0; axis < shape.rank; axis++)
        shape.dims[axis] = inserted >> axis & 1 ? 1 : x->shape.dims[next++];
    call->outputs[0] = emit_reshape(call->compiler, x, shape);
}

// For TensorFlow, the order may be a second input.
void lower_transpose(const Call *call) {
    const Tensor *x = call->inputs[0];
    int rank = x->shape.rank;
    Axes order = checked_axes(call->compiler, input_or_attribute_integers(call, 1, "perm"), rank);
    if (order.count > 0)
        require_count(call->compiler, "entries of perm", order.count, rank);
    else
        for (int axis = 0; axis < rank; axis++) order.items[axis] = rank - 1 - axis;
    call->outputs[0] = emit_transpose(call->compiler, x, order.items);
}

void lower_expand(const Call *call) {
    Compiler *compiler = call->compiler;
    anl_shape shape = checked_shape(compiler, input_integers(call, 1));
    call->outputs[0] =
        emit_broadcast(compiler, call->inputs[0], broadcast_shapes(compiler, &call->inputs[0]->shape, &shape));
}

void lower_tile(const Call *call) {
    Integers repeats = input_integers(call, 1);
    require_count(call->compiler, "repeats", repeats.count, call->inputs[0]->shape.rank);
    call->outputs[0] = repeat(call->compiler, call->inputs[0], repeats.items, REPEAT_WHOLE);
}

void lower_depth_to_space(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = input_of_rank(call, 0, 4, 4);
    int64_t block = attribute_size(call, "blocksize", 0);
    int64_t channels = split_axis(compiler, x, 1, block * block)->shape.dims[2];
    bool blocks_first = attribute_choice(call, "mode", "DCR|CRD") == 0;
    x = replace_axes(compiler, x, 1, 2, blocks_first ? SHAPE(block, block, channels) : SHAPE(channels, block, block));
    x = emit_transpose(compiler, x, blocks_first ? (int[]){0, 3, 4, 1, 5, 2} : (int[]){0, 1, 4, 2, 5, 3});
    const int64_t *dims = x->shape.dims;
    call->outputs[0] = emit_reshape(compiler, x, SHAPE(dims[0], channels, dims[2] * block, dims[4] * block));
}

void lower_space_to_depth(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = input_of_rank(call, 0, 4, 4);
    int64_t block = attribute_size(call, "blocksize", 0);
    if (x->shape.dims[2] % block != 0 || x->shape.dims[3] % block != 0)
        reject(compiler, "blocksize must divide the height and width of %s", shape_text(&x->shape).text);
    x = replace_axes(compiler, x, 2, 4, SHAPE(x->shape.dims[2] / block, block, x->shape.dims[3] / block, block));
    call->outputs[0] = merge_axes(compiler, emit_transpose(compiler, x, (int[]){0, 3, 5, 1, 2, 4}), 1, 4);
}
