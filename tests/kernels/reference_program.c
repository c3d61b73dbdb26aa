// The reference for element-wise programs. Errors are carried through them as intervals.
#include "kernels/reference.h"

double round_to_storage(double value, anl_dtype dtype) {
    double element;
    element_set_real(&element, dtype, 0, value);
    return element_get_real(&element, dtype, 0);
}

static int64_t wrap_to_type(int64_t value, anl_dtype dtype) {
    int64_t element;
    element_set_integer(&element, dtype, 0, value);
    return element_get_integer(&element, dtype, 0);
}

static double real_function(Opcode opcode, double a, double b) {
    switch (opcode) {
    case OP_NEGATE: return -a;
    case OP_ABS: return fabs(a);
    case OP_FLOOR: return floor(a);
    case OP_ROUND: return nearbyint(a);
    case OP_SQRT: return sqrt(a);
    case OP_EXP: return exp(a);
    case OP_EXPM1: return expm1(a);
    case OP_LOG: return log(a);
    case OP_LOG1P: return log1p(a);
    case OP_SIGMOID: return 1 / (1 + exp(-a));
    case OP_TANH: return tanh(a);
    case OP_ERF: return erf(a);
    case OP_SIN: return sin(a);
    case OP_COS: return cos(a);
    case OP_ATAN: return atan(a);
    case OP_ADD: return a + b;
    case OP_SUBTRACT: return a - b;
    case OP_MULTIPLY: return a * b;
    case OP_DIVIDE: return a / b;
    case OP_REMAINDER: return fmod(a, b);
    case OP_POWER: return pow(a, b);
    case OP_MIN: return b < a ? b : a;
    case OP_MAX: return b > a ? b : a;
    case OP_LESS: return a < b;
    case OP_LESS_EQUAL: return a <= b;
    default: return a == b;
    }
}

// What the operation itself may add, in epsilons. An exponential or a sine may also be that of an argument which is
// off by a rounding, and Vulkan gives a division two and a half units.
static double own_error(Opcode opcode, double a, double result, anl_dtype type) {
    enum { FEW = 6 };
    double size = fabs(result);
    switch (opcode) {
    case OP_ADD:
    case OP_SUBTRACT:
    case OP_MULTIPLY: return type != ANL_FLOAT64 && (float)result == result ? 0 : size;
    case OP_DIVIDE:
    case OP_SQRT: return 3 * size;
    case OP_REMAINDER: return fabs(a);
    case OP_EXP: return size == 0 ? 0 : (FEW + 2 * fabs(a)) * size;
    case OP_EXPM1: return (FEW + 2 * fmax(a, 0)) * size;
    case OP_SIGMOID: return size == 0 ? 0 : (FEW + 2 * fmax(-a, 0)) * size;
    case OP_POWER: return size == 0 ? 0 : (FEW + 4 * fabs(log(size))) * size;
    case OP_SIN:
    case OP_COS: return FEW * size + fabs(a);
    default: return opcode >= OP_LOG && opcode <= OP_ATAN ? FEW * size : 0;
    }
}

// How far the arguments' errors can move the result. Most functions take their extremes at the corners.
static double inherited_error(Opcode opcode, Value a, Value b, double result) {
    if (a.error == 0 && b.error == 0) return 0;
    if (opcode == OP_ABS || opcode == OP_SIN || opcode == OP_COS) return a.error;
    if (opcode == OP_EQUAL) return fabs(a.real - b.real) <= a.error + b.error;
    if (opcode == OP_REMAINDER || (opcode == OP_DIVIDE && fabs(b.real) <= b.error)) return INFINITY;
    if (opcode == OP_POWER && fabs(a.real) <= a.error) return INFINITY;
    double error = 0;
    for (int corner = 0; corner < 4; corner++) {
        double moved = real_function(opcode, a.real + (corner & 1 ? a.error : -a.error),
                                     b.real + (corner & 2 ? b.error : -b.error));
        if (moved == result || (isnan(moved) && isnan(result))) continue;
        if (!isfinite(moved - result)) return INFINITY;
        error = fmax(error, fabs(moved - result));
    }
    return error;
}

static Value real_operation(Opcode opcode, anl_dtype type, Value a, Value b) {
    if ((opcode == OP_MIN || opcode == OP_MAX) && isnan(b.real)) return isnan(a.real) ? a : ANY_VALUE;
    Value value = {.real = real_function(opcode, a.real, b.real)};
    value.error = inherited_error(opcode, a, b, value.real);
    if (!isfinite(value.real)) return value;
    double epsilon = arithmetic_epsilon(type), size = fabs(value.real);
    if (value.error > 0) value.error += epsilon * size;
    value.error += epsilon * own_error(opcode, a.real, value.real, type);

    double least = type == ANL_FLOAT64 ? DBL_MIN : FLT_MIN, most = type == ANL_FLOAT64 ? DBL_MAX : FLT_MAX;
    bool underflowed = size == 0 && (opcode == OP_EXP || opcode == OP_SIGMOID) && isfinite(a.real);
    if (underflowed || (size > 0 && size < 4 * least)) value.error += 4 * least;
    if (size - value.error > most) return (Value){.real = copysign(INFINITY, value.real)};
    return size + value.error > most ? ANY_VALUE : value;
}

