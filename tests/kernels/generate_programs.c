// Generates maps and epilogues.
#include "kernels/generate.h"

#include <stdlib.h>
#include <string.h>

static const char *const OPCODE_NAMES[] = {
    "result", "operand", "constant", "convert", "negate", "abs", "floor", "round", "sqrt", "exp", "expm1", "log",
    "log1p",  "sigmoid", "tanh",     "erf",     "sin",    "cos", "atan",  "+",     "-",    "*",   "/",     "%",
    "power",  "min",     "max",      "<",       "<=",     "==",  "and",   "or",    "xor",  "<<",  ">>",    "select",
};
_Static_assert(COUNT_OF(OPCODE_NAMES) == OP_SELECT + 1, "one name for each opcode");

// FLOAT64 is last, for devices without it.
static const anl_dtype DTYPES[] = {ANL_INT64, ANL_UINT8,   ANL_INT32,    ANL_FLOAT16, ANL_UINT64,
                                   ANL_INT8,  ANL_FLOAT32, ANL_BFLOAT16, ANL_BOOL,    ANL_UINT32,
                                   ANL_INT16, ANL_UINT16,  ANL_FLOAT64};

const char *opcode_name(Opcode opcode) {
    return OPCODE_NAMES[opcode];
}

static anl_dtype nth_dtype(const Trial *trial, uint64_t number) {
    anl_dtype dtype = DTYPES[number % COUNT_OF(DTYPES)];
    return dtype == ANL_FLOAT64 && !trial->options.abilities.fp64 ? ANL_FLOAT32 : dtype;
}

anl_dtype random_dtype(Trial *trial) {
    return nth_dtype(trial, random_bits(&trial->random));
}

Storage random_storage(Trial *trial, int integer_percent) {
    if (random_chance(&trial->random, integer_percent)) return STORE_INTEGER;
    if (trial->options.abilities.fp64 && random_chance(&trial->random, 6)) return STORE_DOUBLE;
    static const Storage with_half[] = {STORE_SINGLE, STORE_SINGLE, STORE_HALF, STORE_HALF, STORE_MIXED};
    return trial->options.abilities.half ? RANDOM_ITEM(&trial->random, with_half) : STORE_SINGLE;
}

anl_dtype storage_dtype(Trial *trial, Storage storage, anl_dtype integer) {
    if (storage == STORE_MIXED) storage = random_chance(&trial->random, 50) ? STORE_HALF : STORE_SINGLE;
    return storage == STORE_SINGLE   ? ANL_FLOAT32
           : storage == STORE_HALF   ? ANL_FLOAT16
           : storage == STORE_DOUBLE ? ANL_FLOAT64
                                     : integer;
}

static bool opcode_takes(Opcode opcode, anl_dtype type) {
    bool bitwise = opcode >= OP_AND && opcode <= OP_SHIFT_RIGHT;
    if (dtype_is_float(type)) return !bitwise;
    if (type == ANL_BOOL) return opcode >= OP_MIN && opcode != OP_SHIFT_LEFT && opcode != OP_SHIFT_RIGHT;
    return (opcode < OP_FLOOR || opcode > OP_ATAN) && (opcode != OP_SHIFT_RIGHT || !dtype_is_signed(type));
}

static uint8_t emit(Trial *trial, Instruction instruction) {
    Program *program = &trial->step.program;
    program->instructions[program->count] = instruction;
    return (uint8_t)program->count++;
}

static uint8_t emit_constant(Trial *trial, anl_dtype type, double value) {
    if (dtype_is_float(type)) return emit(trial, (Instruction){OP_CONSTANT, type, .real = (float)value});
    return emit(trial,
                (Instruction){OP_CONSTANT, type, .integer = type == ANL_BOOL ? value > 2 : (int64_t)fabs(value)});
}

