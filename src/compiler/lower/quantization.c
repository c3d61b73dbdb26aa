// Quantised operators. Their levels are multiplied as floats, whose sums are exact up to 2^24.
#include "compiler/lower/sliding.h"

// ONNX's numbers for the types narrower than a byte, which travel widened to 8 bits.
enum { ONNX_UINT4 = 21, ONNX_INT4 = 22, ONNX_UINT2 = 25, ONNX_INT2 = 26 };

// Both broadcast against the tensor. The zero point may be NULL.
typedef struct Quantization {
    const Tensor *scale, *zero;
} Quantization;

// A scale or zero point: one number, one for each index of the axis, or already shaped to broadcast.
static const Tensor *spread_along(Compiler *compiler, const Tensor *parameter, int64_t axis, int rank) {
    if (!parameter) return NULL;
    if (shape_count(&parameter->shape) == 1) return as_scalar(compiler, parameter);
    if (parameter->shape.rank > 1) return parameter;
    return align_to_axis(compiler, parameter, checked_axis(compiler, axis, rank), rank);
}

// From the inputs at `index` and after it.
static Quantization quantization_at(const Call *call, int index, int64_t axis, int rank) {
    return (Quantization){spread_along(call->compiler, required_input(call, index), axis, rank),
                          spread_along(call->compiler, optional_input(call, index + 1), axis, rank)};
}

static bool is_all_zero(Compiler *compiler, const Tensor *x) {
    if (!tensor_is_constant(compiler, x)) return false;
    const int64_t *elements = known_integers(compiler, x);
    for (int64_t i = 0; i < shape_count(&x->shape); i++)
        if (elements[i] != 0) return false;
    return true;
}

// As FLOAT32.
static const Tensor *centered(Compiler *compiler, const Tensor *x, const Tensor *zero) {
    require_integer(compiler, x);
    if (zero) require_integer(compiler, zero);
    const Tensor *spread = zero ? emit_broadcast(compiler, emit_integers_as_floats(compiler, zero), x->shape) : NULL;
    x = emit_integers_as_floats(compiler, x);
    return zero && !is_all_zero(compiler, zero) ? subtract(compiler, x, spread) : x;
}

static const Tensor *rescaled(Compiler *compiler, const Tensor *levels, const Tensor *scale) {
    require_float(compiler, scale);
    scale = emit_broadcast(compiler, emit_convert(compiler, scale, ANL_FLOAT32), levels->shape);
    return multiply(compiler, levels, scale);
}

static const Tensor *dequantize(Compiler *compiler, const Tensor *x, Quantization quantization) {
    return rescaled(compiler, centered(compiler, x, quantization.zero), quantization.scale);
}

// For FLOAT32 values that are already in units of the scale. NaN becomes the lowest of 8-bit levels.
static const Tensor *round_to_levels(Compiler *compiler, const Tensor *x, const Tensor *zero, anl_dtype dtype) {
    if (zero) {
        require_integer(compiler, zero);
        zero = emit_broadcast(compiler, emit_integers_as_floats(compiler, zero), x->shape);
    }
    x = add_optional(compiler, emit_unary(compiler, OP_ROUND, x), zero);
    if (dtype != ANL_UINT8 && dtype != ANL_INT8) return clamp_to_type(compiler, x, dtype);
    int low = dtype == ANL_INT8 ? INT8_MIN : 0;
    x = with_number(compiler, OP_MIN, number_with(compiler, OP_MAX, low, x), low + UINT8_MAX);
    return emit_floats_as_bytes(compiler, x, dtype);
}

static const Tensor *quantize(Compiler *compiler, const Tensor *x, Quantization quantization, anl_dtype dtype) {
    const Tensor *scale = emit_broadcast(compiler, emit_convert(compiler, quantization.scale, ANL_FLOAT32), x->shape);
    x = divide(compiler, emit_convert(compiler, x, ANL_FLOAT32), scale);
    return round_to_levels(compiler, x, quantization.zero, dtype);
}

// ---- QuantizeLinear and DequantizeLinear ----

