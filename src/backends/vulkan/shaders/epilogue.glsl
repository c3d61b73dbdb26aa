// The end of a kernel with four output axes: it loads operands, runs the program and stores, four elements at a time.
// Include it after the push constants. Its host side is dispatch_set_epilogue.
//
//     Operands operands = epilogue_load(place);    // for all of a tile's places first, which hides the latency
//     epilogue_store(place, program_run(sums, operands));
//     overflow_report();
#include "program.glsl"

layout(constant_id = 67) const int VECTOR_AXIS = 1; // along which the four elements lie

// Views 0 to 3 are the operands, and view 4 is the target. Strides that follow the image size are given as the
// target's, which are run-time values.
#define DECLARE_VIEW(n) \
    layout(constant_id = 120 + 5 * n) const uint FORMAT_##n = 0; \
    layout(constant_id = 121 + 5 * n) const int STRIDE_0_##n = 0; \
    layout(constant_id = 122 + 5 * n) const int STRIDE_1_##n = 0; \
    layout(constant_id = 123 + 5 * n) const int STRIDE_2_##n = 0; \
    layout(constant_id = 124 + 5 * n) const int STRIDE_3_##n = 0;
DECLARE_VIEW(0) DECLARE_VIEW(1) DECLARE_VIEW(2) DECLARE_VIEW(3) DECLARE_VIEW(4)
#define STRIDES(n) ivec4(STRIDE_0_##n, STRIDE_1_##n, STRIDE_2_##n, STRIDE_3_##n)

const int TARGET_STRIDE = -0x7fffffff;
const uint FORMAT_HALF = 1, FORMAT_BLOCKED = 2, FORMAT_VECTOR = 4, FORMAT_UNIFORM = 8;
const bool TARGET_IS_HALF = (FORMAT_4 & FORMAT_HALF) != 0, TARGET_IS_BLOCKED = (FORMAT_4 & FORMAT_BLOCKED) != 0;
const bool TARGET_IS_VECTOR = (FORMAT_4 & FORMAT_VECTOR) != 0; // four elements are adjacent and aligned

struct Place {
    ivec4 at;      // the first element's indices; along VECTOR_AXIS a multiple of 4
    ivec4 strides; // the target's
    int count;     // how many elements are left along VECTOR_AXIS: 0 or less in a blocked target's padding
};

int view_index(uint format, ivec4 strides, Place place, int lane) {
    ivec4 at = place.at;
    at[VECTOR_AXIS] += lane;
    int within_block = 0;
    if ((format & FORMAT_BLOCKED) != 0) within_block = at.y & (CHANNEL_BLOCK - 1), at.y >>= 4;
    ivec4 terms = at * mix(strides, place.strides, equal(strides, ivec4(TARGET_STRIDE)));
    return terms.x + terms.y + terms.z + terms.w + within_block;
}

// Lanes past the end repeat an earlier element, so that no load needs a branch.
vec4 operand_load(Address address, uint format, ivec4 strides, Place place) {
    bool is_half = (format & FORMAT_HALF) != 0;
    int last = place.count - 1;
    if ((format & FORMAT_VECTOR) != 0) {
        bool has_padding = (format & FORMAT_BLOCKED) != 0 || !TARGET_IS_BLOCKED;
        return load4(address, is_half, view_index(format, strides, place, has_padding ? 0 : min(0, last & ~3)));
    }
    if ((format & FORMAT_UNIFORM) != 0) return vec4(load1(address, is_half, view_index(format, strides, place, 0)));
    vec4 value;
    [[unroll]] for (int lane = 0; lane < 4; lane++)
        value[lane] = load1(address, is_half, view_index(format, strides, place, min(lane, last)));
    return value;
}

// The place must lie in the target or its padding.
Operands epilogue_load(Place place) {
    Operands operands = Operands(0);
    if (OPERAND_COUNT > 0) operands[0] = operand_load(push.operands[0], FORMAT_0, STRIDES(0), place);
    if (OPERAND_COUNT > 1) operands[1] = operand_load(push.operands[1], FORMAT_1, STRIDES(1), place);
    if (OPERAND_COUNT > 2) operands[2] = operand_load(push.operands[2], FORMAT_2, STRIDES(2), place);
    if (OPERAND_COUNT > 3) operands[3] = operand_load(push.operands[3], FORMAT_3, STRIDES(3), place);
    return operands;
}

int target_index(Place place, int lane) {
    return view_index(FORMAT_4, STRIDES(4), place, lane);
}

// What is to be stored: zero past the end, and checked for overflow.
vec4 epilogue_finish(Place place, vec4 value) {
    value = mix(vec4(0), value, lessThan(ivec4(0, 1, 2, 3), ivec4(place.count)));
    overflow_check_stored(value);
    return value;
}

// A blocked target needs VECTOR_AXIS 1, and a store for each place of its padding too.
void epilogue_store(Place place, vec4 value) {
    value = epilogue_finish(place, value);
    if (TARGET_IS_VECTOR) {
        store4(push.target, TARGET_IS_HALF, target_index(place, 0), value);
    } else {
        [[unroll]] for (int lane = 0; lane < 4; lane++)
            if (lane < place.count) store1(push.target, TARGET_IS_HALF, target_index(place, lane), value[lane]);
    }
}
