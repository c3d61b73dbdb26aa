// Code is a FLOAT32 program made ready for tiles: common patterns fused, dead instructions gone, scratch rows assigned.
#pragma once

#include "backends/cpu/vector/tile.h"

typedef struct Operation {
    uint8_t opcode; // an Opcode, or one of the fused ones
    uint8_t slot, operand, arguments[3];
    float constants[2];
    anl_dtype type;
} Operation;

typedef struct Code {
    int count;
    Operation operations[PROGRAM_CAPACITY];
    int slot_rows;
    bool is_identity; // it stores the result as it is
    int cycles;       // a rough figure for one row
} Code;

// Besides FLOAT32 there may be narrow types, in instructions that cannot overflow.
bool code_can_compile(const Program *program) PER_SET(code_can_compile);
void code_compile(Code *code, const Program *program) PER_SET(code_compile);

// The result has whole rows, and may be the output itself.
void code_run(const Code *code, Tile result, const Tile *operands, Tile output, int64_t rows, int lanes)
    PER_SET(code_run);

// NaN unless the instruction is a FLOAT32 constant.
static inline float program_constant(const Program *program, int number) {
    if (number < 0) return NAN;
    const Instruction *instruction = &program->instructions[number];
    return instruction->opcode == OP_CONSTANT && instruction->type == ANL_FLOAT32 ? (float)instruction->real : NAN;
}

// If instruction `number` is the opcode applied to `value` and something else, in either order, gives that, or else -1.
static inline int program_other_argument(const Program *program, int number, Opcode opcode, int value) {
    const Instruction *instruction = &program->instructions[number];
    if (instruction->opcode != opcode) return -1;
    const uint8_t *arguments = instruction->arguments;
    return arguments[0] == value ? arguments[1] : arguments[1] == value ? arguments[0] : -1;
}
