// Element-wise programs in any types, an instruction at a time over chunks of elements.
#include "backends/cpu/scalar/scalar.h"

#include <math.h>
#include <string.h>

#define EACH for (int i = 0; i < count; i++)

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

// Doubles have more than twice the digits of floats, so rounding a result again gives what float arithmetic would.
static void compute_reals(Opcode opcode, Value *to, const Value *a, const Value *b, const Value *c, int count) {
    static double (*const functions[OP_ADD])(double) = {
        [OP_ABS] = fabs,    [OP_FLOOR] = floor, [OP_ROUND] = nearbyint, [OP_SQRT] = sqrt,       [OP_EXP] = exp,
        [OP_EXPM1] = expm1, [OP_LOG] = log,     [OP_LOG1P] = log1p,     [OP_SIGMOID] = sigmoid, [OP_TANH] = tanh,
        [OP_ERF] = erf,     [OP_SIN] = sin,     [OP_COS] = cos,         [OP_ATAN] = atan,
    };
    switch (opcode) {
    case OP_NEGATE: EACH to[i].real = -a[i].real; break;
    case OP_ADD: EACH to[i].real = a[i].real + b[i].real; break;
    case OP_SUBTRACT: EACH to[i].real = a[i].real - b[i].real; break;
    case OP_MULTIPLY: EACH to[i].real = a[i].real * b[i].real; break;
    case OP_DIVIDE: EACH to[i].real = a[i].real / b[i].real; break;
    case OP_REMAINDER: EACH to[i].real = fmod(a[i].real, b[i].real); break;
    case OP_POWER: EACH to[i].real = pow(a[i].real, b[i].real); break;
    case OP_MIN: EACH to[i] = b[i].real < a[i].real ? b[i] : a[i]; break;
    case OP_MAX: EACH to[i] = b[i].real > a[i].real ? b[i] : a[i]; break;
    case OP_LESS: EACH to[i].real = a[i].real < b[i].real; break;
    case OP_LESS_EQUAL: EACH to[i].real = a[i].real <= b[i].real; break;
    case OP_EQUAL: EACH to[i].real = a[i].real == b[i].real; break;
    case OP_SELECT: EACH to[i] = a[i].real != 0 ? b[i] : c[i]; break;
    default: EACH to[i].real = functions[opcode](a[i].real); break;
    }
}

static uint64_t integer_power(uint64_t base, uint64_t exponent, bool is_signed) {
    if (is_signed && (int64_t)exponent < 0) {
        if (base == 0) return INT64_MAX; // an infinity, saturated
        if (base != 1 && base != UINT64_MAX) return 0;
    }
    uint64_t power = 1;
    for (; exponent; exponent >>= 1, base *= base)
        if (exponent & 1) power *= base;
    return power;
}

// Integers are held extended to 64 bits, by their sign if they have one.
static inline uint64_t compute_integer(Opcode opcode, bool is_signed, uint64_t a, uint64_t b, uint64_t c) {
    bool less = is_signed ? (int64_t)a < (int64_t)b : a < b, by_minus_one = is_signed && b == UINT64_MAX;
    switch (opcode) {
    case OP_NEGATE: return -a;
    case OP_ABS: return is_signed && (int64_t)a < 0 ? -a : a;
    case OP_ADD: return a + b;
    case OP_SUBTRACT: return a - b;
    case OP_MULTIPLY: return a * b;
    case OP_DIVIDE: return b == 0 ? 0 : by_minus_one ? -a : is_signed ? (uint64_t)((int64_t)a / (int64_t)b) : a / b;
    case OP_REMAINDER: return b == 0 || by_minus_one ? 0 : is_signed ? (uint64_t)((int64_t)a % (int64_t)b) : a % b;
    case OP_POWER: return integer_power(a, b, is_signed);
    case OP_MIN: return less ? a : b;
    case OP_MAX: return less ? b : a;
    case OP_LESS: return less;
    case OP_LESS_EQUAL: return less || a == b;
    case OP_EQUAL: return a == b;
    case OP_AND: return a & b;
    case OP_OR: return a | b;
    case OP_XOR: return a ^ b;
    case OP_SHIFT_LEFT: return b < 64 ? a << b : 0;
    case OP_SHIFT_RIGHT: return b < 64 ? a >> b : 0;
    case OP_SELECT: return a ? b : c;
    default: return a;
    }
}

