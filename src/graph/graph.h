// A graph as it was declared, with tensors joined by name, and what file readers need beyond the public builder.
//
// What Anylane cannot run is still recorded, and refused only when an output turns out to need it: a node by an
// operator name that is not in the table, such as "com.example.Fancy", and a tensor by its `foreign_type`.
#pragma once

#include "graph/network.h"
#include "graph/storage.h"

#include <anylane/graph.h>

enum { BODY_DEPTH_LIMIT = 32, ATTRIBUTE_LIMIT = 64, NODE_LIMIT = 500000 };

typedef enum Role {
    ROLE_INPUT,
    ROLE_OUTPUT,
    ROLE_CONSTANT,
    ROLE_STATE_INPUT, // these two lists run in step
    ROLE_STATE_OUTPUT,
    ROLE_COUNT,
} Role;

typedef struct Declaration {
    anl_tensor_info info;
    const void *data;         // a constant's elements, which storage_share_elements accepts
    const char *foreign_type; // such as "string" or "sequence", where anl_tensor_info cannot describe the tensor
} Declaration;

typedef struct Declarations {
    Declaration *items;
    int count;
} Declarations;

// Lists only grow, and their items never change, so a network can go on using them. Edits build a new graph.
struct anl_graph {
    Storage *storage;
    bool is_body; // it lives in the storage of the graph around it
    int depth;    // of the bodies within it
    Declarations declared[ROLE_COUNT];
    anl_node *nodes; // with their names and opsets filled in
    int node_count;
    MetadataEntry *metadata;
    int metadata_count;
    const char *source;
    const char **data_files;
    int data_file_count;
};

static inline bool role_defines(Role role) {
    return role != ROLE_OUTPUT && role != ROLE_STATE_OUTPUT;
}

// An empty graph that a node of `owner`, or of its bodies, will take as an attribute without copying it.
anl_status graph_create_body(anl_graph *owner, anl_graph **body);
anl_status graph_declare(anl_graph *graph, Role role, const Declaration *declaration);
anl_status graph_add_metadata(anl_graph *graph, const char *key, const char *value);
anl_status graph_add_data_file(anl_graph *graph, const char *path);

// Gives a tensor's name in a copy. NULL, in place of a Renaming, keeps all names.
typedef struct Renaming {
    const char *(*apply)(const void *context, const char *name);
    const void *context;
} Renaming;

static inline const char *renamed(const Renaming *renaming, const char *name) {
    return renaming && *name ? renaming->apply(renaming->context, name) : name;
}

anl_status graph_copy_declaration(anl_graph *graph, Role role, Declaration declaration, const Renaming *renaming);
anl_status graph_copy_node(anl_graph *graph, const anl_node *node, const Renaming *renaming);

// The shape must be valid.
size_t tensor_info_bytes(const anl_tensor_info *info);
// The type is known, and the shape exact and valid.
anl_status tensor_info_check_exact(const anl_tensor_info *info);
