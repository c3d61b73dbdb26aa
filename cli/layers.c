// Finding a graph's tensors by name.
#include "layers.h"
#include "engine.h"
#include "report.h"

#include <stdlib.h>

static void number_name(json_t *names, const char *name) {
    if (*name && !json_object_get(names, name))
        json_object_set_new_nocheck(names, name, json_integer((json_int_t)json_object_size(names)));
}

bool layers_read(const Options *options, Layers *layers) {
    if (!graph_read(options, &layers->graph) ||
        !check_for(options->model, anl_graph_cut(layers->graph, NULL, 0, NULL, 0)))
        return false;
    const anl_graph *graph = layers->graph;
    layers->constants = json_object();
    for (size_t index = 0; index < anl_graph_constant_count(graph); index++)
        json_object_set_new_nocheck(layers->constants, anl_graph_constant(graph, index, NULL)->name,
                                    json_integer((json_int_t)index));

    layers->tensors = json_object();
    for (size_t index = 0; index < anl_graph_input_count(graph); index++)
        number_name(layers->tensors, anl_graph_input(graph, index)->name);
    for (size_t index = 0; index < anl_graph_node_count(graph); index++) {
        const anl_node *node = anl_graph_node(graph, index);
        for (size_t output = 0; output < node->output_count; output++)
            number_name(layers->tensors, node->outputs[output]);
    }
    return true;
}

bool layers_start(const Options *options, Layers *layers) {
    Options on_cpu = *options;
    on_cpu.device = "cpu";
    on_cpu.precision = ANL_PRECISION_FP32;
    on_cpu.tensors = (TextList){allocate(json_object_size(layers->tensors), sizeof(const char *))};
    const char *name;
    json_t *index;
    json_object_foreach(layers->tensors, name, index) on_cpu.tensors.items[on_cpu.tensors.count++] = name;
    bool started = engine_open(&on_cpu, MISSING_INPUTS_ARE_RANDOM, &layers->engine);
    free(on_cpu.tensors.items);
    return started;
}

void layers_close(Layers *layers) {
    engine_close(&layers->engine);
    json_decref(layers->tensors);
    json_decref(layers->constants);
    anl_graph_destroy(layers->graph);
}

const anl_tensor_info *layers_constant(const Layers *layers, const char *name, const void **data) {
    json_t *index = json_object_get(layers->constants, name);
    return index ? anl_graph_constant(layers->graph, (size_t)json_integer_value(index), data) : NULL;
}

bool layers_find(const Layers *layers, const char *name, size_t *index) {
    json_t *found = json_object_get(layers->tensors, name);
    *index = (size_t)json_integer_value(found);
    return found && layers->engine.session;
}

const char *node_label(const anl_node *node) {
    return node->name && *node->name ? node->name : node->output_count ? node->outputs[0] : "";
}
