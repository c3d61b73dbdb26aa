// Teams of invocations that share a row. A workgroup holds whole teams, and all of it must make each call here.
// Define TeamValue and `TeamValue team_combine(TeamValue, TeamValue)` first, or leave out what needs them.

layout(constant_id = 1) const int TEAM_SIZE = 1; // a power of two
// Neighbouring invocations belong to different teams, which suits lines that cut across memory.
layout(constant_id = 2) const bool TEAMS_INTERLEAVE = false;

const int TEAM_COUNT = int(gl_WorkGroupSize.x) / TEAM_SIZE;
const int MEMBER_STRIDE = TEAMS_INTERLEAVE ? TEAM_COUNT : 1;

int team_member() {
    return int(gl_LocalInvocationID.x / MEMBER_STRIDE % TEAM_SIZE);
}

uint team_index() {
    return group_index() * TEAM_COUNT + (TEAMS_INTERLEAVE ? gl_LocalInvocationID.x % TEAM_COUNT : gl_LocalInvocationID.x / TEAM_SIZE);
}

// The local invocation that is this team's given member.
int team_slot(int member) {
    return int(gl_LocalInvocationID.x) + (member - team_member()) * MEMBER_STRIDE;
}

#ifdef TeamValue
shared TeamValue team_values[gl_WorkGroupSize.x];

void team_publish(TeamValue value) {
    barrier();
    team_values[gl_LocalInvocationID.x] = value;
    barrier();
}

// Every member gets the same total. Eight values a round keep the barriers few.
TeamValue team_reduce(TeamValue value) {
    [[unroll]] for (int span = 1; span < TEAM_SIZE; span *= 8) {
        team_publish(value);
        int first = team_member() & ~(7 * span);
        value = team_values[team_slot(first)];
        [[unroll]] for (int i = 1; i < 8; i++)
            if (i * span < TEAM_SIZE) value = team_combine(value, team_values[team_slot(first + i * span)]);
    }
    return value;
}

// Combines `start` with the values of earlier members, and then moves it past the whole team's.
TeamValue team_prefix(TeamValue value, inout TeamValue start) {
    TeamValue before = start;
    if (TEAM_SIZE > 1) {
        int member = team_member();
        team_publish(value);
        [[unroll]] for (int span = 1; span < TEAM_SIZE; span *= 2) {
            if (member >= span) value = team_combine(team_values[team_slot(member - span)], value);
            team_publish(value);
        }
        if (member > 0) before = team_combine(start, team_values[team_slot(member - 1)]);
        value = team_values[team_slot(TEAM_SIZE - 1)];
    }
    start = team_combine(start, value);
    return before;
}
#endif
