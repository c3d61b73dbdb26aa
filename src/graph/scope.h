// What the names of a graph stand for, and which of its tensors and nodes the outputs need.
#pragma once

#include "graph/graph.h"
#include "graph/names.h"

enum { NO_NODE = -1 };

typedef struct Definition {
    const char *name;
    const Declaration *declared; // for an input or a constant
    int node;                    // for a node's output, else NO_NODE
    bool is_constant;
    bool is_captured; // it is computed in a graph around this one
    bool needed;
    int last_captor; // the node that last listed it as a capture
    int value;       // its number in the network, once it has one
} Definition;

typedef struct Scope Scope;

typedef struct NodeUse {
    bool needed;
    // Numbers of definitions: the node's inputs, with NOT_FOUND where skipped, and then its captures.
    int *sources;
    int source_count;
    Scope **bodies; // for each attribute
} NodeUse;

struct Scope {
    Storage *scratch;
    const anl_graph *graph;
    const Scope *parent;
    NameTable names;
    Definition *definitions;
    int definition_count;
    NodeUse *uses; // for each node
    int *pending;  // needed nodes whose sources are still to be traced
    int pending_count;
};

// Refuses a name that is defined twice.
anl_status scope_open(Storage *scratch, const anl_graph *graph, const Scope *parent, Scope **opened);
// Looks up a name that a user gave, for whom "x:0" is TensorFlow's way to write "x".
anl_status scope_find_chosen(const Scope *scope, const char *name, int *definition);
// Marks a definition and all that it is computed from, bodies included. Refuses a name that nothing defines.
anl_status scope_need(Scope *scope, int definition);
// The same for every tensor that the graph declares in a role.
anl_status scope_need_declared(Scope *scope, Role role);

// Names, in one message, every needed node and tensor that Anylane cannot run.
anl_status scope_check_support(const Scope *scope, bool with_declared_outputs);
