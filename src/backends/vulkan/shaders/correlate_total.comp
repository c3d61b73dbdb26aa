// Correlate, second pass: a team adds up the segments of one weight, in a fixed order.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 3) const bool IS_CHECKED = false;

layout(push_constant, std430) uniform Push {
    Address target, faults, partials;
    int size[4], strides[4];
    int group_outputs, tile_rows, tap_quads, padded_rows, padded_columns, segment_count;
} push;

#include "grid.glsl"
#define TeamValue float
#define team_combine(a, b) ((a) + (b))
#include "team.glsl"

const int LOADS_IN_FLIGHT = 4;

void main() {
    uint row = team_index();
    int channel = take_digit(row, push.size[1]), x = take_digit(row, push.size[3]), y = take_digit(row, push.size[2]);
    int filter_index = min(int(row), push.size[0] - 1);
    int tile_channel = filter_index / push.tile_rows * push.tile_rows / push.group_outputs * push.size[1] & ~3;
    int column = (y * push.size[3] + x) * 4 * push.tap_quads + filter_index / push.group_outputs * push.size[1] + channel - tile_channel;

    float total = 0;
    for (int start = team_member(); start < push.segment_count; start += LOADS_IN_FLIGHT * TEAM_SIZE) {
        [[unroll]] for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
            int segment = start + i * TEAM_SIZE, line = min(segment, push.segment_count - 1) * push.padded_rows + filter_index;
            float partial = Floats(push.partials).at[line * push.padded_columns + column];
            total += segment < push.segment_count ? partial : 0;
        }
    }
    total = team_reduce(total);
    if (row >= push.size[0] || team_member() != 0) return;
    store1(push.target, false, filter_index * push.strides[0] + channel * push.strides[1] + y * push.strides[2] + x * push.strides[3], total);
    if (IS_CHECKED && largest_magnitude(vec4(total)) >= FLOAT_OVERFLOW) fault_raise(push.faults, FAULT_OVERFLOW);
}
