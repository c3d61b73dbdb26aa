// Scan of opset 8 had a batch axis in front of every tensor. It becomes a Scan over the batch whose body is a Scan.
#include "formats/onnx/scan.h"

#include "formats/emitter.h"

#include <string.h>

enum { OPSET_WITHOUT_BATCH = 9 };

static const Name *declare_ports(Reader *reader, anl_graph *wrapper, Role role, const char *node, size_t count) {
    Name *names = (Name *)reader_allocate(reader, count, sizeof(Name));
    for (size_t i = 0; i < count; i++) {
        names[i] = reader_format(reader, "%s#%s%zu", node, role == ROLE_INPUT ? "in" : "out", i);
        reader_declare(reader, wrapper, role, &(Declaration){{.name = names[i], .shape.rank = ANL_UNKNOWN}});
    }
    return names;
}

void onnx_add_batched_scan(Reader *reader, anl_graph *graph, anl_node node, anl_attribute *attributes) {
    if (!node.input_count || *node.inputs[0]) {
        node.operator_name = "Scan with sequence_lens";
        reader_add_node(reader, graph, &node);
        return;
    }
    for (size_t i = 0; i < node.attribute_count; i++)
        if (strcmp(attributes[i].name, "directions") == 0) attributes[i].name = "scan_input_directions";
    node.opset = OPSET_WITHOUT_BATCH;
    node.inputs++;
    node.input_count--;

    anl_graph *wrapper;
    reader_check(reader, graph_create_body(graph, &wrapper));
    anl_node sample = node;
    sample.inputs = declare_ports(reader, wrapper, ROLE_INPUT, node.name, node.input_count);
    sample.outputs = declare_ports(reader, wrapper, ROLE_OUTPUT, node.name, node.output_count);
    reader_add_node(reader, wrapper, &sample);

    const anl_attribute over_batch[] = {AN_INTEGER("num_scan_inputs", (int64_t)node.input_count),
                                        {"body", ANL_ATTRIBUTE_GRAPH, .graph = wrapper}};
    node.attributes = over_batch;
    node.attribute_count = COUNT_OF(over_batch);
    reader_add_node(reader, graph, &node);
}
