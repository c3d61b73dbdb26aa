// A float program over the views of geometry.glsl, of which the last are its operands.
#include "geometry.glsl"
#include "program.glsl"

const int FIRST_OPERAND_VIEW = VIEW_COUNT - OPERAND_COUNT;

Operands line_operands(int position, int count) {
    Operands operands = Operands(0);
    [[unroll]] for (int i = 0; i < OPERAND_COUNT; i++)
        operands[i] = line_load(OPERAND_ADDRESS(i), FIRST_OPERAND_VIEW + i, position, count);
    return operands;
}

// What is to be stored: zero past the end, and checked for overflow.
vec4 line_finish(vec4 result, Operands operands, int count) {
    vec4 value = lanes_keep(program_run(result, operands), count, 0);
    overflow_check_stored(value);
    return value;
}

void line_store(int position, int count, vec4 value) {
    lanes_store(push.target, VIEW_0, line_index(0, position), line_stride(0), count, value);
}
