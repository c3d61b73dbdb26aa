// Draws weights into the cache ahead of the stage that needs them, by reading a word of every line.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint LINE_WORDS = 16;
layout(constant_id = 2) const uint LINES_EACH = 4;

const int RANGE_CAPACITY = 9;
const uint GROUP_WORDS = gl_WorkGroupSize.x * LINES_EACH * LINE_WORDS;

layout(push_constant) uniform Push {
    Address ranges[RANGE_CAPACITY], faults;
    uint word_counts[RANGE_CAPACITY];
    uint zero; // no compiler can know it, and so the loads stay
} push;

void main() {
    // Each range takes whole workgroups.
    uint group = gl_WorkGroupID.x, seen = 0;
    int range = 0;
    for (; group * GROUP_WORDS >= push.word_counts[range]; range++)
        group -= (push.word_counts[range] + GROUP_WORDS - 1) / GROUP_WORDS;
    [[unroll]] for (uint i = 0; i < LINES_EACH; i++) {
        uint word = group * GROUP_WORDS + (i * gl_WorkGroupSize.x + gl_LocalInvocationID.x) * LINE_WORDS;
        seen |= Words(push.ranges[range]).at[min(word, push.word_counts[range] - 1)];
    }
    if ((seen & push.zero) != 0) fault_raise(push.faults, FAULT_INDEX);
}
