// Convolutions, plain and transposed, over any number of spatial axes.
#include "compiler/lower/sliding.h"

// The first spatial axis joins the batch, and each of its taps is a convolution of one axis fewer.
static const Tensor *convolve_by_layers(Compiler *compiler, const Tensor *x, const Tensor *weights, Sliding sliding,
                                        int64_t groups) {
    SlidingAxis depth = sliding.axes[0];
    sliding.rank--;
    for (int i = 0; i < sliding.rank; i++) sliding.axes[i] = sliding.axes[i + 1];
    checked_rounds(compiler, "layers of the kernel", count_between(&weights->shape, 2, weights->shape.rank - 2));

    int64_t reach = larger(depth.output - 1, 0) * depth.stride + window_extent(&depth);
    x = pad_axis(compiler, x, 2, depth.before, reach - depth.before - depth.input, 0);
    const Tensor *sum = NULL;
    for (int64_t tap = 0; tap < depth.size; tap++) {
        const Tensor *layers = emit_slice(compiler, x, 2, tap * depth.dilation, depth.output, depth.stride);
        layers = merge_axes(compiler, emit_move_axis(compiler, layers, 2, 1), 0, 2);
        sum = add_optional(compiler,
                           convolve_sliding(compiler, layers, take(compiler, weights, 2, tap), sliding, groups), sum);
    }
    return emit_move_axis(compiler, replace_axes(compiler, sum, 0, 1, SHAPE(x->shape.dims[0], depth.output)), 1, 2);
}

const Tensor *convolve_sliding(Compiler *compiler, const Tensor *x, const Tensor *weights, Sliding sliding,
                               int64_t groups) {
    if (sliding.rank > 2) return convolve_by_layers(compiler, x, weights, sliding, groups);
    if (sliding.rank == 1) {
        Sliding flat = {2, {sliding_still_axis(1), sliding.axes[0]}};
        x = convolve_sliding(compiler, insert_axis(compiler, x, 2), insert_axis(compiler, weights, 2), flat, groups);
        return take(compiler, x, 2, 0);
    }
    const SlidingAxis *rows = &sliding.axes[0], *columns = &sliding.axes[1];
    return emit_convolve(compiler, x, weights, sliding_window(compiler, rows, columns), groups, rows->output,
                         columns->output);
}

static anl_shape kernel_of(const Call *call, const Tensor *x, const Tensor *weights) {
    checked_range(call->compiler, "the input's rank", x->shape.rank, 3, ANL_MAX_RANK);
    require_count(call->compiler, "axes of the weights", weights->shape.rank, x->shape.rank);
    anl_shape kernel = spatial_shape(weights);
    anl_shape declared = has_attribute(call, "kernel_shape") ? attribute_kernel(call) : kernel;
    if (!shape_equal(&kernel, &declared))
        reject(call->compiler, "kernel_shape is %s, but the weights have %s", shape_text(&declared).text,
               shape_text(&kernel).text);
    return kernel;
}

const Tensor *convolve_as_node(const Call *call, const Tensor *x, const Tensor *weights) {
    anl_shape kernel = kernel_of(call, x, weights);
    Sliding sliding = sliding_over(call, spatial_shape(x), kernel);
    // TensorFlow leaves the groups to follow from the channels.
    int64_t groups = attribute_flag(call, "implied_groups", false)
                         ? x->shape.dims[1] / larger(weights->shape.dims[1], 1)
                         : attribute_size(call, "group", 1);
    return convolve_sliding(call->compiler, x, weights, sliding, groups);
}

const Tensor *add_channel_bias(const Call *call, const Tensor *x, int index) {
    const Tensor *bias = optional_input_of_shape(call, index, SHAPE(x->shape.dims[1]));
    return bias ? add(call->compiler, x, align_to_axis(call->compiler, bias, 1, x->shape.rank)) : x;
}

void lower_conv(const Call *call) {
    call->outputs[0] = add_channel_bias(call, convolve_as_node(call, call->inputs[0], call->inputs[1]), 2);
}

// ---- Transposed: input i and tap k add to output i * stride + k * dilation - before ----

