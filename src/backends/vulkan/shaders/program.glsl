// A float program, compiled into the pipeline. Include it after the push constants. Its host side is kernels/program.c.
// A constant's value is its literal, or else lies in a push word that no operand needs, so that layers which differ
// only in such values share a pipeline.
#include "slots.glsl"

layout(constant_id = 65) const int OPERAND_COUNT = 0;
layout(constant_id = 66) const bool TARGET_IS_CHECKED = false; // a half working buffer

// Four elements of each operand.
#define Operands mat4

// Drivers inline before they fold, so each place that calls this costs compile time: call it from one unrolled loop.
vec4 program_run_slots(int first, int end, vec4 result, Operands operands) {
    vec4 values[PROGRAM_LENGTH + 1], last = result;
    [[unroll]] for (int slot = first; slot < end; slot++) {
        uvec2 words = program_slot(slot);
        uvec4 code = code_bytes(words.x);
        if (code.x == OP_RESULT) last = result;
        else if (code.x == OP_OPERAND) last = operands[code.y];
        else if (code.x == OP_CONSTANT) last = vec4(uintBitsToFloat(code.w == 0 ? words.y : OPERAND_ADDRESS(code.y)[code.z]));
        else last = float_execute(code.x, values[code.y], values[code.z], values[code.w]);
        values[slot] = last;
    }
    return last;
}

vec4 program_run(vec4 result, Operands operands) {
    return program_run_slots(0, PROGRAM_LENGTH, result, operands);
}

bool has_overflowed = false;
// The bits of stored values. Compared as signed the largest is the most positive, and as unsigned the most negative.
int largest_positive = 0;
uint largest_negative = 0;

// For sums of half arithmetic, whose infinity a later activation could hide.
void overflow_check_sums(vec4 sums) {
    has_overflowed = has_overflowed || largest_magnitude(sums) >= FLOAT_OVERFLOW;
}

void overflow_check_stored(vec4 values) {
    if (!TARGET_IS_CHECKED) return;
    ivec4 bits = floatBitsToInt(values);
    largest_positive = max(max(max(max(largest_positive, bits.x), bits.y), bits.z), bits.w);
    largest_negative = max(max(max(max(largest_negative, uint(bits.x)), uint(bits.y)), uint(bits.z)), uint(bits.w));
}

// Once, after the last store.
void overflow_report() {
    bool is_too_large = largest_positive >= int(HALF_OVERFLOW) || largest_negative >= (HALF_OVERFLOW | 0x80000000u);
    if (has_overflowed || is_too_large) fault_raise(push.faults, FAULT_OVERFLOW);
}
