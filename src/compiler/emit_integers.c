// Small integers are computed with as floats, which hold them exactly and which every device is fastest at.
#include "compiler/compiler.h"

#include <string.h>

const Tensor *emit_floats_as_bytes(Compiler *compiler, const Tensor *floats, anl_dtype dtype) {
    const Tensor *bytes = emit_convert(compiler, floats, dtype);
    bool same_places = floats->offset == bytes->offset &&
                       memcmp(floats->strides, bytes->strides, (size_t)bytes->shape.rank * sizeof *bytes->strides) == 0;
    if (same_places) compiler->storages[bytes->buffer]->as_floats = floats;
    return bytes;
}

const Tensor *emit_integers_as_floats(Compiler *compiler, const Tensor *integers) {
    const Tensor *floats = compiler->storages[integers->buffer]->as_floats;
    if (!floats) return emit_convert(compiler, integers, ANL_FLOAT32);
    View view = tensor_view(integers);
    view.buffer = floats->buffer;
    return tensor_from_view(compiler, ANL_FLOAT32, &view);
}

void emit_products_with(Compiler *compiler, Arithmetic arithmetic) {
    compiler->arithmetic = arithmetic;
}

bool result_is_only_cast_to_float(Compiler *compiler) {
    const Network *network = compiler->request->network;
    const Node *node = compiler->node;
    bool in_branch = node != &network->nodes[compiler->segment->next_node];
    if (in_branch || node->output_count < 1 || node->outputs[0] == NO_VALUE) return false;
    return !network->values[node->outputs[0]].is_read_uncast;
}