static Sliding transposed_sliding(const Call *call) {
    Compiler *compiler = call->compiler;
    anl_shape kernel = kernel_of(call, call->inputs[0], call->inputs[1]);
    Sliding sliding = sliding_attributes(call, spatial_shape(call->inputs[0]), kernel);
    Integers extra = attribute_integers(call, "output_padding"), wanted = attribute_integers(call, "output_shape");
    if (extra.count > 0) require_count(compiler, "output_padding", extra.count, sliding.rank);
    if (wanted.count == sliding.rank + 2) wanted = (Integers){sliding.rank, wanted.items + 2};
    if (wanted.count > 0) require_count(compiler, "output_shape", wanted.count, sliding.rank);
    AutoPad auto_pad = attribute_auto_pad(call);
    bool same = auto_pad == AUTO_PAD_SAME_UPPER || auto_pad == AUTO_PAD_SAME_LOWER;

    for (int i = 0; i < sliding.rank; i++) {
        SlidingAxis *axis = &sliding.axes[i];
        int64_t full = (axis->input - 1) * axis->stride + window_extent(axis);
        if (extra.count > 0) full += checked_range(compiler, "output_padding", extra.items[i], 0, INT32_MAX);
        int64_t output = wanted.count > 0 ? wanted.items[i]
                         : same           ? axis->input * axis->stride
                                          : full - axis->before - axis->after;
        axis->output = checked_range(compiler, "the output's size", output, 1, INT32_MAX);
        if (wanted.count > 0 || same) sliding_share_padding(axis, larger(full - output, 0), auto_pad);
    }
    return sliding;
}

static int64_t greatest_common_divisor(int64_t a, int64_t b) {
    return b == 0 ? a : greatest_common_divisor(b, a % b);
}

// The outputs at `phase`, `phase + stride` and so on are a plain convolution with some of the taps, in reverse.
typedef struct Phase {
    SlidingAxis axis; // of size 0 if no tap reaches these outputs
    int64_t last_tap, tap_step;
} Phase;

static Phase phase_of(const SlidingAxis *whole, int64_t phase) {
    int64_t common = greatest_common_divisor(whole->stride, whole->dilation);
    Phase result = {sliding_still_axis(whole->input), .tap_step = whole->stride / common};
    result.axis.output = divide_up(whole->output - phase, whole->stride);
    result.axis.dilation = whole->dilation / common;
    result.axis.size = 0;
    for (int64_t tap = whole->size - 1; tap >= larger(whole->size - result.tap_step, 0); tap--) {
        int64_t lead = tap * whole->dilation - whole->before - phase;
        if (lead % whole->stride != 0) continue;
        result.last_tap = tap;
        result.axis.size = tap / result.tap_step + 1;
        result.axis.before = lead / whole->stride;
    }
    return result;
}

static int64_t phase_count(const SlidingAxis *axis) {
    return smaller(axis->stride, axis->output);
}

// One phase of all the axes.
typedef struct PhaseConvolution {
    const Tensor *weights; // NULL if no tap reaches it
    Sliding sliding;
    Part place;
} PhaseConvolution;

// `number` counts through the phases in row-major order.
static PhaseConvolution phase_convolution(Compiler *compiler, const Tensor *weights, Sliding sliding, int64_t number) {
    Part place = {0};
    for (int i = sliding.rank; i-- > 0;) {
        place.start[2 + i] = number % phase_count(&sliding.axes[i]);
        place.step[2 + i] = sliding.axes[i].stride;
        number /= phase_count(&sliding.axes[i]);
        Phase phase = phase_of(&sliding.axes[i], place.start[2 + i]);
        sliding.axes[i] = phase.axis;
        if (phase.axis.size == 0) weights = NULL;
        if (weights) weights = emit_slice(compiler, weights, 2 + i, phase.last_tap, phase.axis.size, -phase.tap_step);
    }
    return (PhaseConvolution){weights, sliding, place};
}

