// What training needs and ONNX lacks. All other gradients are ONNX's own operators.
#include "compiler/emit_training.h"
#include "compiler/lower/sliding.h"

#include <math.h>

// [N, C, ...] with exactly two spatial axes.
static const Tensor *as_images(Compiler *compiler, const Tensor *x) {
    int rank = x->shape.rank;
    return rank == 4 ? x : replace_axes(compiler, x, 2, rank, SHAPE(1, count_between(&x->shape, 2, rank)));
}

// The output's gradient and x -> x's gradient. The slope is whole before it is used, so that it fuses as one.
void lower_swish_gradient(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = call->inputs[1], *gate = emit_unary(compiler, OP_SIGMOID, x);
    const Tensor *excess = multiply(compiler, x, number_with(compiler, OP_SUBTRACT, 1, gate));
    call->outputs[0] = multiply(compiler, call->inputs[0], multiply(compiler, gate, plus(compiler, excess, 1)));
}

// ---- Batch normalization ----

// x -> each channel's mean and variance.
void lower_channel_moments(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = as_images(compiler, input_of_rank(call, 0, 2, ANL_MAX_RANK));
    const Tensor *moments = emit_convert(compiler, emit_covary(compiler, x, x), x->dtype);
    for (int i = 0; i < 2; i++) set_optional_output(call, i, take(compiler, moments, 0, i));
}

static const Tensor *channel_input(const Call *call, int index) {
    const Tensor *input = optional_input_of_shape(call, index, SHAPE(call->inputs[1]->shape.dims[1]));
    return emit_convert(call->compiler, input, ANL_FLOAT32);
}

// The output's gradient, x, the scale, and the batch's mean and 1 / deviation -> the gradients of x, scale and shift.
void lower_batch_normalization_gradient(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *given = input_of_rank(call, 1, 2, ANL_MAX_RANK), *x = as_images(compiler, given);
    const Tensor *gradient = as_images(compiler, optional_input_of_shape(call, 0, given->shape));
    const Tensor *moments = emit_covary(compiler, gradient, x), *inverse = channel_input(call, 4);
    const Tensor *average = take(compiler, moments, 0, 0);
    const Tensor *slope = multiply(compiler, take(compiler, moments, 0, 1), inverse);
    double count = (double)count_over(&x->shape, ~2u);
    set_optional_output(call, 1, emit_convert(compiler, scale_by(compiler, slope, count), x->dtype));
    set_optional_output(call, 2, emit_convert(compiler, scale_by(compiler, average, count), x->dtype));

    // factor * (gradient - average - slope * inverse * (x - mean)), with three numbers for each channel.
    const Tensor *factor = multiply(compiler, channel_input(call, 2), inverse);
    const Tensor *x_factor = multiply(compiler, factor, multiply(compiler, slope, inverse));
    const Tensor *shift =
        subtract(compiler, multiply(compiler, x_factor, channel_input(call, 3)), multiply(compiler, factor, average));
    const Tensor *result = emit_convert(compiler, emit_carrier(compiler, gradient), ANL_FLOAT32);
    result = add(compiler, multiply(compiler, result, align_to_axis(compiler, factor, 1, 4)),
                 align_to_axis(compiler, shift, 1, 4));
    result =
        subtract(compiler, result,
                 multiply(compiler, emit_convert(compiler, x, ANL_FLOAT32), align_to_axis(compiler, x_factor, 1, 4)));
    call->outputs[0] = emit_reshape(compiler, emit_convert(compiler, result, x->dtype), given->shape);
}

// ---- Windows. The inputs are the output's gradient and x, and the attributes are those of Conv or MaxPool. ----

static Sliding sliding_of_gradient(const Call *call, int highest_rank) {
    const Tensor *x = input_of_rank(call, 1, 3, highest_rank), *gradient = input_of_rank(call, 0, 3, highest_rank);
    Sliding sliding = sliding_over(call, spatial_shape(x), attribute_kernel(call));
    anl_shape output = sliding_output_shape(call->compiler, &sliding);
    optional_input_of_shape(call, 0,
                            join_shapes(call->compiler, SHAPE(x->shape.dims[0], gradient->shape.dims[1]), output));
    return sliding;
}

