// An input or output that the network itself arranges as [N][C / 16][H][W][16] is worked on where it lies.
//
// That is how training hands activations from the forward pass to the backward one without a copy.
#include "compiler/compiler.h"

// Between buffers of this type.
static bool changes_no_value(const Step *step, anl_dtype dtype) {
    if (step->primitive != PRIMITIVE_MAP || step->operand_count != 1) return false;
    for (int i = 0; i < step->program.count; i++) {
        const Instruction *instruction = &step->program.instructions[i];
        if (instruction->opcode != OP_OPERAND && instruction->opcode != OP_CONVERT) return false;
        if (instruction->type != dtype && instruction->type != ANL_FLOAT32) return false;
    }
    return true;
}

// Both views cover their buffers, and have each element at the same offset.
static bool lie_alike(const Storage *working, const View *inner, const Storage *port, const View *outer) {
    View laid;
    int64_t count = shape_count(&inner->shape);
    if (count != port->buffer.count || count != view_span(&working->layout).end || view_broadcasts(outer) ||
        !view_compose(inner, &working->layout, &laid) || laid.shape.dims[laid.blocked_axis] != CHANNEL_BLOCK)
        return false;
    laid.strides[laid.blocked_axis] = 1;
    laid.blocked_axis = NOT_BLOCKED;
    laid.buffer = outer->buffer;
    return view_equal(&laid, outer);
}

static bool move_into_port(Compiler *compiler, const Step *copy, const View *inner, const View *outer) {
    Storage *working = storage_of(compiler, inner), *port = storage_of(compiler, outer);
    if (working->buffer.kind != BUFFER_WORKING || working->layout.blocked_axis == NOT_BLOCKED ||
        port->buffer.kind != BUFFER_BOUND || port->readers.count + port->writers.count != 1 ||
        port->buffer.dtype != working->buffer.dtype || !changes_no_value(copy, port->buffer.dtype) ||
        !lie_alike(working, inner, port, outer))
        return false;
    working->buffer = port->buffer;
    port->buffer.kind = BUFFER_WORKING; // with no users, so it is not exported
    return true;
}

void pass_work_in_ports(Compiler *compiler) {
    for (int i = 0; i < compiler->operations.count; i++) {
        Operation *operation = compiler->operations.items[i];
        const Step *step = &operation->step;
        operation->removed =
            step->operand_count == 1 && (move_into_port(compiler, step, &step->operands[0], &step->output) ||
                                         move_into_port(compiler, step, &step->output, &step->operands[0]));
    }
    list_drop_removed(&compiler->operations);
    operations_reindex(compiler);
}