// An operand with the output's shape, mostly laid out like it.
static uint8_t emit_operand(Trial *trial, anl_dtype type, anl_dtype storage, unsigned broadcast, Residence residence) {
    Random *random = &trial->random;
    const View *output = &trial->step.output;
    Placement placement = {storage, output->shape, residence, .broadcast = broadcast,
                           .blocked_axis = output->blocked_axis};
    if (output->blocked_axis != NOT_BLOCKED) {
        int percent = residence == RESIDE_CONSTANT ? 0 : trial->exact_fit ? 100 : 70;
        placement.blocked = !(broadcast >> output->blocked_axis & 1) && random_chance(random, percent);
    } else if (trial->step.primitive == PRIMITIVE_MAP && output->shape.rank > 1) {
        placement.blocked_axis = 1;
        placement.blocked = !(broadcast & 2) && random_chance(random, 15);
    }
    if (trial->step.primitive == PRIMITIVE_MAP && random_chance(random, 25))
        placement.outer = random_axes(trial, output->shape.rank);
    Tensor *operand = trial_add_operand(trial, placement);
    if (dtype_is_float(storage))
        fill_uniform(trial, operand, -2, 2);
    else
        fill_extreme(trial, operand);
    return emit(trial, (Instruction){OP_OPERAND, type, .integer = trial->step.operand_count - 1});
}

// A FLOAT32 value mostly comes from storage like the output's.
static anl_dtype operand_storage(Trial *trial, anl_dtype type) {
    if (type != ANL_FLOAT32 || !trial->options.abilities.half) return type;
    bool half_output = trial_tensor(trial, &trial->step.output)->dtype == ANL_FLOAT16;
    return random_chance(&trial->random, trial->exact_fit ? 100 * half_output
                                         : half_output    ? 75
                                                          : 20)
               ? ANL_FLOAT16
               : type;
}

static uint8_t emit_any_operand(Trial *trial, anl_dtype type, bool broadcast) {
    unsigned axes = broadcast ? random_axes(trial, trial->step.output.shape.rank) : 0;
    return emit_operand(trial, type, operand_storage(trial, type), axes,
                        trial->exact_fit ? RESIDE_WORKING : RESIDE_ANYWHERE);
}

static uint8_t emit_word(Trial *trial, const char *word, int channel_axis, const uint8_t *stack, size_t *depth) {
    if (word[0] == '@') return (uint8_t)strtol(word + 1, NULL, 10);
    if (strcmp(word, "channel") == 0)
        return emit_operand(trial, ANL_FLOAT32, ANL_FLOAT32, ~(1U << channel_axis), RESIDE_CONSTANT);
    if (strcmp(word, "tensor") == 0 || strcmp(word, "broadcast") == 0)
        return emit_any_operand(trial, ANL_FLOAT32, word[0] == 'b');
    for (Opcode opcode = 0; opcode <= OP_SELECT; opcode++) {
        if (strcmp(word, OPCODE_NAMES[opcode]) != 0) continue;
        Instruction instruction = {opcode, ANL_FLOAT32};
        if (*depth < (size_t)opcode_argument_count(opcode)) abort();
        *depth -= (size_t)opcode_argument_count(opcode);
        memcpy(instruction.arguments, stack + *depth, (size_t)opcode_argument_count(opcode));
        return emit(trial, instruction);
    }
    return emit_constant(trial, ANL_FLOAT32, strtod(word, NULL));
}

void add_program(Trial *trial, const char *words, int channel_axis) {
    uint8_t stack[PROGRAM_CAPACITY] = {0};
    for (size_t depth = 0; *words; words += strspn(words, " ")) {
        char word[16] = "";
        memcpy(word, words, strcspn(words, " "));
        words += strlen(word);
        uint8_t value = emit_word(trial, word, channel_axis, stack, &depth);
        stack[depth++] = value;
    }
}

