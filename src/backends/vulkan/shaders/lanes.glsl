// Four floats along one axis of a view, moved as one vector where the view's format allows it.

// As in kernels/encode.h.
const uint FORMAT_HALF = 1, FORMAT_BLOCKED = 2, FORMAT_VECTOR = 4, FORMAT_UNIFORM = 8, FORMAT_WIDE = 16;

bool format_has(uint format, uint flag) {
    return (format & flag) != 0;
}

// `count` elements are left from `index` on, perhaps none or fewer than none. Lanes past the end repeat an earlier
// element, so that no load needs a branch.
vec4 lanes_load(Address address, uint format, int index, int stride, int count) {
    bool is_half = format_has(format, FORMAT_HALF);
    if (format_has(format, FORMAT_VECTOR))
        return load4(address, is_half, index + (format_has(format, FORMAT_BLOCKED) ? 0 : min(0, (count - 1) & ~3)));
    if (format_has(format, FORMAT_UNIFORM)) return vec4(load1(address, is_half, index));
    vec4 value;
    [[unroll]] for (int lane = 0; lane < 4; lane++) value[lane] = load1(address, is_half, index + min(lane, count - 1) * stride);
    return value;
}

void lanes_store(Address address, uint format, int index, int stride, int count, vec4 value) {
    bool is_half = format_has(format, FORMAT_HALF);
    if (format_has(format, FORMAT_VECTOR)) {
        store4(address, is_half, index, value);
    } else {
        [[unroll]] for (int lane = 0; lane < 4; lane++)
            if (lane < count) store1(address, is_half, index + lane * stride, value[lane]);
    }
}

vec4 lanes_keep(vec4 value, int count, float filler) {
    return mix(vec4(filler), value, lessThan(ivec4(0, 1, 2, 3), ivec4(count)));
}
