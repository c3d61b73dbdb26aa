// 64-bit integers as two words, the low one first, since many GPUs have no such type.
#define Long uvec2

Long long_of(int value) {
    return Long(value, value >> 31);
}

bool long_is_negative(Long a) {
    return int(a.y) < 0;
}

bool long_less(Long a, Long b, bool is_signed) {
    return a.y == b.y ? a.x < b.x : is_signed ? int(a.y) < int(b.y) : a.y < b.y;
}

Long long_add(Long a, Long b) {
    uint carry, low = uaddCarry(a.x, b.x, carry);
    return Long(low, a.y + b.y + carry);
}

Long long_negate_if(Long a, bool condition) {
    return condition ? long_add(~a, Long(1, 0)) : a;
}

Long long_subtract(Long a, Long b) {
    return long_add(a, long_negate_if(b, true));
}

Long long_multiply(Long a, Long b) {
    uint high, low;
    umulExtended(a.x, b.x, high, low);
    return Long(low, high + a.x * b.y + a.y * b.x);
}

// Both shifts are by less than 64.
Long long_shift_left(Long a, uint count) {
    return count >= 32 ? Long(0, a.x << (count & 31)) : Long(a.x << count, a.y << count | a.x >> 1 >> (31 - count));
}

Long long_shift_right(Long a, uint count) {
    return count >= 32 ? Long(a.y >> (count & 31), 0) : Long(a.x >> count | a.y << 1 << (31 - count), a.y >> count);
}

int long_highest_bit(Long a) {
    return a.y != 0 ? 32 + findMSB(a.y) : findMSB(a.x);
}

// Unsigned, by a divisor that is not zero.
Long long_divide(Long a, Long b, out Long remainder) {
    Long quotient = Long(0);
    if (a.y == 0 && b.y == 0) {
        quotient.x = a.x / b.x;
        a.x -= quotient.x * b.x;
    }
    for (int shift = long_highest_bit(a) - long_highest_bit(b); shift >= 0; shift--) {
        Long multiple = long_shift_left(b, shift);
        if (long_less(a, multiple, false)) continue;
        a = long_subtract(a, multiple);
        quotient |= long_shift_left(Long(1, 0), shift);
    }
    remainder = a;
    return quotient;
}

// The bits that are dropped leave a trace in the lowest one kept, so that the conversion rounds once.
float long_to_float(Long a, bool is_signed) {
    bool is_negative = is_signed && long_is_negative(a);
    a = long_negate_if(a, is_negative);
    uint shift = findMSB(a.y) + 1;
    Long kept = long_shift_right(a, shift);
    float size = ldexp(float(kept.x | uint(long_shift_left(kept, shift) != a)), int(shift));
    return is_negative ? -size : size;
}

// Truncates and saturates; NaN gives 0. Only an unsigned result reaches past 2^63.
Long long_from_float(float value, bool is_unsigned) {
    uint bits = floatBitsToUint(value), size = bits & 0x7fffffffu;
    bool is_negative = bits != size;
    int exponent = int(size >> 23) - 127;
    if (exponent < 0 || size > FLOAT_OVERFLOW) return Long(0);
    if (is_unsigned && !is_negative && exponent >= 64) return Long(~0u);
    if ((!is_unsigned || is_negative) && exponent >= 63) return is_negative ? Long(0, 0x80000000u) : Long(~0u, 0x7fffffffu);
    return long_negate_if(long_shift_right(Long(0, size << 8 | 0x80000000u), 63 - exponent), is_negative);
}
