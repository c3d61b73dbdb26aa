// A program spelled out in specialization constants, so that the driver folds it to plain code.
#include "opcodes.glsl"

// Ids below 64 are the kernel's own.
layout(constant_id = 64) const int PROGRAM_LENGTH = 0;

// A code's bytes are the opcode and three arguments.
#define DECLARE_SLOT(n) \
    layout(constant_id = 72 + n) const uint CODE_##n = 0; \
    layout(constant_id = 96 + n) const uint LITERAL_##n = 0;
#define EACH_SLOT(DO) \
    DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9) DO(10) DO(11) \
    DO(12) DO(13) DO(14) DO(15) DO(16) DO(17) DO(18) DO(19) DO(20) DO(21) DO(22) DO(23)
EACH_SLOT(DECLARE_SLOT)

// The slot's code and literal.
uvec2 program_slot(int slot) {
    uvec2 words = uvec2(0);
#define PICK_SLOT(n) words = mix(words, uvec2(CODE_##n, LITERAL_##n), bvec2(slot == n));
    EACH_SLOT(PICK_SLOT)
    return words;
}

uvec4 code_bytes(uint code) {
    return uvec4(code) >> uvec4(0, 8, 16, 24) & 0xff;
}
