// Compiles FLOAT32 programs, and runs them an operation at a time over rows that stay in the first cache.
#include "backends/cpu/vector/code.h"

#include "backends/cpu/vector/functions.h"
#include "backends/cpu/vector/narrow.h"

// Idioms that take one pass, in order of their counts of arguments: a, b and c. The operation's constants are j and k.
enum {
    OP_SILU = OP_SELECT + 1, // a * sigmoid(a)
    OP_GELU,                 // k * a * (1 + erf(j * a))
    OP_HARD_SWISH,           // a * clamp(j * a + k, 0, 1)
    OP_QUANTIZE,             // min(max(j, round(a) + b), k)
    OP_CLAMP,                // min(max(a, b), c)
    OP_MULTIPLY_ADD,         // a * b + c
};
enum { SCRATCH_ROWS = 192 };

static int argument_count(int opcode) {
    return opcode >= OP_CLAMP ? 3 : opcode == OP_QUANTIZE ? 2 : opcode >= OP_SILU ? 1 : opcode_argument_count(opcode);
}

bool code_can_compile(const Program *program) {
    for (const Instruction *each = program->instructions; each < program->instructions + program->count; each++) {
        bool exact = each->opcode <= OP_CONVERT || each->opcode == OP_SELECT ||
                     (each->opcode >= OP_MIN && each->opcode <= OP_EQUAL);
        bool logical = each->type == ANL_BOOL && each->opcode >= OP_AND && each->opcode <= OP_XOR;
        if (each->type != ANL_FLOAT32 && !(float_holds(each->type) && (exact || logical))) return false;
    }
    return true;
}

static float constant_of(const Instruction *instruction) {
    if (dtype_is_float(instruction->type)) return (float)instruction->real;
    int64_t element;
    element_set_integer(&element, instruction->type, 0, instruction->integer);
    return (float)element_get_integer(&element, instruction->type, 0);
}

// An instruction's value as a multiple of an earlier one's.
typedef struct Multiple {
    int value;
    float factor;
} Multiple;

static Multiple as_multiple(const Program *program, int number) {
    const Instruction *self = &program->instructions[number];
    for (int side = 0; side < (self->opcode == OP_MULTIPLY ? 2 : self->opcode == OP_DIVIDE); side++) {
        float constant = program_constant(program, self->arguments[!side]);
        if (!(fabsf(constant) >= 0.25F && fabsf(constant) <= 4)) continue; // so that regrouping cannot overflow
        Multiple inner = as_multiple(program, self->arguments[side]);
        return (Multiple){inner.value, self->opcode == OP_DIVIDE ? inner.factor / constant : inner.factor * constant};
    }
    return (Multiple){number, 1};
}

// Exporters scatter the constants of x * (1 + erf(slope * x)) in many ways.
static bool find_gelu(const Program *program, int number, Operation *gelu) {
    const Instruction *all = program->instructions;
    Multiple whole = as_multiple(program, number);
    for (int sides = 0; all[whole.value].opcode == OP_MULTIPLY && sides < 4; sides++) {
        Multiple x = as_multiple(program, all[whole.value].arguments[sides / 2]);
        Multiple gate = as_multiple(program, all[whole.value].arguments[!(sides / 2)]);
        Multiple error = as_multiple(program, all[gate.value].arguments[sides % 2]);
        Multiple inner = as_multiple(program, all[error.value].arguments[0]);
        if (all[gate.value].opcode != OP_ADD || all[error.value].opcode != OP_ERF || inner.value != x.value ||
            program_constant(program, all[gate.value].arguments[!(sides % 2)]) != error.factor)
            continue;
        *gelu = (Operation){OP_GELU, .arguments = {(uint8_t)x.value},
                            .constants = {inner.factor, whole.factor * x.factor * gate.factor * error.factor}};
        return true;
    }
    return false;
}

// NaN unless the operation is a constant.
static float value_of(const Operation *operation) {
    return operation->opcode == OP_CONSTANT ? operation->constants[0] : NAN;
}

