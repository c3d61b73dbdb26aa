// The primitives other than map: their checks, their types and their empty cases.
#include "compiler/compiler.h"

#include <inttypes.h>
#include <math.h>

// Window arithmetic stays within 32 bits.
enum { WINDOW_REACH_LIMIT = 1 << 30 };

static Step step_reading(Primitive primitive, const Tensor *const *inputs, int count) {
    Step step = {.primitive = primitive, .input_count = count};
    for (int i = 0; i < count; i++) step.inputs[i] = tensor_view(inputs[i]);
    return step;
}

static const Tensor *emit_result(Compiler *compiler, Step *step, anl_dtype dtype, anl_shape shape) {
    require_shape(compiler, &shape);
    if (shape_count(&shape) == 0) return emit_empty(compiler, dtype, shape);
    step->output = view_dense(0, &shape);
    emit_steps(compiler, dtype, &shape, step, 1);
    return tensor_from_view(compiler, dtype, &step->output);
}

static const Tensor *emit_filled(Compiler *compiler, anl_dtype dtype, double value, anl_shape shape) {
    return emit_broadcast(compiler, emit_real(compiler, dtype, value), shape);
}

static bool is_empty(const Tensor *tensor) {
    return shape_count(&tensor->shape) == 0;
}

static void require_rank(Compiler *compiler, const Tensor *tensor, int lowest, int highest) {
    if (tensor->shape.rank < lowest || tensor->shape.rank > highest)
        reject(compiler, "a tensor of shape %s has the wrong rank", shape_text(&tensor->shape).text);
}

static void require_float(Compiler *compiler, const Tensor *tensor) {
    if (!dtype_is_float(tensor->dtype)) reject(compiler, "it is not defined for %s", anl_dtype_name(tensor->dtype));
}

static int64_t row_length(const Tensor *tensor) {
    return tensor->shape.dims[tensor->shape.rank - 1];
}

static anl_shape leading_shape(const Tensor *tensor, int dropped) {
    anl_shape shape = tensor->shape;
    shape.rank -= dropped;
    return shape;
}

static anl_shape with_axis(Compiler *compiler, anl_shape shape, int64_t size) {
    if (shape.rank == ANL_MAX_RANK) refuse(compiler, "a tensor would have over %d dimensions", ANL_MAX_RANK);
    shape.dims[shape.rank++] = size;
    return shape;
}

// Flipping the top bit gives unsigned 64-bit integers the order of signed ones, and undoes itself.
static const Tensor *flip_if_ordered(Compiler *compiler, const Tensor *wide, anl_dtype dtype, Combine combine) {
    if (dtype != ANL_UINT64 || combine == COMBINE_SUM || combine == COMBINE_PRODUCT) return wide;
    return emit_binary(compiler, OP_XOR, wide, emit_integer(compiler, ANL_INT64, INT64_MIN));
}

static const Tensor *widen(Compiler *compiler, const Tensor *x, Combine combine) {
    if (dtype_is_float(x->dtype)) return x;
    return flip_if_ordered(compiler, emit_convert(compiler, x, ANL_INT64), x->dtype, combine);
}

static const Tensor *narrow(Compiler *compiler, const Tensor *wide, anl_dtype dtype, Combine combine) {
    return emit_convert(compiler, flip_if_ordered(compiler, wide, dtype, combine), dtype);
}

static const Tensor *emit_identity_of(Compiler *compiler, Combine combine, anl_dtype dtype) {
    if (combine == COMBINE_SUM || combine == COMBINE_PRODUCT)
        return emit_integer(compiler, dtype, combine == COMBINE_PRODUCT);
    if (combine != COMBINE_MIN && combine != COMBINE_MAX) reject(compiler, "an empty axis has no extreme element");
    if (dtype_is_float(dtype)) return emit_real(compiler, dtype, combine == COMBINE_MIN ? INFINITY : -INFINITY);
    uint64_t lowest = dtype_is_signed(dtype) ? (uint64_t)1 << (8 * anl_dtype_size(dtype) - 1) : 0;
    return emit_integer(compiler, dtype, (int64_t)(combine == COMBINE_MIN ? ~lowest : lowest));
}

