// Adds nodes and constants under made-up names.
#include "formats/emitter.h"

#include "base/shape.h"

#include <string.h>

Name emitter_fresh_name(Emitter *emitter) {
    return reader_format(emitter->reader, "%s#%d", emitter->subject, ++emitter->tensor_count);
}

Name emitter_constant(Emitter *emitter, anl_dtype dtype, anl_shape shape, const void *data) {
    anl_tensor_info info = {emitter_fresh_name(emitter), dtype, shape};
    reader_check(emitter->reader, anl_graph_add_constant(emitter->reader->graph, &info, data));
    return info.name;
}

Name emitter_integers(Emitter *emitter, const int64_t *values, size_t count) {
    return emitter_constant(emitter, ANL_INT64, SHAPE((int64_t)count), values);
}

static void add_node(Emitter *emitter, anl_node node) {
    node.name = emitter->subject;
    node.opset = EMITTED_OPSET;
    reader_add_node(emitter->reader, emitter->reader->graph, &node);
}

const Name *emitter_node(Emitter *emitter, const char *operator_name, size_t output_count,
                         const anl_attribute *attributes, size_t attribute_count, const Name *inputs,
                         size_t input_count) {
    Name *outputs = (Name *)reader_allocate(emitter->reader, output_count, sizeof(Name));
    for (size_t i = 0; i < output_count; i++) outputs[i] = emitter_fresh_name(emitter);
    add_node(emitter, (anl_node){operator_name, .inputs = inputs, input_count, outputs, output_count, attributes,
                                 attribute_count});
    return outputs;
}

// Nothing can have used the last node's result yet, so that one is renamed in place.
void emitter_publish(Emitter *emitter, Name tensor, Name name) {
    anl_graph *graph = emitter->reader->graph;
    const anl_node *last = graph->node_count ? &graph->nodes[graph->node_count - 1] : NULL;
    bool is_fresh = last && last->output_count == 1 && strcmp(last->outputs[0], tensor) == 0 &&
                    strcmp(last->name, emitter->subject) == 0 && strchr(tensor, '#');
    if (!is_fresh) {
        add_node(emitter, (anl_node){"Identity", .inputs = &tensor, 1, &name, 1});
    } else if (!(((Name *)last->outputs)[0] = storage_string(graph->storage, name))) {
        reader_check(emitter->reader, storage_failure(graph->storage));
    }
}
