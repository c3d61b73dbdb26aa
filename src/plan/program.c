// Questions about element-wise programs.
#include "plan/program.h"

bool program_is_float(const Program *program) {
    for (int i = 0; i < program->count; i++)
        if (program->instructions[i].type != ANL_FLOAT32 || program->instructions[i].opcode == OP_CONVERT) return false;
    return true;
}

bool program_is_copy(const Program *program) {
    return program->count == 1 && program->instructions[0].opcode == OP_OPERAND &&
           program->instructions[0].integer == 0;
}
