/* Building and editing graphs. Operators have ONNX's names, attributes and meaning; tensors are joined by name.
 * A graph serves one thread at a time. Every call copies what it is given. */
#ifndef ANYLANE_GRAPH_H
#define ANYLANE_GRAPH_H

#include <anylane/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An empty graph. */
ANL_API anl_status anl_graph_create(anl_graph **graph);
/* The graph in a model file. The format is told from the content.
 * Operators and types that Anylane lacks are refused later, when a model that needs them is made. */
ANL_API anl_status anl_graph_read_file(const char *path, anl_graph **graph);
ANL_API anl_status anl_graph_read_buffer(const void *data, size_t size, anl_graph **graph);
/* Models made from the graph live on. NULL is allowed. */
ANL_API void anl_graph_destroy(anl_graph *graph);

/* The rank, or any dimension, may be ANL_UNKNOWN. */
ANL_API anl_status anl_graph_add_input(anl_graph *graph, const anl_tensor_info *input);
ANL_API anl_status anl_graph_add_constant(anl_graph *graph, const anl_tensor_info *constant, const void *data);
ANL_API anl_status anl_graph_add_output(anl_graph *graph, const char *name);

typedef struct anl_node {
    const char *operator_name; /* such as "Conv" */
    const char *name;          /* for messages and profiles; may be NULL */
    int opset;                 /* whose meaning applies; 0 for the newest */
    const char *const *inputs; /* "" skips an optional one */
    size_t input_count;
    const char *const *outputs;
    size_t output_count;
    const anl_attribute *attributes;
    size_t attribute_count;
} anl_node;

/* Nodes may come in any order; names are resolved when a model is made. */
ANL_API anl_status anl_graph_add_node(anl_graph *graph, const anl_node *node);

typedef struct anl_connection {
    const char *output; /* of the first graph */
    const char *input;  /* of the second */
} anl_connection;

/* Appends `second` to `first`, which is left with the inputs and outputs of both that no connection names.
 * Other names that the two share are kept apart. `second` is unchanged. */
ANL_API anl_status anl_graph_join(anl_graph *first, const anl_graph *second, const anl_connection *connections,
                                  size_t connection_count);

/* Makes the named tensors the graph's inputs and outputs, and drops what is then unused. A count of 0 keeps that side.
 * An input of type ANL_DTYPE_NONE takes the type and shape of the input or constant that it names. */
ANL_API anl_status anl_graph_cut(anl_graph *graph, const anl_tensor_info *inputs, size_t input_count,
                                 const char *const *outputs, size_t output_count);

/* Feeds an output back into an input on a session's next run, and hides both from the model's lists.
 * The input needs a fixed shape. It starts as zeros, and again after anl_session_reset. */
ANL_API anl_status anl_graph_carry_state(anl_graph *graph, const anl_connection *connection);

/* What the graph declares. Results are NULL past the end or for a missing key, and last until the graph changes. */
ANL_API size_t anl_graph_input_count(const anl_graph *graph);
ANL_API size_t anl_graph_output_count(const anl_graph *graph);
ANL_API const anl_tensor_info *anl_graph_input(const anl_graph *graph, size_t index);
ANL_API const anl_tensor_info *anl_graph_output(const anl_graph *graph, size_t index);
ANL_API const char *anl_graph_metadata(const anl_graph *graph, const char *key);
ANL_API const char *anl_graph_metadata_key(const anl_graph *graph, size_t index);
/* The full paths of the files that its external data was read from. */
ANL_API const char *anl_graph_data_file(const anl_graph *graph, size_t index);

/* Nodes, in the order that they were added. An operator from another domain is named as "com.example.Fancy".
 * A Constant node is listed among the constants. */
ANL_API size_t anl_graph_node_count(const anl_graph *graph);
ANL_API const anl_node *anl_graph_node(const anl_graph *graph, size_t index);
/* `data` may be NULL. A constant of a type that Anylane lacks has ANL_DTYPE_NONE and no data. */
ANL_API size_t anl_graph_constant_count(const anl_graph *graph);
ANL_API const anl_tensor_info *anl_graph_constant(const anl_graph *graph, size_t index, const void **data);

#ifdef __cplusplus
}
#endif
#endif