const Tensor *emit_reduce(Compiler *compiler, Combine combine, const Tensor *x) {
    require_rank(compiler, x, 1, ANL_MAX_RANK);
    anl_shape shape = leading_shape(x, 1);
    if (row_length(x) == 0) return emit_broadcast(compiler, emit_identity_of(compiler, combine, x->dtype), shape);
    const Tensor *wide = widen(compiler, x, combine);
    Step step = step_reading(PRIMITIVE_REDUCE, &wide, 1);
    step.parameters.combine = combine;
    if (combine == COMBINE_MIN_POSITION || combine == COMBINE_MAX_POSITION)
        return emit_result(compiler, &step, ANL_INT64, shape);
    return narrow(compiler, emit_result(compiler, &step, wide->dtype, shape), x->dtype, combine);
}

const Tensor *emit_scan(Compiler *compiler, Combine combine, const Tensor *x) {
    require_rank(compiler, x, 1, ANL_MAX_RANK);
    const Tensor *wide = widen(compiler, x, combine);
    Step step = step_reading(PRIMITIVE_SCAN, &wide, 1);
    step.parameters.combine = combine;
    return narrow(compiler, emit_result(compiler, &step, wide->dtype, x->shape), x->dtype, combine);
}

const Tensor *emit_normalize(Compiler *compiler, Normalization normalization, float epsilon, const Tensor *x) {
    require_rank(compiler, x, 1, ANL_MAX_RANK);
    require_float(compiler, x);
    Step step = step_reading(PRIMITIVE_NORMALIZE, &x, 1);
    step.parameters = (Parameters){.normalization = normalization, .epsilon = epsilon};
    return emit_result(compiler, &step, x->dtype, x->shape);
}

void require_window(Compiler *compiler, const Window *window, const anl_shape *output) {
    require_shape(compiler, output);
    for (int axis = 0; axis < 2; axis++) {
        int64_t size = window->size[axis], stride = window->stride[axis], dilation = window->dilation[axis];
        int64_t count = output->dims[2 + axis], pad = window->pad[axis];
        if (size < 1 || stride < 1 || dilation < 1)
            reject(compiler, "kernel sizes, strides and dilations must be positive");
        if (count > WINDOW_REACH_LIMIT ||
            (count - 1) * stride + (size - 1) * dilation + larger(pad, -pad) > WINDOW_REACH_LIMIT)
            refuse(compiler, "its window reaches over %d elements", WINDOW_REACH_LIMIT);
    }
}

static bool uses_half(const Compiler *compiler, anl_dtype dtype) {
    HalfPolicy policy = compiler->target->device->abilities.half ? compiler->target->half_policy : HALF_NOWHERE;
    if (policy == HALF_EVERYWHERE) return working_dtype(dtype) == ANL_FLOAT32;
    return policy == HALF_WHERE_DECLARED && dtype == ANL_FLOAT16;
}

const Tensor *emit_product(Compiler *compiler, Primitive primitive, const Parameters *parameters, const Tensor *a,
                           const Tensor *b, anl_shape shape) {
    if (is_empty(a) || is_empty(b)) return emit_filled(compiler, a->dtype, 0, shape);
    anl_dtype dtype = dtype_is_float(a->dtype) ? a->dtype : ANL_INT32;
    Step step = step_reading(primitive,
                             (const Tensor *[]){emit_convert(compiler, a, dtype), emit_convert(compiler, b, dtype)}, 2);
    step.parameters = *parameters;
    step.parameters.exact = compiler->arithmetic == ARITHMETIC_EXACT;
    step.half_arithmetic = compiler->arithmetic == ARITHMETIC_USUAL && uses_half(compiler, dtype);
    return emit_convert(compiler, emit_result(compiler, &step, dtype, shape), a->dtype);
}

