// Element-wise arithmetic, comparisons, logic and conversions.
#include "compiler/lower/arrange.h"

#include <math.h>

// Before opset 7, `axis` said where the second input lines up with the first.
static const Tensor *second_operand(const Call *call) {
    const Tensor *b = call->inputs[1];
    int rank = call->inputs[0]->shape.rank;
    if (call->node->opset >= 7 || !attribute_flag(call, "broadcast", false) || !has_attribute(call, "axis")) return b;
    return align_to_axis(call->compiler, b, attribute_axis(call, "axis", 0, rank), rank);
}

void lower_binary(const Call *call) {
    static const struct {
        Opcode opcode;
        bool swapped;
    } rows[OPERATOR_COUNT] = {
        [OPERATOR_Add] = {OP_ADD},
        [OPERATOR_Sub] = {OP_SUBTRACT},
        [OPERATOR_Mul] = {OP_MULTIPLY},
        [OPERATOR_Div] = {OP_DIVIDE},
        [OPERATOR_Equal] = {OP_EQUAL},
        [OPERATOR_Less] = {OP_LESS},
        [OPERATOR_LessOrEqual] = {OP_LESS_EQUAL},
        [OPERATOR_Greater] = {OP_LESS, true},
        [OPERATOR_GreaterOrEqual] = {OP_LESS_EQUAL, true},
        [OPERATOR_And] = {OP_AND},
        [OPERATOR_Or] = {OP_OR},
        [OPERATOR_Xor] = {OP_XOR},
        [OPERATOR_BitwiseAnd] = {OP_AND},
        [OPERATOR_BitwiseOr] = {OP_OR},
        [OPERATOR_BitwiseXor] = {OP_XOR},
    };
    const Tensor *a = call->inputs[0], *b = second_operand(call);
    bool swapped = rows[operator_of(call)].swapped;
    call->outputs[0] = emit_binary(call->compiler, rows[operator_of(call)].opcode, swapped ? b : a, swapped ? a : b);
}

static bool is_constant_number(Compiler *compiler, const Tensor *x) {
    return shape_count(&x->shape) == 1 && tensor_is_constant(compiler, x);
}

// The opcode lets only its first argument's NaN through.
static const Tensor *extreme(Compiler *compiler, Opcode opcode, const Tensor *a, const Tensor *b) {
    if (!dtype_is_float(b->dtype) || (is_constant_number(compiler, b) && !isnan(known_reals(compiler, b)[0])))
        return emit_binary(compiler, opcode, a, b);
    return emit_select(compiler, equal(compiler, b, b), emit_binary(compiler, opcode, a, b), b);
}

void lower_variadic(const Call *call) {
    Compiler *compiler = call->compiler;
    OperatorId id = operator_of(call);
    require_all_inputs(call);
    const Tensor *result = call->inputs[0];
    for (int i = 1; i < call->node->input_count; i++) {
        if (id == OPERATOR_Sum || id == OPERATOR_Mean)
            result = add(compiler, result, call->inputs[i]);
        else
            result = extreme(compiler, id == OPERATOR_Min ? OP_MIN : OP_MAX, result, call->inputs[i]);
    }
    call->outputs[0] = id == OPERATOR_Mean ? over(compiler, result, call->node->input_count) : result;
}

// Whole exponents stay in integers, where the result is exact.
static const Tensor *integer_to_float_power(Compiler *compiler, const Tensor *base, const Tensor *exponent) {
    exponent = emit_convert(compiler, exponent, wide_float_type(exponent));
    const Tensor *is_whole = equal(compiler, emit_unary(compiler, OP_FLOOR, exponent), exponent);
    const Tensor *exact = emit_binary(compiler, OP_POWER, base, emit_convert(compiler, exponent, base->dtype));
    const Tensor *real = emit_binary(compiler, OP_POWER, emit_convert(compiler, base, exponent->dtype), exponent);
    return emit_select(compiler, is_whole, exact, emit_convert(compiler, real, base->dtype));
}

// A 16-bit float would round the exponent.
static const Tensor *power_in_type_of_base(Compiler *compiler, const Tensor *base, const Tensor *exponent) {
    anl_dtype dtype =
        dtype_is_float(base->dtype) && base->dtype != exponent->dtype ? wide_float_type(base) : base->dtype;
    const Tensor *result =
        emit_binary(compiler, OP_POWER, emit_convert(compiler, base, dtype), emit_convert(compiler, exponent, dtype));
    return emit_convert(compiler, result, base->dtype);
}

