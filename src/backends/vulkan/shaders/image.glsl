// What pool and resample share: four channels of one output pixel at a time. Its host side is kernels/image.c.
// Include it after push constants that have `Address source` and the words that add_image gives.
#include "epilogue.glsl"
#include "grid.glsl"

layout(constant_id = 8) const uint SOURCE_FORMAT = 0;
layout(constant_id = 9) const int SOURCE_COLUMN_STRIDE = 1;
layout(constant_id = 10) const int TARGET_COLUMN_STRIDE = 1;
layout(constant_id = 11) const int QUADS = 1; // of channels that are taken before the next pixel

// Whether there is such a place.
bool find_place(uint index, out Place place) {
    int quad = take_digit(index, QUADS);
    place.at.w = take_digit(index, push.target_width);
    place.at.z = take_digit(index, push.target_height);
    place.at.x = take_digit(index, push.batch);
    place.at.y = 4 * (int(index) * QUADS + quad);
    place.strides = ivec4(push.target_strides[0], push.target_strides[1], push.target_strides[2], TARGET_COLUMN_STRIDE);
    place.count = push.channels - place.at.y;
    return place.count + (TARGET_IS_BLOCKED ? -push.channels & (CHANNEL_BLOCK - 1) : 0) > 0;
}

vec4 source_load(Place place, ivec2 pixel) {
    ivec4 strides = ivec4(push.source_strides[0], push.source_strides[1], push.source_strides[2], SOURCE_COLUMN_STRIDE);
    return lanes_load(push.source, SOURCE_FORMAT, image_index(SOURCE_FORMAT, strides, ivec4(place.at.xy, pixel)), strides.y, place.count);
}
