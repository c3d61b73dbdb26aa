// Combines updates into a target that already holds the data. Of the updates with one index, the first one's
// invocation applies them all in order. Views 1 to 3 are the updates, the indices, and the order that sorts those.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const bool IS_SORTED = false; // otherwise each invocation looks through all the indices

layout(push_constant, std430) uniform Push {
    Address target, faults, updates, indices, order, geometry_table;
    int update_count, strip, extent;
    int geometry[17];
} push;

#include "geometry.glsl"
#include "combine.glsl"

int update_at(int position) {
    return IS_SORTED ? int(line_element(push.order, 3, position).x) : position;
}

int index_at(int position) {
    return resolve_index(line_element(push.indices, 2, update_at(position)), push.extent);
}

bool is_repeated(int index, int first, int end) {
    bool found = false;
    for (int position = max(first, 0); position < min(end, push.update_count); position++)
        found = found || index_at(position) == index;
    return found;
}

void main() {
    int position = seek_strip(push.strip), reach = IS_SORTED ? 1 : push.update_count;
    if (position >= push.update_count) return;
    int index = index_at(position);
    if (index < 0) {
        fault_raise(push.faults, FAULT_INDEX);
    } else if (COMBINE == COMBINE_REPLACE) {
        if (is_repeated(index, position + 1, position + 1 + reach)) return;
        target_store(view_type(0), index, line_element(push.updates, 1, update_at(position)));
    } else if (!is_repeated(index, position - reach, position)) {
        Total total = Total(line_element(push.target, 0, index), 0);
        for (; position < push.update_count; position++) {
            if (index_at(position) == index) total = total_combine(total, Total(line_element(push.updates, 1, update_at(position)), 0));
            else if (IS_SORTED) break;
        }
        target_store(view_type(0), index, total.xy);
    }
}
