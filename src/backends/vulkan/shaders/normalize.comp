// Softmax and standardisation: a team finds a line's centre, then its spread, then writes it. View 1 is the source.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"

layout(local_size_x_id = 0) in;
const uint SOFTMAX = 0, LOG_SOFTMAX = 1, STANDARD = 2, RMS = 3;
layout(constant_id = 3) const uint KIND = SOFTMAX;
layout(constant_id = 4) const int HELD = 0; // vectors that each invocation keeps in registers, or 0 to read thrice

layout(push_constant, std430) uniform Push {
    PROGRAM_FIELDS;
    Address source, geometry_table;
    int line_length;
    float epsilon;
    int geometry[14];
} push;

#include "line_program.glsl"

const bool IS_SOFT = KIND <= LOG_SOFTMAX;
bool seeks_largest;

float team_combine(float a, float b) {
    return seeks_largest ? max(a, b) : a + b;
}

#define TeamValue float
#include "team.glsl"

vec4 held[HELD > 0 ? HELD : 1];

int position_of(int turn) {
    return (turn * TEAM_SIZE + team_member()) * 4;
}

int count_of(int turn) {
    return push.line_length - position_of(turn);
}

vec4 load(int turn) {
    return line_load(push.source, 1, position_of(turn), count_of(turn));
}

vec4 fetch(int turn) {
    return HELD > 0 ? held[turn] : load(turn);
}

float team_total(vec4 lanes) {
    return team_reduce(team_combine(team_combine(lanes.x, lanes.y), team_combine(lanes.z, lanes.w)));
}

float find_centre(int turns) {
    seeks_largest = IS_SOFT;
    vec4 total = vec4(IS_SOFT ? -INFINITY : 0);
    [[unroll]] for (int turn = 0; turn < turns; turn++)
        total = IS_SOFT ? max(total, fetch(turn)) : total + lanes_keep(fetch(turn), count_of(turn), 0);
    return IS_SOFT ? team_total(total) : float_divide(vec4(team_total(total)), vec4(push.line_length)).x;
}

float find_spread(int turns, float centre) {
    seeks_largest = false;
    vec4 total = vec4(0);
    [[unroll]] for (int turn = 0; turn < turns; turn++) {
        vec4 x = fetch(turn) - centre;
        total += lanes_keep(IS_SOFT ? exp(x) : x * x, count_of(turn), 0);
    }
    return team_total(total);
}

void main() {
    bool is_spare = seek_row(team_index()) != 0;
    int turns = HELD > 0 ? HELD : (push.line_length - 1) / (4 * TEAM_SIZE) + 1;
    [[unroll]] for (int turn = 0; turn < HELD; turn++) held[turn] = load(turn);
    float centre = KIND == RMS ? 0 : find_centre(turns), spread = find_spread(turns, centre);
    if (is_spare) return;

    float scale = IS_SOFT ? 1 / spread : inversesqrt(spread / push.line_length + push.epsilon);
    float logarithm = float_log(vec4(spread)).x;
    [[unroll]] for (int turn = 0; turn < turns; turn++) {
        int position = position_of(turn), count = count_of(turn);
        precise vec4 x = fetch(turn) - centre;
        vec4 result = KIND == SOFTMAX ? exp(x) * scale : KIND == LOG_SOFTMAX ? x - logarithm : x * scale;
        vec4 value = line_finish(result, line_operands(position, count), count);
        if (count > 0) line_store(position, count, value);
    }
    overflow_report();
}
