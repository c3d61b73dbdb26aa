// Map: float programs are compiled for speed, and programs in other types are interpreted.
#include "backends/vulkan/kernels/general.h"

#include "base/arithmetic.h"
#include "base/dtype.h"
#include "base/error.h"
#include "shaders.h"

#include <stdio.h>
#include <string.h>

typedef enum MapKernel { MAP_FOUR, MAP_EIGHT, MAP_TYPED, MAP_KERNEL_COUNT } MapKernel;

static const char *const kernel_names[MAP_KERNEL_COUNT] = {"map x4", "map x8", "map typed"};

static anl_dtype storage_of(const Launch *launch, const View *view) {
    return plan_buffer(launch->plan, view)->dtype;
}

static bool has_float_storage(const Launch *launch, const View *view) {
    return storage_of(launch, view) == ANL_FLOAT32 || (view_is_half(launch, view) && launch->traits->half_storage);
}

// The default comes first. Eight elements an invocation pay once there are enough to keep the device busy that way.
static int find_kernels(const Launch *launch, const Step *step, MapKernel kernels[MAP_KERNEL_COUNT]) {
    bool is_float = program_is_float(&step->program) && has_float_storage(launch, &step->output);
    for (int i = 0; i < step->operand_count; i++) is_float &= has_float_storage(launch, &step->operands[i]);
    kernels[0] = MAP_TYPED;
    if (!is_float) return 1;
    bool is_large = shape_count(&step->output.shape) >= 8 * busy_invocation_count(launch);
    bool prefers_eight = is_large && view_is_half(launch, &step->output);
    kernels[0] = prefers_eight ? MAP_EIGHT : MAP_FOUR;
    kernels[1] = prefers_eight ? MAP_FOUR : MAP_EIGHT;
    return 2;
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

static anl_status launch_typed(Launch *launch, const Step *step) {
    TypedInstruction program[PROGRAM_CAPACITY];
    for (int i = 0; i < step->program.count; i++)
        program[i] = encode_instruction(launch, step, &step->program.instructions[i]);
    Sweep sweep = sweep_step(launch, step, 1);
    for (int i = 0; i < sweep.geometry.view_count; i++) sweep.geometry.formats[i] &= FORMAT_BLOCKED | FORMAT_CHECKED;

    Dispatch dispatch = {&shader_map_typed};
    TRY(dispatch_add_program_fields(&dispatch, launch, step));
    TRY(dispatch_add_table(&dispatch, launch, program, step->program.count * sizeof *program));
    dispatch_add_sweep(&dispatch, launch, &sweep);
    dispatch_add_word(&dispatch, step->program.count);
    dispatch_add_word(&dispatch, storage_of(launch, &step->output));
    TRY(dispatch_add_geometry(&dispatch, launch, &sweep.geometry));
    return launch_dispatch(launch, &dispatch);
}

static anl_status launch_step(Launch *launch, const Step *step, int choice) {
    MapKernel kernels[MAP_KERNEL_COUNT] = {0};
    find_kernels(launch, step, kernels);
    return kernels[choice] == MAP_TYPED ? launch_typed(launch, step)
                                        : launch_float(launch, step, kernels[choice] == MAP_EIGHT ? 2 : 1);
}

anl_status launch_copy(Launch *launch, const View *from, const View *to) {
    anl_dtype type = dtype_is_float(storage_of(launch, to)) ? ANL_FLOAT32 : storage_of(launch, to);
    Step copy = {PRIMITIVE_MAP, .output = *to, .program = {1, {{OP_OPERAND, type}}}, .operand_count = 1,
                 .operands = {*from}};
    return launch_step(launch, &copy, 0);
}

static int list_maps(const Launch *launch, KernelName names[KERNEL_CANDIDATE_CAPACITY]) {
    MapKernel kernels[MAP_KERNEL_COUNT];
    int count = find_kernels(launch, launch->step, kernels);
    for (int i = 0; i < count; i++) (void)snprintf(names[i].text, sizeof names[i].text, "%s", kernel_names[kernels[i]]);
    return count;
}

static anl_status launch_map(Launch *launch, int kernel) {
    return launch_step(launch, launch->step, kernel);
}

const KernelFamily map_family = {list_maps, launch_map};