// The usual operations get a loop in which nothing is left to choose.
static void compute_integers(const Instruction *instruction, Value *to, const Value *a, const Value *b, const Value *c,
                             int count) {
    bool is_signed = dtype_is_signed(instruction->type);
#define LOOP(opcode)                                                                                                 \
    EACH to[i].integer = (int64_t)compute_integer(opcode, is_signed, (uint64_t)a[i].integer, (uint64_t)b[i].integer, \
                                                  (uint64_t)c[i].integer)
    switch (instruction->opcode) {
    case OP_ADD: LOOP(OP_ADD); break;
    case OP_SUBTRACT: LOOP(OP_SUBTRACT); break;
    case OP_MULTIPLY: LOOP(OP_MULTIPLY); break;
    case OP_MIN: LOOP(OP_MIN); break;
    case OP_MAX: LOOP(OP_MAX); break;
    case OP_LESS: LOOP(OP_LESS); break;
    case OP_LESS_EQUAL: LOOP(OP_LESS_EQUAL); break;
    case OP_EQUAL: LOOP(OP_EQUAL); break;
    case OP_AND: LOOP(OP_AND); break;
    case OP_OR: LOOP(OP_OR); break;
    case OP_XOR: LOOP(OP_XOR); break;
    case OP_SELECT: LOOP(OP_SELECT); break;
    default: LOOP(instruction->opcode); break;
    }
#undef LOOP
}

static void narrow(anl_dtype type, Value *values, int count) {
    int unused_bits = 64 - 8 * (int)anl_dtype_size(type);
    if (unused_bits == 0) return;
    if (dtype_is_float(type))
        EACH values[i].real = (float)values[i].real;
    else if (type == ANL_BOOL)
        EACH values[i].integer = values[i].integer != 0;
    else if (type == ANL_INT32)
        EACH values[i].integer = (int32_t)values[i].integer;
    else if (!dtype_is_signed(type))
        EACH values[i].integer &= (int64_t)(UINT64_MAX >> unused_bits);
    else
        EACH values[i].integer = (int64_t)((uint64_t)values[i].integer << unused_bits) >> unused_bits;
}

// Integers are left for `narrow` to wrap.
static void convert(anl_dtype type, Value *to, anl_dtype from_type, const Value *from, int count) {
    bool from_real = dtype_is_float(from_type), to_integer = !dtype_is_float(type) && type != ANL_BOOL;
    if (type == ANL_FLOAT32 && from_type != ANL_UINT64) {
        EACH to[i].real = from_real ? (float)from[i].real : (float)from[i].integer;
        return;
    }
    if (!from_real && !dtype_is_float(type)) {
        EACH to[i] = from[i];
        return;
    }
    EACH {
        if (to_integer && fabs(from[i].real) < 0x1p63) {
            to[i].integer = (int64_t)from[i].real;
            continue;
        }
        Value element;
        if (from_real)
            element_set_real(&element, type, 0, from[i].real);
        else if (from_type != ANL_UINT64)
            element_set_integer(&element, type, 0, from[i].integer);
        else
            element_set_real(&element, type, 0, (double)(uint64_t)from[i].integer);
        to[i] = line_get((Line){(char *)&element, type}, 0);
    }
}

// Where a chunk's elements lie in a view. If they follow each other, only the first offset need be set.
typedef struct Places {
    bool neighbours;
    int64_t offsets[CHUNK];
} Places;

static void find_places(Places *places, const View *view, int64_t first, int count) {
    int rank = view->shape.rank, last = rank - 1;
    places->neighbours = rank > 0 && view->blocked_axis != last && view->strides[last] == 1 &&
                         first % line_length(view) + count <= line_length(view);
    view_offsets(view, rank, first, places->neighbours ? 1 : count, places->offsets);
}

// Evaluates an expression with `at` as the offset of element i. The loop over neighbours becomes vector instructions.
#define EACH_PLACE(expression)                                                           \
    if (places->neighbours)                                                              \
        for (int64_t i = 0, at = places->offsets[0]; i < count; i++, at++) (expression); \
    else                                                                                 \
        EACH {                                                                           \
            int64_t at = places->offsets[i];                                             \
            (expression);                                                                \
        }

static void load(Value *to, const void *data, anl_dtype dtype, const Places *places, int count) {
    switch (dtype) {
    case ANL_FLOAT32: EACH_PLACE(to[i].real = ((const float *)data)[at]) break;
    case ANL_FLOAT64: EACH_PLACE(to[i].real = ((const double *)data)[at]) break;
    case ANL_BOOL: EACH_PLACE(to[i].integer = ((const uint8_t *)data)[at] != 0) break;
    case ANL_UINT8: EACH_PLACE(to[i].integer = ((const uint8_t *)data)[at]) break;
    case ANL_INT32: EACH_PLACE(to[i].integer = ((const int32_t *)data)[at]) break;
    case ANL_INT64: EACH_PLACE(to[i].integer = ((const int64_t *)data)[at]) break;
    default: EACH_PLACE(to[i] = line_get((Line){(char *)data, dtype, 1}, at)) break;
    }
}