// With one number for each block along the axis; the last block may be short.
static const Tensor *spread_blocks(Compiler *compiler, const Tensor *parameter, const Tensor *x, int axis,
                                   int64_t block) {
    if (!parameter || parameter->shape.rank == 0) return parameter;
    require_count(compiler, "axes of the scale", parameter->shape.rank, x->shape.rank);
    require_count(compiler, "blocks", parameter->shape.dims[axis], divide_up(x->shape.dims[axis], block));
    int64_t factors[ANL_MAX_RANK];
    for (int i = 0; i < x->shape.rank; i++) factors[i] = i == axis ? smaller(block, x->shape.dims[axis]) : 1;
    return emit_slice(compiler, repeat(compiler, parameter, factors, REPEAT_EACH), axis, 0, x->shape.dims[axis], 1);
}

static Quantization linear_quantization(const Call *call) {
    const Tensor *x = call->inputs[0];
    if (attribute_integer(call, "block_size", 0) == 0)
        return quantization_at(call, 1, attribute_integer(call, "axis", 1), x->shape.rank);
    int axis = attribute_axis(call, "axis", 1, x->shape.rank);
    int64_t block = attribute_size(call, "block_size", 0);
    return (Quantization){spread_blocks(call->compiler, call->inputs[1], x, axis, block),
                          spread_blocks(call->compiler, optional_input(call, 2), x, axis, block)};
}

void lower_quantize_linear(const Call *call) {
    static const struct {
        int number, low, high;
    } narrow_types[] = {{ONNX_UINT4, 0, 15}, {ONNX_INT4, -8, 7}, {ONNX_UINT2, 0, 3}, {ONNX_INT2, -2, 1}};
    Compiler *compiler = call->compiler;
    Quantization quantization = linear_quantization(call);
    for (size_t i = 0; i < COUNT_OF(narrow_types); i++) {
        if (attribute_integer(call, "output_dtype", 0) != narrow_types[i].number) continue;
        const Tensor *bytes =
            quantize(compiler, call->inputs[0], quantization, narrow_types[i].low < 0 ? ANL_INT8 : ANL_UINT8);
        call->outputs[0] = clamp(compiler, bytes, narrow_types[i].low, narrow_types[i].high);
        return;
    }
    anl_dtype dtype = attribute_dtype(call, "output_dtype", quantization.zero ? quantization.zero->dtype : ANL_UINT8);
    call->outputs[0] = quantize(compiler, call->inputs[0], quantization, dtype);
    require_integer(compiler, call->outputs[0]);
}

void lower_dequantize_linear(const Call *call) {
    const Tensor *values = dequantize(call->compiler, call->inputs[0], linear_quantization(call));
    call->outputs[0] =
        emit_convert(call->compiler, values, attribute_dtype(call, "output_dtype", call->inputs[1]->dtype));
}

// Of the values and zero. Channel by channel first, which threads can share and which suits a convolution's layout.
static const Tensor *extreme(Compiler *compiler, Combine combine, const Tensor *x) {
    if (x->shape.rank > 2) x = emit_reduce(compiler, combine, merge_axes(compiler, x, 2, x->shape.rank));
    x = emit_reduce(compiler, combine, flatten(compiler, x));
    return with_number(compiler, combine == COMBINE_MIN ? OP_MIN : OP_MAX, x, 0);
}

// The UINT8 levels that span the values and zero.
static Quantization quantization_spanning(Compiler *compiler, const Tensor *x) {
    x = emit_convert(compiler, x, ANL_FLOAT32);
    const Tensor *low = extreme(compiler, COMBINE_MIN, x);
    const Tensor *span = subtract(compiler, extreme(compiler, COMBINE_MAX, x), low);
    const Tensor *scale =
        keep_where(compiler, number_with(compiler, OP_LESS, 0, span), with_number(compiler, OP_DIVIDE, span, 255), 1);
    return (Quantization){scale,
                          quantize(compiler, emit_unary(compiler, OP_NEGATE, low), (Quantization){scale}, ANL_UINT8)};
}

void lower_dynamic_quantize_linear(const Call *call) {
    Quantization quantization = quantization_spanning(call->compiler, call->inputs[0]);
    call->outputs[0] = quantize(call->compiler, call->inputs[0], quantization, ANL_UINT8);
    set_optional_output(call, 1, quantization.scale);
    set_optional_output(call, 2, quantization.zero);
}

// ---- Integer products ----

// Two tensors of centered 8-bit levels, and how they are multiplied.
typedef struct Factors {
    const Tensor *(*product)(const Call *call, const Tensor *left, const Tensor *right);
    const Tensor *left, *right;
    int64_t terms; // in each sum
} Factors;

