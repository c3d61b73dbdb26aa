// A float program over strided views, four or eight elements an invocation.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const int VECTOR_COUNT = 1;

layout(push_constant, std430) uniform Push {
    PROGRAM_FIELDS;
    Address geometry_table;
    int line_length, strip;
    int geometry[16];
} push;

#include "line_program.glsl"

bool is_wide(int view) {
    return VECTOR_COUNT == 2 && format_has(view_format(view), FORMAT_WIDE);
}

mat2x4 load_operand(int operand, int position, int count) {
    int view = FIRST_OPERAND_VIEW + operand;
    Address address = OPERAND_ADDRESS(operand);
    if (is_wide(view)) {
        int inside = format_has(view_format(view), FORMAT_BLOCKED) ? position : min(position, push.line_length - 8);
        return load8(address, format_has(view_format(view), FORMAT_HALF), line_index(view, inside));
    }
    vec4 first = line_load(address, view, position, count);
    return mat2x4(first, VECTOR_COUNT == 2 ? line_load(address, view, position + 4, count - 4) : first);
}

void main() {
    int position = seek_strip(push.strip) * 4 * VECTOR_COUNT, count = push.line_length - position;
    int padding = format_has(VIEW_0, FORMAT_BLOCKED) ? -push.line_length & (CHANNEL_BLOCK - 1) : 0;
    if (count + padding <= 0) return;

    Operands operands[2] = Operands[](Operands(0), Operands(0));
    [[unroll]] for (int i = 0; i < OPERAND_COUNT; i++) {
        mat2x4 loaded = load_operand(i, position, count);
        operands[0][i] = loaded[0];
        operands[1][i] = loaded[1];
    }
    mat2x4 values;
    [[unroll]] for (int i = 0; i < VECTOR_COUNT; i++) {
        values[i] = line_finish(vec4(0), operands[i], count - 4 * i);
        if (!is_wide(0) && count + padding > 4 * i) line_store(position + 4 * i, count - 4 * i, values[i]);
    }
    if (is_wide(0)) store8(push.target, format_has(VIEW_0, FORMAT_HALF), line_index(0, position), values);
    overflow_report();
}
