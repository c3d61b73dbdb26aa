// The end of a kernel with four output axes: it loads operands, runs the program and stores, four elements at a time.
// Include it after the push constants. Its host side is dispatch_set_epilogue.
//
//     Operands operands = epilogue_load(place);    // for all of a tile's places first, which hides the latency
//     epilogue_store(place, program_run(sums, operands));
//     overflow_report();
#include "lanes.glsl"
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
const bool TARGET_IS_HALF = (FORMAT_4 & FORMAT_HALF) != 0, TARGET_IS_BLOCKED = (FORMAT_4 & FORMAT_BLOCKED) != 0;
const bool TARGET_IS_VECTOR = (FORMAT_4 & FORMAT_VECTOR) != 0; // four elements are adjacent and aligned

struct Place {
    ivec4 at;      // the first element's indices; along VECTOR_AXIS a multiple of 4
    ivec4 strides; // the target's
    int count;     // how many elements are left along VECTOR_AXIS: 0 or less in a blocked target's padding
};

int image_index(uint format, ivec4 strides, ivec4 at) {
    int within_block = 0;
    if (format_has(format, FORMAT_BLOCKED)) within_block = at.y & (CHANNEL_BLOCK - 1), at.y >>= 4;
    ivec4 terms = at * strides;
    return terms.x + terms.y + terms.z + terms.w + within_block;
}

ivec4 resolve_strides(ivec4 strides, Place place) {
    return mix(strides, place.strides, equal(strides, ivec4(TARGET_STRIDE)));
}

vec4 operand_load(Address address, uint format, ivec4 encoded_strides, Place place) {
    ivec4 strides = resolve_strides(encoded_strides, place);
    int count = format_has(format, FORMAT_VECTOR) && !TARGET_IS_BLOCKED ? 4 : place.count;
    return lanes_load(address, format, image_index(format, strides, place.at), strides[VECTOR_AXIS], count);
}

// The place must lie in the target or its padding.
Operands epilogue_load(Place place) {
    Operands operands = Operands(0);
    if (OPERAND_COUNT > 0) operands[0] = operand_load(OPERAND_ADDRESS(0), FORMAT_0, STRIDES(0), place);
    if (OPERAND_COUNT > 1) operands[1] = operand_load(OPERAND_ADDRESS(1), FORMAT_1, STRIDES(1), place);
    if (OPERAND_COUNT > 2) operands[2] = operand_load(OPERAND_ADDRESS(2), FORMAT_2, STRIDES(2), place);
    if (OPERAND_COUNT > 3) operands[3] = operand_load(OPERAND_ADDRESS(3), FORMAT_3, STRIDES(3), place);
    return operands;
}

int target_index(Place place) {
    return image_index(FORMAT_4, resolve_strides(STRIDES(4), place), place.at);
}

// What is to be stored: zero past the end, and checked for overflow.
vec4 epilogue_finish(Place place, vec4 value) {
    value = lanes_keep(value, place.count, 0);
    overflow_check_stored(value);
    return value;
}

// A blocked target needs VECTOR_AXIS 1, and a store for each place of its padding too.
void epilogue_store_if(bool is_wanted, Place place, vec4 value) {
    int stride = resolve_strides(STRIDES(4), place)[VECTOR_AXIS], index = target_index(place);
    value = epilogue_finish(place, value);
    if (is_wanted) lanes_store(push.target, FORMAT_4, index, stride, place.count, value);
}

void epilogue_store(Place place, vec4 value) {
    epilogue_store_if(true, place, value);
}
