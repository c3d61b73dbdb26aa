// A merge sort in which each element finds its own place by counting those before it. The first pass sorts runs of a
// team's size in shared memory, and each later one merges WAYS runs. Only the first `kept` of any run are stored.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 3) const bool IS_FIRST_PASS = true;
layout(constant_id = 4) const bool IS_LAST_PASS = true;
layout(constant_id = 5) const bool DESCENDS = false;

layout(push_constant, std430) uniform Push {
    Address target, faults, source, runs, merged, geometry_table; // runs and merged are [row][position]
    int line_length, kept, row_count, run_length;
    int extent; // when sorting indices into so many elements; otherwise 0
    int geometry[15];
} push;

#include "geometry.glsl"
#include "elements.glsl"
#include "team.glsl"

const int WAYS = 8;

shared Long keys[gl_WorkGroupSize.x];

// An entry is a key and its original position.
bool precedes(uvec3 a, uvec3 b) {
    return a.xy == b.xy ? a.z < b.z : long_less(a.xy, b.xy, false);
}

uvec3 load_entry(int position) {
    Value value = line_element(push.source, 1, min(position, push.line_length - 1));
    if (push.extent > 0) value = long_of(resolve_index(value, push.extent));
    Long key = order_key(value, type_is_float(view_type(1)));
    return uvec3(DESCENDS ? ~key : key, position);
}

int rank_in_team(uvec3 entry, int first) {
    keys[gl_LocalInvocationID.x] = entry.xy;
    barrier();
    int rank = 0, count = min(TEAM_SIZE, push.line_length - first);
    for (int member = 0; member < count; member++) rank += int(precedes(uvec3(keys[team_slot(member)], first + member), entry));
    return rank;
}

// The binary searches go in step, so that their loads overlap.
int rank_in_runs(uvec3 entry, int row_start, int first) {
    int counts[WAYS], rank = 0, longest = min(push.run_length, push.kept);
    [[unroll]] for (int way = 0; way < WAYS; way++) counts[way] = 0;
    for (int leap = 1 << findMSB(longest); leap > 0; leap >>= 1) {
        [[unroll]] for (int way = 0; way < WAYS; way++) {
            int tried = counts[way] + leap, position = first + way * push.run_length + tried - 1;
            bool exists = tried <= longest && position < push.line_length;
            if (precedes(Word4s(push.runs).at[row_start + (exists ? position : first)].xyz, entry) && exists) counts[way] = tried;
        }
    }
    [[unroll]] for (int way = 0; way < WAYS; way++) rank += counts[way];
    return rank;
}

void main() {
    int first = seek_row(team_index()) * TEAM_SIZE, position = first + team_member(), rank;
    int row_start = int(team_index() % push.row_count) * push.line_length;
    uvec3 entry;
    if (IS_FIRST_PASS) {
        entry = load_entry(position);
        rank = rank_in_team(entry, first);
        if (position >= push.line_length) return;
    } else {
        if (position >= push.line_length || position % push.run_length >= push.kept) return;
        first = position / push.run_length / WAYS * WAYS * push.run_length;
        entry = Word4s(push.runs).at[row_start + position].xyz;
        rank = rank_in_runs(entry, row_start, first);
    }
    if (rank >= push.kept) return;
    if (IS_LAST_PASS) target_store(INT64, rank, Long(entry.z, 0));
    else Word4s(push.merged).at[row_start + first + rank] = uvec4(entry, 0);
}
