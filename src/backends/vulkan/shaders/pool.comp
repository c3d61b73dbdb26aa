// The sum or maximum of a window, which a team shares where it is large. Pairs are height first.
// Where a few huge windows would leave the device idle, workgroups along z each leave a partial total for a second pass.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 3) const bool SEEKS_LARGEST = false;
layout(constant_id = 4) const int SEGMENTS = 1;
layout(constant_id = 5) const bool READS_PARTIALS = false;
layout(constant_id = 12) const int FIXED_HEIGHT = 0; // the size of a window that is unrolled, or 0
layout(constant_id = 13) const int FIXED_WIDTH = 0;
layout(constant_id = 14) const int STRIDE_Y = 1;
layout(constant_id = 15) const int STRIDE_X = 1;
layout(constant_id = 16) const int DILATION_Y = 1;
layout(constant_id = 17) const int DILATION_X = 1;
layout(constant_id = 18) const int PLANE_SIZE = 0; // the pixels of a source that a workgroup holds whole, or 0

layout(push_constant, std430) uniform Push {
    PROGRAM_FIELDS;
    Address source, partials; // [place][segment]
    int batch, channels, target_height, target_width, source_strides[3], target_strides[3];
    ivec2 source_size, window, pad;
} push;

#include "image.glsl"

vec4 team_combine(vec4 a, vec4 b) {
    return SEEKS_LARGEST ? max(a, b) : a + b;
}

#define TeamValue vec4
#include "team.glsl"

#define NOTHING vec4(SEEKS_LARGEST ? -INFINITY : 0)
#define DILATION ivec2(DILATION_Y, DILATION_X)
const int LOADS_IN_FLIGHT = 8, SHARERS = TEAM_SIZE * SEGMENTS;

vec4 load_tap(Place place, ivec2 pixel, bool is_wanted) {
    ivec2 inside = clamp(pixel, ivec2(0), push.source_size - 1);
    return mix(NOTHING, source_load(place, inside), bvec4(is_wanted && inside == pixel));
}

// Members take whole rows.
vec4 fold_fixed_window(Place place, ivec2 corner) {
    vec4 total = NOTHING;
    [[unroll]] for (int first = 0; first < FIXED_HEIGHT; first += TEAM_SIZE) {
        int y = first + team_member();
        [[unroll]] for (int x = 0; x < FIXED_WIDTH; x++)
            total = team_combine(total, load_tap(place, corner + ivec2(y, x) * DILATION, y < FIXED_HEIGHT));
    }
    return total;
}

// Only the taps inside the image are visited, however far the window reaches.
vec4 fold_any_window(Place place, ivec2 corner) {
    ivec2 first = (max(-corner, 0) + DILATION - 1) / DILATION;
    ivec2 size = max(min(push.window, (max(push.source_size - corner, 0) + DILATION - 1) / DILATION) - first, 0);
    vec4 total = NOTHING;
    for (int start = int(gl_WorkGroupID.z) * TEAM_SIZE + team_member(); start < size.x * size.y; start += LOADS_IN_FLIGHT * SHARERS) {
        [[unroll]] for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
            uint y = start + i * SHARERS;
            int x = take_digit(y, size.y);
            total = team_combine(total, load_tap(place, corner + (first + ivec2(y, x)) * DILATION, y < size.x));
        }
    }
    return total;
}

shared vec4 plane[2][PLANE_SIZE > 0 ? PLANE_SIZE : 1];

// Along one axis of one of the planes.
vec4 fold_line(int from, ivec2 pixel, int axis) {
    int first = pixel[axis] - push.pad[axis], end = min(first + push.window[axis], push.source_size[axis]);
    vec4 total = NOTHING;
    for (pixel[axis] = max(first, 0); pixel[axis] < end; pixel[axis]++)
        total = team_combine(total, plane[from][pixel.x * push.source_size.y + pixel.y]);
    return total;
}

// An invocation for each pixel of a quad of channels, whose output is as large as its source: rows, and then columns.
void pool_plane() {
    Place place;
    uint pixel = gl_LocalInvocationID.x;
    if (!find_place(group_index() * PLANE_SIZE + pixel, place)) return;
    Operands operands = epilogue_load(place);
    plane[0][pixel] = source_load(place, place.at.zw);
    barrier();
    plane[1][pixel] = fold_line(0, place.at.zw, 1);
    barrier();
    epilogue_store(place, program_run(fold_line(1, place.at.zw, 0), operands));
}

void pool_windows() {
    Place place;
    bool exists = find_place(team_index(), place), writes_partials = SEGMENTS > 1 && !READS_PARTIALS;
    Operands operands;
    vec4 total = NOTHING;
    if (exists) {
        operands = epilogue_load(place);
        ivec2 corner = place.at.zw * ivec2(STRIDE_Y, STRIDE_X) - push.pad;
        if (READS_PARTIALS) total = Float4s(push.partials).at[team_index() * SEGMENTS + team_member()];
        else if (FIXED_HEIGHT > 0) total = fold_fixed_window(place, corner);
        else total = fold_any_window(place, corner);
    }
    total = team_reduce(total);
    if (!exists || team_member() != 0) return;
    if (writes_partials) Float4s(push.partials).at[team_index() * SEGMENTS + gl_WorkGroupID.z] = total;
    else epilogue_store(place, program_run(total, operands));
}

void main() {
    if (PLANE_SIZE > 0) pool_plane();
    else pool_windows();
    overflow_report();
}