static Value integer_power(anl_dtype type, int64_t a, int64_t b) {
    bool is_signed = dtype_is_signed(type);
    double base = is_signed ? (double)a : (double)(uint64_t)a, exponent = is_signed ? (double)b : (double)(uint64_t)b;
    double power = trunc(pow(base, exponent));
    // Beyond these, C's pow is inexact or its result does not fit.
    if (fabs(exponent) > 0x1p53 || fabs(power) > 0x1p53) return ANY_VALUE;
    return wrap_to_type((int64_t)power, type) == (int64_t)power ? (Value){.integer = (int64_t)power} : ANY_VALUE;
}

static uint64_t integer_function(Opcode opcode, anl_dtype type, int64_t a, int64_t b) {
    uint64_t x = (uint64_t)a, y = (uint64_t)b, width = 8 * anl_dtype_size(type);
    bool is_signed = dtype_is_signed(type), less = is_signed ? a < b : x < y;
    switch (opcode) {
    case OP_NEGATE: return -x;
    case OP_ABS: return is_signed && a < 0 ? -x : x;
    case OP_ADD: return x + y;
    case OP_SUBTRACT: return x - y;
    case OP_MULTIPLY: return x * y;
    case OP_DIVIDE: return b == 0 ? 0 : !is_signed ? x / y : b == -1 ? -x : (uint64_t)(a / b);
    case OP_REMAINDER: return b == 0 ? 0 : !is_signed ? x % y : b == -1 ? 0 : (uint64_t)(a % b);
    case OP_MIN: return less ? x : y;
    case OP_MAX: return less ? y : x;
    case OP_LESS: return less;
    case OP_LESS_EQUAL: return less || a == b;
    case OP_AND: return x & y;
    case OP_OR: return x | y;
    case OP_XOR: return x ^ y;
    case OP_SHIFT_LEFT: return y < width ? x << y : 0;
    case OP_SHIFT_RIGHT: return y < width ? x >> y : 0;
    default: return a == b;
    }
}

static Value convert_real(Value a, anl_dtype to) {
    if (dtype_is_float(to)) {
        double real = round_to_storage(a.real, to), low = round_to_storage(a.real - a.error, to);
        double high = round_to_storage(a.real + a.error, to);
        if (to == ANL_FLOAT16 && a.real != 0 && fabs(a.real) < 0x1p-14) return (Value){.error = 0x1p-14 + a.error};
        if (low == high || isnan(real)) return (Value){.real = real};
        return (Value){.real = real, .error = isfinite(high - low) ? high - low : INFINITY};
    }
    if (a.error > 0 && (to == ANL_BOOL ? fabs(a.real) <= a.error : trunc(a.real - a.error) != trunc(a.real + a.error)))
        return ANY_VALUE;
    int64_t element;
    element_set_real(&element, to, 0, a.real);
    return (Value){.integer = element_get_integer(&element, to, 0)};
}

static Value convert(Value a, anl_dtype from, anl_dtype to) {
    if (dtype_is_float(from)) return convert_real(a, to);
    if (!dtype_is_float(to)) return (Value){.integer = wrap_to_type(a.integer, to)};
    double real = from == ANL_UINT64 ? (double)(uint64_t)a.integer : (double)a.integer;
    return convert_real((Value){.real = real, .error = fabs(real) > 0x1p24 ? fabs(real) * arithmetic_epsilon(to) : 0},
                        to);
}

static Value select_value(anl_dtype type, Value condition, Value chosen, Value otherwise) {
    if (condition.error > 0 && !(fabs(condition.real) > condition.error)) {
        double error = fabs(chosen.real - otherwise.real) + chosen.error + otherwise.error;
        return dtype_is_float(type) && isfinite(error) ? (Value){.real = chosen.real, .error = error} : ANY_VALUE;
    }
    return (dtype_is_float(type) ? condition.real != 0 : condition.integer != 0) ? chosen : otherwise;
}

static Value evaluate(const Program *program, const Instruction *instruction, const Value *values) {
    Opcode opcode = instruction->opcode;
    anl_dtype type = instruction->type;
    const uint8_t *arguments = instruction->arguments;
    Value a = values[arguments[0]], b = opcode_argument_count(opcode) > 1 ? values[arguments[1]] : (Value){0};
    if (opcode == OP_SELECT) return select_value(type, a, b, values[arguments[2]]);
    if (isinf(a.error) || isinf(b.error)) return ANY_VALUE;
    if (opcode == OP_CONVERT) return convert(a, program->instructions[arguments[0]].type, type);
    if (dtype_is_float(type)) return real_operation(opcode, type, a, b);
    if (opcode == OP_POWER) return integer_power(type, a.integer, b.integer);
    return (Value){.integer = wrap_to_type((int64_t)integer_function(opcode, type, a.integer, b.integer), type)};
}

Value reference_program(const Trial *trial, const Step *step, int64_t index, Value result) {
    const Program *program = &step->program;
    Value values[PROGRAM_CAPACITY], value = result;
    for (int i = 0; i < program->count; i++) {
        const Instruction *instruction = &program->instructions[i];
        bool real = dtype_is_float(instruction->type);
        if (instruction->opcode == OP_RESULT) {
            value = result;
        } else if (instruction->opcode == OP_CONSTANT) {
            value = real ? (Value){.real = instruction->real} : (Value){.integer = instruction->integer};
        } else if (instruction->opcode == OP_OPERAND) {
            const Tensor *operand = trial_tensor(trial, &step->operands[instruction->integer]);
            value = real ? (Value){.real = tensor_real(operand, index)}
                         : (Value){.integer = tensor_integer(operand, index)};
        } else {
            value = evaluate(program, instruction, values);
        }
        values[i] = value;
    }
    return value;
}