static const Tensor *centered_bytes(Compiler *compiler, const Tensor *x, const Tensor *zero, int axis) {
    if (x->dtype != ANL_UINT8 && x->dtype != ANL_INT8)
        reject(compiler, "a factor is %s, not uint8 or int8", anl_dtype_name(x->dtype));
    if (zero && zero->dtype != x->dtype)
        reject(compiler, "a factor is %s, and its zero point %s", anl_dtype_name(x->dtype),
               anl_dtype_name(zero->dtype));
    return centered(compiler, x, spread_along(compiler, zero, axis, x->shape.rank));
}

// The data is input 0. The other three are given by their indices.
static Factors convolution_factors(const Call *call, int weights_index, int data_zero, int weights_zero) {
    const Tensor *weights = input_of_rank(call, weights_index, 1, ANL_MAX_RANK);
    return (Factors){convolve_as_node,
                     centered_bytes(call->compiler, call->inputs[0], optional_input(call, data_zero), 1),
                     centered_bytes(call->compiler, weights, optional_input(call, weights_zero), 0),
                     shape_count(&weights->shape) / larger(weights->shape.dims[0], 1)};
}

static const Tensor *matrix_product_of(const Call *call, const Tensor *left, const Tensor *right) {
    return matrix_product(call->compiler, left, right);
}

// A list of zero points goes with the rows of the left side and the columns of the right.
static Factors matrix_factors(Compiler *compiler, const Tensor *a, const Tensor *a_zero, const Tensor *b,
                              const Tensor *b_zero) {
    return (Factors){matrix_product_of, centered_bytes(compiler, a, a_zero, -2),
                     centered_bytes(compiler, b, b_zero, -1), a->shape.rank ? a->shape.dims[a->shape.rank - 1] : 0};
}

static const Tensor *real_sums(const Call *call, Factors factors, Arithmetic arithmetic) {
    emit_products_with(call->compiler, arithmetic);
    const Tensor *sums = factors.product(call, factors.left, factors.right);
    emit_products_with(call->compiler, ARITHMETIC_USUAL);
    return sums;
}

// Exact whatever the levels are: the right factor is taken in digits so small that no sum can pass 2^24.
static const Tensor *integer_sums(const Call *call, Factors factors) {
    Compiler *compiler = call->compiler;
    if (result_is_only_cast_to_float(compiler)) return real_sums(call, factors, ARITHMETIC_FLOAT32);
    int64_t largest_digit = (1 << 24) / UINT8_MAX / larger(factors.terms, 1), base = 2 * largest_digit + 1;
    if (largest_digit == 0)
        return factors.product(call, emit_convert(compiler, factors.left, ANL_INT32),
                               emit_convert(compiler, factors.right, ANL_INT32));
    const Tensor *rest = factors.right, *total = NULL;
    for (int64_t place = 1, limit = UINT8_MAX; limit > 0; place *= base) {
        factors.right = rest;
        limit = (limit + largest_digit) / base;
        if (limit > 0) {
            rest = emit_unary(compiler, OP_ROUND, over(compiler, rest, (double)base));
            factors.right = subtract(compiler, factors.right, scale_by(compiler, rest, (double)base));
        }
        const Tensor *sums = emit_convert(compiler, real_sums(call, factors, ARITHMETIC_EXACT), ANL_INT32);
        total = add_optional(compiler, scale_by(compiler, sums, (double)place), total);
    }
    return total;
}

// The scale of the sums, from those of the two factors.
static const Tensor *product_scale(Compiler *compiler, const Tensor *a, const Tensor *b) {
    return multiply(compiler, emit_convert(compiler, a, ANL_FLOAT32), emit_convert(compiler, b, ANL_FLOAT32));
}

// To the quantization in the inputs at `index` and after it.
static const Tensor *requantize(const Call *call, const Tensor *sums, const Tensor *scale, int index) {
    Compiler *compiler = call->compiler;
    Quantization output = quantization_at(call, index, -2, sums->shape.rank);
    const Tensor *ratio = divide(compiler, scale, emit_convert(compiler, output.scale, ANL_FLOAT32));
    return round_to_levels(compiler, rescaled(compiler, sums, ratio), output.zero,
                           output.zero ? output.zero->dtype : ANL_UINT8);
}

void lower_conv_integer(const Call *call) {
    call->outputs[0] = integer_sums(call, convolution_factors(call, 1, 2, 3));
}

