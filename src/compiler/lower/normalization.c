// Softmax and the normalizations.
#include "compiler/lower/arrange.h"

static const Tensor *hardmax(Compiler *compiler, const Tensor *x, int axis) {
    if (shape_count(&x->shape) == 0) return x;
    const Tensor *best = reduce_over(compiler, COMBINE_MAX_POSITION, x, 1u << axis);
    const Tensor *own = coordinates(compiler, x->shape.dims[axis], axis, x->shape.rank);
    return emit_convert(compiler, equal(compiler, best, own), x->dtype);
}

void lower_softmax(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = call->inputs[0];
    // Before opset 13 it worked on everything from the axis on.
    bool flattens = call->node->opset < 13;
    int axis = attribute_axis(call, "axis", flattens ? 1 : -1, x->shape.rank);
    const Tensor *rows = flattens ? merge_axes(compiler, x, axis, x->shape.rank) : x;
    Normalization kind = operator_of(call) == OPERATOR_Softmax ? NORMALIZE_SOFTMAX : NORMALIZE_LOG_SOFTMAX;
    rows = operator_of(call) == OPERATOR_Hardmax ? hardmax(compiler, rows, axis)
                                                 : normalize_axis(compiler, kind, 0, rows, axis);
    call->outputs[0] = emit_reshape(compiler, rows, x->shape);
}

static double epsilon_of(const Call *call) {
    return attribute_real(call, "epsilon", 1e-5f);
}

typedef struct Moments {
    const Tensor *mean, *variance;
} Moments;

static Moments moments_over(Compiler *compiler, const Tensor *x, unsigned mask) {
    const Tensor *mean = mean_over(compiler, x, mask);
    return (Moments){mean, mean_over(compiler, square(compiler, subtract(compiler, x, mean)), mask)};
}

// An input with a number for each channel, ready to broadcast against x.
static const Tensor *channel_input(const Call *call, int index, const Tensor *x, anl_dtype dtype) {
    int rank = x->shape.rank;
    // Before opset 9, batch normalization could have a number for each element of a sample.
    anl_shape shape =
        rank < 2 ? SHAPE(1) : dims_between(&x->shape, 1, attribute_flag(call, "spatial", true) ? 2 : rank);
    const Tensor *input = emit_convert(call->compiler, optional_input_of_shape(call, index, shape), dtype);
    return align_to_axis(call->compiler, input, 1, rank);
}

static void set_running_average(const Call *call, int output, const Tensor *old, const Tensor *current) {
    Compiler *compiler = call->compiler;
    const Tensor *input = call->inputs[output + 2];
    double momentum = attribute_real(call, "momentum", 0.9f);
    const Tensor *mixed = add(compiler, scale_by(compiler, old, momentum), scale_by(compiler, current, 1 - momentum));
    set_optional_output(call, output,
                        emit_convert(compiler, emit_reshape(compiler, mixed, input->shape), input->dtype));
}

void lower_batch_normalization(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = input_of_rank(call, 0, 1, ANL_MAX_RANK);
    require_float(compiler, x);
    anl_dtype wide = wide_float_type(x);
    Moments moments = {channel_input(call, 3, x, wide), channel_input(call, 4, x, wide)};
    if (attribute_flag(call, "training_mode", false)) {
        Moments batch = moments_over(compiler, emit_convert(compiler, x, wide), axes_between(0, x->shape.rank) & ~2u);
        set_running_average(call, 1, moments.mean, batch.mean);
        set_running_average(call, 2, moments.variance, batch.variance);
        moments = batch;
    }

    const Tensor *deviation = power(compiler, plus(compiler, moments.variance, epsilon_of(call)), 0.5);
    const Tensor *factor = divide(compiler, channel_input(call, 1, x, wide), deviation);
    const Tensor *shift = subtract(compiler, channel_input(call, 2, x, wide), multiply(compiler, moments.mean, factor));
    const Tensor *scaled = multiply(compiler, x, emit_convert(compiler, factor, x->dtype));
    call->outputs[0] = add(compiler, scaled, emit_convert(compiler, shift, x->dtype));
}

