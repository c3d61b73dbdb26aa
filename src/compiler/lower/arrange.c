// Rearrangements and reductions that many operators are made of.
#include "compiler/lower/arrange.h"

#include <inttypes.h>

int64_t count_between(const anl_shape *shape, int from, int to) {
    return count_over(shape, axes_between(from, to));
}

anl_shape dims_between(const anl_shape *shape, int from, int to) {
    anl_shape part = {to - from};
    for (int axis = from; axis < to; axis++) part.dims[axis - from] = shape->dims[axis];
    return part;
}

anl_shape join_shapes(Compiler *compiler, anl_shape first, anl_shape second) {
    if (first.rank + second.rank > ANL_MAX_RANK)
        refuse(compiler, "it needs rank %d, over the limit of %d", first.rank + second.rank, ANL_MAX_RANK);
    for (int axis = 0; axis < second.rank; axis++) first.dims[first.rank++] = second.dims[axis];
    return first;
}

const Tensor *replace_axes(Compiler *compiler, const Tensor *x, int from, int to, anl_shape dims) {
    anl_shape front = join_shapes(compiler, dims_between(&x->shape, 0, from), dims);
    return emit_reshape(compiler, x, join_shapes(compiler, front, dims_between(&x->shape, to, x->shape.rank)));
}

const Tensor *merge_axes(Compiler *compiler, const Tensor *x, int from, int to) {
    return replace_axes(compiler, x, from, to, SHAPE(count_between(&x->shape, from, to)));
}

const Tensor *flatten(Compiler *compiler, const Tensor *x) {
    return merge_axes(compiler, x, 0, x->shape.rank);
}

const Tensor *as_scalar(Compiler *compiler, const Tensor *x) {
    return emit_reshape(compiler, x, (anl_shape){0});
}

const Tensor *split_axis(Compiler *compiler, const Tensor *x, int axis, int64_t outer) {
    axis = checked_axis(compiler, axis, x->shape.rank);
    int64_t size = x->shape.dims[axis];
    if (outer < 1 || size % outer != 0)
        reject(compiler, "a size of %" PRId64 " does not divide into %" PRId64 " parts", size, outer);
    return replace_axes(compiler, x, axis, axis + 1, SHAPE(outer, size / outer));
}

const Tensor *insert_axis(Compiler *compiler, const Tensor *x, int axis) {
    axis = checked_axis(compiler, axis, x->shape.rank + 1);
    return merge_axes(compiler, x, axis, axis);
}

const Tensor *align_to_axis(Compiler *compiler, const Tensor *x, int axis, int rank) {
    anl_shape shape = x->shape;
    while (shape.rank < rank - axis) shape = join_shapes(compiler, shape, SHAPE(1));
    return emit_reshape(compiler, x, shape);
}

const Tensor *take(Compiler *compiler, const Tensor *x, int axis, int64_t index) {
    axis = checked_axis(compiler, axis, x->shape.rank);
    return drop_axes(compiler, emit_slice(compiler, x, axis, index, 1, 1), 1u << axis);
}

const Tensor *reverse(Compiler *compiler, const Tensor *x, int axis) {
    int64_t size = x->shape.dims[checked_axis(compiler, axis, x->shape.rank)];
    return size > 1 ? emit_slice(compiler, x, axis, size - 1, size, -1) : x;
}

const Tensor *transpose_matrices(Compiler *compiler, const Tensor *x) {
    return emit_move_axis(compiler, x, -1, -2);
}

const Tensor *coordinates(Compiler *compiler, int64_t count, int axis, int rank) {
    return align_to_axis(compiler, emit_iota(compiler, count), axis, rank);
}

const Tensor *index_along(Compiler *compiler, const Tensor *positions, const anl_shape *shape, int axis) {
    const Tensor *rows = over(compiler, positions, (double)count_between(shape, axis + 1, shape->rank));
    return with_number(compiler, OP_REMAINDER, rows, (double)shape->dims[axis]);
}

const Tensor *concatenate_pair(Compiler *compiler, const Tensor *first, const Tensor *second, int axis) {
    return emit_concatenate(compiler, (const Tensor *[]){first, second}, 2, axis);
}

const Tensor *stack(Compiler *compiler, const Tensor *const *tensors, int count, int axis) {
    const Tensor **layers = scratch(compiler, count, sizeof(const Tensor *));
    for (int i = 0; i < count; i++) layers[i] = insert_axis(compiler, tensors[i], axis);
    return emit_concatenate(compiler, layers, count, axis);
}

