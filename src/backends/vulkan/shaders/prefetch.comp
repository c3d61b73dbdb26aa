// Draws weights into the cache ahead of the stage that needs them, by reading a word of every line.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint LINE_WORDS = 16;
layout(constant_id = 2) const uint LINES_EACH = 4;

layout(push_constant) uniform Push {
    Address weights, faults;
    uint last_word, zero; // no compiler can know the second, and so the loads stay
} push;

void main() {
    uint first = gl_WorkGroupID.x * gl_WorkGroupSize.x * LINES_EACH + gl_LocalInvocationID.x, seen = 0;
    [[unroll]] for (uint i = 0; i < LINES_EACH; i++)
        seen |= Words(push.weights).at[min((first + i * gl_WorkGroupSize.x) * LINE_WORDS, push.last_word)];
    if ((seen & push.zero) != 0) fault_raise(push.faults, FAULT_INDEX);
}
