// Operators that read and write elements by index.
#include "compiler/lower/arrange.h"

void lower_gather(const Call *call) {
    int axis = attribute_axis(call, "axis", 0, call->inputs[0]->shape.rank);
    call->outputs[0] = gather_slices(call->compiler, call->inputs[0], call->inputs[1], axis);
}

// The corner of the data that the indices cover on the other axes.
static const Tensor *covered_corner(Compiler *compiler, const Tensor *data, const Tensor *indices, int axis) {
    require_count(compiler, "axes of the indices", indices->shape.rank, data->shape.rank);
    for (int other = 0; other < data->shape.rank; other++) {
        if (other == axis) continue;
        int64_t size = checked_range(compiler, "a dimension of the indices", indices->shape.dims[other], 0,
                                     data->shape.dims[other]);
        data = emit_slice(compiler, data, other, 0, size, 1);
    }
    return data;
}

void lower_gather_elements(const Call *call) {
    const Tensor *data = call->inputs[0], *indices = call->inputs[1];
    int axis = attribute_axis(call, "axis", 0, data->shape.rank);
    call->outputs[0] =
        gather_elements(call->compiler, covered_corner(call->compiler, data, indices, axis), indices, axis);
}

// Turns tuples of indices, along the last axis, into positions in a row-major block. A tuple with any index out of
// range gives a position that is out of range too.
static const Tensor *flat_positions(Compiler *compiler, const Tensor *tuples, anl_shape block) {
    require_integer(compiler, tuples);
    if (block.rank == 1) return take(compiler, tuples, -1, 0);
    const Tensor *position = NULL, *valid = NULL;
    for (int axis = 0; axis < block.rank; axis++) {
        double size = (double)block.dims[axis];
        const Tensor *index = emit_convert(compiler, take(compiler, tuples, -1, axis), ANL_INT64);
        index = emit_select(compiler, is_negative(compiler, index), plus(compiler, index, size), index);
        const Tensor *inside = is_within(compiler, index, 0, size - 1);
        valid = valid ? both(compiler, valid, inside) : inside;
        position = position ? add(compiler, scale_by(compiler, position, size), index) : index;
    }
    return keep_where(compiler, valid, position, (double)shape_count(&block));
}

void lower_gather_nd(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *data = call->inputs[0], *tuples = input_of_rank(call, 1, 1, ANL_MAX_RANK);
    int rank = data->shape.rank, listing = tuples->shape.rank - 1;
    int batch = (int)checked_range(compiler, "batch_dims", attribute_integer(call, "batch_dims", 0), 0, listing);
    int end = batch + (int)checked_range(compiler, "the length of an index tuple", last_size(tuples), 1, rank - batch);

    const Tensor *positions = flat_positions(compiler, tuples, dims_between(&data->shape, batch, end));
    data = merge_axes(compiler, data, batch, end);
    positions = align_to_axis(compiler, merge_axes(compiler, positions, batch, listing), 0, data->shape.rank);
    const Tensor *slices = gather_elements(compiler, data, positions, batch);
    call->outputs[0] = replace_axes(compiler, slices, batch, batch + 1, dims_between(&tuples->shape, batch, listing));
}

static Combine scatter_combine(const Call *call) {
    static const Combine combines[] = {COMBINE_REPLACE, COMBINE_SUM, COMBINE_PRODUCT, COMBINE_MAX, COMBINE_MIN};
    return combines[attribute_choice(call, "reduction", "none|add|mul|max|min")];
}

// The indices have the rank of the updates, and broadcast to them.
static const Tensor *scatter_along(Compiler *compiler, Combine combine, const Tensor *data, const Tensor *indices,
                                   const Tensor *updates, int axis) {
    require_integer(compiler, indices);
    const Tensor *rows =
        emit_scatter(compiler, combine, emit_move_axis(compiler, data, axis, -1),
                     emit_move_axis(compiler, indices, axis, -1), emit_move_axis(compiler, updates, axis, -1));
    return emit_move_axis(compiler, rows, -1, axis);
}

