// Short names for element-wise arithmetic, so that a lowering reads like its formula.
#pragma once

#include "compiler/lower/arguments.h"

#define BINARY_FORMULA(name, opcode)                                                         \
    static inline const Tensor *name(Compiler *compiler, const Tensor *a, const Tensor *b) { \
        return emit_binary(compiler, opcode, a, b);                                          \
    }
BINARY_FORMULA(add, OP_ADD)
BINARY_FORMULA(subtract, OP_SUBTRACT)
BINARY_FORMULA(multiply, OP_MULTIPLY)
BINARY_FORMULA(divide, OP_DIVIDE)
BINARY_FORMULA(minimum, OP_MIN)
BINARY_FORMULA(maximum, OP_MAX)
BINARY_FORMULA(less, OP_LESS)
BINARY_FORMULA(less_equal, OP_LESS_EQUAL)
BINARY_FORMULA(equal, OP_EQUAL)
BINARY_FORMULA(both, OP_AND)
BINARY_FORMULA(either, OP_OR)
#undef BINARY_FORMULA

// A scalar of x's type.
const Tensor *number_like(Compiler *compiler, const Tensor *x, double value);
const Tensor *filled(Compiler *compiler, anl_dtype dtype, anl_shape shape, double value);
// A constant from host numbers, which must last as long as the compilation.
const Tensor *real_table(Compiler *compiler, anl_dtype dtype, anl_shape shape, const double *values);

// x `opcode` value, and value `opcode` x.
const Tensor *with_number(Compiler *compiler, Opcode opcode, const Tensor *x, double value);
const Tensor *number_with(Compiler *compiler, Opcode opcode, double value, const Tensor *x);
// Adding 0, multiplying by 1 and adding NULL emit nothing.
const Tensor *plus(Compiler *compiler, const Tensor *x, double value);
const Tensor *scale_by(Compiler *compiler, const Tensor *x, double value);
const Tensor *add_optional(Compiler *compiler, const Tensor *x, const Tensor *addend);
// Floats are multiplied by the reciprocal.
const Tensor *over(Compiler *compiler, const Tensor *x, double divisor);

const Tensor *square(Compiler *compiler, const Tensor *x);
const Tensor *power(Compiler *compiler, const Tensor *x, double exponent);
const Tensor *ceiling(Compiler *compiler, const Tensor *x);
const Tensor *clamp(Compiler *compiler, const Tensor *x, double low, double high);
const Tensor *is_negative(Compiler *compiler, const Tensor *x);
// low <= x <= high
const Tensor *is_within(Compiler *compiler, const Tensor *x, double low, double high);
const Tensor *logical_not(Compiler *compiler, const Tensor *condition);
// x where the condition holds, else the value.
const Tensor *keep_where(Compiler *compiler, const Tensor *condition, const Tensor *x, double value);

// Floats stay as they are, and integers become FLOAT32.
const Tensor *as_float(Compiler *compiler, const Tensor *x);
// FLOAT64 stays, and all else becomes FLOAT32: for numbers that must meet those of another float type unrounded.
anl_dtype wide_float_type(const Tensor *x);
// Converts whole numbers to an integer type, stopping at the ends of its range.
const Tensor *clamp_to_type(Compiler *compiler, const Tensor *x, anl_dtype dtype);

// Applies an activation operator, such as Relu or Elu, with its `alpha` and `beta`.
const Tensor *activate(Compiler *compiler, OperatorId activation, const Tensor *x, double alpha, double beta);
// ONNX's values for an `alpha` and a `beta` that are not given.
const double *activation_defaults(OperatorId activation);
