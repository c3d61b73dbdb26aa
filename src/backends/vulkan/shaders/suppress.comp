// Non-maximum suppression. A workgroup takes a row, a chunk of boxes at a time: each invocation tests its box against
// those kept so far and those before it in the chunk, and then all replay the chunk's decisions from the bit masks.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"

const int CHUNK = 128; // the bits of a uvec4
layout(local_size_x = CHUNK) in;

layout(buffer_reference, std430, buffer_reference_align = 16) coherent buffer KeptBoxes { vec4 at[]; };

// Views 1 and 2 are the boxes' first corners and the candidates.
layout(push_constant, std430) uniform Push {
    Address target, faults, boxes, candidates, kept_boxes, geometry_table;
    int box_count, corner_stride, limit;
    float threshold;
    int geometry[16];
} push;

#include "geometry.glsl"
#include "elements.glsl"
#include "functions.glsl"

shared vec4 boxes[CHUNK];
shared uvec4 rivals[CHUNK]; // the earlier boxes of the chunk that each one overlaps
shared uint survivors[4];   // the candidates that no box of an earlier chunk suppresses

bool overlaps(vec4 a, vec4 b) {
    precise vec2 sides = max(min(a.zw, b.zw) - max(a.xy, b.xy), 0), a_sides = a.zw - a.xy, b_sides = b.zw - b.xy;
    precise float both_cover = sides.x * sides.y, either_covers = a_sides.x * a_sides.y + b_sides.x * b_sides.y - both_cover;
    return (both_cover > 0 ? float_divide(vec4(both_cover), vec4(either_covers)).x : 0) > push.threshold;
}

uvec4 bit(int index) {
    return uvec4(equal(ivec4(0, 1, 2, 3), ivec4(index >> 5))) << (index & 31);
}

int count_bits(uvec4 mask) {
    ivec4 counts = bitCount(mask);
    return counts.x + counts.y + counts.z + counts.w;
}

uvec4 bits_below(int index) {
    return mix(bit(index) - uvec4(notEqual(bit(index), uvec4(0))), uvec4(~0u), lessThan(ivec4(0, 1, 2, 3), ivec4(index >> 5)));
}

#define EACH_SURVIVOR(index) \
    [[unroll]] for (int word = 0; word < 4; word++) \
        for (uint rest = survivors[word], index; index = 32 * word + findLSB(rest), rest != 0; rest &= rest - 1)

// Returns those of the chunk that are kept, were there no limit.
uvec4 settle_chunk(int member, vec4 box, bool survives) {
    if (member < 4) survivors[member] = 0;
    boxes[member] = box;
    barrier();
    if (survives) atomicOr(survivors[member >> 5], 1u << (member & 31));
    barrier();
    uvec4 mask = uvec4(0), kept = uvec4(0);
    if (survives) EACH_SURVIVOR(other) if (other < member && overlaps(boxes[other], box)) mask |= bit(int(other));
    rivals[member] = mask;
    barrier();
    EACH_SURVIVOR(other) if ((rivals[other] & kept) == uvec4(0)) kept |= bit(int(other));
    return kept;
}

void main() {
    if (seek_row(group_index()) != 0) return;
    int member = int(gl_LocalInvocationID.x), list = int(group_index()) * push.limit, kept_count = 0;
    for (int position = member; position - member < push.box_count; position += CHUNK) {
        bool is_kept = false;
        if (kept_count < push.limit) {
            bool survives = position < push.box_count && line_element(push.candidates, 2, position).x != 0;
            vec4 box = survives ? lanes_load(push.boxes, 0, line_index(1, position), push.corner_stride, 4) : vec4(0);
            for (int i = 0; survives && i < kept_count; i++) survives = !overlaps(KeptBoxes(push.kept_boxes).at[list + i], box);

            uvec4 kept = settle_chunk(member, box, survives);
            int place = kept_count + count_bits(kept & bits_below(member));
            is_kept = (kept & bit(member)) != uvec4(0) && place < push.limit;
            if (is_kept) KeptBoxes(push.kept_boxes).at[list + place] = box;
            kept_count += count_bits(kept);
            memoryBarrierBuffer();
            barrier();
        }
        if (position < push.box_count) target_store(BOOL, position, Value(is_kept, 0));
    }
}
