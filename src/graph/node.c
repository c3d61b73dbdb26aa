// The builder: nodes, with their attributes and bodies, checked and copied into a graph.
#include "base/shape.h"
#include "graph/graph.h"

#include <string.h>

static anl_status copy_strings(Storage *storage, const char *const **strings, size_t count, const Renaming *renaming) {
    if (count && !*strings) return FAIL(ANL_ERROR_ARGUMENT, "a list of names is NULL");
    const char **copies = (const char **)storage_allocate(storage, count, sizeof(char *));
    if (!copies) return storage_failure(storage);
    for (size_t i = 0; i < count; i++) {
        if (!(*strings)[i]) return FAIL(ANL_ERROR_ARGUMENT, "a name is NULL");
        if (!(copies[i] = storage_string(storage, renamed(renaming, (*strings)[i])))) return storage_failure(storage);
    }
    *strings = copies;
    return ANL_OK;
}

static anl_status copy_body(anl_graph *owner, const anl_graph *source, const Renaming *renaming,
                            const anl_graph **copy) {
    if (source->depth >= BODY_DEPTH_LIMIT)
        return FAIL(ANL_ERROR_UNSUPPORTED, "graphs are nested more than %d deep", BODY_DEPTH_LIMIT);
    *copy = source;
    if (source->is_body && source->storage == owner->storage) return ANL_OK;
    if (source->declared[ROLE_STATE_INPUT].count) return FAIL(ANL_ERROR_ARGUMENT, "a body cannot carry state");
    anl_graph *body;
    TRY(graph_create_body(owner, &body));
    for (Role role = 0; role < ROLE_COUNT; role++)
        for (int i = 0; i < source->declared[role].count; i++)
            TRY(graph_copy_declaration(body, role, source->declared[role].items[i], renaming));
    for (int i = 0; i < source->node_count; i++) TRY(graph_copy_node(body, &source->nodes[i], renaming));
    *copy = body;
    return ANL_OK;
}

static anl_status fail_without_value(void) {
    return FAIL(ANL_ERROR_ARGUMENT, "its value is NULL");
}

static anl_status copy_tensor(Storage *storage, const anl_attribute *source, anl_attribute *copy) {
    TRY(tensor_info_check_exact(&source->tensor));
    size_t bytes = tensor_info_bytes(&source->tensor);
    if (bytes && !source->tensor_data) return fail_without_value();
    void *elements = storage_allocate_elements(storage, bytes);
    if (!elements) return storage_failure(storage);
    copy->tensor = (anl_tensor_info){copy->name, source->tensor.dtype, source->tensor.shape};
    copy->tensor_data = bytes ? memcpy(elements, source->tensor_data, bytes) : elements;
    return ANL_OK;
}

static anl_status copy_attribute(anl_graph *graph, const anl_attribute *source, const Renaming *renaming,
                                 anl_attribute *copy) {
    Storage *storage = graph->storage;
    *copy = (anl_attribute){.name = storage_string(storage, source->name), .type = source->type};
    if (!copy->name) return storage_failure(storage);
    switch (source->type) {
    case ANL_ATTRIBUTE_INT: copy->integer = source->integer; return ANL_OK;
    case ANL_ATTRIBUTE_FLOAT: copy->real = source->real; return ANL_OK;
    case ANL_ATTRIBUTE_STRING:
        if (!source->string) return fail_without_value();
        return (copy->string = storage_string(storage, source->string)) ? ANL_OK : storage_failure(storage);
    case ANL_ATTRIBUTE_INTS:
        if ((copy->count = source->count) && !source->integers) return fail_without_value();
        copy->integers = storage_copy(storage, source->integers, copy->count, sizeof(int64_t));
        return copy->integers ? ANL_OK : storage_failure(storage);
    case ANL_ATTRIBUTE_FLOATS:
        if ((copy->count = source->count) && !source->reals) return fail_without_value();
        copy->reals = storage_copy(storage, source->reals, copy->count, sizeof(float));
        return copy->reals ? ANL_OK : storage_failure(storage);
    case ANL_ATTRIBUTE_STRINGS:
        copy->count = source->count;
        copy->strings = source->strings;
        return copy_strings(storage, &copy->strings, copy->count, NULL);
    case ANL_ATTRIBUTE_TENSOR: return copy_tensor(storage, source, copy);
    case ANL_ATTRIBUTE_GRAPH:
        return source->graph ? copy_body(graph, source->graph, renaming, &copy->graph) : fail_without_value();
    }
    return FAIL(ANL_ERROR_ARGUMENT, "%d is not an attribute type", (int)source->type);
}