static void store(void *data, anl_dtype dtype, const Places *places, const Value *from, int count) {
    switch (dtype) {
    case ANL_FLOAT32: EACH_PLACE(((float *)data)[at] = (float)from[i].real) break;
    case ANL_FLOAT64: EACH_PLACE(((double *)data)[at] = from[i].real) break;
    case ANL_BOOL:
    case ANL_UINT8: EACH_PLACE(((uint8_t *)data)[at] = (uint8_t)from[i].integer) break;
    case ANL_INT32: EACH_PLACE(((int32_t *)data)[at] = (int32_t)from[i].integer) break;
    case ANL_INT64: EACH_PLACE(((int64_t *)data)[at] = from[i].integer) break;
    default: EACH_PLACE(line_set((Line){data, dtype, 1}, at, from[i])) break;
    }
}

static void copy(char *to, const Places *to_places, const char *from, const Places *from_places, int count,
                 int64_t size) {
    const int64_t *targets = to_places->offsets, *sources = from_places->offsets;
    if (to_places->neighbours && from_places->neighbours) {
        memcpy(to + targets[0] * size, from + sources[0] * size, (size_t)(count * size));
        return;
    }
#define COPY(bytes)                                                                   \
    EACH memcpy(to + (to_places->neighbours ? targets[0] + i : targets[i]) * (bytes), \
                from + (from_places->neighbours ? sources[0] + i : sources[i]) * (bytes), bytes)
    switch (size) {
    case 1: COPY(1); break;
    case 2: COPY(2); break;
    case 4: COPY(4); break;
    default: COPY(8); break;
    }
#undef COPY
}

static void run_instruction(const Job *job, int number, Value (*values)[CHUNK], int64_t first, int count) {
    const Instruction *program = job->step->program.instructions, *instruction = &program[number];
    const uint8_t *arguments = instruction->arguments;
    const Value *a = values[arguments[0]], *b = values[arguments[1]], *c = values[arguments[2]];
    Value *to = values[number];
    if (instruction->opcode == OP_OPERAND) {
        const View *view = &job->step->operands[instruction->integer];
        Places places;
        find_places(&places, view, first, count);
        load(to, job->reads[instruction->integer], job_type(job, view), &places, count);
        if (job_type(job, view) == instruction->type) return;
    } else if (instruction->opcode == OP_CONSTANT) {
        EACH to[i].integer = instruction->integer;
    } else if (instruction->opcode == OP_CONVERT) {
        convert(instruction->type, to, program[arguments[0]].type, a, count);
    } else if (dtype_is_float(instruction->type)) {
        compute_reals(instruction->opcode, to, a, b, c, count);
    } else {
        compute_integers(instruction, to, a, b, c, count);
    }
    narrow(instruction->type, to, count);
}

static void map_chunk(const Job *job, int64_t chunk, Worker *worker) {
    const Step *step = job->step;
    anl_dtype dtype = job_type(job, &step->output);
    int64_t first = chunk * CHUNK;
    int count = (int)smaller(CHUNK, shape_count(&step->output.shape) - first);
    Places places, sources;
    find_places(&places, &step->output, first, count);
    if (program_is_copy(&step->program) && job_type(job, &step->operands[0]) == dtype) {
        find_places(&sources, &step->operands[0], first, count);
        copy(job->output, &places, job->reads[0], &sources, count, (int64_t)anl_dtype_size(dtype));
        return;
    }
    Value(*values)[CHUNK] = worker->scratch;
    for (int i = 0; i < step->program.count; i++) run_instruction(job, i, values, first, count);
    store(job->output, dtype, &places, values[step->program.count - 1], count);
}

static anl_status map_prepare(Job *job) {
    job->scratch_bytes = job->step->program.count * (int64_t)sizeof(Value[CHUNK]);
    return ANL_OK;
}

static void map_run(const Job *job) {
    int64_t chunks = divide_up(shape_count(&job->step->output.shape), CHUNK);
    job_run(job, chunks, CHUNK * (job->step->program.count + 1) * 3, map_chunk);
    output_clear_padding(job);
}

const Kernel scalar_map = {"map scalar", PRIMITIVE_MAP, .cost = cost_last_resort, .prepare = map_prepare,
                           .run = map_run};
