// Workgroups numbered along one line, which dispatch_set_groups folds into rows where it is too long for one axis.
// The last row may hold spare ones.

uint group_index() {
    return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
}

uint invocation_index() {
    return group_index() * gl_WorkGroupSize.x + gl_LocalInvocationID.x;
}

// Takes the fastest-moving digit off `index`.
int take_digit(inout uint index, int base) {
    uint rest = index / uint(base), digit = index - rest * uint(base);
    index = rest;
    return int(digit);
}