static bool find_hard_swish(const Operation *fused, uint8_t x, uint8_t gate, Operation *swish) {
    const uint8_t *clamped = fused[gate].arguments, *line = fused[clamped[0]].arguments;
    float slope = value_of(&fused[line[1]]), offset = value_of(&fused[line[2]]);
    *swish = (Operation){OP_HARD_SWISH, .arguments = {x}, .constants = {slope, offset}};
    return fused[gate].opcode == OP_CLAMP && fused[clamped[0]].opcode == OP_MULTIPLY_ADD && line[0] == x &&
           !isnan(slope + offset) && value_of(&fused[clamped[1]]) == 0 && value_of(&fused[clamped[2]]) == 1;
}

static Operation clamp_of(const Operation *fused, uint8_t first, uint8_t second, uint8_t limit) {
    const uint8_t *terms = fused[second].arguments;
    float low = value_of(&fused[first]), high = value_of(&fused[limit]);
    if (fused[second].opcode == OP_ADD && fused[terms[0]].opcode == OP_ROUND && low <= high)
        return (Operation){OP_QUANTIZE, .arguments = {fused[terms[0]].arguments[0], terms[1]},
                           .constants = {low, high}};
    return (Operation){OP_CLAMP, .arguments = {first, second, limit}};
}

// `fused` has the operations for the earlier instructions.
static Operation fuse(const Program *program, int number, const Operation *fused) {
    const Instruction *all = program->instructions, *self = &all[number];
    const uint8_t *arguments = self->arguments;
    Operation found;
    for (int side = 0; self->opcode == OP_MULTIPLY && side < 2; side++) {
        if (find_hard_swish(fused, arguments[side], arguments[!side], &found)) return found;
        const Instruction *gate = &all[arguments[!side]];
        if (gate->opcode == OP_SIGMOID && gate->arguments[0] == arguments[side])
            return (Operation){OP_SILU, .arguments = {arguments[side]}};
    }
    if (find_gelu(program, number, &found)) return found;
    for (int side = 0; self->opcode == OP_ADD && side < 2; side++) {
        const uint8_t *factors = all[arguments[side]].arguments;
        if (fused[arguments[side]].opcode == OP_MULTIPLY)
            return (Operation){OP_MULTIPLY_ADD, .arguments = {factors[0], factors[1], arguments[!side]}};
    }
    const Instruction *first = &all[arguments[0]];
    if (self->opcode == OP_MIN && first->opcode == OP_MAX)
        return clamp_of(fused, first->arguments[0], first->arguments[1], arguments[1]);
    if (self->opcode == OP_OPERAND) return (Operation){OP_OPERAND, .operand = (uint8_t)self->integer};
    if (self->opcode == OP_CONSTANT) return (Operation){OP_CONSTANT, .constants = {constant_of(self)}};
    return (Operation){self->opcode, .type = self->type, .arguments = {arguments[0], arguments[1], arguments[2]}};
}

void code_compile(Code *code, const Program *program) {
    static const Program identity = {1, {{OP_RESULT}}};
    if (program->count <= 0) program = &identity;
    Operation fused[PROGRAM_CAPACITY] = {0};
    int last = program->count - 1, last_use[PROGRAM_CAPACITY] = {0};
    for (int i = 0; i <= last; i++) fused[i] = fuse(program, i, fused);
    for (int i = last; i >= 0; i--) {
        for (int a = 0; (i == last || last_use[i]) && a < argument_count(fused[i].opcode); a++)
            if (!last_use[fused[i].arguments[a]]) last_use[fused[i].arguments[a]] = i;
    }

    int renumbered[PROGRAM_CAPACITY] = {0}, busy_until[PROGRAM_CAPACITY] = {0}, slots = 1;
    *code = (Code){.is_identity = fused[last].opcode == OP_RESULT};
    for (int i = 0; i <= last; i++) {
        if (i < last && !last_use[i]) continue;
        Operation operation = fused[i];
        for (int a = 0; a < 3; a++) operation.arguments[a] = (uint8_t)renumbered[operation.arguments[a]];
        // An operation may not take over an argument's slot, which could be one row that stands for them all.
        while (i > 0 && busy_until[operation.slot] >= i) operation.slot++;
        if (operation.opcode != OP_RESULT) busy_until[operation.slot] = last_use[i];
        slots = (int)larger(slots, operation.slot + 1);
        renumbered[i] = code->count;
        code->operations[code->count++] = operation;
        bool slow = operation.opcode == OP_SILU || operation.opcode == OP_GELU ||
                    (operation.opcode >= OP_SQRT && operation.opcode < OP_ADD);
        code->cycles += (slow ? 8 : 1) * BLOCK_VECTORS;
    }
    code->slot_rows = SCRATCH_ROWS / slots;
}

