// Attention: scales move from a matmul's inputs to its result, and matmul, softmax, matmul become one step.
#include "compiler/compiler.h"

#include <math.h>

enum { NO_BIAS = -1 };

// scale * x + one operand, where x is the primitive's result or, in a map, operand 0.
typedef struct Affine {
    double scale, constant;
    int bias;
    bool valid;
} Affine;

static bool is_constant(const Affine *term) {
    return term->valid && term->scale == 0 && term->bias == NO_BIAS;
}

static Affine scaled(Affine term, double factor) {
    return (Affine){term.scale * factor, term.constant * factor, NO_BIAS, term.valid && term.bias == NO_BIAS};
}

static Affine affine_instruction(const Step *step, const Instruction *instruction, Affine a, Affine b) {
    bool is_x = instruction->opcode == OP_RESULT ||
                (instruction->opcode == OP_OPERAND && instruction->integer == 0 && step->primitive == PRIMITIVE_MAP);
    if (is_x) return (Affine){1, 0, NO_BIAS, true};
    switch (instruction->opcode) {
    case OP_OPERAND: return (Affine){0, 0, (int)instruction->integer, true};
    case OP_CONSTANT: return (Affine){0, instruction->real, NO_BIAS, true};
    case OP_MULTIPLY:
        return is_constant(&b) ? scaled(a, b.constant) : is_constant(&a) ? scaled(b, a.constant) : (Affine){0};
    case OP_DIVIDE: return is_constant(&b) ? scaled(a, 1 / b.constant) : (Affine){0};
    case OP_ADD:
        return (Affine){a.scale + b.scale, a.constant + b.constant, (int)larger(a.bias, b.bias),
                        a.valid && b.valid && smaller(a.bias, b.bias) == NO_BIAS};
    default: return (Affine){0};
    }
}

static Affine affine_program(const Step *step) {
    Affine terms[PROGRAM_CAPACITY] = {0}, last = {1, 0, NO_BIAS, program_is_float(&step->program)};
    for (int i = 0; last.valid && i < step->program.count; i++) {
        const Instruction *instruction = &step->program.instructions[i];
        last = terms[i] =
            affine_instruction(step, instruction, terms[instruction->arguments[0]], terms[instruction->arguments[1]]);
    }
    last.valid &= last.constant == 0 && isnormal((float)last.scale);
    return last;
}

// Exporters scale queries and keys in maps of their own, which cannot fuse when one projection made both.
static void hoist_scale(Compiler *compiler, Operation *matmul) {
    // Beyond this a scale may be what keeps the sums in range.
    static const double smallest_scale = 1.0 / 1024;
    for (int i = 0; matmul->step.primitive == PRIMITIVE_MATMUL && i < 2; i++) {
        Step step = matmul->step;
        Operation *map = private_writer(compiler, matmul, &step.inputs[i]);
        if (!map || map->step.primitive != PRIMITIVE_MAP || map->step.operand_count != 1) continue;
        Affine affine = affine_program(&map->step);
        const Storage *source = storage_of(compiler, &map->step.operands[0]);
        if (!affine.valid || affine.scale == 1 || fabs(affine.scale) < smallest_scale ||
            source->buffer.dtype != ANL_FLOAT32 ||
            !view_through_step(compiler, &step.inputs[i], &map->step, &map->step.operands[0], &step.inputs[i]))
            continue;
        step.output = view_dense(0, &step.output.shape);
        emit_steps(compiler, ANL_FLOAT32, &step.output.shape, &step, 1);
        const Tensor *product = tensor_from_view(compiler, ANL_FLOAT32, &step.output);
        operation_replace(compiler, matmul,
                          emit_binary(compiler, OP_MULTIPLY, product, emit_real(compiler, ANL_FLOAT32, affine.scale)));
        return;
    }
}

void pass_hoist_scales(Compiler *compiler) {
    operations_rewrite(compiler, hoist_scale);
}