static anl_status copy_attributes(anl_graph *graph, anl_node *node, const Renaming *renaming) {
    if (node->attribute_count > ATTRIBUTE_LIMIT)
        return FAIL(ANL_ERROR_ARGUMENT, "%zu attributes are more than any operator has", node->attribute_count);
    if (node->attribute_count && !node->attributes) return FAIL(ANL_ERROR_ARGUMENT, "its attributes are NULL");
    anl_attribute *copies = storage_allocate(graph->storage, node->attribute_count, sizeof *copies);
    if (!copies) return storage_failure(graph->storage);
    for (size_t i = 0; i < node->attribute_count; i++) {
        const char *name = node->attributes[i].name;
        if (!name || !*name) return FAIL(ANL_ERROR_ARGUMENT, "an attribute has no name");
        for (size_t earlier = 0; earlier < i; earlier++)
            if (strcmp(copies[earlier].name, name) == 0)
                return FAIL(ANL_ERROR_ARGUMENT, "attribute \"%s\" is given twice", name);
        anl_status status = copy_attribute(graph, &node->attributes[i], renaming, &copies[i]);
        if (status != ANL_OK) return FAIL_WITHIN(status, "attribute \"%s\"", name);
    }
    node->attributes = copies;
    return ANL_OK;
}

// A Constant node is kept as the constant that it gives.
static anl_status declare_constant(anl_graph *graph, const anl_node *node) {
    if (node->input_count != 0 || node->output_count != 1 || node->attribute_count != 1)
        return FAIL(ANL_ERROR_ARGUMENT, "a Constant takes no input, one output and one attribute");
    const anl_attribute *value = node->attributes;
    anl_tensor_info info = {.name = node->outputs[0], .dtype = ANL_INT64};
    anl_shape list = SHAPE((int64_t)value->count);
    const void *data;
    switch (value->type) {
    case ANL_ATTRIBUTE_INT: data = &value->integer; break;
    case ANL_ATTRIBUTE_INTS: data = value->integers, info.shape = list; break;
    case ANL_ATTRIBUTE_FLOAT: data = &value->real, info.dtype = ANL_FLOAT32; break;
    case ANL_ATTRIBUTE_FLOATS: data = value->reals, info.dtype = ANL_FLOAT32, info.shape = list; break;
    case ANL_ATTRIBUTE_TENSOR:
        info = (anl_tensor_info){info.name, value->tensor.dtype, value->tensor.shape};
        return graph_declare(graph, ROLE_CONSTANT, &(Declaration){info, value->tensor_data});
    case ANL_ATTRIBUTE_GRAPH: return FAIL(ANL_ERROR_ARGUMENT, "a Constant cannot hold a graph");
    default: return graph_declare(graph, ROLE_CONSTANT, &(Declaration){info, .foreign_type = "string"});
    }
    return anl_graph_add_constant(graph, &info, data);
}

static const char *name_for(const anl_node *node) {
    if (node->name && *node->name) return node->name;
    bool has_output = node->output_count && node->outputs && node->outputs[0] && *node->outputs[0];
    return has_output ? node->outputs[0] : node->operator_name;
}

static anl_status copy_node(anl_graph *graph, anl_node node, const Renaming *renaming) {
    Storage *storage = graph->storage;
    if (node.opset == 0) node.opset = OPSET_NEWEST;
    if (node.opset < 0) return FAIL(ANL_ERROR_ARGUMENT, "%d is not an opset", node.opset);
    if (node.opset > OPSET_NEWEST)
        return FAIL(ANL_ERROR_UNSUPPORTED, "opset %d is newer than %d, the last that Anylane knows", node.opset,
                    OPSET_NEWEST);
    if (graph->node_count == NODE_LIMIT) return FAIL(ANL_ERROR_UNSUPPORTED, "the graph has over %d nodes", NODE_LIMIT);
    if (node.input_count > MANY || node.output_count > MANY)
        return FAIL(ANL_ERROR_UNSUPPORTED, "it has more than %d inputs or outputs", MANY);
    if (!(node.name = storage_string(storage, name_for(&node)))) return storage_failure(storage);
    if (!(node.operator_name = storage_string(storage, node.operator_name))) return storage_failure(storage);
    TRY(copy_strings(storage, &node.inputs, node.input_count, renaming));
    TRY(copy_strings(storage, &node.outputs, node.output_count, renaming));
    TRY(copy_attributes(graph, &node, renaming));
    if (strcmp(node.operator_name, "Constant") == 0) return declare_constant(graph, &node);

    for (size_t i = 0; i < node.attribute_count; i++) {
        const anl_graph *body = node.attributes[i].graph;
        if (body && body->depth >= graph->depth) graph->depth = body->depth + 1;
    }
    return APPEND(storage, graph->nodes, graph->node_count, node) ? ANL_OK : storage_failure(storage);
}

anl_status graph_copy_node(anl_graph *graph, const anl_node *node, const Renaming *renaming) {
    anl_status status = copy_node(graph, *node, renaming);
    return status == ANL_OK ? ANL_OK : FAIL_WITHIN(status, "node \"%s\" (%s)", name_for(node), node->operator_name);
}

anl_status anl_graph_add_node(anl_graph *graph, const anl_node *node) {
    REQUIRE_ARGUMENTS(graph && node);
    if (!node->operator_name || !*node->operator_name) return FAIL(ANL_ERROR_ARGUMENT, "a node has no operator");
    return graph_copy_node(graph, node, NULL);
}
