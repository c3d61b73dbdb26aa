// Short names for element-wise arithmetic, so that a lowering reads like its formula.
#include "compiler/lower/formula.h"

#include <math.h>

const Tensor *number_like(Compiler *compiler, const Tensor *x, double value) {
    return emit_real(compiler, x->dtype, value);
}

const Tensor *filled(Compiler *compiler, anl_dtype dtype, anl_shape shape, double value) {
    return emit_broadcast(compiler, emit_real(compiler, dtype, value), shape);
}

const Tensor *real_table(Compiler *compiler, anl_dtype dtype, anl_shape shape, const double *values) {
    int64_t count = shape_count(&shape);
    void *elements = host_table(compiler, count, anl_dtype_size(dtype));
    for (int64_t i = 0; i < count; i++) element_set_real(elements, dtype, i, values[i]);
    return emit_constant(compiler, dtype, shape, elements);
}

const Tensor *with_number(Compiler *compiler, Opcode opcode, const Tensor *x, double value) {
    return emit_binary(compiler, opcode, x, number_like(compiler, x, value));
}

const Tensor *number_with(Compiler *compiler, Opcode opcode, double value, const Tensor *x) {
    return emit_binary(compiler, opcode, number_like(compiler, x, value), x);
}

const Tensor *plus(Compiler *compiler, const Tensor *x, double value) {
    return value == 0 ? x : with_number(compiler, OP_ADD, x, value);
}

const Tensor *scale_by(Compiler *compiler, const Tensor *x, double value) {
    return value == 1 ? x : with_number(compiler, OP_MULTIPLY, x, value);
}

const Tensor *add_optional(Compiler *compiler, const Tensor *x, const Tensor *addend) {
    return addend ? add(compiler, x, addend) : x;
}

const Tensor *over(Compiler *compiler, const Tensor *x, double divisor) {
    return dtype_is_float(x->dtype) ? scale_by(compiler, x, 1 / divisor) : with_number(compiler, OP_DIVIDE, x, divisor);
}

const Tensor *square(Compiler *compiler, const Tensor *x) {
    return multiply(compiler, x, x);
}

const Tensor *power(Compiler *compiler, const Tensor *x, double exponent) {
    if (exponent == 1) return x;
    if (exponent == 2) return square(compiler, x);
    if (exponent == 3) return multiply(compiler, square(compiler, x), x);
    if (exponent == 0.5) return emit_unary(compiler, OP_SQRT, x);
    if (exponent == -0.5 || exponent == -1)
        return number_with(compiler, OP_DIVIDE, 1, exponent == -1 ? x : emit_unary(compiler, OP_SQRT, x));
    return with_number(compiler, OP_POWER, x, exponent);
}

const Tensor *ceiling(Compiler *compiler, const Tensor *x) {
    return emit_unary(compiler, OP_NEGATE, emit_unary(compiler, OP_FLOOR, emit_unary(compiler, OP_NEGATE, x)));
}

const Tensor *clamp(Compiler *compiler, const Tensor *x, double low, double high) {
    return with_number(compiler, OP_MIN, with_number(compiler, OP_MAX, x, low), high);
}

const Tensor *is_negative(Compiler *compiler, const Tensor *x) {
    return with_number(compiler, OP_LESS, x, 0);
}

const Tensor *is_within(Compiler *compiler, const Tensor *x, double low, double high) {
    return both(compiler, number_with(compiler, OP_LESS_EQUAL, low, x), with_number(compiler, OP_LESS_EQUAL, x, high));
}

const Tensor *logical_not(Compiler *compiler, const Tensor *condition) {
    return emit_binary(compiler, OP_XOR, condition, emit_integer(compiler, ANL_BOOL, 1));
}

const Tensor *keep_where(Compiler *compiler, const Tensor *condition, const Tensor *x, double value) {
    return emit_select(compiler, condition, x, number_like(compiler, x, value));
}

const Tensor *as_float(Compiler *compiler, const Tensor *x) {
    return dtype_is_float(x->dtype) ? x : emit_convert(compiler, x, ANL_FLOAT32);
}

anl_dtype wide_float_type(const Tensor *x) {
    return x->dtype == ANL_FLOAT64 ? ANL_FLOAT64 : ANL_FLOAT32;
}

const Tensor *clamp_to_type(Compiler *compiler, const Tensor *x, anl_dtype dtype) {
    int bits = 8 * (int)anl_dtype_size(dtype);
    double low = dtype_is_signed(dtype) ? -ldexp(1, bits - 1) : 0, high = low + ldexp(1, bits) - 1;
    // FLOAT32 cannot hold the highest 32-bit integer, and a conversion to 64 bits saturates by itself.
    if (bits >= 32) x = emit_convert(compiler, x, ANL_INT64);
    return emit_convert(compiler, bits < 64 ? clamp(compiler, x, low, high) : x, dtype);
}
