// Scan, and compact, which is a scan that counts. A team takes one segment of one line, and starts from the totals of
// earlier segments that reduce.comp left. View 1 is the source.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"

layout(local_size_x_id = 0) in;
layout(constant_id = 4) const bool COMPACTS = false;

layout(push_constant, std430) uniform Push {
    Address target, faults, source, partials, geometry_table;
    int line_length, segment_length, row_count, target_length;
    int geometry[18];
} push;

#include "geometry.glsl"
#include "combine.glsl"
#define TeamValue Total
#define team_combine total_combine
#include "team.glsl"

const int RUN = 4; // neighbouring elements for each invocation

// True elements fill the target from the front with their positions, and false ones from the back with -1.
void emit(int position, Value element, Value running) {
    if (!COMPACTS) {
        target_store(view_type(0), position, running);
        return;
    }
    int count = int(running.x), place = element.x != 0 ? count - 1 : push.line_length - (position + 1 - count);
    if (place < push.target_length) target_store(INT64, place, long_of(element.x != 0 ? position : -1));
}

void main() {
    int segment = seek_row(team_index()), first = segment * push.segment_length;
    int end = min(first + push.segment_length, push.line_length);
    Total start = total_of_nothing();
    for (int i = team_member(); i < segment && first < end; i += TEAM_SIZE)
        start = total_combine(start, Word4s(push.partials).at[i * push.row_count + team_index() % push.row_count].xyz);
    start = team_reduce(start);

    for (int done = 0; done < push.segment_length; done += TEAM_SIZE * RUN) {
        int position = first + done + team_member() * RUN;
        Total elements[RUN], total = total_of_nothing();
        [[unroll]] for (int i = 0; i < RUN; i++) {
            elements[i] = Total(line_element(push.source, 1, min(position + i, push.line_length - 1)), 0);
            if (position + i < end) total = total_combine(total, elements[i]);
        }
        total = team_prefix(total, start);
        [[unroll]] for (int i = 0; i < RUN; i++) {
            total = total_combine(total, elements[i]);
            if (position + i < end) emit(position + i, elements[i].xy, total.xy);
        }
    }
    if (COMPACTS && segment == 0)
        for (int place = push.line_length + team_member(); place < push.target_length; place += TEAM_SIZE)
            target_store(INT64, place, long_of(-1));
}
