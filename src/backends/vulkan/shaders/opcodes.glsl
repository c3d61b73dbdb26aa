// The opcodes of plan/program.h, and what they do to floats.
#include "functions.glsl"

const uint OP_RESULT = 0, OP_OPERAND = 1, OP_CONSTANT = 2, OP_CONVERT = 3, OP_NEGATE = 4, OP_ABS = 5, OP_FLOOR = 6,
           OP_ROUND = 7, OP_SQRT = 8, OP_EXP = 9, OP_EXPM1 = 10, OP_LOG = 11, OP_LOG1P = 12, OP_SIGMOID = 13,
           OP_TANH = 14, OP_ERF = 15, OP_SIN = 16, OP_COS = 17, OP_ATAN = 18, OP_ADD = 19, OP_SUBTRACT = 20,
           OP_MULTIPLY = 21, OP_DIVIDE = 22, OP_REMAINDER = 23, OP_POWER = 24, OP_MIN = 25, OP_MAX = 26, OP_LESS = 27,
           OP_LESS_EQUAL = 28, OP_EQUAL = 29, OP_AND = 30, OP_OR = 31, OP_XOR = 32, OP_SHIFT_LEFT = 33,
           OP_SHIFT_RIGHT = 34, OP_SELECT = 35;

const int PROGRAM_CAPACITY = 24, OPERAND_CAPACITY = 4;

// Without `precise`, a driver may regroup a program's sums and products, and lose what cancels.
vec4 float_add(vec4 a, vec4 b) {
    precise vec4 sum = a + b;
    return sum;
}

vec4 float_multiply(vec4 a, vec4 b) {
    precise vec4 product = a * b;
    return product;
}

// Knowing which opcodes may come, a driver drops the others before it unrolls a program. Most programs have none of
// the long functions, and then it is not even shown those.
layout(constant_id = 68) const uint OPCODES_USED = 0; // a bit for each below 32
layout(constant_id = 70) const bool HAS_LONG_FUNCTIONS = false;

vec4 float_execute(uint opcode, vec4 a, vec4 b, vec4 c) {
    vec4 result = mix(b, c, equal(a, vec4(0))); // OP_SELECT
#define ON(wanted) if ((OPCODES_USED >> wanted & 1) != 0) if (opcode == wanted) result
    ON(OP_NEGATE) = -a;
    ON(OP_ABS) = abs(a);
    ON(OP_FLOOR) = floor(a);
    ON(OP_ROUND) = float_round(a);
    ON(OP_SQRT) = mix(sqrt(a), vec4(NAN), below(a, 0));
    ON(OP_SIGMOID) = float_sigmoid(a);
    ON(OP_ADD) = float_add(a, b);
    ON(OP_SUBTRACT) = float_add(a, -b);
    ON(OP_MULTIPLY) = float_multiply(a, b);
    ON(OP_MIN) = mix(a, b, lessThan(b, a));
    ON(OP_MAX) = mix(a, b, lessThan(a, b));
    ON(OP_LESS) = vec4(lessThan(a, b));
    ON(OP_LESS_EQUAL) = vec4(lessThanEqual(a, b));
    ON(OP_EQUAL) = vec4(equal(a, b));
    if (HAS_LONG_FUNCTIONS) {
        ON(OP_EXP) = float_exp(a);
        ON(OP_EXPM1) = float_expm1(a);
        ON(OP_LOG) = float_log(a);
        ON(OP_LOG1P) = float_log1p(a);
        ON(OP_TANH) = float_tanh(a);
        ON(OP_ERF) = float_erf(a);
        ON(OP_SIN) = float_sin_or_cos(a, false);
        ON(OP_COS) = float_sin_or_cos(a, true);
        ON(OP_ATAN) = float_atan(a);
        ON(OP_DIVIDE) = float_divide(a, b);
        ON(OP_REMAINDER) = float_remainder(a, b);
        ON(OP_POWER) = float_power(a, b);
    }
    return result;
}
