// A program in any types. Such maps are mostly small and all different, and then one pipeline reads their programs
// from memory. A large one has its program compiled in.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"

layout(local_size_x_id = 0) in;

layout(push_constant, std430) uniform Push {
    PROGRAM_FIELDS;
    Address instructions, geometry_table;
    int line_length, strip, instruction_count;
    uint target_type;
    int geometry[12];
} push;

#include "geometry.glsl"
#include "elements.glsl"
#include "slots.glsl"

#define DECLARE_TYPED_SLOT(n) \
    layout(constant_id = 4 + n) const uint TYPES_##n = 0; \
    layout(constant_id = 120 + n) const uint LITERAL_HIGH_##n = 0;
EACH_SLOT(DECLARE_TYPED_SLOT)

const bool IS_COMPILED = PROGRAM_LENGTH > 0;
const int WIDTH = IS_COMPILED ? 4 : 1; // elements an invocation

Value convert(uint to, uint from, Value value) {
    bool from_float = type_is_float(from);
    if (to == BOOL) return Value(from_float ? (value.x & 0x7fffffffu) != 0 : value != Value(0), 0);
    if (type_is_float(to) && !from_float) value = value_of(long_to_float(value, type_is_signed(from)));
    if (!type_is_float(to) && from_float) value = long_from_float(value_real(value), to == UINT64);
    return value_decode(to, value_encode(to, value));
}

Long integer_divide(Long a, Long b, bool is_signed, bool wants_remainder) {
    if (b == Long(0)) return b;
    bool a_is_negative = is_signed && long_is_negative(a), b_is_negative = is_signed && long_is_negative(b);
    Long remainder, quotient = long_divide(long_negate_if(a, a_is_negative), long_negate_if(b, b_is_negative), remainder);
    return wants_remainder ? long_negate_if(remainder, a_is_negative) : long_negate_if(quotient, a_is_negative != b_is_negative);
}

Long integer_power(Long base, Long exponent, bool is_signed) {
    if (is_signed && long_is_negative(exponent)) {
        if (base == Long(0)) return Long(~0u, 0x7fffffffu); // an infinity, saturated
        if (base != long_of(1) && base != long_of(-1)) return Long(0);
    }
    Long power = long_of(1);
    for (; exponent != Long(0); exponent = long_shift_right(exponent, 1), base = long_multiply(base, base))
        if ((exponent.x & 1) != 0) power = long_multiply(power, base);
    return power;
}

Long integer_execute(uint opcode, bool is_signed, Long a, Long b, Long c) {
    bool is_less = long_less(a, b, is_signed), shifts_out = b.y != 0 || b.x >= 64;
    switch (opcode) {
    case OP_NEGATE: return long_negate_if(a, true);
    case OP_ABS: return long_negate_if(a, is_signed && long_is_negative(a));
    case OP_ADD: return long_add(a, b);
    case OP_SUBTRACT: return long_subtract(a, b);
    case OP_MULTIPLY: return long_multiply(a, b);
    case OP_DIVIDE:
    case OP_REMAINDER: return integer_divide(a, b, is_signed, opcode == OP_REMAINDER);
    case OP_POWER: return integer_power(a, b, is_signed);
    case OP_MIN: return is_less ? a : b;
    case OP_MAX: return is_less ? b : a;
    case OP_LESS: return Long(is_less, 0);
    case OP_LESS_EQUAL: return Long(is_less || a == b, 0);
    case OP_EQUAL: return Long(a == b, 0);
    case OP_AND: return a & b;
    case OP_OR: return a | b;
    case OP_XOR: return a ^ b;
    case OP_SHIFT_LEFT: return shifts_out ? Long(0) : long_shift_left(a, b.x);
    case OP_SHIFT_RIGHT: return shifts_out ? Long(0) : long_shift_right(a, b.x);
    default: return a != Long(0) ? b : c;
    }
}

Value values[PROGRAM_CAPACITY];

// An instruction's words: a code; its type and its source's; a literal.
Value execute(uvec4 instruction, ivec4 operand_indices) {
    uvec4 code = code_bytes(instruction.x);
    uint type = instruction.y & 0xff, source_type = instruction.y >> 8;
    if (code.x == OP_CONSTANT) return instruction.zw;
    if (code.x == OP_OPERAND) return element_load(OPERAND_ADDRESS(code.y), source_type, operand_indices[code.y]);
    Value a = values[code.y], b = values[code.z], c = values[code.w];
    if (code.x == OP_CONVERT) return convert(type, source_type, a);
    if (type_is_float(type))
        return value_of(float_execute(code.x, vec4(value_real(a)), vec4(value_real(b)), vec4(value_real(c))).x);
    Long result = integer_execute(code.x, type_is_signed(type), a, b, c);
    return type == BOOL ? Value(result != Long(0), 0) : value_decode(type, result);
}

uvec4 instruction_at(int slot) {
    if (!IS_COMPILED) return Word4s(push.instructions).at[slot];
    uvec2 words = program_slot(slot), more = uvec2(0);
#define PICK_TYPED_SLOT(n) more = mix(more, uvec2(TYPES_##n, LITERAL_HIGH_##n), bvec2(slot == n));
    EACH_SLOT(PICK_TYPED_SLOT)
    return uvec4(words.x, more.x, words.y, more.y);
}

Value run(int position) {
    ivec4 operand_indices = ivec4(0);
    [[unroll]] for (int view = 1; view < VIEW_COUNT; view++) operand_indices[view - 1] = line_index(view, position);
    Value last = Value(0);
    [[unroll]] for (int slot = 0; slot < (IS_COMPILED ? PROGRAM_LENGTH : push.instruction_count); slot++)
        values[slot] = last = execute(instruction_at(slot), operand_indices);
    return last;
}

void main() {
    int first = seek_strip(push.strip) * WIDTH;
    int end = push.line_length + (format_has(VIEW_0, FORMAT_BLOCKED) ? -push.line_length & (CHANNEL_BLOCK - 1) : 0);
    if (first >= end) return;
    Value results[WIDTH];
    [[unroll]] for (int i = 0; i < WIDTH; i++) results[i] = run(min(first + i, push.line_length - 1));
    [[unroll]] for (int i = 0; i < WIDTH; i++)
        if (first + i < end)
            target_store(IS_COMPILED ? view_type(0) : push.target_type, first + i, first + i < push.line_length ? results[i] : Value(0));
}
