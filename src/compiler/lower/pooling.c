// Pools over any number of spatial axes, and unpooling.
#include "compiler/lower/sliding.h"

#include <math.h>

static const Tensor *pool_plane(Compiler *compiler, Combine combine, const Tensor *x, SlidingAxis rows,
                                SlidingAxis columns) {
    return emit_pool(compiler, combine, x, sliding_window(compiler, &rows, &columns), rows.output, columns.output);
}

// Sums and maxima are separable: the last two axes go at once, and any others one by one.
static const Tensor *pool_sliding(Compiler *compiler, Combine combine, const Tensor *x, const Sliding *sliding) {
    const SlidingAxis *axes = sliding->axes;
    if (sliding->rank == 1)
        return take(compiler,
                    pool_plane(compiler, combine, insert_axis(compiler, x, 2), sliding_still_axis(1), axes[0]), 2, 0);
    int plane = sliding->rank - 2;
    anl_shape shape = join_shapes(compiler, dims_between(&x->shape, 0, 2), sliding_output_shape(compiler, sliding));
    const Tensor *pooled =
        pool_plane(compiler, combine, merge_axes(compiler, x, 1, 2 + plane), axes[plane], axes[plane + 1]);
    for (int i = plane - 1; i >= 0; i--) {
        int64_t inner = shape_count(&pooled->shape) == 0 ? 0 : count_between(&shape, 3 + i, shape.rank);
        pooled = emit_reshape(compiler, pooled,
                              SHAPE(shape.dims[0], count_between(&x->shape, 1, 2 + i), axes[i].input, inner));
        pooled = pool_plane(compiler, combine, pooled, axes[i], sliding_still_axis(inner));
    }
    return emit_reshape(compiler, pooled, shape);
}

static Sliding pool_attributes(const Call *call) {
    Sliding sliding =
        sliding_over(call, spatial_shape(input_of_rank(call, 0, 3, ANL_MAX_RANK)), attribute_kernel(call));
    // So that no count of the result's axes can overflow.
    anl_shape shape = join_shapes(call->compiler, dims_between(&call->inputs[0]->shape, 0, 2),
                                  sliding_output_shape(call->compiler, &sliding));
    checked_shape(call->compiler, (Integers){shape.rank, shape.dims});
    return sliding;
}

// Where each plane of [N, C, ...] starts in the flattened tensor, as [N, C, 1].
static const Tensor *plane_starts(Compiler *compiler, const Tensor *x, int64_t plane_size) {
    const Tensor *planes = scale_by(compiler, emit_iota(compiler, count_between(&x->shape, 0, 2)), (double)plane_size);
    return emit_reshape(compiler, planes, SHAPE(x->shape.dims[0], x->shape.dims[1], 1));
}

// From row-major places in a block to column-major ones.
static const Tensor *column_major(Compiler *compiler, const Tensor *places, const anl_shape *block) {
    const Tensor *result = NULL;
    for (int axis = 0; axis < block->rank; axis++) {
        const Tensor *index = index_along(compiler, places, block, axis);
        result = add_optional(compiler, scale_by(compiler, index, (double)count_between(block, 0, axis)), result);
    }
    return result;
}

static const Tensor *places_of_maxima(const Call *call, const Tensor *x, const Sliding *sliding) {
    Compiler *compiler = call->compiler;
    anl_shape plane = spatial_shape(x);
    Taps taps = sliding_taps(compiler, sliding);
    const Tensor *windows = gather_slices(compiler, merge_axes(compiler, x, 2, x->shape.rank), taps.places, 2);
    windows = transpose_matrices(compiler, keep_where(compiler, taps.inside, windows, -INFINITY));
    const Tensor *best = emit_reduce(compiler, COMBINE_MAX_POSITION, windows);
    const Tensor *places = emit_gather(compiler, transpose_matrices(compiler, taps.places), best);
    if (attribute_flag(call, "storage_order", false)) places = column_major(compiler, places, &plane);
    return add(compiler, places, plane_starts(compiler, x, shape_count(&plane)));
}

void lower_max_pool(const Call *call) {
    Compiler *compiler = call->compiler;
    Sliding sliding = pool_attributes(call);
    const Tensor *x = call->inputs[0];
    if (anl_dtype_size(x->dtype) == 1) x = as_float(compiler, x);
    call->outputs[0] = emit_convert(compiler, pool_sliding(compiler, COMBINE_MAX, x, &sliding), call->inputs[0]->dtype);
    if (wants_output(call, 1))
        call->outputs[1] = emit_reshape(compiler, places_of_maxima(call, x, &sliding), call->outputs[0]->shape);
}