void lower_pow(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *base = call->inputs[0], *exponent = second_operand(call);
    if (dtype_is_float(base->dtype) && is_constant_number(compiler, exponent) &&
        exponent->shape.rank <= base->shape.rank)
        call->outputs[0] = power(compiler, base, known_reals(compiler, exponent)[0]);
    else if (!dtype_is_float(base->dtype) && dtype_is_float(exponent->dtype))
        call->outputs[0] = integer_to_float_power(compiler, base, exponent);
    else
        call->outputs[0] = power_in_type_of_base(compiler, base, exponent);
}

void lower_mod(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *divisor = call->inputs[1], *rest = emit_binary(compiler, OP_REMAINDER, call->inputs[0], divisor);
    if (!attribute_flag(call, "fmod", false) && dtype_is_signed(rest->dtype)) {
        const Tensor *signs_differ = emit_select(compiler, is_negative(compiler, divisor),
                                                 number_with(compiler, OP_LESS, 0, rest), is_negative(compiler, rest));
        rest = emit_select(compiler, signs_differ, add(compiler, rest, divisor), rest);
    }
    call->outputs[0] = rest;
}

void lower_bit_shift(const Call *call) {
    const Tensor *x = call->inputs[0];
    if (dtype_is_signed(x->dtype)) reject(call->compiler, "needs unsigned integers, not %s", anl_dtype_name(x->dtype));
    require_attribute(call, "direction");
    Opcode opcode = attribute_choice(call, "direction", "LEFT|RIGHT") == 0 ? OP_SHIFT_LEFT : OP_SHIFT_RIGHT;
    call->outputs[0] = emit_binary(call->compiler, opcode, x, call->inputs[1]);
}

// All ones, converted to BOOL, is true.
void lower_not(const Call *call) {
    const Tensor *x = call->inputs[0];
    call->outputs[0] = emit_binary(call->compiler, OP_XOR, x, emit_integer(call->compiler, x->dtype, -1));
}

void lower_where(const Call *call) {
    call->outputs[0] = emit_select(call->compiler, call->inputs[0], call->inputs[1], call->inputs[2]);
}

void lower_clip(const Call *call) {
    static const char *const names[] = {"min", "max"};
    Compiler *compiler = call->compiler;
    const Tensor *x = call->inputs[0];
    for (int side = 0; side < 2; side++) {
        const Tensor *bound = optional_input(call, 1 + side);
        if (has_attribute(call, names[side])) bound = number_like(compiler, x, attribute_real(call, names[side], 0));
        if (bound) x = emit_binary(compiler, side == 0 ? OP_MAX : OP_MIN, x, as_scalar(compiler, bound));
    }
    call->outputs[0] = x;
}

void lower_is_nan(const Call *call) {
    call->outputs[0] = logical_not(call->compiler, equal(call->compiler, call->inputs[0], call->inputs[0]));
}

void lower_is_inf(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = call->inputs[0], *found = filled(compiler, ANL_BOOL, x->shape, 0);
    require_float(compiler, x);
    if (attribute_flag(call, "detect_positive", true)) found = with_number(compiler, OP_EQUAL, x, INFINITY);
    if (attribute_flag(call, "detect_negative", true))
        found = either(compiler, found, with_number(compiler, OP_EQUAL, x, -INFINITY));
    call->outputs[0] = found;
}

void lower_cast(const Call *call) {
    bool like = operator_of(call) == OPERATOR_CastLike;
    anl_dtype dtype = like ? call->inputs[1]->dtype : attribute_dtype(call, "to", ANL_DTYPE_NONE);
    call->outputs[0] = emit_convert(call->compiler, call->inputs[0], dtype);
}

void lower_bit_cast(const Call *call) {
    anl_dtype from = call->inputs[0]->dtype, to = attribute_dtype(call, "to", ANL_DTYPE_NONE);
    if (anl_dtype_size(from) != anl_dtype_size(to))
        reject(call->compiler, "%s and %s differ in size", anl_dtype_name(from), anl_dtype_name(to));
    if (from != to && (dtype_is_float(from) || dtype_is_float(to)))
        refuse(call->compiler, "reading the bits of a float is not supported");
    call->outputs[0] = emit_convert(call->compiler, call->inputs[0], to);
}
