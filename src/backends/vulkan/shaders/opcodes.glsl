// The opcodes of plan/program.h, and what they do to floats.
#include "functions.glsl"

const uint OP_RESULT = 0, OP_OPERAND = 1, OP_CONSTANT = 2, OP_CONVERT = 3, OP_NEGATE = 4, OP_ABS = 5, OP_FLOOR = 6,
           OP_ROUND = 7, OP_SQRT = 8, OP_EXP = 9, OP_EXPM1 = 10, OP_LOG = 11, OP_LOG1P = 12, OP_SIGMOID = 13,
           OP_TANH = 14, OP_ERF = 15, OP_SIN = 16, OP_COS = 17, OP_ATAN = 18, OP_ADD = 19, OP_SUBTRACT = 20,
           OP_MULTIPLY = 21, OP_DIVIDE = 22, OP_REMAINDER = 23, OP_POWER = 24, OP_MIN = 25, OP_MAX = 26, OP_LESS = 27,
           OP_LESS_EQUAL = 28, OP_EQUAL = 29, OP_AND = 30, OP_OR = 31, OP_XOR = 32, OP_SHIFT_LEFT = 33,
           OP_SHIFT_RIGHT = 34, OP_SELECT = 35;

const int PROGRAM_CAPACITY = 24, OPERAND_CAPACITY = 4;

vec4 float_execute(uint opcode, vec4 a, vec4 b, vec4 c) {
    switch (opcode) {
    case OP_NEGATE: return -a;
    case OP_ABS: return abs(a);
    case OP_FLOOR: return floor(a);
    case OP_ROUND: return roundEven(a);
    case OP_SQRT: return mix(sqrt(a), vec4(NAN), below(a, 0));
    case OP_EXP: return float_exp(a);
    case OP_EXPM1: return float_expm1(a);
    case OP_LOG: return float_log(a);
    case OP_LOG1P: return float_log1p(a);
    case OP_SIGMOID: return float_sigmoid(a);
    case OP_TANH: return float_tanh(a);
    case OP_ERF: return float_erf(a);
    case OP_SIN:
    case OP_COS: return float_sin_or_cos(a, opcode == OP_COS);
    case OP_ATAN: return float_atan(a);
    case OP_ADD: return a + b;
    case OP_SUBTRACT: return a - b;
    case OP_MULTIPLY: return a * b;
    case OP_DIVIDE: return float_divide(a, b);
    case OP_REMAINDER: return float_remainder(a, b);
    case OP_POWER: return float_power(a, b);
    case OP_MIN: return mix(a, b, lessThan(b, a));
    case OP_MAX: return mix(a, b, lessThan(a, b));
    case OP_LESS: return vec4(lessThan(a, b));
    case OP_LESS_EQUAL: return vec4(lessThanEqual(a, b));
    case OP_EQUAL: return vec4(equal(a, b));
    default: return mix(b, c, equal(a, vec4(0)));
    }
}
