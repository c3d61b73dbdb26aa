// Operators that make tensors from numbers and positions.
#include "compiler/lower/arrange.h"

#include <math.h>

void lower_constant_of_shape(const Call *call) {
    Compiler *compiler = call->compiler;
    const anl_attribute *attribute = attribute_of_type(call, "value", ANL_ATTRIBUTE_TENSOR);
    const Tensor *value = emit_real(compiler, ANL_FLOAT32, 0);
    if (attribute) {
        require_count(compiler, "elements of value", shape_count(&attribute->tensor.shape), 1);
        value = emit_constant(compiler, attribute->tensor.dtype, (anl_shape){0}, attribute->tensor_data);
    }
    call->outputs[0] = emit_broadcast(compiler, value, checked_shape(compiler, input_integers(call, 0)));
}

// In unsigned numbers, where the distance between any two fits.
static double integer_range_length(int64_t start, int64_t limit, int64_t delta) {
    if (delta > 0 ? limit <= start : limit >= start) return 0;
    uint64_t distance = delta > 0 ? (uint64_t)limit - (uint64_t)start : (uint64_t)start - (uint64_t)limit;
    uint64_t length = (distance - 1) / (delta > 0 ? (uint64_t)delta : -(uint64_t)delta) + 1;
    return (double)length;
}

// The rounding decides whether 0.3 is among the multiples of 0.1 below it. These are ONNX Runtime's and TensorFlow's.
static double real_range_length(const Call *call) {
    double start = input_real(call, 0, 0), limit = input_real(call, 1, 0), delta = input_real(call, 2, 0);
    if (call->inputs[0]->dtype == ANL_FLOAT64) return ceil((limit - start) / delta);
    double length = (float)(limit - start) / delta;
    return ceil(attribute_flag(call, "tensorflow_rounding", false) ? (float)length : length);
}

void lower_range(const Call *call) {
    Compiler *compiler = call->compiler;
    anl_dtype dtype = call->inputs[0]->dtype;
    for (int i = 1; i < 3; i++)
        if (call->inputs[i]->dtype != dtype) reject(compiler, "start, limit and delta must have one type");
    if (input_real(call, 2, 0) == 0) reject(compiler, "delta is 0");
    bool real = dtype_is_float(dtype);
    double length =
        real ? real_range_length(call)
             : integer_range_length(input_integer(call, 0, 0), input_integer(call, 1, 0), input_integer(call, 2, 0));
    if (!(length <= (double)ELEMENT_LIMIT)) reject(compiler, "a range of %g numbers is not possible", length);

    const Tensor *steps = emit_iota(compiler, (int64_t)fmax(length, 0));
    if (real) {
        steps = emit_convert(compiler, steps, wide_float_type(call->inputs[0]));
        steps = plus(compiler, scale_by(compiler, steps, input_real(call, 2, 0)), input_real(call, 0, 0));
    } else {
        steps = multiply(compiler, steps, emit_integer(compiler, ANL_INT64, input_integer(call, 2, 0)));
        steps = add(compiler, steps, emit_integer(compiler, ANL_INT64, input_integer(call, 0, 0)));
    }
    call->outputs[0] = emit_convert(compiler, steps, dtype);
}

// For each element of the last two axes, its column less its row.
static const Tensor *diagonal_numbers(Compiler *compiler, const Tensor *x) {
    const Tensor *rows = coordinates(compiler, x->shape.dims[x->shape.rank - 2], 0, 2);
    return subtract(compiler, emit_iota(compiler, last_size(x)), rows);
}

void lower_eye_like(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = input_of_rank(call, 0, 2, 2);
    const Tensor *chosen = emit_integer(compiler, ANL_INT64, attribute_integer(call, "k", 0));
    const Tensor *ones = equal(compiler, diagonal_numbers(compiler, x), chosen);
    call->outputs[0] = emit_convert(compiler, ones, attribute_dtype(call, "dtype", x->dtype));
}

void lower_trilu(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = input_of_rank(call, 0, 2, ANL_MAX_RANK), *edge = optional_input(call, 1);
    edge = edge ? as_scalar(compiler, edge) : emit_integer(compiler, ANL_INT64, 0);
    const Tensor *numbers = diagonal_numbers(compiler, x);
    bool upper = attribute_flag(call, "upper", true);
    call->outputs[0] = keep_where(compiler, less_equal(compiler, upper ? edge : numbers, upper ? numbers : edge), x, 0);
}

void lower_one_hot(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *values = optional_input_of_shape(call, 2, SHAPE(2));
    int rank = call->inputs[0]->shape.rank + 1, axis = attribute_axis(call, "axis", -1, rank);
    int64_t depth = checked_range(compiler, "depth", input_integer(call, 1, 0), 1, ELEMENT_LIMIT);
    const Tensor *indices = insert_axis(compiler, emit_convert(compiler, call->inputs[0], ANL_INT64), axis);
    if (call->node->opset >= 11)
        indices =
            emit_select(compiler, is_negative(compiler, indices), plus(compiler, indices, (double)depth), indices);
    const Tensor *hot = equal(compiler, indices, coordinates(compiler, depth, axis, rank));
    call->outputs[0] = emit_select(compiler, hot, take(compiler, values, 0, 1), take(compiler, values, 0, 0));
}