typedef struct Rows {
    float *data;
    ptrdiff_t stride;
} Rows;

static void compute_by_lane(int opcode, Rows to, Rows a, Rows b, int64_t rows) {
    for (; rows > 0; rows--, to.data += to.stride, a.data += a.stride, b.data += b.stride)
        for (int i = 0; i < BLOCK; i++)
            to.data[i] =
                opcode == OP_ATAN ? atanf(a.data[i]) : (opcode == OP_POWER ? powf : fmodf)(a.data[i], b.data[i]);
}

static bool suits_vector_sine(Rows x, int64_t rows) {
    Vector largest = {0};
    for (; rows > 0; rows--, x.data += x.stride)
        UNROLLED (v, BLOCK_VECTORS) largest = vector_max(largest, vector_abs(vector_load(x.data + v * LANES)));
    VECTOR_FOLD(largest, vector_max);
    return largest[0] <= SINE_LIMIT;
}

// Each lane's own argument decides how it is computed, since the unused ones may hold anything.
static void compute_sines(int opcode, Rows to, Rows from, int64_t rows) {
    const float phase = opcode == OP_COS ? 0.5F : 0;
    bool any_large = !suits_vector_sine(from, rows);
    for (; rows > 0; rows--, to.data += to.stride, from.data += from.stride)
        for (int first = 0; first < BLOCK; first += LANES) {
            Vector x = vector_load(from.data + first);
            vector_store(to.data + first, vector_sine(x, phase));
            for (int i = 0; any_large && i < LANES; i++)
                if (fabsf(x[i]) > SINE_LIMIT) to.data[first + i] = (opcode == OP_COS ? cosf : sinf)(x[i]);
        }
}

INLINE Vector truth(Integers mask) {
    return vector_select(mask, vector_splat(1), vector_splat(0));
}

// OP_CONVERT to a narrow integer. What saturates upwards has all its bits set, and NaN gives zero.
INLINE Vector wrapped(Vector x, float lowest, float count) {
    Vector whole = vector_select(x >= 0x1p63F, vector_splat(-1), vector_with_sign(vector_floor(vector_abs(x)), x));
    Vector rest = whole - count * vector_floor(whole * (1 / count));
    return vector_select(rest >= lowest + count, rest - count, vector_select(rest > 0, rest, vector_splat(0)));
}

INLINE Vector rounded_to_half(Vector x) {
    uint16_t halves[LANES];
    vector_store_halves(halves, x);
    return vector_load_halves(halves);
}

static void convert(anl_dtype type, Rows to, Rows from, int64_t rows) {
    float count = (float)(1 << 8 * narrow_bytes(type)), lowest = dtype_is_signed(type) ? -count / 2 : 0;
    for (; rows > 0; rows--, to.data += to.stride, from.data += from.stride)
        UNROLLED (v, BLOCK_VECTORS) {
            Vector x = vector_load(from.data + v * LANES);
            vector_store(to.data + v * LANES, type == ANL_FLOAT32   ? x
                                              : type == ANL_FLOAT16 ? rounded_to_half(x)
                                              : type == ANL_BOOL    ? truth(x != 0)
                                                                    : wrapped(x, lowest, count));
        }
}

