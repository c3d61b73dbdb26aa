// Layer and RMS normalisation that an exporter spelled out in nine operators become one step again.
//
// The match starts at the last map and looks through each writer in turn, so every term is a view over that map's
// shape.
#include "compiler/compiler.h"

#include <math.h>

typedef struct Term {
    bool is_constant;
    double value;
    View view;
} Term;

// The arguments of a map that does just this one thing.
static bool map_arguments(const Step *map, Opcode opcode, Term arguments[2]) {
    if (map->primitive != PRIMITIVE_MAP || !program_is_float(&map->program)) return false;
    const Instruction *instructions = map->program.instructions, *last = &instructions[map->program.count - 1];
    if (last->opcode != opcode) return false;
    for (int i = 0; i < opcode_argument_count(opcode); i++) {
        const Instruction *argument = &instructions[last->arguments[i]];
        if (argument->opcode == OP_CONSTANT)
            arguments[i] = (Term){.is_constant = true, .value = argument->real};
        else if (argument->opcode == OP_OPERAND)
            arguments[i] = (Term){.view = map->operands[argument->integer]};
        else
            return false;
    }
    return true;
}

static const Step *writer_of(const Compiler *compiler, const Term *term) {
    const Operation *writer = term->is_constant ? NULL : storage_only_writer(storage_of(compiler, &term->view));
    return writer ? &writer->step : NULL;
}

// A constant argument of a commutative operation comes second.
static bool is_made_by(const Compiler *compiler, Term term, Opcode opcode, Term arguments[2]) {
    const Step *map = writer_of(compiler, &term);
    if (!map || !map_arguments(map, opcode, arguments)) return false;
    for (int i = 0; i < opcode_argument_count(opcode); i++)
        if (!arguments[i].is_constant &&
            !view_through_step(compiler, &term.view, map, &arguments[i].view, &arguments[i].view))
            return false;
    if ((opcode == OP_ADD || opcode == OP_MULTIPLY) && arguments[0].is_constant) {
        Term constant = arguments[0];
        arguments[0] = arguments[1];
        arguments[1] = constant;
    }
    return true;
}

static bool is_mean(const Compiler *compiler, Term term, int axis, Term *averaged) {
    Term scaled[2];
    bool divides = is_made_by(compiler, term, OP_DIVIDE, scaled);
    if ((!divides && !is_made_by(compiler, term, OP_MULTIPLY, scaled)) || !scaled[1].is_constant) return false;
    const Step *sum = writer_of(compiler, &scaled[0]);
    if (!sum || sum->primitive != PRIMITIVE_REDUCE || sum->parameters.combine != COMBINE_SUM) return false;
    View rows = sum->inputs[0];
    int last = --rows.shape.rank;
    double length = (double)rows.shape.dims[last], divisor = divides ? scaled[1].value : 1 / scaled[1].value;
    *averaged = (Term){0};
    if (!(fabs(divisor / length - 1) < 1e-6) || term.view.shape.dims[axis] != rows.shape.dims[last] ||
        scaled[0].view.strides[axis] != 0 || !view_through_step(compiler, &scaled[0].view, sum, &rows, &averaged->view))
        return false;
    averaged->view.strides[axis] = rows.strides[last];
    return true;
}

static bool same_elements(const Term *a, const Term *b) {
    return !a->is_constant && !b->is_constant && view_equal(&a->view, &b->view);
}

// x / y, which may be written x * (1 / y).
static bool is_quotient(const Compiler *compiler, const Step *map, Term *dividend, Term *divisor) {
    Term terms[2], reciprocal[2];
    bool divides = map_arguments(map, OP_DIVIDE, terms);
    if (!divides && !(map_arguments(map, OP_MULTIPLY, terms) && is_made_by(compiler, terms[1], OP_DIVIDE, reciprocal) &&
                      reciprocal[0].is_constant && reciprocal[0].value == 1))
        return false;
    *dividend = terms[0];
    *divisor = divides ? terms[1] : reciprocal[1];
    return true;
}

static void find_normalization(Compiler *compiler, Operation *operation) {
    Term x, deviation, root[2], variance[2], squares, factors[2], difference[2], averaged;
    if (!is_quotient(compiler, &operation->step, &x, &deviation) || !is_made_by(compiler, deviation, OP_SQRT, root) ||
        !is_made_by(compiler, root[0], OP_ADD, variance) || !variance[1].is_constant)
        return;
    int axis = operation->step.output.shape.rank - 1;
    while (axis >= 0 && !is_mean(compiler, variance[0], axis, &squares)) axis--;
    if (axis < 0 || !is_made_by(compiler, squares, OP_MULTIPLY, factors) || !same_elements(&factors[0], &x) ||
        !same_elements(&factors[1], &x))
        return;
    bool is_centred = is_made_by(compiler, x, OP_SUBTRACT, difference) &&
                      is_mean(compiler, difference[1], axis, &averaged) && same_elements(&averaged, &difference[0]);
    const Tensor *rows = emit_move_axis(
        compiler, tensor_from_view(compiler, ANL_FLOAT32, is_centred ? &averaged.view : &x.view), axis, -1);
    rows = emit_normalize(compiler, is_centred ? NORMALIZE_STANDARD : NORMALIZE_RMS, (float)variance[1].value, rows);
    operation_replace(compiler, operation, emit_move_axis(compiler, rows, -1, axis));
}

void pass_find_normalizations(Compiler *compiler) {
    operations_rewrite(compiler, find_normalization);
}
