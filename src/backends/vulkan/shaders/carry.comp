// Copies a run's new state over the old, unless the run raised a fault.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"

layout(local_size_x_id = 0) in;

layout(push_constant) uniform Push {
    Address from, to, faults;
    uint count; // of 16 bytes each
} push;

void main() {
    if (Word2s(push.faults).at[0] != uvec2(0)) return;
    for (uint i = gl_GlobalInvocationID.x; i < push.count; i += gl_NumWorkGroups.x * gl_WorkGroupSize.x)
        Word4s(push.to).at[i] = Word4s(push.from).at[i];
}
