// Map: float programs over vectors, and programs in any types, which are interpreted unless they have much to do.
#include "backends/vulkan/kernels/general.h"

#include "base/arithmetic.h"
#include "base/dtype.h"
#include "base/error.h"
#include "shaders.h"

#include <stdio.h>
#include <string.h>

typedef enum MapKernel { MAP_FOUR, MAP_EIGHT, MAP_INTERPRETED, MAP_TYPED, MAP_KERNEL_COUNT } MapKernel;

static const char *const kernel_names[MAP_KERNEL_COUNT] = {"map x4", "map x8", "map interpreted", "map typed"};

static anl_dtype storage_of(const Launch *launch, const View *view) {
    return plan_buffer(launch->plan, view)->dtype;
}

static bool has_float_storage(const Launch *launch, const View *view) {
    return storage_of(launch, view) == ANL_FLOAT32 || (view_is_half(launch, view) && launch->traits->half_storage);
}

// There are always two, and the default comes first. A map is large if it keeps the device busy several times over.
static void find_kernels(const Launch *launch, const Step *step, MapKernel kernels[2]) {
    bool is_float = program_is_float(&step->program) && has_float_storage(launch, &step->output);
    for (int i = 0; i < step->operand_count; i++) is_float &= has_float_storage(launch, &step->operands[i]);
    int64_t fills = shape_count(&step->output.shape) / busy_invocation_count(launch);
    bool is_large = is_float ? fills >= 8 && view_is_half(launch, &step->output) : fills >= 2;
    kernels[is_large] = is_float ? MAP_FOUR : MAP_INTERPRETED;
    kernels[!is_large] = is_float ? MAP_EIGHT : MAP_TYPED;
}

static Sweep sweep_step(const Launch *launch, const Step *step, int width) {
    View views[1 + PROGRAM_OPERAND_CAPACITY] = {step->output};
    memcpy(views + 1, step->operands, sizeof step->operands);
    return sweep_over(launch, views, 1 + step->operand_count, width);
}

static anl_status launch_float(Launch *launch, const Step *step, int vector_count) {
    Sweep sweep = sweep_step(launch, step, 4 * vector_count);
    Dispatch dispatch = {&shader_map, {[1] = vector_count}};
    TRY(dispatch_set_program(&dispatch, launch, step));
    dispatch_add_sweep(&dispatch, launch, &sweep);
    TRY(dispatch_add_geometry(&dispatch, launch, &sweep.geometry));
    return launch_dispatch(launch, &dispatch);
}

// As shaders/map_typed.comp reads it.
typedef struct TypedInstruction {
    uint32_t code, types;
    int64_t literal;
} TypedInstruction;

static TypedInstruction encode_instruction(const Launch *launch, const Step *step, const Instruction *instruction) {
    TypedInstruction encoded = {instruction_code(instruction), instruction->type};
    if (instruction->opcode == OP_OPERAND)
        encoded.types |= storage_of(launch, &step->operands[instruction->integer]) << 8;
    if (instruction->opcode == OP_CONVERT)
        encoded.types |= step->program.instructions[instruction->arguments[0]].type << 8;
    if (instruction->opcode != OP_CONSTANT) return encoded;
    if (dtype_is_float(instruction->type))
        element_set_real(&encoded.literal, ANL_FLOAT32, 0, instruction->real);
    else
        encoded.literal = instruction->integer;
    return encoded;
}

static void compile_in(Dispatch *dispatch, const Program *program, const TypedInstruction *encoded) {
    enum { ID_TYPES = 4, ID_LITERAL_HIGHS = 120 };
    dispatch->constants[ID_PROGRAM_LENGTH] = program->count;
    for (int slot = 0; slot < program->count; slot++) {
        dispatch->constants[ID_CODES + slot] = encoded[slot].code;
        dispatch->constants[ID_TYPES + slot] = encoded[slot].types;
        dispatch->constants[ID_LITERALS + slot] = (uint32_t)encoded[slot].literal;
        dispatch->constants[ID_LITERAL_HIGHS + slot] = (uint32_t)(encoded[slot].literal >> 32);
    }
}

static anl_status launch_typed(Launch *launch, const Step *step, bool is_compiled) {
    TypedInstruction program[PROGRAM_CAPACITY];
    for (int i = 0; i < step->program.count; i++)
        program[i] = encode_instruction(launch, step, &step->program.instructions[i]);
    Sweep sweep = sweep_step(launch, step, is_compiled ? 4 : 1);
    Dispatch dispatch = {&shader_map_typed};
    dispatch_set_opcodes(&dispatch, is_compiled ? &step->program : NULL);
    TRY(dispatch_add_program_fields(&dispatch, launch, step));
    if (is_compiled) {
        compile_in(&dispatch, &step->program, program);
        dispatch_add_location(&dispatch, (Location){LOCATION_NONE});
    } else {
        TRY(dispatch_add_table(&dispatch, launch, program, step->program.count * sizeof *program));
        for (int i = 0; i < sweep.geometry.view_count; i++)
            sweep.geometry.formats[i] &= FORMAT_BLOCKED | FORMAT_CHECKED;
    }
    dispatch_add_sweep(&dispatch, launch, &sweep);
    dispatch_add_word(&dispatch, step->program.count);
    dispatch_add_word(&dispatch, storage_of(launch, &step->output));
    TRY(dispatch_add_geometry(&dispatch, launch, &sweep.geometry));
    return launch_dispatch(launch, &dispatch);
}

static anl_status launch_step(Launch *launch, const Step *step, int choice) {
    MapKernel kernels[2];
    find_kernels(launch, step, kernels);
    if (kernels[choice] >= MAP_INTERPRETED) return launch_typed(launch, step, kernels[choice] == MAP_TYPED);
    return launch_float(launch, step, kernels[choice] == MAP_EIGHT ? 2 : 1);
}

anl_status launch_copy(Launch *launch, const View *from, const View *to) {
    anl_dtype type = dtype_is_float(storage_of(launch, to)) ? ANL_FLOAT32 : storage_of(launch, to);
    Step copy = {PRIMITIVE_MAP, .output = *to, .program = {1, {{OP_OPERAND, type}}}, .operand_count = 1,
                 .operands = {*from}};
    return launch_step(launch, &copy, 0);
}

static int list_maps(const Launch *launch, KernelName names[KERNEL_CANDIDATE_CAPACITY]) {
    MapKernel kernels[2];
    find_kernels(launch, launch->step, kernels);
    for (int i = 0; i < 2; i++) (void)snprintf(names[i].text, sizeof names[i].text, "%s", kernel_names[kernels[i]]);
    return 2;
}

static anl_status launch_map(Launch *launch, int kernel) {
    return launch_step(launch, launch->step, kernel);
}

const KernelFamily map_family = {list_maps, launch_map};
