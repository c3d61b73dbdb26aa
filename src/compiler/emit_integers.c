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

static bool casts_to_float(const Node *node) {
    const anl_attribute *type = node_attribute(node, "to");
    return node->operator->id == OPERATOR_Cast && type && type->type == ANL_ATTRIBUTE_INT &&
           type->integer == ANL_FLOAT32;
}

static const bool *find_uncast_values(Compiler *compiler, const Network *network) {
    bool *uncast = SCRATCH(compiler, bool, network->value_count);
    for (int i = 0; i < network->output_count; i++) uncast[network->outputs[i]] = true;
    for (const Node *node = network->nodes; node < network->nodes + network->node_count; node++) {
        for (int i = 0; i < node->capture_count; i++) uncast[node->captures[i]] = true;
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i] != NO_VALUE && !casts_to_float(node)) uncast[node->inputs[i]] = true;
    }
    return uncast;
}

bool result_is_only_cast_to_float(Compiler *compiler) {
    const Network *network = compiler->request->network;
    const Node *node = compiler->node;
    bool in_branch = node != &network->nodes[compiler->segment->next_node];
    if (in_branch || node->output_count < 1 || node->outputs[0] == NO_VALUE) return false;
    if (!compiler->uncast_values) compiler->uncast_values = find_uncast_values(compiler, network);
    return !compiler->uncast_values[node->outputs[0]];
}
