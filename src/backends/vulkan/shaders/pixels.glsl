// Quads of channels in [N, C, H, W], for kernels that number the pixels of all the images along one line.
#include "grid.glsl"

ivec4 pixel_place(uint pixel, ivec2 size, int channel) {
    int x = take_digit(pixel, size[1]), y = take_digit(pixel, size[0]);
    return ivec4(pixel, channel, y, x);
}

int pixel_index(uint format, ivec4 strides, ivec4 at) {
    int channel = format_has(format, FORMAT_BLOCKED) ? (at.y >> 4) * strides.y + (at.y & (CHANNEL_BLOCK - 1)) : at.y * strides.y;
    return at.x * strides.x + at.z * strides.z + at.w * strides.w + channel;
}

// Lanes past the last channel hold nothing of use.
vec4 pixel_load(Address address, uint format, ivec4 strides, ivec4 at, int channel_count) {
    return lanes_load(address, format, pixel_index(format, strides, at), strides.y, channel_count - at.y);
}