// A new operand or constant, or an earlier value of the type.
static uint8_t random_argument(Trial *trial, anl_dtype type) {
    Random *random = &trial->random;
    const Program *program = &trial->step.program;
    int64_t earlier = random_between(random, 0, program->count - 1);
    if (program->instructions[earlier].type == type && random_chance(random, 45)) return (uint8_t)earlier;
    if (trial->step.operand_count < PROGRAM_OPERAND_CAPACITY && random_chance(random, 60))
        return emit_any_operand(trial, type, random_chance(random, 50));
    return emit_constant(trial, type, (double)random_between(random, -12, 20) / 4 + 0.125);
}

// Keeps an argument where its function is finite, which would otherwise leave little to compare.
static uint8_t emit_positive(Trial *trial, anl_dtype type, uint8_t value) {
    uint8_t size = emit(trial, (Instruction){OP_ABS, type, {value}}), half = emit_constant(trial, type, 0.5);
    return emit(trial, (Instruction){OP_ADD, type, {size, half}});
}

// Continues from the last instruction, and adds up to six.
static void emit_random_operation(Trial *trial, anl_dtype type) {
    Random *random = &trial->random;
    uint8_t last = (uint8_t)(trial->step.program.count - 1);
    Opcode opcode;
    do
        opcode = random_chance(random, 40) ? random_between(random, OP_ADD, OP_MULTIPLY)
                                           : random_between(random, OP_NEGATE, OP_SELECT);
    while (!opcode_takes(opcode, type) || opcode == OP_POWER || (opcode == OP_REMAINDER && dtype_is_float(type)));

    Instruction instruction = {opcode, type, {last}};
    for (int i = 1; i < opcode_argument_count(opcode); i++) instruction.arguments[i] = random_argument(trial, type);
    if (opcode_argument_count(opcode) > 1 && random_chance(random, 40)) {
        instruction.arguments[0] = instruction.arguments[1];
        instruction.arguments[1] = last;
    }
    if (opcode == OP_SQRT || opcode == OP_LOG || opcode == OP_LOG1P || (opcode == OP_DIVIDE && dtype_is_float(type))) {
        uint8_t *argument = &instruction.arguments[opcode == OP_DIVIDE];
        *argument = emit_positive(trial, type, *argument);
    }
    uint8_t value = emit(trial, instruction);
    // These lose most of what came before them.
    if (type != ANL_BOOL && opcode >= OP_LESS && opcode != OP_XOR)
        emit(trial, (Instruction){OP_ADD, type, {value, last}});
}

static void emit_random_operations(Trial *trial, anl_dtype type, int64_t count) {
    while (count-- > 0 && trial->step.program.count + 7 <= PROGRAM_CAPACITY) emit_random_operation(trial, type);
}

void add_epilogue(Trial *trial, int channel_axis) {
    static const char *const usual[] = {
        "",
        "",
        "result channel +",
        "result channel + 0 max",
        "result 0 max",
        "result channel + @2 sigmoid *",
        "result channel + @2 sigmoid * tensor +",
        "result channel + tensor + 0 max",
        "result channel + 0 max 6 min",
        "result channel + @2 0.2 * max",
        "result channel + 0 < @2 channel * @2 select",
        "result channel + 0.2 * tensor + 0.2 * tensor +",
        "result channel + @2 0.166667 * 0.5 + 0 max 1 min *",
        "result channel + @2 0.707107 * erf 1 + * 0.5 *",
        "result channel + @2 exp log1p tanh *",
        "result channel * channel +",
        "result broadcast * broadcast +",
        "result 0.25 *",
    };
    anl_dtype dtype = trial_tensor(trial, &trial->step.output)->dtype;
    if (dtype != ANL_FLOAT32 && dtype != ANL_FLOAT16) return;
    if (random_chance(&trial->random, 80)) {
        add_program(trial, RANDOM_ITEM(&trial->random, usual), (int)larger(channel_axis, 0));
    } else {
        emit(trial, (Instruction){OP_RESULT, ANL_FLOAT32});
        emit_random_operations(trial, ANL_FLOAT32, random_size(&trial->random, 1, 12));
    }
}

