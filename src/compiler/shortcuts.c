// The sum of two 1x1 convolutions, as where a residual block projects its shortcut, is one convolution of both inputs
// side by side. The shortcut then never goes to memory and back.
#include "compiler/compiler.h"

// A smaller shortcut stays in the cache, and is better computed beside other steps than at the end of the block.
enum { SMALLEST_SHORTCUT = 1 << 22 };

static bool is_pointwise(const Compiler *compiler, const Step *step) {
    const Parameters *parameters = &step->parameters;
    const Window *window = &parameters->window;
    if (step->primitive != PRIMITIVE_CONVOLVE || parameters->groups != 1 || parameters->shuffle[0] ||
        parameters->upsampled || parameters->exact)
        return false;
    for (int axis = 0; axis < 2; axis++) {
        int64_t last = (step->output.shape.dims[2 + axis] - 1) * window->stride[axis];
        if (window->size[axis] != 1 || window->pad[axis] != 0 || last >= step->inputs[0].shape.dims[2 + axis])
            return false;
    }
    return storage_of(compiler, &step->inputs[1])->buffer.kind == BUFFER_CONSTANT;
}

// Whether the program uses its result and the operand only by adding them together, perhaps among other terms.
static bool adds_operand_to_result(const Program *program, int operand) {
    enum { RESULT = 1, OPERAND = 2, BOTH = 3 };
    int terms[PROGRAM_CAPACITY] = {0};
    for (int i = 0; i < program->count; i++) {
        const Instruction *instruction = &program->instructions[i];
        if (instruction->opcode == OP_RESULT) terms[i] = RESULT;
        if (instruction->opcode == OP_OPERAND && instruction->integer == operand) terms[i] = OPERAND;
        for (int j = 0; j < opcode_argument_count(instruction->opcode); j++) {
            int term = terms[instruction->arguments[j]];
            bool is_partial = term == RESULT || term == OPERAND || terms[i] == RESULT || terms[i] == OPERAND;
            if (is_partial && (instruction->opcode != OP_ADD || (terms[i] & term))) return false;
            terms[i] |= term;
        }
    }
    return program->count > 0 && terms[program->count - 1] == BOTH;
}

static bool only_adds_bias(const Step *step) {
    return step->operand_count == 1 && step->program.count == 3 && adds_operand_to_result(&step->program, 0);
}

// The pixels that the step reads, without those that it strides over.
static const Tensor *pixels_read(Compiler *compiler, const Step *step) {
    View view = step->inputs[0];
    for (int axis = 0; axis < 2; axis++) {
        view.shape.dims[2 + axis] = step->output.shape.dims[2 + axis];
        view.strides[2 + axis] *= step->parameters.window.stride[axis];
    }
    return tensor_from_view(compiler, ANL_FLOAT32, &view);
}

static void absorb(Compiler *compiler, Operation *convolve, int operand, Operation *shortcut) {
    Step step = convolve->step;
    compiler->origin = step.nodes = origins_joined(compiler, shortcut->step.nodes, step.nodes);
    const Tensor *inputs[] = {pixels_read(compiler, &step), pixels_read(compiler, &shortcut->step)};
    const Tensor *weights[] = {tensor_from_view(compiler, ANL_FLOAT32, &step.inputs[1]),
                               tensor_from_view(compiler, ANL_FLOAT32, &shortcut->step.inputs[1])};
    step.inputs[0] = tensor_view(emit_concatenate(compiler, inputs, 2, 1));
    step.inputs[1] = tensor_view(emit_concatenate(compiler, weights, 2, 1));
    step.parameters.window.stride[0] = step.parameters.window.stride[1] = 1;
    step.operands[operand] = shortcut->step.operands[0];
    convolve->removed = shortcut->removed = true;
    operation_add(compiler, &step);
}

static void absorb_shortcut(Compiler *compiler, Operation *convolve) {
    const Step *step = &convolve->step;
    if (!is_pointwise(compiler, step) || shape_count(&step->output.shape) < SMALLEST_SHORTCUT) return;
    for (int i = 0; i < step->operand_count; i++) {
        Operation *shortcut = private_writer(compiler, convolve, &step->operands[i]);
        if (!shortcut || !view_equal(&shortcut->step.output, &step->operands[i])) continue;
        const Step *other = &shortcut->step;
        int64_t channels = step->inputs[0].shape.dims[1], other_channels = other->inputs[0].shape.dims[1];
        // Its input may have to be copied, which must cost less than what is saved.
        if (is_pointwise(compiler, other) && only_adds_bias(other) && adds_operand_to_result(&step->program, i) &&
            other->half_arithmetic == step->half_arithmetic && channels % CHANNEL_BLOCK == 0 &&
            2 * other_channels <= step->output.shape.dims[1]) {
            absorb(compiler, convolve, i, shortcut);
            return;
        }
    }
}

void pass_absorb_shortcuts(Compiler *compiler) {
    if (compiler->target->device->abilities.parallel_steps) operations_rewrite(compiler, absorb_shortcut);
}