void lower_matmul_integer(const Call *call) {
    call->outputs[0] = integer_sums(call, matrix_factors(call->compiler, call->inputs[0], optional_input(call, 2),
                                                         call->inputs[1], optional_input(call, 3)));
}

void lower_qlinear_conv(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *sums = real_sums(call, convolution_factors(call, 3, 2, 5), ARITHMETIC_EXACT);
    const Tensor *bias = optional_input_of_shape(call, 8, SHAPE(sums->shape.dims[1]));
    if (bias) sums = add(compiler, sums, align_to_axis(compiler, centered(compiler, bias, NULL), 1, sums->shape.rank));
    const Tensor *weights_scale = spread_along(compiler, call->inputs[4], 1, sums->shape.rank);
    call->outputs[0] =
        requantize(call, sums, product_scale(compiler, as_scalar(compiler, call->inputs[1]), weights_scale), 6);
}

static const Tensor *matrix_scale(Compiler *compiler, const Tensor *sums, const Tensor *left, const Tensor *right) {
    int rank = sums->shape.rank;
    return product_scale(compiler, spread_along(compiler, left, -2, rank), spread_along(compiler, right, -1, rank));
}

void lower_qlinear_matmul(const Call *call) {
    const Tensor *const *inputs = call->inputs;
    const Tensor *sums =
        real_sums(call, matrix_factors(call->compiler, inputs[0], inputs[2], inputs[3], inputs[5]), ARITHMETIC_EXACT);
    call->outputs[0] = requantize(call, sums, matrix_scale(call->compiler, sums, inputs[1], inputs[4]), 6);
}

// ---- What ONNX Runtime's quantiser and optimiser write ----

void lower_qgemm(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *a = input_of_rank(call, 0, 2, 2), *b = input_of_rank(call, 3, 2, 2);
    if (attribute_flag(call, "transA", false)) a = transpose_matrices(compiler, a);
    if (attribute_flag(call, "transB", false)) b = transpose_matrices(compiler, b);
    const Tensor *sums =
        real_sums(call, matrix_factors(compiler, a, call->inputs[2], b, call->inputs[5]), ARITHMETIC_EXACT);
    if (optional_input(call, 6)) sums = add(compiler, sums, centered(compiler, call->inputs[6], NULL));
    const Tensor *scale = scale_by(compiler, matrix_scale(compiler, sums, call->inputs[1], call->inputs[4]),
                                   attribute_real(call, "alpha", 1));
    call->outputs[0] = optional_input(call, 7) ? requantize(call, sums, scale, 7) : rescaled(compiler, sums, scale);
}

static const Tensor *multiply_to_floats(const Call *call, const Tensor *a, Quantization left, const Tensor *b,
                                        Quantization right) {
    Compiler *compiler = call->compiler;
    const Tensor *sums = real_sums(call, matrix_factors(compiler, a, left.zero, b, right.zero), ARITHMETIC_FLOAT32);
    return emit_convert(compiler, rescaled(compiler, sums, matrix_scale(compiler, sums, left.scale, right.scale)),
                        right.scale->dtype);
}

void lower_matmul_integer_to_float(const Call *call) {
    Quantization left = {call->inputs[2], optional_input(call, 4)}, right = {call->inputs[3], optional_input(call, 5)};
    const Tensor *product = multiply_to_floats(call, call->inputs[0], left, call->inputs[1], right);
    call->outputs[0] = add_optional(call->compiler, product, optional_input(call, 6));
}

void lower_dynamic_quantize_matmul(const Call *call) {
    Compiler *compiler = call->compiler;
    Quantization left = quantization_spanning(compiler, call->inputs[0]);
    Quantization right = {call->inputs[2], optional_input(call, 3)};
    const Tensor *a = quantize(compiler, call->inputs[0], left, ANL_UINT8);
    call->outputs[0] =
        add_optional(compiler, multiply_to_floats(call, a, left, call->inputs[1], right), optional_input(call, 4));
}

// The first `count` numbers of each row of bytes, which hold them from the lowest bits up.
static const Tensor *unpack_bits(Compiler *compiler, const Tensor *bytes, int64_t rows, int64_t count, int bits) {
    const Tensor *shifts = emit_convert(compiler, scale_by(compiler, emit_iota(compiler, 8 / bits), bits), ANL_UINT8);
    bytes = insert_axis(compiler, split_axis(compiler, flatten(compiler, bytes), 0, rows), 2);
    const Tensor *numbers =
        with_number(compiler, OP_AND, emit_binary(compiler, OP_SHIFT_RIGHT, bytes, shifts), (1 << bits) - 1);
    return emit_slice(compiler, merge_axes(compiler, numbers, 1, 3), 1, 0, count, 1);
}

