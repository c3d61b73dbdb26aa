// A model opened on the CPU with every tensor of its graph as an output, for looking inside it.
#pragma once

#include "engine.h"

typedef struct Layers {
    anl_graph *graph;
    json_t *constants; // from a name to its index in the graph
    json_t *tensors;   // from the name of an input or of a node's output to its index among the engine's outputs
    Engine engine;
} Layers;

// Reads the graph, without the nodes that no output needs. Starts from zeroed Layers, which must be closed.
bool layers_read(const Options *options, Layers *layers);
bool layers_start(const Options *options, Layers *layers);
void layers_close(Layers *layers);

// NULL if there is no constant of that name. `data` may be NULL.
const anl_tensor_info *layers_constant(const Layers *layers, const char *name, const void **data);
// False if it is not among the engine's outputs.
bool layers_find(const Layers *layers, const char *name, size_t *index);
// A node's own name, or else that of its first output.
const char *node_label(const anl_node *node);