const Tensor *emit_convolve(Compiler *compiler, const Tensor *x, const Tensor *weights, Window window, int64_t groups,
                            int64_t height, int64_t width) {
    require_rank(compiler, x, 4, 4);
    require_rank(compiler, weights, 4, 4);
    require_same_type(compiler, x, weights);
    if (x->dtype == ANL_INT64 || x->dtype == ANL_UINT64) refuse(compiler, "64-bit integers cannot be convolved");
    const int64_t *input = x->shape.dims, *kernel = weights->shape.dims;
    if (groups < 1 || groups > INT32_MAX || input[1] % groups || input[1] / groups != kernel[1] || kernel[0] % groups)
        reject(compiler, "weights %s in %" PRId64 " group(s) do not fit an input of %s",
               shape_text(&weights->shape).text, groups, shape_text(&x->shape).text);
    for (int axis = 0; axis < 2; axis++) window.size[axis] = (int32_t)smaller(kernel[2 + axis], INT32_MAX);
    anl_shape shape = SHAPE(input[0], kernel[0], height, width);
    require_window(compiler, &window, &shape);
    return emit_product(compiler, PRIMITIVE_CONVOLVE, &(Parameters){.window = window, .groups = (int32_t)groups}, x,
                        weights, shape);
}

static const Tensor *emit_wide_integer_matmul(Compiler *compiler, const Tensor *a, const Tensor *b) {
    const int64_t *left = a->shape.dims, *right = b->shape.dims;
    a = emit_reshape(compiler, a, SHAPE(left[0], left[1], left[2], 1, left[3]));
    b = emit_reshape(compiler, emit_move_axis(compiler, b, 2, 3), SHAPE(right[0], right[1], 1, right[3], right[2]));
    return emit_reduce(compiler, COMBINE_SUM, emit_binary(compiler, OP_MULTIPLY, a, b));
}

// Two batch axes that both sides can view without a copy, or else one that they are copied to.
// Two that are given stay apart, so that an operand such as a mask can broadcast along either.
static anl_shape choose_batch_axes(const Tensor *a, const Tensor *b) {
    View left = tensor_view(a), right = tensor_view(b);
    left.shape.rank = right.shape.rank = a->shape.rank - 2;
    if (left.shape.rank != 2) views_coalesce((View *[]){&left, &right}, 2);
    return left.shape.rank == 2 ? left.shape : SHAPE(1, shape_count(&left.shape));
}

const Tensor *emit_matmul(Compiler *compiler, const Tensor *a, const Tensor *b) {
    require_rank(compiler, a, 2, ANL_MAX_RANK);
    require_rank(compiler, b, 2, ANL_MAX_RANK);
    require_same_type(compiler, a, b);
    int64_t rows = a->shape.dims[a->shape.rank - 2], depth = row_length(a), columns = row_length(b);
    if (b->shape.dims[b->shape.rank - 2] != depth)
        reject(compiler, "cannot multiply matrices %s and %s", shape_text(&a->shape).text, shape_text(&b->shape).text);
    anl_shape left_batch = leading_shape(a, 2), right_batch = leading_shape(b, 2);
    anl_shape batch = broadcast_shapes(compiler, &left_batch, &right_batch), by_rows = with_axis(compiler, batch, rows);
    a = emit_broadcast(compiler, a, with_axis(compiler, by_rows, depth));
    b = emit_broadcast(compiler, b, with_axis(compiler, with_axis(compiler, batch, depth), columns));

    anl_shape pair = choose_batch_axes(a, b);
    a = emit_reshape(compiler, a, SHAPE(pair.dims[0], pair.dims[1], rows, depth));
    b = emit_reshape(compiler, b, SHAPE(pair.dims[0], pair.dims[1], depth, columns));
    const Tensor *product = a->dtype == ANL_INT64 || a->dtype == ANL_UINT64
                                ? emit_wide_integer_matmul(compiler, a, b)
                                : emit_product(compiler, PRIMITIVE_MATMUL, &(Parameters){0}, a, b,
                                               SHAPE(pair.dims[0], pair.dims[1], rows, columns));
    return emit_reshape(compiler, product, with_axis(compiler, by_rows, columns));
}

