// Single elements of any type. In registers an integer is extended to 64 bits, and a float is FP32 in the low word.
#include "long.glsl"

#define Value uvec2

// As anl_dtype.
const uint FLOAT32 = 1, UINT8 = 2, INT8 = 3, UINT16 = 4, INT16 = 5, INT32 = 6, INT64 = 7, BOOL = 9, FLOAT16 = 10,
           UINT32 = 12, UINT64 = 13, BFLOAT16 = 16;
const uint FORMAT_CHECKED = 32;

bool type_is_float(uint type) {
    return type == FLOAT32 || type == FLOAT16 || type == BFLOAT16;
}

bool type_is_signed(uint type) {
    return type == INT8 || type == INT16 || type == INT32 || type == INT64;
}

int type_size(uint type) {
    if (type == INT64 || type == UINT64) return 8;
    if (type == FLOAT32 || type == INT32 || type == UINT32) return 4;
    return type == UINT8 || type == INT8 || type == BOOL ? 1 : 2;
}

Value value_of(float real) {
    return Value(floatBitsToUint(real), 0);
}

float value_real(Value value) {
    return uintBitsToFloat(value.x);
}

bool value_is_nan(Value value) {
    return (value.x & 0x7fffffffu) > FLOAT_OVERFLOW;
}

uint shift_right_to_even(uint bits, uint count) {
    return (bits + (1u << count - 1) - 1 + (bits >> count & 1)) >> count;
}

// The built-in conversions may round toward zero and drop subnormal numbers.
uint half_from_float(uint bits) {
    uint size = bits & 0x7fffffffu;
    uint result = size > FLOAT_OVERFLOW ? 0x7e00
                  : size >= HALF_OVERFLOW ? 0x7c00
                  : size >= 0x38800000u   ? shift_right_to_even(size - 0x38000000u, 13)
                                          : shift_right_to_even(size & 0x7fffffu | 0x800000u, min(126 - (size >> 23), 31));
    return result | bits >> 16 & 0x8000;
}

uint half_to_float(uint bits) {
    uint size = bits & 0x7fff;
    uint result = size < 0x400 ? floatBitsToUint(ldexp(float(size), -24)) : (size << 13) + (size < 0x7c00 ? 0x38000000u : 0x70000000u);
    return result | (bits & 0x8000) << 16;
}

// From the bits in storage. Those above the type's width are ignored, so this also wraps an integer.
Value value_decode(uint type, uvec2 bits) {
    if (type == FLOAT16) return Value(half_to_float(bits.x), 0);
    if (type == BFLOAT16) return Value(bits.x << 16, 0);
    int width = 8 * type_size(type);
    if (width == 64) return bits;
    return type_is_signed(type) ? long_of(bitfieldExtract(int(bits.x), 0, width)) : Value(bitfieldExtract(bits.x, 0, width), 0);
}

uvec2 value_encode(uint type, Value value) {
    if (type == FLOAT16) return uvec2(half_from_float(value.x), 0);
    if (type == BFLOAT16) return uvec2(value_is_nan(value) ? value.x >> 16 | 0x40 : shift_right_to_even(value.x, 16), 0);
    return value;
}

// The word that holds a narrow element, and how far up in it the element lies.
Words word_around(Address address, int size, int index, out uint shift) {
    address = address_add(address, index * size);
    shift = 8 * (address.x & 3);
    return Words(Address(address.x & ~3u, address.y));
}

Value element_load(Address address, uint type, int index) {
    int size = type_size(type);
    absorb_index(address, index, size);
    if (size == 8) return Word2s(address).at[index];
    if (size == 4) return value_decode(type, uvec2(Words(address).at[index], 0));
#ifdef NARROW_STORAGE
    uint bits = size == 2 ? uint(Shorts(address).at[index]) : uint(Bytes(address).at[index]);
#else
    uint shift, bits = word_around(address, size, index, shift).at[0];
    bits >>= shift;
#endif
    return value_decode(type, uvec2(bits, 0));
}

void element_store(Address address, uint type, int index, Value value) {
    int size = type_size(type);
    absorb_index(address, index, size);
    uvec2 bits = value_encode(type, value);
    if (size == 8) Word2s(address).at[index] = bits;
    else if (size == 4) Words(address).at[index] = bits.x;
#ifdef NARROW_STORAGE
    else if (size == 2) Shorts(address).at[index] = uint16_t(bits.x);
    else Bytes(address).at[index] = uint8_t(bits.x);
#else
    else {
        // Other invocations own the rest of the word.
        uint shift, mask = (1u << 8 * size) - 1;
        Words word = word_around(address, size, index, shift);
        atomicAnd(word.at[0], ~(mask << shift));
        atomicOr(word.at[0], (bits.x & mask) << shift);
    }
#endif
}

// For shaders that have geometry.glsl, `push.target` and `push.faults`.
void target_store(uint type, int position, Value value) {
    if (format_has(VIEW_0, FORMAT_CHECKED) && (value.x & 0x7fffffffu) >= HALF_OVERFLOW) fault_raise(push.faults, FAULT_OVERFLOW);
    element_store(push.target, type, line_index(0, position), value);
}

Value line_element(Address address, int view, int position) {
    return element_load(address, view_type(view), line_index(view, position));
}

// The position among `extent` that an index stands for, or -1.
int resolve_index(Long index, int extent) {
    if (long_is_negative(index)) index = long_add(index, Long(extent, 0));
    return index.y == 0 && index.x < uint(extent) ? int(index.x) : -1;
}

// An unsigned number that orders as a float or INT64 does, with NaN the largest and both zeros equal.
Long order_key(Value value, bool is_float) {
    if (!is_float) return value ^ Long(0, 0x80000000u);
    if (value_is_nan(value)) return Long(~0u, 0);
    return Long(value.x > 0x80000000u ? ~value.x : value.x | 0x80000000u, 0);
}