// The weights are [N, blocks, block_size] packed numbers, with a scale and a zero point for each block.
void lower_matmul_packed(const Call *call) {
    Compiler *compiler = call->compiler;
    int64_t depth = attribute_size(call, "K", 0), columns = attribute_size(call, "N", 0);
    int64_t block = attribute_size(call, "block_size", 0), blocks = divide_up(depth, block);
    int bits = (int)attribute_size(call, "bits", 4);
    if ((bits != 2 && bits != 4 && bits != 8) || optional_input(call, 4))
        refuse(compiler, "only 2, 4 or 8 bits, without g_idx, are supported");
    anl_shape by_block = SHAPE(columns, blocks, 1);
    const Tensor *scales = emit_reshape(compiler, call->inputs[2], by_block), *zeros = optional_input(call, 3);
    if (zeros && !dtype_is_float(zeros->dtype)) zeros = unpack_bits(compiler, zeros, columns, blocks, bits);
    zeros = zeros ? emit_convert(compiler, emit_reshape(compiler, zeros, by_block), scales->dtype)
                  : number_like(compiler, scales, 1 << (bits - 1));
    const Tensor *levels =
        split_axis(compiler, unpack_bits(compiler, call->inputs[1], columns, blocks * block, bits), 1, blocks);
    const Tensor *weights =
        multiply(compiler, subtract(compiler, emit_convert(compiler, levels, scales->dtype), zeros), scales);
    weights = transpose_matrices(compiler, emit_slice(compiler, merge_axes(compiler, weights, 1, 3), 1, 0, depth, 1));
    call->outputs[0] =
        add_optional(compiler, matrix_product(compiler, call->inputs[0], weights), optional_input(call, 5));
}

// A float operator on dequantised inputs. Each of those comes with its scale and zero point.
void lower_qlinear(const Call *call) {
    static const struct {
        const char *name;
        Lowering *lowering;
    } rows[OPERATOR_COUNT] = {
        [OPERATOR_MicrosoftQLinearAdd] = {"Add", lower_binary},
        [OPERATOR_MicrosoftQLinearMul] = {"Mul", lower_binary},
        [OPERATOR_MicrosoftQLinearSigmoid] = {"Sigmoid", lower_activation},
        [OPERATOR_MicrosoftQLinearLeakyRelu] = {"LeakyRelu", lower_activation},
        [OPERATOR_MicrosoftQLinearSoftmax] = {"Softmax", lower_softmax},
        [OPERATOR_MicrosoftQLinearAveragePool] = {"AveragePool", lower_average_pool},
        [OPERATOR_MicrosoftQLinearGlobalAveragePool] = {"GlobalAveragePool", lower_global_pool},
        [OPERATOR_MicrosoftQLinearConcat] = {"Concat", lower_concat},
    };
    Compiler *compiler = call->compiler;
    // Only a concatenation has the output's quantization first.
    bool output_first = operator_of(call) == OPERATOR_MicrosoftQLinearConcat;
    bool channels_last = attribute_flag(call, "channels_last", false);
    Node node = *call->node;
    node.operator = operator_find(rows[operator_of(call)].name);
    node.opset = (int)smaller(attribute_size(call, "opset", OPSET_NEWEST), OPSET_NEWEST);
    node.input_count = output_first ? call->node->input_count / 3 : node.operator->fewest_inputs;
    const Tensor **inputs = scratch(compiler, node.input_count, sizeof(const Tensor *)), *result = NULL;
    int index = output_first ? 2 : 0;
    for (int i = 0; i < node.input_count; i++, index += 3) {
        inputs[i] = dequantize(compiler, required_input(call, index), quantization_at(call, index + 1, 0, 0));
        if (channels_last) inputs[i] = emit_move_axis(compiler, inputs[i], -1, 1);
    }
    rows[operator_of(call)].lowering(&(Call){compiler, &node, inputs, &result});
    if (channels_last) result = emit_move_axis(compiler, result, 1, -1);
    Quantization output = quantization_at(call, output_first ? 0 : index, 0, 0);
    call->outputs[0] = quantize(compiler, result, output, call->inputs[output_first ? 2 : 0]->dtype);
}
