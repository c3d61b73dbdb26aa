// Packs weights that are known only at run time, from the tables of kernels/product_weights.c.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"

layout(local_size_x = 128) in;
#include "grid.glsl"

layout(constant_id = 0) const bool SOURCE_IS_HALF = false;
layout(constant_id = 1) const bool PACKED_IS_HALF = false;
layout(constant_id = 2) const int FRAGMENT_DEPTH = 16;
layout(constant_id = 3) const int FRAGMENT_OUTPUTS = 16;
layout(constant_id = 4) const int ELEMENTS = 256; // of a packed fragment, in which lanes may repeat each other

layout(buffer_reference, std430, buffer_reference_align = 8) readonly buffer Entries { ivec2 at[]; };

layout(push_constant) uniform Push {
    Address source, packed, tables;
    int count, steps, fragments, row_sets;
    int image_stride, row_stride, channel_stride, group_channels;
} push;

// The tables hold an output and a depth for each element, then a channel and an offset for each place in the sum, and
// the same for each output.
float weight_at(uint index) {
    Entries tables = Entries(push.tables);
    int outputs_start = ELEMENTS + push.steps * FRAGMENT_DEPTH;
    ivec2 element = tables.at[take_digit(index, ELEMENTS)];
    ivec2 tap = tables.at[ELEMENTS + take_digit(index, push.steps) * FRAGMENT_DEPTH + element.y];
    ivec2 owner = tables.at[outputs_start + take_digit(index, push.fragments) * FRAGMENT_OUTPUTS + element.x];
    int row = take_digit(index, push.row_sets), channel = tap.x - owner.x;
    if (uint(channel) >= uint(push.group_channels)) return 0;
    int set_offset = int(index) * push.image_stride + row * push.row_stride;
    return load1(push.source, SOURCE_IS_HALF, set_offset + owner.y + channel * push.channel_stride + tap.y);
}

void main() {
    uint index = invocation_index();
    if (index < push.count) store1(push.packed, PACKED_IS_HALF, int(index), weight_at(index));
}
