// Views of any rank as rows of one line each. View 0 is the target. Its host side is kernels/geometry.c.
// Include it after push constants that have `Address geometry_table` and end in `int geometry[]`.
#include "grid.glsl"
#include "lanes.glsl"

const int VIEW_CAPACITY = 6;
layout(constant_id = 48) const int RANK = 0; // of the axes that number the rows
layout(constant_id = 49) const int VIEW_COUNT = 1;
layout(constant_id = 50) const bool GEOMETRY_IS_IN_TABLE = false;
// Flags in the first byte, the type in the second, and in the third one more than the row axis that is blocked.
layout(constant_id = 51) const uint VIEW_0 = 0;
layout(constant_id = 52) const uint VIEW_1 = 0;
layout(constant_id = 53) const uint VIEW_2 = 0;
layout(constant_id = 54) const uint VIEW_3 = 0;
layout(constant_id = 55) const uint VIEW_4 = 0;
layout(constant_id = 56) const uint VIEW_5 = 0;

uint view_format(int view) {
    return view == 0 ? VIEW_0 : view == 1 ? VIEW_1 : view == 2 ? VIEW_2 : view == 3 ? VIEW_3 : view == 4 ? VIEW_4 : VIEW_5;
}

uint view_type(int view) {
    return view_format(view) >> 8 & 0xff;
}

// Each view's stride along the line; then for each axis, the fastest first, its size and each view's stride.
int geometry_word(int index) {
    if (GEOMETRY_IS_IN_TABLE) return int(Words(push.geometry_table).at[index]);
    return push.geometry[min(index, push.geometry.length() - 1)];
}

int axis_offset(bool is_blocked, int index, int stride) {
    return is_blocked ? (index >> 4) * stride + (index & (CHANNEL_BLOCK - 1)) : index * stride;
}

int row_starts[VIEW_CAPACITY];

// Moves to row `index` modulo the number of rows, and returns the quotient.
int seek_row(uint index) {
    [[unroll]] for (int view = 0; view < VIEW_CAPACITY; view++) row_starts[view] = 0;
    [[unroll]] for (int axis = 0; axis < RANK; axis++) {
        int first = VIEW_COUNT + axis * (VIEW_COUNT + 1), digit = take_digit(index, geometry_word(first));
        [[unroll]] for (int view = 0; view < VIEW_COUNT; view++)
            row_starts[view] += axis_offset(view_format(view) >> 16 == axis + 1, digit, geometry_word(first + 1 + view));
    }
    return int(index);
}

// For element-wise work: `strip` neighbouring invocations go along a line before the next ones take the next row.
// Returns the invocation's number along its line.
int seek_strip(int strip) {
    uint index = invocation_index();
    int within = take_digit(index, strip);
    return seek_row(index) * strip + within;
}

int line_stride(int view) {
    uint format = view_format(view);
    if (format_has(format, FORMAT_UNIFORM)) return 0;
    return format_has(format, FORMAT_VECTOR) && !format_has(format, FORMAT_BLOCKED) ? 1 : geometry_word(view);
}

int line_index(int view, int position) {
    return row_starts[view] + axis_offset(format_has(view_format(view), FORMAT_BLOCKED), position, line_stride(view));
}

vec4 line_load(Address address, int view, int position, int count) {
    return lanes_load(address, view_format(view), line_index(view, position), line_stride(view), count);
}