const Tensor *repeat(Compiler *compiler, const Tensor *x, const int64_t *factors, Repetition repetition) {
    // A repeated axis takes one more in the view, so a high rank may need several rounds.
    for (int first = 0; first < x->shape.rank;) {
        anl_shape narrow = x->shape, wide = x->shape, result = x->shape;
        int axis = first;
        for (; axis < x->shape.rank && (wide.rank < ANL_MAX_RANK || axis == first); axis++) {
            if (factors[axis] == 1) continue;
            result.dims[axis] = checked_product(compiler, result.dims[axis], factors[axis]);
            int place = axis + wide.rank - result.rank + (repetition == REPEAT_EACH);
            anl_shape rest = dims_between(&wide, place, wide.rank);
            narrow = join_shapes(compiler, join_shapes(compiler, dims_between(&narrow, 0, place), SHAPE(1)), rest);
            wide =
                join_shapes(compiler, join_shapes(compiler, dims_between(&wide, 0, place), SHAPE(factors[axis])), rest);
        }
        x = emit_reshape(compiler, emit_broadcast(compiler, emit_reshape(compiler, x, narrow), wide), result);
        first = axis;
    }
    return x;
}

const Tensor *crop(Compiler *compiler, const Tensor *x, Margins *margins) {
    for (int axis = 0; axis < x->shape.rank; axis++) {
        int64_t size = x->shape.dims[axis], before = margins->before[axis], after = margins->after[axis];
        checked_range(compiler, "a pad", before, -ELEMENT_LIMIT, ELEMENT_LIMIT);
        checked_range(compiler, "a pad", after, -ELEMENT_LIMIT, ELEMENT_LIMIT);
        int64_t total = checked_range(compiler, "the padded size", before + size + after, 0, ELEMENT_LIMIT);
        int64_t start = smaller(larger(-before, 0), size), kept = larger(size + smaller(after, 0) - start, 0);
        if (kept < size) x = emit_slice(compiler, x, axis, kept > 0 ? start : 0, kept, 1);
        margins->before[axis] = smaller(larger(before, 0), total);
        margins->after[axis] = total - kept - margins->before[axis];
    }
    return x;
}

const Tensor *pad(Compiler *compiler, const Tensor *x, Margins margins, const Tensor *value) {
    x = crop(compiler, x, &margins);
    Part parts[1 + 2 * ANL_MAX_RANK] = {{x}};
    for (int axis = 0; axis < x->shape.rank; axis++) parts[0].start[axis] = margins.before[axis];

    // From the last axis outwards, two slabs flank the box that is covered so far.
    int count = 1;
    Part slab = parts[0];
    anl_shape box = x->shape;
    for (int axis = box.rank; axis-- > 0;) {
        int64_t end = margins.before[axis] + box.dims[axis];
        for (int side = 0; side < 2; side++) {
            slab.start[axis] = side == 0 ? 0 : end;
            box.dims[axis] = side == 0 ? margins.before[axis] : margins.after[axis];
            if (box.dims[axis] == 0) continue;
            slab.tensor = emit_broadcast(compiler, value, box);
            parts[count++] = slab;
        }
        slab.start[axis] = 0;
        box.dims[axis] = end + margins.after[axis];
    }
    return count == 1 ? x : emit_assemble(compiler, x->dtype, box, parts, count);
}

const Tensor *pad_axis(Compiler *compiler, const Tensor *x, int axis, int64_t before, int64_t after, double value) {
    Margins margins = {0};
    axis = checked_axis(compiler, axis, x->shape.rank);
    margins.before[axis] = before;
    margins.after[axis] = after;
    return pad(compiler, x, margins, number_like(compiler, x, value));
}

// The slices as a view, or NULL if the indices are not evenly spaced.
static const Tensor *view_slices(Compiler *compiler, const Tensor *data, Integers indices, int axis) {
    int64_t size = data->shape.dims[axis], first = 0, step = 1;
    bool even = true;
    for (int i = 0; i < indices.count; i++) {
        int64_t index = checked_range(compiler, "an index", indices.items[i], -size, size - 1);
        if (index < 0) index += size;
        if (i == 0) first = index;
        if (i == 1) step = index - first;
        even = even && index == first + i * step;
    }
    if (!even) return NULL;
    if (step != 0) return emit_slice(compiler, data, axis, first, indices.count, step);
    anl_shape shape = data->shape;
    shape.dims[axis] = indices.count;
    return emit_broadcast(compiler, emit_slice(compiler, data, axis, first, 1, 1), shape);
}

const Tensor *gather_slices(Compiler *compiler, const Tensor *data, const Tensor *indices, int axis) {
    enum { VIEW_SEARCH_LIMIT = 1 << 20 };
    require_integer(compiler, indices);
    axis = checked_axis(compiler, axis, data->shape.rank);
    int64_t count = shape_count(&indices->shape);
    const Tensor *slices = NULL;
    if (count <= VIEW_SEARCH_LIMIT && tensor_is_constant(compiler, indices))
        slices = view_slices(compiler, data, (Integers){(int)count, known_integers(compiler, indices)}, axis);
    if (!slices) {
        const Tensor *list = align_to_axis(compiler, flatten(compiler, indices), axis, data->shape.rank);
        slices = gather_elements(compiler, data, list, axis);
    }
    return replace_axes(compiler, slices, axis, axis + 1, indices->shape);
}