void lower_conv_weight_gradient(const Call *call) {
    Compiler *compiler = call->compiler;
    Sliding sliding = sliding_of_gradient(call, 4);
    SlidingAxis rows = sliding.rank == 2 ? sliding.axes[0] : sliding_still_axis(1);
    const Tensor *weights = emit_correlate(
        compiler, as_images(compiler, call->inputs[1]), as_images(compiler, call->inputs[0]),
        sliding_window(compiler, &rows, &sliding.axes[sliding.rank - 1]), attribute_size(call, "group", 1));
    call->outputs[0] = sliding.rank == 2 ? weights : take(compiler, weights, 2, 0);
}

// The number of the first tap that holds each window's maximum.
static const Tensor *winning_taps(Compiler *compiler, const Tensor *x, const Tensor *maxima, int axis,
                                  const SlidingAxis *window) {
    int64_t reach = (window->output - 1) * window->stride + window_extent(window);
    x = pad_axis(compiler, x, axis, window->before, reach - window->before - window->input, -INFINITY);
    const Tensor *winners = filled(compiler, x->dtype, maxima->shape, (double)(window->size - 1));
    for (int64_t tap = window->size - 2; tap >= 0; tap--) {
        const Tensor *read = emit_slice(compiler, x, axis, tap * window->dilation, window->output, window->stride);
        winners = emit_select(compiler, equal(compiler, read, maxima), number_like(compiler, x, (double)tap), winners);
    }
    return winners;
}

// Each input collects from the windows that it won. The inputs of one residue of the stride lie under the same taps.
static const Tensor *collect_winnings(Compiler *compiler, const Tensor *gradient, const Tensor *winners, int axis,
                                      const SlidingAxis *window) {
    int64_t stride = window->stride, before = larger(window_extent(window) - 1 - window->before, 0) / stride;
    int64_t after = larger((window->input - 1 + window->before) / stride + 1 - window->output, 0);
    gradient = pad_axis(compiler, gradient, axis, before, after, 0);
    winners = pad_axis(compiler, winners, axis, before, after, 0);
    int count = (int)smaller(stride, window->input);
    Part *parts = scratch(compiler, count, sizeof *parts);
    anl_shape shape = gradient->shape;
    for (int phase = 0; phase < count; phase++) {
        int64_t length = shape.dims[axis] = divide_up(window->input - phase, stride);
        const Tensor *sum = NULL;
        for (int64_t tap = 0; tap < window->size; tap++) {
            int64_t lead = phase + window->before - tap * window->dilation, first = before + lead / stride;
            if (lead % stride != 0) continue;
            const Tensor *won =
                with_number(compiler, OP_EQUAL, emit_slice(compiler, winners, axis, first, length, 1), (double)tap);
            sum = add_optional(
                compiler, keep_where(compiler, won, emit_slice(compiler, gradient, axis, first, length, 1), 0), sum);
        }
        parts[phase].tensor = sum ? sum : filled(compiler, gradient->dtype, shape, 0);
        parts[phase].start[axis] = phase;
        parts[phase].step[axis] = stride;
    }
    shape.dims[axis] = window->input;
    return emit_assemble(compiler, gradient->dtype, shape, parts, count);
}

// The pool is taken along rows and then down columns, so a tie goes to the first element in row-major order.
void lower_max_pool_gradient(const Call *call) {
    Compiler *compiler = call->compiler;
    Sliding sliding = sliding_of_gradient(call, 4);
    const Tensor *x = input_of_rank(call, 1, 4, 4), *gradient = call->inputs[0];
    require_count(compiler, "channels of the gradient", gradient->shape.dims[1], x->shape.dims[1]);
    const SlidingAxis *rows = &sliding.axes[0], *columns = &sliding.axes[1];
    for (const SlidingAxis *axis = rows; axis <= columns; axis++)
        checked_rounds(compiler, "taps and phases", axis->size * axis->stride);
    SlidingAxis all_rows = sliding_still_axis(rows->input), all_columns = sliding_still_axis(columns->output);
    const Tensor *along =
        emit_pool(compiler, COMBINE_MAX, x, sliding_window(compiler, &all_rows, columns), rows->input, columns->output);
    const Tensor *maxima = emit_pool(compiler, COMBINE_MAX, along, sliding_window(compiler, rows, &all_columns),
                                     rows->output, columns->output);
    gradient = collect_winnings(compiler, gradient, winning_taps(compiler, along, maxima, 2, rows), 2, rows);
    call->outputs[0] = collect_winnings(compiler, gradient, winning_taps(compiler, x, along, 3, columns), 3, columns);
}