// The private writer of what the reader reads, if both see that buffer in order, as rows of this length.
static Operation *writer_of_rows(const Compiler *compiler, const Operation *reader, const View *read,
                                 Primitive primitive, int64_t length) {
    Operation *writer = private_writer(compiler, reader, read);
    if (!writer || writer->step.primitive != primitive) return NULL;
    const View *written = &writer->step.output;
    bool same_rows = view_is_dense(read) && view_is_dense(written) &&
                     shape_count(&read->shape) == shape_count(&written->shape) &&
                     written->shape.dims[written->shape.rank - 1] == length;
    return same_rows ? writer : NULL;
}

// The two matmuls may have split the batch differently.
static bool rebatch(Step *attend, const anl_shape *batch) {
    View *views[STEP_VIEW_CAPACITY];
    int count = step_views(attend, views);
    for (int i = 0; i < count; i++) {
        View view =
            view_dense(0, &SHAPE(batch->dims[0], batch->dims[1], views[i]->shape.dims[2], views[i]->shape.dims[3]));
        if (!view_compose(&view, views[i], views[i])) return false;
    }
    return true;
}

static View transposed_matrices(const View *view) {
    return view_transposed(view, (int[]){0, 1, 3, 2});
}

static bool is_softmax_result(const Compiler *compiler, const View *view) {
    const Operation *writer = storage_only_writer(storage_of(compiler, view));
    return writer && writer->step.primitive == PRIMITIVE_NORMALIZE &&
           writer->step.parameters.normalization == NORMALIZE_SOFTMAX;
}

bool step_may_end_attention(const Compiler *compiler, const Step *step) {
    return compiler->target->device->abilities.attend && step->primitive == PRIMITIVE_MATMUL &&
           (is_softmax_result(compiler, &step->inputs[0]) || is_softmax_result(compiler, &step->inputs[1]));
}

// With channels first, the softmax is the right-hand side; the transposed product is the usual one.
static Step with_softmax_first(const Compiler *compiler, const Step *matmul) {
    Step step = *matmul;
    if (is_softmax_result(compiler, &matmul->inputs[0])) return step;
    step.output = transposed_matrices(&matmul->output);
    for (int i = 0; i < 2; i++) step.inputs[i] = transposed_matrices(&matmul->inputs[1 - i]);
    return step;
}

static void find_attention(Compiler *compiler, Operation *mixing) {
    if (!step_may_end_attention(compiler, &mixing->step) || mixing->step.program.count) return;
    const Step product = with_softmax_first(compiler, &mixing->step), *second = &product;
    int64_t keys = second->inputs[0].shape.dims[3];
    Operation *softmax = writer_of_rows(compiler, mixing, &second->inputs[0], PRIMITIVE_NORMALIZE, keys);
    if (!softmax || softmax->step.program.count) return;
    Operation *scoring = writer_of_rows(compiler, softmax, &softmax->step.inputs[0], PRIMITIVE_MATMUL, keys);
    if (!scoring || storage_of(compiler, &scoring->step.output)->buffer.dtype != ANL_FLOAT32) return;
    const Step *first = &scoring->step;
    Affine affine = affine_program(first);
    if (!affine.valid || first->output.shape.dims[2] != second->output.shape.dims[2]) return;

    Step attend = {
        .primitive = PRIMITIVE_ATTEND,
        .parameters.scale = (float)affine.scale,
        .output = second->output,
        .input_count = 3,
        .inputs = {first->inputs[0], transposed_matrices(&first->inputs[1]), second->inputs[1]},
        .half_arithmetic = first->half_arithmetic && second->half_arithmetic,
        .nodes = origins_joined(compiler, origins_joined(compiler, first->nodes, softmax->step.nodes), second->nodes),
    };
    if (affine.bias != NO_BIAS) attend.inputs[attend.input_count++] = first->operands[affine.bias];
    Step other_split = attend;
    if (!rebatch(&attend, &first->output.shape)) {
        attend = other_split;
        if (!rebatch(&attend, &second->output.shape)) return;
    }
    scoring->removed = softmax->removed = mixing->removed = true;
    operation_add(compiler, &attend);
}

void pass_find_attention(Compiler *compiler) {
    operations_rewrite(compiler, find_attention);
}
