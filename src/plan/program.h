// Element-wise programs: the body of a map, and the epilogue of other primitives.
#pragma once

#include <anylane/types.h>

enum { PROGRAM_CAPACITY = 24, PROGRAM_OPERAND_CAPACITY = 4 };

// Apart from OP_CONVERT's, an instruction's arguments all have its own type.
// FLOAT16 and BFLOAT16 values are held and computed as FLOAT32; only OP_CONVERT and the final store round them.
// Integer results wrap to their type's width. BOOL is an unsigned integer that is 0 or 1.
typedef enum Opcode {
    // No arguments.
    OP_RESULT,   // the primitive's own result, in an epilogue
    OP_OPERAND,  // the element of the step's operand number `integer`, whose storage may be another float type
    OP_CONSTANT, // `real` for float types, else `integer`

    // One argument, of any type. Floats become integers by truncating, saturating to 64 bits (NaN gives 0) and then
    // wrapping. Everything but zero becomes true.
    OP_CONVERT,
    OP_NEGATE,
    OP_ABS,

    // One float argument. All are accurate to a few units in the last place, and keep C's infinities and NaNs.
    OP_FLOOR,
    OP_ROUND, // ties to even
    OP_SQRT,
    OP_EXP,
    OP_EXPM1,
    OP_LOG,
    OP_LOG1P,
    OP_SIGMOID,
    OP_TANH,
    OP_ERF,
    OP_SIN,
    OP_COS,
    OP_ATAN,

    // Two arguments, of any type.
    OP_ADD,
    OP_SUBTRACT,
    OP_MULTIPLY,
    OP_DIVIDE,    // integers truncate, and give 0 for a divisor of 0
    OP_REMAINDER, // with the sign of the dividend; integers give 0 for a divisor of 0
    OP_POWER,     // as C's pow, truncated for integers
    OP_MIN,       // a NaN in the first argument comes through
    OP_MAX,       // likewise
    OP_LESS,      // comparisons give 0 or 1 in the arguments' type
    OP_LESS_EQUAL,
    OP_EQUAL,

    // Two integer arguments. A shift by the width or more gives 0; OP_SHIFT_RIGHT is for unsigned types.
    OP_AND,
    OP_OR,
    OP_XOR,
    OP_SHIFT_LEFT,
    OP_SHIFT_RIGHT,

    // Three arguments: the second where the first is not zero, else the third.
    OP_SELECT,
} Opcode;

static inline int opcode_argument_count(Opcode opcode) {
    return opcode < OP_CONVERT ? 0 : opcode < OP_ADD ? 1 : opcode < OP_SELECT ? 2 : 3;
}

typedef struct Instruction {
    uint8_t opcode;
    uint8_t type;         // an anl_dtype
    uint8_t arguments[3]; // earlier instructions; unused ones are 0
    union {
        double real;
        int64_t integer;
    };
} Instruction;

// The last instruction's value is stored; a float may go to storage of another float type.
// An epilogue is empty, which stores the result as it is, or has only FLOAT32 instructions and no OP_CONVERT.
typedef struct Program {
    int count;
    Instruction instructions[PROGRAM_CAPACITY];
} Program;

// Only FLOAT32 instructions and no OP_CONVERT: the kind that an epilogue is, and that backends run fastest.
bool program_is_float(const Program *program);
// Stores operand 0 as it is.
bool program_is_copy(const Program *program);