// A device may run the phases of a picture as one step. NULL if no tap reaches any.
static const Tensor *convolve_planar_phases(Compiler *compiler, const Tensor *x, const Sliding *whole,
                                            const PhaseConvolution *phases, int count, int64_t groups) {
    PhaseFilter *filters = scratch(compiler, count, sizeof *filters);
    PhasedWindow phased = {filters, {(int32_t)phase_count(&whole->axes[0]), (int32_t)phase_count(&whole->axes[1])}};
    for (int i = 0; i < count; i++) {
        if (!phases[i].weights) continue;
        const SlidingAxis *axes = phases[i].sliding.axes;
        Window window = sliding_window(compiler, &axes[0], &axes[1]);
        filters[i] = (PhaseFilter){phases[i].weights, {window.pad[0], window.pad[1]}};
        for (int axis = 0; axis < 2; axis++)
            phased.dilation[axis] = (int32_t)larger(phased.dilation[axis], window.dilation[axis]);
    }
    if (phased.dilation[0] == 0) return NULL;
    return emit_phased_convolve(compiler, x, &phased, groups, whole->axes[0].output, whole->axes[1].output);
}

static const Tensor *assemble_phases(Compiler *compiler, const Tensor *x, anl_shape shape,
                                     const PhaseConvolution *phases, int count, int64_t groups) {
    Part *parts = scratch(compiler, count, sizeof *parts);
    for (int i = 0; i < count; i++) {
        const PhaseConvolution *phase = &phases[i];
        anl_shape own =
            join_shapes(compiler, dims_between(&shape, 0, 2), sliding_output_shape(compiler, &phase->sliding));
        parts[i] = phase->place;
        parts[i].tensor = phase->weights ? convolve_sliding(compiler, x, phase->weights, phase->sliding, groups)
                                         : filled(compiler, x->dtype, own, 0);
    }
    return emit_assemble(compiler, x->dtype, shape, parts, count);
}

void lower_conv_transpose(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = call->inputs[0], *weights = call->inputs[1];
    Sliding sliding = transposed_sliding(call);
    int64_t groups = attribute_size(call, "group", 1);
    require_count(compiler, "input channels of the weights", weights->shape.dims[0], x->shape.dims[1]);
    // From [C, O / groups, ...] to [O, C / groups, ...].
    weights = merge_axes(compiler, emit_move_axis(compiler, split_axis(compiler, weights, 0, groups), 2, 1), 0, 2);

    int count = 1;
    for (int i = 0; i < sliding.rank; i++) {
        checked_rounds(compiler, "phases", sliding.axes[i].stride);
        count = checked_rounds(compiler, "phases", count * phase_count(&sliding.axes[i]));
    }
    PhaseConvolution *phases = scratch(compiler, count, sizeof *phases);
    for (int i = 0; i < count; i++) phases[i] = phase_convolution(compiler, weights, sliding, i);
    anl_shape shape = join_shapes(compiler, SHAPE(x->shape.dims[0], weights->shape.dims[0]),
                                  sliding_output_shape(compiler, &sliding));
    const Tensor *result =
        sliding.rank == 2 ? convolve_planar_phases(compiler, x, &sliding, phases, count, groups) : NULL;
    call->outputs[0] =
        add_channel_bias(call, result ? result : assemble_phases(compiler, x, shape, phases, count, groups), 2);
}

// Each column holds one window's taps, which are added back to where they were read from.
void lower_col2im(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *columns = input_of_rank(call, 0, 3, 3);
    anl_shape image = checked_shape(compiler, input_integers(call, 1));
    anl_shape block = checked_shape(compiler, input_integers(call, 2));
    Sliding sliding = sliding_over(call, image, block);
    Taps taps = sliding_taps(compiler, &sliding);
    require_count(compiler, "columns", last_size(columns), last_size(taps.places));
    int64_t batch = columns->shape.dims[0];
    int64_t channels = split_axis(compiler, columns, 1, shape_count(&block))->shape.dims[2];

    columns = replace_axes(compiler, columns, 1, 2, SHAPE(channels, shape_count(&block)));
    const Tensor *updates = merge_axes(compiler, keep_where(compiler, taps.inside, columns, 0), 2, 4);
    const Tensor *zeros = filled(compiler, columns->dtype, SHAPE(batch, channels, shape_count(&image)), 0);
    const Tensor *sums = emit_scatter(compiler, COMBINE_SUM, zeros, flatten(compiler, taps.places), updates);
    call->outputs[0] = replace_axes(compiler, sums, 2, 3, image);
}
