// Float programs and their operands as specialization constants, for shaders/program.glsl and shaders/epilogue.glsl.
#include "backends/vulkan/kernels/encode.h"

#include "base/error.h"

#include <string.h>

_Static_assert(OP_ADD == 19 && OP_SELECT == 35 && PROGRAM_CAPACITY == 24 && PROGRAM_OPERAND_CAPACITY == 4,
               "shaders/opcodes.glsl repeats these");

enum { ID_VIEWS = 120, IDS_PER_VIEW = 5 };

enum { TARGET_STRIDE = -0x7fffffff };

static uint32_t code_of(uint32_t opcode, uint32_t first, uint32_t second, uint32_t third) {
    return opcode | first << 8 | second << 16 | third << 24;
}

// Round values such as 0, 0.5 and 6 recur from layer to layer, and gain from being folded. Others are pushed.
static uint32_t encode_constant(Dispatch *dispatch, int slot, float value, int *spare_word) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if ((bits & 0xfffff) == 0 || *spare_word == 2 * PROGRAM_OPERAND_CAPACITY) {
        dispatch->constants[ID_LITERALS + slot] = bits;
        return OP_CONSTANT;
    }
    int word = (*spare_word)++;
    dispatch_operand(dispatch, word / 2)->offset |= (int64_t)((uint64_t)bits << word % 2 * 32);
    return code_of(OP_CONSTANT, word / 2, word % 2, true);
}

void dispatch_set_opcodes(Dispatch *dispatch, const Program *program) {
    const uint32_t long_functions = (((2u << OP_ATAN) - (1u << OP_EXP)) & ~(1u << OP_SIGMOID)) | 1u << OP_DIVIDE |
                                    1u << OP_REMAINDER | 1u << OP_POWER;
    uint32_t used = program ? 0 : UINT32_MAX;
    for (int i = 0; program && i < program->count; i++)
        used |= (uint32_t)((uint64_t)1 << program->instructions[i].opcode);
    dispatch->constants[ID_OPCODES_USED] = used;
    dispatch->constants[ID_HAS_LONG_FUNCTIONS] = (used & long_functions) != 0;
}

uint32_t instruction_code(const Instruction *instruction) {
    const uint8_t *arguments = instruction->arguments;
    if (instruction->opcode == OP_OPERAND) return code_of(OP_OPERAND, (uint32_t)instruction->integer, 0, 0);
    return code_of(instruction->opcode, arguments[0], arguments[1], arguments[2]);
}

anl_status dispatch_add_program_fields(Dispatch *dispatch, Launch *launch, const Step *step) {
    dispatch_add_location(dispatch, (Location){LOCATION_FAULTS});
    for (int i = step->operand_count; i < PROGRAM_OPERAND_CAPACITY; i++)
        dispatch_add_location(dispatch, (Location){LOCATION_NONE});
    for (int i = step->operand_count - 1; i >= 0; i--) TRY(dispatch_add_view(dispatch, launch, &step->operands[i]));
    return dispatch_add_view(dispatch, launch, &step->output);
}

anl_status dispatch_set_program(Dispatch *dispatch, Launch *launch, const Step *step) {
    TRY(dispatch_add_program_fields(dispatch, launch, step));
    dispatch->constants[ID_PROGRAM_LENGTH] = step->program.count;
    dispatch->constants[ID_OPERAND_COUNT] = step->operand_count;
    dispatch->constants[ID_TARGET_IS_CHECKED] = view_is_checked(launch, &step->output);
    dispatch_set_opcodes(dispatch, &step->program);
    int spare_word = 2 * step->operand_count;
    for (int slot = 0; slot < step->program.count; slot++) {
        const Instruction *instruction = &step->program.instructions[slot];
        dispatch->constants[ID_CODES + slot] =
            instruction->opcode == OP_CONSTANT ? encode_constant(dispatch, slot, (float)instruction->real, &spare_word)
                                               : instruction_code(instruction);
    }
    return ANL_OK;
}

static void encode_view(uint32_t *constants, const Launch *launch, const View *view, const View *target,
                        int vector_axis) {
    constants[0] = view_format(launch, view, vector_axis);
    for (int axis = 0; axis < 4; axis++) {
        int64_t stride = view->strides[axis];
        bool is_unit = stride == 0 || stride == 1 || stride == CHANNEL_BLOCK;
        bool follows_target = stride == target->strides[axis] || view->shape.dims[axis] == 1;
        constants[1 + axis] = (uint32_t)(!is_unit && follows_target ? TARGET_STRIDE : stride);
    }
}

anl_status dispatch_set_epilogue(Dispatch *dispatch, Launch *launch, const Step *step, int vector_axis) {
    dispatch->constants[ID_VECTOR_AXIS] = vector_axis;
    for (int i = 0; i <= PROGRAM_OPERAND_CAPACITY; i++) {
        const View *view = i == PROGRAM_OPERAND_CAPACITY ? &step->output : &step->operands[i];
        if (i < step->operand_count || view == &step->output)
            encode_view(&dispatch->constants[ID_VIEWS + IDS_PER_VIEW * i], launch, view, &step->output, vector_axis);
    }
    return dispatch_set_program(dispatch, launch, step);
}
