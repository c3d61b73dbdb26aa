// Covary: a team takes four channels over one segment of the pixels. Where there are several segments, it leaves its
// moments for a second pass. Moments are merged about their own means, so a large mean costs no accuracy.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"
#include "lanes.glsl"

layout(local_size_x_id = 0) in;
#include "pixels.glsl"

layout(constant_id = 3) const uint FIRST_FORMAT = 0;
layout(constant_id = 4) const uint SECOND_FORMAT = 0;
layout(constant_id = 5) const bool INPUTS_ARE_EQUAL = false;
layout(constant_id = 6) const bool READS_PARTIALS = false;

layout(push_constant, std430) uniform Push {
    Address first, second, target, partials; // partials are [segment][quad]
    ivec4 first_strides, second_strides;
    ivec2 size, target_strides;
    int channels, quad_count, line_length, segment_length;
} push;

struct Moments {
    vec4 first_mean, second_mean, products; // the last is a sum, of products of deviations
    float count;
};

layout(buffer_reference, std430, buffer_reference_align = 16) buffer Partials { Moments at[]; };

Moments team_combine(Moments a, Moments b) {
    float count = a.count + b.count, share = b.count / max(count, 1);
    vec4 first_gap = b.first_mean - a.first_mean, second_gap = b.second_mean - a.second_mean;
    return Moments(a.first_mean + first_gap * share, a.second_mean + second_gap * share,
                   a.products + b.products + first_gap * (second_gap * (a.count * share)), count);
}

#define TeamValue Moments
#include "team.glsl"

const int LOADS_IN_FLIGHT = 4;

Moments moments_at(int position, int quad) {
    if (READS_PARTIALS) return Partials(push.partials).at[position * push.quad_count + quad];
    ivec4 at = pixel_place(position, push.size, min(4 * quad, (push.channels - 1) & ~3));
    vec4 first = pixel_load(push.first, FIRST_FORMAT, push.first_strides, at, push.channels);
    return Moments(first, INPUTS_ARE_EQUAL ? first : pixel_load(push.second, SECOND_FORMAT, push.second_strides, at, push.channels), vec4(0), 1);
}

void main() {
    uint segment = team_index();
    int quad = take_digit(segment, push.quad_count);
    int first = int(segment) * push.segment_length, end = min(first + push.segment_length, push.line_length);
    Moments total = Moments(vec4(0), vec4(0), vec4(0), 0);
    for (int start = first + team_member(); start < end; start += LOADS_IN_FLIGHT * TEAM_SIZE) {
        Moments loaded[LOADS_IN_FLIGHT];
        [[unroll]] for (int i = 0; i < LOADS_IN_FLIGHT; i++) loaded[i] = moments_at(min(start + i * TEAM_SIZE, end - 1), quad);
        [[unroll]] for (int i = 0; i < LOADS_IN_FLIGHT; i++)
            if (start + i * TEAM_SIZE < end) total = team_combine(total, loaded[i]);
    }
    total = team_reduce(total);
    if (first >= end || team_member() != 0) return;

    if (push.segment_length < push.line_length) {
        Partials(push.partials).at[team_index()] = total;
        return;
    }
    int stride = push.target_strides[1], count = push.channels - 4 * quad;
    lanes_store(push.target, 0, 4 * quad * stride, stride, count, total.first_mean);
    lanes_store(push.target, 0, 4 * quad * stride + push.target_strides[0], stride, count, total.products / total.count);
}