static const Tensor *apply_channel_affine(const Call *call, const Tensor *x) {
    const Tensor *scaled = multiply(call->compiler, x, channel_input(call, 1, x, x->dtype));
    return add(call->compiler, scaled, channel_input(call, 2, x, x->dtype));
}

// Instance normalization has a group for each channel. Before opset 21 the scale and bias were by group.
void lower_group_normalization(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = input_of_rank(call, 0, 2, ANL_MAX_RANK), *rows = x;
    bool instance = operator_of(call) == OPERATOR_InstanceNormalization, by_group = instance || call->node->opset < 21;
    if (!instance) rows = split_axis(compiler, x, 1, attribute_size(call, "num_groups", 0));
    rows = normalize_axis(compiler, NORMALIZE_STANDARD, epsilon_of(call),
                          merge_axes(compiler, rows, 2, rows->shape.rank), -1);
    if (by_group) rows = apply_channel_affine(call, rows);
    x = emit_reshape(compiler, rows, x->shape);
    call->outputs[0] = by_group ? x : apply_channel_affine(call, x);
}

static const Tensor *normalize_layer(const Call *call, Normalization kind, double epsilon, const Tensor *x, int axis,
                                     int scale_index) {
    Compiler *compiler = call->compiler;
    const Tensor *scale = required_input(call, scale_index);
    const Tensor *rows = normalize_axis(compiler, kind, epsilon, merge_axes(compiler, x, axis, x->shape.rank), -1);
    const Tensor *scaled =
        multiply(compiler, emit_convert(compiler, emit_reshape(compiler, rows, x->shape), scale->dtype), scale);
    if (!shape_equal(&scaled->shape, &x->shape))
        reject(compiler, "a scale of shape %s does not fit %s", shape_text(&scale->shape).text,
               shape_text(&x->shape).text);
    return scaled;
}

// Outputs 1 and 2: the mean and the reciprocal of the deviation.
static void set_statistics(const Call *call, double epsilon, const Tensor *x, int axis) {
    if (!wants_output(call, 1) && !wants_output(call, 2)) return;
    Compiler *compiler = call->compiler;
    anl_dtype dtype = attribute_dtype(call, "stash_type", ANL_FLOAT32);
    Moments moments = moments_over(compiler, x, axes_between(axis, x->shape.rank));
    set_optional_output(call, 1, emit_convert(compiler, moments.mean, dtype));
    const Tensor *inverse = power(compiler, plus(compiler, moments.variance, epsilon), -0.5);
    set_optional_output(call, 2, emit_convert(compiler, inverse, dtype));
}

void lower_layer_normalization(const Call *call) {
    const Tensor *x = call->inputs[0];
    int axis = attribute_axis(call, "axis", -1, x->shape.rank);
    Normalization kind = operator_of(call) == OPERATOR_LayerNormalization ? NORMALIZE_STANDARD : NORMALIZE_RMS;
    const Tensor *scaled = normalize_layer(call, kind, epsilon_of(call), x, axis, 1);
    call->outputs[0] = add_optional(call->compiler, scaled, optional_input(call, 2));
    set_statistics(call, epsilon_of(call), x, axis);
}

// The inputs are x, skip, scale, a shift unless it is the simplified kind, and a bias for the sum.
void lower_skip_layer_normalization(const Call *call) {
    Compiler *compiler = call->compiler;
    bool standard = operator_of(call) == OPERATOR_MicrosoftSkipLayerNormalization;
    double epsilon = attribute_real(call, "epsilon", 1e-12f);
    const Tensor *sum =
        add_optional(compiler, input_of_rank(call, 0, 1, ANL_MAX_RANK), optional_input(call, standard ? 4 : 3));
    sum = add(compiler, sum, call->inputs[1]);
    int axis = sum->shape.rank - 1;
    const Tensor *scaled = normalize_layer(call, standard ? NORMALIZE_STANDARD : NORMALIZE_RMS, epsilon, sum, axis, 2);
    call->outputs[0] = add_optional(compiler, scaled, standard ? optional_input(call, 3) : NULL);
    if (standard) set_statistics(call, epsilon, sum, axis);

    set_optional_output(call, 3, sum);
}