const Tensor *gather_elements(Compiler *compiler, const Tensor *data, const Tensor *indices, int axis) {
    require_integer(compiler, indices);
    axis = checked_axis(compiler, axis, data->shape.rank);
    const Tensor *rows = insert_axis(compiler, emit_move_axis(compiler, data, axis, -1), axis);
    return emit_gather(compiler, rows, indices);
}

const Tensor *reverse_prefixes(Compiler *compiler, const Tensor *x, const Tensor *lengths, int axis) {
    const Tensor *own = coordinates(compiler, x->shape.dims[axis], axis, x->shape.rank);
    const Tensor *mirrored = subtract(compiler, plus(compiler, emit_convert(compiler, lengths, ANL_INT64), -1), own);
    return gather_elements(compiler, x, emit_select(compiler, is_negative(compiler, mirrored), own, mirrored), axis);
}

int64_t count_over(const anl_shape *shape, unsigned mask) {
    int64_t count = 1;
    for (int axis = 0; axis < shape->rank; axis++)
        if (mask >> axis & 1) count *= shape->dims[axis];
    return count;
}

const Tensor *reduce_over(Compiler *compiler, Combine combine, const Tensor *x, unsigned mask) {
    const int64_t *dims = x->shape.dims, count = count_over(&x->shape, mask);
    bool gives_position = combine == COMBINE_MIN_POSITION || combine == COMBINE_MAX_POSITION;
    if (count == 1 && !gives_position) return x;

    // A pool keeps the layout of a convolutional network.
    bool over_pixels = x->shape.rank == 4 && mask == axes_between(2, 4) && count > 0 && count <= INT32_MAX;
    if (over_pixels && dtype_is_float(x->dtype) && (combine == COMBINE_SUM || combine == COMBINE_MAX)) {
        Window window = {.size = {(int32_t)dims[2], (int32_t)dims[3]}, .stride = {1, 1}, .dilation = {1, 1}};
        return emit_pool(compiler, combine, x, window, 1, 1);
    }

    int order[ANL_MAX_RANK], kept = x->shape.rank - __builtin_popcount(mask), front = 0, back = kept;
    anl_shape result = x->shape;
    for (int axis = 0; axis < x->shape.rank; axis++) {
        order[mask >> axis & 1 ? back++ : front++] = axis;
        if (mask >> axis & 1) result.dims[axis] = 1;
    }
    const Tensor *rows = merge_axes(compiler, emit_transpose(compiler, x, order), kept, x->shape.rank);
    return emit_reshape(compiler, emit_reduce(compiler, combine, rows), result);
}

const Tensor *mean_over(Compiler *compiler, const Tensor *x, unsigned mask) {
    const Tensor *terms = dtype_is_float(x->dtype) || x->dtype == ANL_UINT64 ? x : emit_convert(compiler, x, ANL_INT64);
    const Tensor *sum = reduce_over(compiler, COMBINE_SUM, terms, mask);
    return emit_convert(compiler, over(compiler, sum, (double)count_over(&x->shape, mask)), x->dtype);
}

const Tensor *norm_over(Compiler *compiler, const Tensor *x, unsigned mask, double order) {
    const Tensor *terms = as_float(compiler, x);
    terms = power(compiler, order == 2 ? terms : emit_unary(compiler, OP_ABS, terms), order);
    const Tensor *sum = reduce_over(compiler, COMBINE_SUM, terms, mask);
    return emit_convert(compiler, power(compiler, sum, 1 / order), x->dtype);
}

const Tensor *drop_axes(Compiler *compiler, const Tensor *x, unsigned mask) {
    anl_shape shape = {0};
    for (int axis = 0; axis < x->shape.rank; axis++)
        if (!(mask >> axis & 1)) shape.dims[shape.rank++] = x->shape.dims[axis];
    return emit_reshape(compiler, x, shape);
}

const Tensor *normalize_axis(Compiler *compiler, Normalization normalization, double epsilon, const Tensor *x,
                             int axis) {
    const Tensor *rows = emit_normalize(compiler, normalization, (float)epsilon, emit_move_axis(compiler, x, axis, -1));
    return emit_move_axis(compiler, rows, -1, axis);
}

static const Tensor *multiply_matrices(Compiler *compiler, const Tensor *a, const Tensor *b) {
    if (b->shape.rank > 2) return emit_matmul(compiler, a, b);
    int leading = a->shape.rank - 1;
    const Tensor *product = emit_matmul(compiler, merge_axes(compiler, a, 0, leading), b);
    return replace_axes(compiler, product, 0, 1, dims_between(&a->shape, 0, leading));
}

const Tensor *matrix_product(Compiler *compiler, const Tensor *a, const Tensor *b) {
    if (a->shape.rank == 0 || b->shape.rank == 0) reject(compiler, "a scalar cannot be a factor of a matrix product");
    bool row = a->shape.rank == 1, column = b->shape.rank == 1;
    const Tensor *product =
        multiply_matrices(compiler, row ? insert_axis(compiler, a, 0) : a, column ? insert_axis(compiler, b, 1) : b);
    if (row) product = take(compiler, product, -2, 0);
    return column ? take(compiler, product, -1, 0) : product;
}
