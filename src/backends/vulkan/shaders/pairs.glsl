// A float as the sum of two bfloat16, each in the upper half of a word. As pair_bits in kernels/product_weights.c.

// Rounded by hand, since drivers' conversions may truncate. Adding to the bits could turn a NaN into zero, so the
// second part instead grows by a factor: on average by half of its last place.
uvec2 pair_of(uint bits) {
    uint high = bits + 0x8000u & 0xffff0000u;
    return uvec2(high, floatBitsToUint((uintBitsToFloat(bits) - uintBitsToFloat(high)) * 1.00276));
}