// The inputs are tokens, segments, the tables of words, positions and segments, scale, shift, mask and positions.
void lower_embed_layer_normalization(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *tokens = input_of_rank(call, 0, 2, 2), *segments = optional_input_of_shape(call, 1, tokens->shape);
    const Tensor *positions =
        optional_input(call, 8) ? input_of_rank(call, 8, 2, 2) : emit_iota(compiler, last_size(tokens));
    const Tensor *sum = add(compiler, gather_slices(compiler, input_of_rank(call, 2, 2, 2), tokens, 0),
                            gather_slices(compiler, input_of_rank(call, 3, 2, 2), positions, 0));
    if (segments) sum = add(compiler, sum, gather_slices(compiler, input_of_rank(call, 4, 2, 2), segments, 0));
    const Tensor *scaled =
        normalize_layer(call, NORMALIZE_STANDARD, attribute_real(call, "epsilon", 1e-12f), sum, 2, 5);
    call->outputs[0] = add(compiler, scaled, required_input(call, 6));
    const Tensor *mask = optional_input_of_shape(call, 7, tokens->shape);
    set_optional_output(call, 1,
                        mask ? emit_reduce(compiler, COMBINE_SUM, mask)
                             : filled(compiler, ANL_INT32, SHAPE(tokens->shape.dims[0]), 0));
    set_optional_output(call, 2, sum);
}

void lower_mean_variance_normalization(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = call->inputs[0];
    require_float(compiler, x);
    Integers axes =
        has_attribute(call, "axes") ? attribute_integers(call, "axes") : (Integers){3, (const int64_t[]){0, 2, 3}};
    Moments moments = moments_over(compiler, x, checked_axes_or_all(compiler, axes, x->shape.rank).mask);
    const Tensor *deviation = plus(compiler, power(compiler, moments.variance, 0.5), 1e-9);
    const Tensor *centered = subtract(compiler, x, moments.mean);
    call->outputs[0] = divide(compiler, centered, deviation);
}

void lower_lp_normalization(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = call->inputs[0];
    require_float(compiler, x);
    int64_t order = checked_range(compiler, "p", attribute_integer(call, "p", 2), 1, 2);
    const Tensor *norm = norm_over(compiler, x, 1u << attribute_axis(call, "axis", -1, x->shape.rank), (double)order);
    call->outputs[0] = emit_select(compiler, with_number(compiler, OP_EQUAL, norm, 0), norm, divide(compiler, x, norm));
}

// The sum over neighbouring channels is a pool in which they are the rows.
void lower_local_response_normalization(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = input_of_rank(call, 0, 2, ANL_MAX_RANK);
    require_float(compiler, x);
    int32_t size = (int32_t)attribute_size(call, "size", 0);
    int64_t channels = x->shape.dims[1], pixels = count_between(&x->shape, 2, x->shape.rank);
    const Tensor *squares = square(compiler, x);
    squares = emit_reshape(compiler, squares, SHAPE(x->shape.dims[0], 1, channels, pixels));
    Window window = {.size = {size, 1}, .stride = {1, 1}, .dilation = {1, 1}, .pad = {(size - 1) / 2, 0}};
    const Tensor *sums = emit_pool(compiler, COMBINE_SUM, squares, window, channels, pixels);
    const Tensor *base = plus(compiler, scale_by(compiler, sums, attribute_real(call, "alpha", 1e-4f) / size),
                              attribute_real(call, "bias", 1));
    const Tensor *factor = power(compiler, base, -attribute_real(call, "beta", 0.75));
    call->outputs[0] = multiply(compiler, x, emit_reshape(compiler, factor, x->shape));
}