const Tensor *emit_pool(Compiler *compiler, Combine combine, const Tensor *x, Window window, int64_t height,
                        int64_t width) {
    require_rank(compiler, x, 4, 4);
    require_float(compiler, x);
    anl_shape shape = SHAPE(x->shape.dims[0], x->shape.dims[1], height, width);
    require_window(compiler, &window, &shape);
    if (is_empty(x)) return emit_broadcast(compiler, emit_identity_of(compiler, combine, x->dtype), shape);
    bool changes_nothing = shape_equal(&shape, &x->shape);
    for (int axis = 0; axis < 2; axis++)
        changes_nothing &= window.size[axis] == 1 && window.stride[axis] == 1 && window.pad[axis] == 0;
    if (changes_nothing) return x;
    Step step = step_reading(PRIMITIVE_POOL, &x, 1);
    step.parameters = (Parameters){.window = window, .combine = combine};
    return emit_result(compiler, &step, x->dtype, shape);
}

static void emit_resample_tables(Compiler *compiler, const ResampleAxis *axis, int64_t input_size, anl_dtype dtype,
                                 const Tensor *tables[2]) {
    anl_shape shape = SHAPE(axis->size, axis->taps);
    require_shape(compiler, &shape);
    if (axis->taps == 0) reject(compiler, "it resamples from nothing");
    void *weights = scratch(compiler, shape_count(&shape), anl_dtype_size(dtype));
    for (int64_t i = 0; i < shape_count(&shape); i++) {
        if (axis->indices[i] < 0 || axis->indices[i] >= input_size) reject(compiler, "it resamples outside its input");
        element_set_real(weights, dtype, i, axis->weights[i]);
    }
    tables[0] = emit_constant(compiler, ANL_INT32, shape, axis->indices);
    tables[1] = emit_constant(compiler, dtype, shape, weights);
}

const Tensor *emit_resample(Compiler *compiler, const Tensor *x, const ResampleAxis *rows,
                            const ResampleAxis *columns) {
    require_rank(compiler, x, 4, 4);
    require_float(compiler, x);
    const Tensor *inputs[5] = {x};
    emit_resample_tables(compiler, rows, x->shape.dims[2], working_dtype(x->dtype), &inputs[1]);
    emit_resample_tables(compiler, columns, x->shape.dims[3], working_dtype(x->dtype), &inputs[3]);
    Step step = step_reading(PRIMITIVE_RESAMPLE, inputs, 5);
    return emit_result(compiler, &step, x->dtype, SHAPE(x->shape.dims[0], x->shape.dims[1], rows->size, columns->size));
}

static const Tensor *emit_indices(Compiler *compiler, const Tensor *indices, anl_shape shape, int64_t extent) {
    if (dtype_is_float(indices->dtype)) reject(compiler, "its indices are %s", anl_dtype_name(indices->dtype));
    if (extent == 0 && shape_count(&shape) != 0) reject(compiler, "it indexes an empty axis");
    return emit_broadcast(compiler, emit_convert(compiler, indices, ANL_INT64), shape);
}

