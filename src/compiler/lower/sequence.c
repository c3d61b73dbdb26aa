// Sequences inside a model. One is held as the stack of its elements, so they must all have the same shape.
#include "compiler/lower/arrange.h"

static const Tensor *sequence_input(const Call *call) {
    return input_of_rank(call, 0, 1, ANL_MAX_RANK);
}

static _Noreturn void refuse_uneven(Compiler *compiler) {
    refuse(compiler, "a sequence of tensors with different shapes is not supported");
}

static void require_even(Compiler *compiler, anl_shape a, anl_shape b) {
    if (!shape_equal(&a, &b)) refuse_uneven(compiler);
}

void lower_sequence_empty(const Call *call) {
    call->outputs[0] = filled(call->compiler, attribute_dtype(call, "dtype", ANL_FLOAT32), SHAPE(0), 0);
}

void lower_sequence_construct(const Call *call) {
    require_all_inputs(call);
    for (int i = 1; i < call->node->input_count; i++)
        require_even(call->compiler, call->inputs[0]->shape, call->inputs[i]->shape);
    call->outputs[0] = stack(call->compiler, call->inputs, call->node->input_count, 0);
}

void lower_sequence_length(const Call *call) {
    call->outputs[0] = emit_integer(call->compiler, ANL_INT64, sequence_input(call)->shape.dims[0]);
}

void lower_sequence_at(const Call *call) {
    call->outputs[0] =
        gather_slices(call->compiler, sequence_input(call), as_scalar(call->compiler, call->inputs[1]), 0);
}

// Inserts or erases one element, by default at the end.
void lower_sequence_edit(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *sequence = sequence_input(call);
    bool erases = operator_of(call) == OPERATOR_SequenceErase;
    int64_t length = sequence->shape.dims[0], last = length - erases;
    int64_t place = checked_range(compiler, "the position", input_integer(call, erases ? 1 : 2, last), -length, last);
    if (place < 0) place += length;
    const Tensor *pieces[3] = {emit_slice(compiler, sequence, 0, 0, place, 1)};
    int count = 1;
    if (!erases) {
        pieces[count++] = insert_axis(compiler, call->inputs[1], 0);
        if (length == 0) {
            call->outputs[0] = pieces[1];
            return;
        }
        require_even(compiler, dims_between(&sequence->shape, 1, sequence->shape.rank), call->inputs[1]->shape);
    }
    pieces[count++] = emit_slice(compiler, sequence, 0, place + erases, last - place, 1);
    call->outputs[0] = emit_concatenate(compiler, pieces, count, 0);
}

static int64_t part_count(const Call *call, int64_t size) {
    if (call->inputs[1]->shape.rank == 0) {
        int64_t length = checked_range(call->compiler, "split", input_integer(call, 1, 1), 1, ELEMENT_LIMIT);
        if (length < size && size % length != 0) refuse_uneven(call->compiler);
        return divide_up(size, length);
    }
    Integers lengths = input_integers(call, 1);
    for (int i = 1; i < lengths.count; i++)
        if (lengths.items[i] != lengths.items[0]) refuse_uneven(call->compiler);
    int64_t total = lengths.count > 0 ? checked_product(call->compiler, lengths.count, lengths.items[0]) : 0;
    require_count(call->compiler, "elements in the parts", total, size);
    return lengths.count;
}

void lower_split_to_sequence(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *x = call->inputs[0];
    int axis = attribute_axis(call, "axis", 0, x->shape.rank);
    if (optional_input(call, 1))
        x = split_axis(compiler, x, axis, part_count(call, x->shape.dims[axis]));
    else if (attribute_flag(call, "keepdims", true))
        x = insert_axis(compiler, x, axis + 1);
    call->outputs[0] = emit_move_axis(compiler, x, axis, 0);
}

void lower_concat_from_sequence(const Call *call) {
    Compiler *compiler = call->compiler;
    const Tensor *sequence = sequence_input(call);
    bool stacks = attribute_flag(call, "new_axis", false);
    if (sequence->shape.dims[0] == 0) reject(compiler, "the sequence is empty");
    require_attribute(call, "axis");
    int axis = attribute_axis(call, "axis", 0, sequence->shape.rank - !stacks);
    const Tensor *stacked = emit_move_axis(compiler, sequence, 0, axis);
    call->outputs[0] = stacks ? stacked : merge_axes(compiler, stacked, axis, axis + 2);
}