// The whole, with its first elements on every axis taken from the corner.
static const Tensor *with_corner(Compiler *compiler, const Tensor *whole, const Tensor *corner) {
    if (shape_equal(&whole->shape, &corner->shape)) return corner;
    anl_shape shape = whole->shape;
    Part parts[1 + ANL_MAX_RANK] = {{corner}};
    int count = 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t size = corner->shape.dims[axis];
        if (size == shape.dims[axis]) continue;
        parts[count].tensor = emit_slice(compiler, whole, axis, size, shape.dims[axis] - size, 1);
        parts[count++].start[axis] = size;
        whole = emit_slice(compiler, whole, axis, 0, size, 1);
    }
    return emit_assemble(compiler, whole->dtype, shape, parts, count);
}

void lower_scatter_elements(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *data = call->inputs[0], *indices = call->inputs[1];
    const Tensor *updates = optional_input_of_shape(call, 2, indices->shape);
    int axis = attribute_axis(call, "axis", 0, data->shape.rank);
    const Tensor *corner = covered_corner(compiler, data, indices, axis);
    call->outputs[0] =
        with_corner(compiler, data, scatter_along(compiler, scatter_combine(call), corner, indices, updates, axis));
}

void lower_scatter_nd(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *data = call->inputs[0], *tuples = input_of_rank(call, 1, 1, ANL_MAX_RANK);
    int rank = data->shape.rank, listing = tuples->shape.rank - 1;
    int indexed = (int)checked_range(compiler, "the length of an index tuple", last_size(tuples), 1, rank);
    anl_shape expected =
        join_shapes(compiler, dims_between(&tuples->shape, 0, listing), dims_between(&data->shape, indexed, rank));
    const Tensor *updates = merge_axes(compiler, optional_input_of_shape(call, 2, expected), 0, listing);

    const Tensor *positions =
        flatten(compiler, flat_positions(compiler, tuples, dims_between(&data->shape, 0, indexed)));
    positions = emit_broadcast(compiler, align_to_axis(compiler, positions, 0, updates->shape.rank), updates->shape);
    const Tensor *result =
        scatter_along(compiler, scatter_combine(call), merge_axes(compiler, data, 0, indexed), positions, updates, 0);
    call->outputs[0] = emit_reshape(compiler, result, data->shape);
}

void lower_tensor_scatter(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *cache = call->inputs[0];
    int rank = cache->shape.rank, axis = attribute_axis(call, "axis", -2, rank);
    if (axis == 0) reject(compiler, "the axis cannot be that of the batch");
    const Tensor *updates = input_of_rank(call, 1, rank, rank);
    const Tensor *starts = optional_input_of_shape(call, 2, SHAPE(cache->shape.dims[0]));
    const Tensor *positions = coordinates(compiler, updates->shape.dims[axis], axis, rank);
    if (starts) positions = add(compiler, positions, align_to_axis(compiler, starts, 0, rank));
    if (attribute_choice(call, "mode", "linear|circular") == 1)
        positions = with_number(compiler, OP_REMAINDER, positions, (double)cache->shape.dims[axis]);
    positions = emit_broadcast(compiler, positions, updates->shape);
    call->outputs[0] = scatter_along(compiler, COMBINE_REPLACE, cache, positions, updates, axis);
}

void lower_reverse_sequence(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = input_of_rank(call, 0, 2, ANL_MAX_RANK);
    int time = attribute_axis(call, "time_axis", 0, 2), batch = attribute_axis(call, "batch_axis", 1, 2);
    if (time == batch) reject(compiler, "time_axis and batch_axis must differ");
    const Tensor *lengths = optional_input_of_shape(call, 1, SHAPE(x->shape.dims[batch]));
    call->outputs[0] = reverse_prefixes(compiler, x, align_to_axis(compiler, lengths, batch, x->shape.rank), time);
}