static void compute(const Operation *operation, Rows to, Rows a, Rows b, Rows c, int64_t rows) {
#define A vector_load(a.data + row * a.stride + v * LANES)
#define B vector_load(b.data + row * b.stride + v * LANES)
#define C vector_load(c.data + row * c.stride + v * LANES)
#define EACH(value)                          \
    for (int64_t row = 0; row < rows; row++) \
        UNROLLED (v, BLOCK_VECTORS) vector_store(to.data + row * to.stride + v * LANES, value)
    const float j = operation->constants[0], k = operation->constants[1];
    switch (operation->opcode) {
    case OP_CONVERT: convert(operation->type, to, a, rows); break;
    case OP_NEGATE: EACH(-A); break;
    case OP_ABS: EACH(vector_abs(A)); break;
    case OP_FLOOR: EACH(vector_floor(A)); break;
    case OP_ROUND: EACH(vector_round(A)); break;
    case OP_SQRT: EACH(vector_sqrt(A)); break;
    case OP_EXP: EACH(vector_exp(A)); break;
    case OP_EXPM1: EACH(vector_expm1(A)); break;
    case OP_LOG: EACH(vector_log(A)); break;
    case OP_LOG1P: EACH(vector_log1p(A)); break;
    case OP_SIN:
    case OP_COS: compute_sines(operation->opcode, to, a, rows); break;
    case OP_GELU: EACH(vector_gelu(A, j, k)); break;
    case OP_HARD_SWISH: EACH((A)*vector_clamp(j * A + k, 0, 1)); break;
    case OP_QUANTIZE: EACH(vector_min(vector_max(vector_splat(j), vector_round(A) + B), vector_splat(k))); break;
    case OP_MULTIPLY_ADD: EACH((A) * (B) + C); break;
    case OP_SIGMOID: EACH(vector_sigmoid(A)); break;
    case OP_SILU: EACH(vector_silu(A)); break;
    case OP_TANH: EACH(vector_tanh(A)); break;
    case OP_ERF: EACH(vector_erf(A)); break;
    case OP_ADD: EACH(A + B); break;
    case OP_SUBTRACT: EACH(A - B); break;
    case OP_MULTIPLY: EACH((A) * (B)); break;
    case OP_DIVIDE: EACH(A / B); break;
    case OP_XOR: EACH(truth(A != B)); break;
    case OP_AND:
    case OP_MIN: EACH(vector_min(A, B)); break;
    case OP_OR:
    case OP_MAX: EACH(vector_max(A, B)); break;
    case OP_CLAMP: EACH(vector_min(vector_max(A, B), C)); break;
    case OP_LESS: EACH(truth(A < B)); break;
    case OP_LESS_EQUAL: EACH(truth(A <= B)); break;
    case OP_EQUAL: EACH(truth(A == B)); break;
    case OP_SELECT: EACH(vector_select(A != 0, B, C)); break;
    default: compute_by_lane(operation->opcode, to, a, b, rows); break;
    }
#undef A
#undef B
#undef C
#undef EACH
}

static Rows fetch(Tile tile, float *slot, int64_t rows, int lanes) {
    if (tile_has_whole_rows(tile, lanes)) return (Rows){tile.data, tile.row_stride};
    bool uniform = tile.row_stride == 0 || (tile.lane_stride == 0 && rows == 1);
    tile_load(slot, BLOCK, tile, uniform ? 1 : rows, lanes);
    return (Rows){slot, uniform ? 0 : BLOCK};
}

void code_run(const Code *code, Tile result, const Tile *operands, Tile output, int64_t rows, int lanes) {
    alignas(BLOCK_BYTES) float scratch[SCRATCH_ROWS][BLOCK];
    Rows values[PROGRAM_CAPACITY];
    bool writes_output = output.lane_stride == 1 && lanes == BLOCK;
    int last = code->count - 1;
    for (int64_t first = 0; last >= 0 && first < rows; first += code->slot_rows) {
        int64_t count = smaller(code->slot_rows, rows - first);
        Tile to = tile_skip_rows(output, first);
        for (int i = 0; i <= last; i++) {
            const Operation *operation = &code->operations[i];
            const uint8_t *arguments = operation->arguments;
            float *slot = scratch[operation->slot * code->slot_rows];
            if (operation->opcode == OP_RESULT) {
                values[i] = (Rows){tile_skip_rows(result, first).data, result.row_stride};
            } else if (operation->opcode == OP_OPERAND) {
                values[i] = fetch(tile_skip_rows(operands[operation->operand], first), slot, count, lanes);
            } else if (operation->opcode == OP_CONSTANT) {
                block_fill(slot, operation->constants[0]);
                values[i] = (Rows){slot, 0};
            } else {
                values[i] = i == last && writes_output ? (Rows){to.data, to.row_stride} : (Rows){slot, BLOCK};
                compute(operation, values[i], values[arguments[0]], values[arguments[1]], values[arguments[2]], count);
            }
        }
        if (values[last].data != to.data || !writes_output)
            tile_store(to, values[last].data, values[last].stride, count, lanes);
    }
}