// For each output along the axis, 1 / the number of taps that count. One number if they are all the same.
static Reals tap_shares(Compiler *compiler, const SlidingAxis *axis, bool padding_counts) {
    int64_t begin = padding_counts ? -axis->before : 0, end = axis->input + (padding_counts ? axis->after : 0);
    double *shares = host_table(compiler, axis->output + 1, sizeof *shares);
    bool uniform = true;
    for (int64_t i = 0; i < axis->output; i++) {
        int64_t start = i * axis->stride - axis->before;
        int64_t first = divide_up(larger(begin - start, 0), axis->dilation);
        int64_t past = smaller(divide_up(larger(end - start, 0), axis->dilation), axis->size);
        shares[i] = 1.0 / (double)larger(past - first, 1);
        uniform = uniform && shares[i] == shares[0];
    }
    return (Reals){uniform ? 1 : (int)axis->output, shares};
}

void lower_average_pool(const Call *call) {
    Compiler *compiler = call->compiler;
    Sliding sliding = pool_attributes(call);
    const Tensor *sums = pool_sliding(compiler, COMBINE_SUM, call->inputs[0], &sliding), *table = NULL;
    double factor = 1;
    for (int i = 0; i < sliding.rank; i++) {
        Reals shares = tap_shares(compiler, &sliding.axes[i], attribute_flag(call, "count_include_pad", false));
        if (shares.count == 1) {
            factor *= shares.items[0];
            continue;
        }
        const Tensor *line = real_table(compiler, sums->dtype, SHAPE(shares.count), shares.items);
        line = align_to_axis(compiler, line, i, sliding.rank);
        table = table ? multiply(compiler, table, line) : line;
    }
    call->outputs[0] =
        table ? multiply(compiler, sums, scale_by(compiler, table, factor)) : scale_by(compiler, sums, factor);
}

void lower_lp_pool(const Call *call) {
    Compiler *compiler = call->compiler;
    Sliding sliding = pool_attributes(call);
    const Tensor *x = call->inputs[0];
    require_float(compiler, x);
    double order = (double)attribute_size(call, "p", 2);
    const Tensor *terms = power(compiler, emit_unary(compiler, OP_ABS, x), order);
    call->outputs[0] = power(compiler, pool_sliding(compiler, COMBINE_SUM, terms, &sliding), 1 / order);
}

void lower_global_pool(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = input_of_rank(call, 0, 2, ANL_MAX_RANK);
    require_float(compiler, x);
    unsigned mask = axes_between(2, x->shape.rank);
    switch (operator_of(call)) {
    case OPERATOR_GlobalAveragePool: call->outputs[0] = mean_over(compiler, x, mask); break;
    case OPERATOR_GlobalMaxPool: call->outputs[0] = reduce_over(compiler, COMBINE_MAX, x, mask); break;
    default: call->outputs[0] = norm_over(compiler, x, mask, (double)attribute_size(call, "p", 2));
    }
}

// The indices are places in the shape that the attributes imply. A larger `output_shape` adds zeros at the ends.
void lower_max_unpool(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = input_of_rank(call, 0, 3, ANL_MAX_RANK), *places = optional_input_of_shape(call, 1, x->shape);
    require_integer(compiler, places);
    Sliding sliding = sliding_attributes(call, spatial_shape(x), attribute_kernel(call));
    for (SlidingAxis *axis = sliding.axes; axis < sliding.axes + sliding.rank; axis++)
        axis->output = (axis->input - 1) * axis->stride + axis->size - axis->before - axis->after;
    anl_shape implied = join_shapes(compiler, dims_between(&x->shape, 0, 2), sliding_output_shape(compiler, &sliding));
    const Tensor *zeros = flatten(compiler, filled(compiler, x->dtype, implied, 0));
    const Tensor *result =
        emit_scatter(compiler, COMBINE_REPLACE, zeros, flatten(compiler, places), flatten(compiler, x));

    anl_shape wanted = optional_input(call, 2) ? checked_shape(compiler, input_integers(call, 2)) : implied;
    require_count(compiler, "entries of output_shape", wanted.rank, implied.rank);
    Margins margins = {0};
    for (int axis = 0; axis < wanted.rank; axis++) margins.after[axis] = wanted.dims[axis] - implied.dims[axis];
    call->outputs[0] = pad(compiler, emit_reshape(compiler, result, implied), margins, number_like(compiler, x, 0));
}
