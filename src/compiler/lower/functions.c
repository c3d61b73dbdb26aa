// Mathematical functions of one argument.
#include "compiler/lower/formula.h"

void lower_unary(const Call *call) {
    static const Opcode opcodes[OPERATOR_COUNT] = {
        [OPERATOR_Abs] = OP_ABS,   [OPERATOR_Neg] = OP_NEGATE, [OPERATOR_Floor] = OP_FLOOR, [OPERATOR_Round] = OP_ROUND,
        [OPERATOR_Sqrt] = OP_SQRT, [OPERATOR_Exp] = OP_EXP,    [OPERATOR_Log] = OP_LOG,     [OPERATOR_Erf] = OP_ERF,
        [OPERATOR_Sin] = OP_SIN,   [OPERATOR_Cos] = OP_COS,    [OPERATOR_Atan] = OP_ATAN,
    };
    const Tensor *x = call->inputs[0];
    if (operator_of(call) == OPERATOR_Erf) x = as_float(call->compiler, x); // it is defined for integers too
    call->outputs[0] =
        emit_convert(call->compiler, emit_unary(call->compiler, opcodes[operator_of(call)], x), call->inputs[0]->dtype);
}

// Zeros and NaN stay as they are.
void lower_sign(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = call->inputs[0];
    const Tensor *rest = emit_select(compiler, is_negative(compiler, x), number_like(compiler, x, -1), x);
    call->outputs[0] = emit_select(compiler, number_with(compiler, OP_LESS, 0, x), number_like(compiler, x, 1), rest);
}

// The formulas below are arranged so that nothing cancels near a zero of the function.

static const Tensor *reciprocal(Compiler *compiler, const Tensor *x) {
    return power(compiler, x, -1);
}

static const Tensor *tangent(Compiler *compiler, const Tensor *x) {
    return divide(compiler, emit_unary(compiler, OP_SIN, x), emit_unary(compiler, OP_COS, x));
}

static const Tensor *arc_sine(Compiler *compiler, const Tensor *x) {
    const Tensor *cosine_squared = multiply(compiler, number_with(compiler, OP_SUBTRACT, 1, x), plus(compiler, x, 1));
    return emit_unary(compiler, OP_ATAN, divide(compiler, x, power(compiler, cosine_squared, 0.5)));
}

static const Tensor *arc_cosine(Compiler *compiler, const Tensor *x) {
    const Tensor *ratio = divide(compiler, number_with(compiler, OP_SUBTRACT, 1, x), plus(compiler, x, 1));
    return scale_by(compiler, emit_unary(compiler, OP_ATAN, power(compiler, ratio, 0.5)), 2);
}

// (f(x) `joint` f(-x)) / 2
static const Tensor *half_of_mirrored(Compiler *compiler, Opcode function, Opcode joint, const Tensor *x) {
    const Tensor *mirrored = emit_unary(compiler, function, emit_unary(compiler, OP_NEGATE, x));
    return scale_by(compiler, emit_binary(compiler, joint, emit_unary(compiler, function, x), mirrored), 0.5);
}

static const Tensor *hyperbolic_sine(Compiler *compiler, const Tensor *x) {
    return half_of_mirrored(compiler, OP_EXPM1, OP_SUBTRACT, x);
}

static const Tensor *hyperbolic_cosine(Compiler *compiler, const Tensor *x) {
    return half_of_mirrored(compiler, OP_EXP, OP_ADD, x);
}

static const Tensor *area_tangent(Compiler *compiler, const Tensor *x) {
    return half_of_mirrored(compiler, OP_LOG1P, OP_SUBTRACT, x);
}

// log1p(a + a / (1 / a + sqrt(1 + 1 / a^2))) for a = |x|, which squares no large number.
static const Tensor *area_sine(Compiler *compiler, const Tensor *x) {
    const Tensor *size = emit_unary(compiler, OP_ABS, x), *inverse = reciprocal(compiler, size);
    const Tensor *root = power(compiler, plus(compiler, square(compiler, inverse), 1), 0.5);
    const Tensor *area =
        emit_unary(compiler, OP_LOG1P, add(compiler, size, divide(compiler, size, add(compiler, inverse, root))));
    return emit_select(compiler, is_negative(compiler, x), emit_unary(compiler, OP_NEGATE, area), area);
}

static const Tensor *area_cosine(Compiler *compiler, const Tensor *x) {
    const Tensor *excess = plus(compiler, x, -1);
    const Tensor *root = multiply(compiler, power(compiler, excess, 0.5), power(compiler, plus(compiler, x, 1), 0.5));
    return emit_unary(compiler, OP_LOG1P, add(compiler, excess, root));
}

void lower_function(const Call *call) {
    static const Tensor *(*const formulas[OPERATOR_COUNT])(Compiler *, const Tensor *) = {
        [OPERATOR_Ceil] = ceiling,           [OPERATOR_Reciprocal] = reciprocal, [OPERATOR_Tan] = tangent,
        [OPERATOR_Asin] = arc_sine,          [OPERATOR_Acos] = arc_cosine,       [OPERATOR_Sinh] = hyperbolic_sine,
        [OPERATOR_Cosh] = hyperbolic_cosine, [OPERATOR_Asinh] = area_sine,       [OPERATOR_Acosh] = area_cosine,
        [OPERATOR_Atanh] = area_tangent,
    };
    require_float(call->compiler, call->inputs[0]);
    call->outputs[0] = formulas[operator_of(call)](call->compiler, call->inputs[0]);
}
