// Gather, one element an invocation. Views 1 and 2 are the data's first elements and the indices.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"

layout(local_size_x_id = 0) in;

layout(push_constant, std430) uniform Push {
    Address target, faults, data, indices, geometry_table;
    int line_length, strip, extent, extent_stride;
    int geometry[18];
} push;

#include "geometry.glsl"
#include "elements.glsl"

void main() {
    int position = seek_strip(push.strip);
    if (position >= push.line_length) return;
    int index = resolve_index(line_element(push.indices, 2, position), push.extent);
    Value value = Value(0);
    if (index < 0) fault_raise(push.faults, FAULT_INDEX);
    else value = element_load(push.data, view_type(1), line_index(1, position) + index * push.extent_stride);
    target_store(view_type(0), position, value);
}
