// A network: a graph checked and linked. Names have become numbers, and each node comes after what it needs.
#pragma once

#include "graph/operator.h"

enum { NO_VALUE = -1 };

typedef struct Value {
    anl_tensor_info info; // the name is always set; type and shape are exact for constants, else as declared
    const void *data;     // a constant's elements, aligned; else NULL
    int last_reader;      // the number of a node, or the node count for an output; 0 if nothing reads it
    bool is_read_uncast;  // it has a use other than a cast to FLOAT32
} Value;

typedef struct Network Network;

typedef struct Node {
    const Operator *operator;
    const char *name; // never empty
    int opset;        // never 0
    // Numbers of values. Optional ones that are skipped, and outputs that nothing uses, are NO_VALUE.
    int *inputs, *outputs;
    int input_count, output_count;
    // What the node's bodies use of this network and those around it. Every body takes these as its last inputs.
    int *captures;
    int capture_count;
    const anl_attribute *attributes;
    const Network **bodies; // for each attribute, the linked graph or NULL
    int attribute_count;
} Node;

typedef struct MetadataEntry {
    const char *key, *value;
} MetadataEntry;

struct Network {
    Value *values;
    int value_count;
    Node *nodes; // only those that the outputs need
    int node_count;
    // An output may be any value, an input or a constant too, and may be listed twice.
    int *inputs, *outputs;
    int input_count, output_count;
    int state_count; // the last so many outputs feed the last so many inputs on the next run
    const MetadataEntry *metadata;
    int metadata_count;
    const char *source; // the file that it came from, or NULL
};

// With `output_count` 0 the graph's own outputs are kept. All unsupported nodes are named in one message.
// Inputs that chosen outputs do not need are dropped. A message starts with the graph's source file, if it has one.
// The network shares the graph's constants, and stays valid when the graph is changed or destroyed.
anl_status network_link(const anl_graph *graph, const char *const *outputs, size_t output_count, Network **network);
void network_destroy(Network *network);

// NULL if the node has none of that name.
const anl_attribute *node_attribute(const Node *node, const char *name);
const Network *node_body(const Node *node, const char *name);
