// Reduce: a team folds one segment of one line. Where lines have several segments, it leaves a partial total for a
// second pass, or for a scan. View 1 is the source.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 4) const bool READS_PARTIALS = false;
layout(constant_id = 5) const bool WRITES_PARTIALS = false;

layout(push_constant, std430) uniform Push {
    PROGRAM_FIELDS;
    Address source, partials, geometry_table; // partials are [segment][row]
    int line_length, segment_length, row_count;
    int geometry[11];
} push;

#include "line_program.glsl"
#include "combine.glsl"
#define TeamValue Total
#define team_combine total_combine
#include "team.glsl"

const int WIDTH = (VIEW_1 & FORMAT_VECTOR) != 0 && !READS_PARTIALS ? 4 : 1;
const int LOADS_IN_FLIGHT = 4;

Total total_at(int position) {
    if (READS_PARTIALS) return Word4s(push.partials).at[position * push.row_count + team_index() % push.row_count].xyz;
    if (WIDTH == 1 && !combines_floats()) return Total(line_element(push.source, 1, position), position);
    vec4 lanes = line_load(push.source, 1, position, WIDTH);
    Total total = Total(value_of(lanes[0]), position);
    [[unroll]] for (int lane = 1; lane < WIDTH; lane++) total = total_combine(total, Total(value_of(lanes[lane]), position + lane));
    return total;
}

void main() {
    int first = seek_row(team_index()) * push.segment_length, end = min(first + push.segment_length, push.line_length);
    Total total = total_of_nothing();
    for (int start = first + team_member() * WIDTH; start < end; start += LOADS_IN_FLIGHT * TEAM_SIZE * WIDTH) {
        [[unroll]] for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
            int position = start + i * TEAM_SIZE * WIDTH;
            Total next = total_at(min(position, end - WIDTH));
            if (position < end) total = total_combine(total, next);
        }
    }
    total = team_reduce(total);
    if (first >= end || team_member() != 0) return;

    if (WRITES_PARTIALS) {
        Word4s(push.partials).at[team_index()] = uvec4(total, 0);
    } else if (SEEKS_POSITION || !combines_floats()) {
        target_store(INT64, 0, SEEKS_POSITION ? Long(total.z, 0) : total.xy);
    } else {
        line_store(0, 1, line_finish(vec4(value_real(total.xy)), line_operands(0, 1), 1));
        overflow_report();
    }
}