static void add_map_output(Trial *trial, anl_dtype dtype) {
    Random *random = &trial->random;
    Placement placement = {
        dtype, random_shape(trial, random_chance(random, 15) ? ANL_MAX_RANK : 4, 40000 * trial->options.scale)};
    int rank = placement.shape.rank;
    placement.blocked = rank > 1 && random_chance(random, 35);
    placement.blocked_axis = trial->tidy || rank < 2 ? 1 : (int)random_between(random, 0, rank - 1);
    // Of one pixel of a bigger image, coalescing leaves only the blocked axis.
    if (random_chance(random, 10)) {
        placement = (Placement){dtype, SHAPE(random_size(random, 10, 200)), .blocked = true};
        trial->tidy = trial->exact_fit = false;
    }
    trial_add_output(trial, placement);
}

// One instruction over every kind of value that its arguments' type has.
static void generate_single(Trial *trial, Opcode opcode, anl_dtype from, anl_dtype to) {
    trial_add_output(trial, (Placement){to, SHAPE(3001 * trial->options.scale)});
    Instruction instruction = {opcode, to};
    for (int i = 0; i < opcode_argument_count(opcode); i++) {
        instruction.arguments[i] = emit_operand(trial, from, from, 0, RESIDE_ANYWHERE);
        fill_extreme(trial, &trial->tensors[trial->tensor_count - 1]);
    }
    emit(trial, instruction);
}

void generate_float_opcode(Trial *trial) {
    uint64_t count = OP_EQUAL - OP_NEGATE + 2;
    Opcode opcode = OP_NEGATE + trial->seed % count;
    anl_dtype type = trial->seed / count % 2 && trial->options.abilities.fp64 ? ANL_FLOAT64 : ANL_FLOAT32;
    generate_single(trial, opcode > OP_EQUAL ? OP_SELECT : opcode, type, type);
}

// The two counts have no common factor, so seeds in a row meet every pair.
void generate_typed_opcode(Trial *trial) {
    uint64_t number = trial->seed % (OP_SELECT - OP_ADD + 3), type_number = trial->seed;
    Opcode opcode = number < 2 ? OP_NEGATE + number : OP_ADD + number - 2;
    while (!opcode_takes(opcode, nth_dtype(trial, type_number))) type_number++;
    generate_single(trial, opcode, nth_dtype(trial, type_number), nth_dtype(trial, type_number));
}

void generate_conversion(Trial *trial) {
    uint64_t seed = trial->seed;
    generate_single(trial, OP_CONVERT, nth_dtype(trial, seed), nth_dtype(trial, seed + 3 + seed / COUNT_OF(DTYPES)));
}

void generate_copy(Trial *trial) {
    anl_dtype dtype = random_chance(&trial->random, 50) ? ANL_FLOAT32 : random_dtype(trial);
    add_map_output(trial, dtype);
    if (random_chance(&trial->random, 10))
        emit_constant(trial, dtype, 3);
    else
        emit_any_operand(trial, dtype == ANL_FLOAT16 ? ANL_FLOAT32 : dtype, random_chance(&trial->random, 25));
}

void generate_map(Trial *trial) {
    Random *random = &trial->random;
    bool typed = trial->seed % 3 == 2;
    anl_dtype from = typed ? random_dtype(trial) : ANL_FLOAT32, to = typed ? random_dtype(trial) : ANL_FLOAT32;
    add_map_output(trial, !typed && random_chance(random, 30) ? ANL_FLOAT16 : to);
    emit_any_operand(trial, from, false);
    emit_random_operations(trial, from, random_size(random, 1, typed ? 3 : 12));
    if (from == to) return;
    emit(trial, (Instruction){OP_CONVERT, to, {(uint8_t)(trial->step.program.count - 1)}});
    emit_random_operations(trial, to, random_between(random, 0, 3));
}
