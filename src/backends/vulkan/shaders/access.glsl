// Tensors reached by device address, and the faults that a run reports. Every shader includes this first.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require
#ifdef NARROW_STORAGE
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#endif

#define Address uvec2

// What a shader that runs a program has at the start of its push constants, which it calls `push`. Each cache line of
// them that it reads costs a wait, so those that are rarely read come first.
#define PROGRAM_FIELDS Address faults, operands[4], target
#define OPERAND_ADDRESS(number) push.operands[3 - (number)]

layout(buffer_reference, std430, buffer_reference_align = 4) buffer Floats { float at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) buffer Float4s { vec4 at[]; };
layout(buffer_reference, std430, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(buffer_reference, std430, buffer_reference_align = 8) buffer Word2s { uvec2 at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) buffer Word4s { uvec4 at[]; };
#ifdef NARROW_STORAGE
layout(buffer_reference, std430, buffer_reference_align = 1) buffer Bytes { uint8_t at[]; };
layout(buffer_reference, std430, buffer_reference_align = 2) buffer Shorts { uint16_t at[]; };
#endif

const int CHANNEL_BLOCK = 16;
#define INFINITY uintBitsToFloat(0x7f800000u)
#define NAN uintBitsToFloat(0x7fc00000u)

Address address_add(Address address, int bytes) {
    uint carry;
    uint low = uaddCarry(address.x, uint(bytes), carry);
    return Address(low, address.y + carry + uint(bytes >> 31));
}

// Set when a view has a negative stride. Some drivers take an array's index to be unsigned, so it must not be negative.
layout(constant_id = 69) const bool WALKS_BACKWARDS = false;

void absorb_index(inout Address address, inout int index, int element_size) {
    if (!WALKS_BACKWARDS) return;
    address = address_add(address, index * element_size);
    index = 0;
}

vec4 unpack_halves(uvec2 words) {
    return vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y));
}

// Below, an index counts elements. It and the address are aligned to as many as are moved.
// Only a device with narrow storage has half tensors.
float load1(Address address, bool is_half, int index) {
    absorb_index(address, index, is_half ? 2 : 4);
#ifdef NARROW_STORAGE
    if (is_half) return unpackHalf2x16(uint(Shorts(address).at[index])).x;
#endif
    return Floats(address).at[index];
}

vec4 load4(Address address, bool is_half, int index) {
    absorb_index(address, index, is_half ? 2 : 4);
    if (is_half) return unpack_halves(Word2s(address).at[index >> 2]);
    return Float4s(address).at[index >> 2];
}

mat2x4 load8(Address address, bool is_half, int index) {
    if (!is_half) return mat2x4(load4(address, false, index), load4(address, false, index + 4));
    absorb_index(address, index, 2);
    uvec4 words = Word4s(address).at[index >> 3];
    return mat2x4(unpack_halves(words.xy), unpack_halves(words.zw));
}

// Halves are stored by conversion, which rounds to nearest: on Radeons packHalf2x16 rounds toward zero, and a network
// would shrink a little at every layer.
#ifdef NARROW_STORAGE
layout(buffer_reference, std430, buffer_reference_align = 2) buffer Halves { float16_t at[]; };
layout(buffer_reference, std430, buffer_reference_align = 8) buffer Half4s { f16vec4 at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) buffer Half8s { f16vec4 at[][2]; };
#define IF_HALF(statement) if (is_half) { statement; } else
#else
#define IF_HALF(statement)
#endif

void store1(Address address, bool is_half, int index, float value) {
    absorb_index(address, index, is_half ? 2 : 4);
    IF_HALF(Halves(address).at[index] = float16_t(value)) Floats(address).at[index] = value;
}

void store4(Address address, bool is_half, int index, vec4 value) {
    absorb_index(address, index, is_half ? 2 : 4);
    IF_HALF(Half4s(address).at[index >> 2] = f16vec4(value)) Float4s(address).at[index >> 2] = value;
}

void store8(Address address, bool is_half, int index, mat2x4 value) {
    absorb_index(address, index, is_half ? 2 : 4);
    [[unroll]] for (int i = 0; i < 2; i++)
        IF_HALF(Half8s(address).at[index >> 3][i] = f16vec4(value[i])) Float4s(address).at[(index >> 2) + i] = value[i];
}

// Each fault has a word of its own, so raising one needs no atomic in host memory.
const int FAULT_OVERFLOW = 0, FAULT_INDEX = 1;

void fault_raise(Address faults, int fault) {
    Words(faults).at[fault] = 1;
}

// Magnitudes as bits order like numbers, with NaN above infinity, and no compiler assumes them finite.
const uint FLOAT_OVERFLOW = 0x7f800000u, HALF_OVERFLOW = 0x477ff000u;

uvec4 magnitude_bits(vec4 value) {
    return floatBitsToUint(value) & 0x7fffffffu;
}

uint largest_magnitude(vec4 value) {
    uvec4 bits = magnitude_bits(value);
    return max(max(bits.x, bits.y), max(bits.z, bits.w));
}