const Tensor *emit_gather(Compiler *compiler, const Tensor *data, const Tensor *indices) {
    require_rank(compiler, data, 1, ANL_MAX_RANK);
    anl_shape shape = leading_shape(data, 1);
    shape = broadcast_shapes(compiler, &shape, &indices->shape);
    indices = emit_indices(compiler, indices, shape, row_length(data));
    if (shape_count(&shape) == 0) return emit_empty(compiler, data->dtype, shape);
    // Broadcast with one element in the last axis first: the whole view may count more than any tensor could hold.
    const Tensor *rows =
        emit_broadcast(compiler, emit_slice(compiler, data, -1, 0, 1, 1), with_axis(compiler, shape, 1));
    Step step = step_reading(PRIMITIVE_GATHER, (const Tensor *[]){rows, indices}, 2);
    step.inputs[0].shape.dims[shape.rank] = row_length(data);
    step.inputs[0].strides[shape.rank] = data->strides[data->shape.rank - 1];
    return emit_result(compiler, &step, data->dtype, shape);
}

const Tensor *emit_scatter(Compiler *compiler, Combine combine, const Tensor *data, const Tensor *indices,
                           const Tensor *updates) {
    require_rank(compiler, data, 1, ANL_MAX_RANK);
    require_rank(compiler, updates, data->shape.rank, data->shape.rank);
    require_same_type(compiler, data, updates);
    updates = emit_broadcast(compiler, updates, with_axis(compiler, leading_shape(data, 1), row_length(updates)));
    indices = emit_indices(compiler, indices, updates->shape, row_length(data));
    if (is_empty(updates)) return data;
    bool replaces = combine == COMBINE_REPLACE;
    const Tensor *inputs[] = {replaces ? data : widen(compiler, data, combine), indices,
                              replaces ? updates : widen(compiler, updates, combine)};
    Step step = step_reading(PRIMITIVE_SCATTER, inputs, 3);
    step.parameters.combine = combine;
    const Tensor *result = emit_result(compiler, &step, inputs[0]->dtype, data->shape);
    return replaces ? result : narrow(compiler, result, data->dtype, combine);
}

const Tensor *emit_sort(Compiler *compiler, const Tensor *x, int64_t count, bool descending) {
    require_rank(compiler, x, 1, ANL_MAX_RANK);
    if (count < 0 || count > row_length(x))
        reject(compiler, "cannot take %" PRId64 " of %" PRId64 " elements", count, row_length(x));
    const Tensor *keys = widen(compiler, x, COMBINE_MAX);
    Step step = step_reading(PRIMITIVE_SORT, &keys, 1);
    step.parameters.descending = descending;
    return emit_result(compiler, &step, ANL_INT64, with_axis(compiler, leading_shape(x, 1), count));
}

const Tensor *emit_suppress(Compiler *compiler, const Tensor *boxes, const Tensor *candidates, float threshold,
                            int64_t limit) {
    require_rank(compiler, candidates, 1, ANL_MAX_RANK);
    if (limit <= 0) return emit_filled(compiler, ANL_BOOL, 0, candidates->shape);
    boxes =
        emit_broadcast(compiler, emit_convert(compiler, boxes, ANL_FLOAT32), with_axis(compiler, candidates->shape, 4));
    Step step =
        step_reading(PRIMITIVE_SUPPRESS, (const Tensor *[]){boxes, emit_convert(compiler, candidates, ANL_BOOL)}, 2);
    step.parameters = (Parameters){.threshold = threshold, .limit = (int32_t)smaller(limit, INT32_MAX)};
    return emit_result(compiler, &step, ANL_BOOL, candidates->shape);
}

const Tensor *emit_compact(Compiler *compiler, const Tensor *mask, int64_t capacity) {
    require_rank(compiler, mask, 1, ANL_MAX_RANK);
    anl_shape shape = with_axis(compiler, leading_shape(mask, 1), capacity);
    if (is_empty(mask)) return emit_filled(compiler, ANL_INT64, -1, shape);
    mask = emit_convert(compiler, mask, ANL_BOOL);
    Step step = step_reading(PRIMITIVE_COMPACT, &mask, 1);
    return emit_result(compiler, &step, ANL_INT64, shape);
}
