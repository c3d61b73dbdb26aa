// A float program, spelled out in specialization constants so that the driver folds it to plain code.
// Include it after the push constants. Its host side is kernels/program.c.
#include "opcodes.glsl"

// Ids below 64 are the kernel's own.
layout(constant_id = 64) const int PROGRAM_LENGTH = 0;
layout(constant_id = 65) const int OPERAND_COUNT = 0;
layout(constant_id = 66) const bool TARGET_IS_CHECKED = false; // a half working buffer
layout(constant_id = 68) const uint OPCODES_USED = 0; // a bit for each below 32

// A code's bytes are the opcode and three arguments. A constant's value is its literal, or else lies in a push word
// that no operand needs, so that layers which differ only in such values share a pipeline.
#define DECLARE_SLOT(n) \
    layout(constant_id = 72 + n) const uint CODE_##n = 0; \
    layout(constant_id = 96 + n) const uint LITERAL_##n = 0;
#define EACH_SLOT(DO) \
    DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9) DO(10) DO(11) \
    DO(12) DO(13) DO(14) DO(15) DO(16) DO(17) DO(18) DO(19) DO(20) DO(21) DO(22) DO(23)
EACH_SLOT(DECLARE_SLOT)

// Four elements of each operand.
#define Operands mat4

// The slot's code and literal.
uvec2 program_slot(int slot) {
    uvec2 words = uvec2(0);
#define PICK_SLOT(n) words = mix(words, uvec2(CODE_##n, LITERAL_##n), bvec2(slot == n));
    EACH_SLOT(PICK_SLOT)
    return words;
}

// Drivers inline before they fold, so each place that calls this costs compile time: call it from one unrolled loop.
vec4 program_run(vec4 result, Operands operands) {
    vec4 values[PROGRAM_LENGTH + 1], last = result;
    [[unroll]] for (int slot = 0; slot < PROGRAM_LENGTH; slot++) {
        uvec2 words = program_slot(slot);
        uvec4 code = words.xxxx >> uvec4(0, 8, 16, 24) & 0xff;
        if (code.x == OP_RESULT) last = result;
        else if (code.x == OP_OPERAND) last = operands[code.y];
        else if (code.x == OP_CONSTANT) last = vec4(uintBitsToFloat(code.w == 0 ? words.y : push.operands[code.y][code.z]));
        else last = float_execute(code.x, OPCODES_USED, values[code.y], values[code.z], values[code.w]);
        values[slot] = last;
    }
    return last;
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
