// The builder: a graph's life, its tensors and its metadata.
#include "graph/graph.h"

#include "base/shape.h"

#include <string.h>

anl_status anl_graph_create(anl_graph **graph) {
    REQUIRE_ARGUMENTS(graph);
    *graph = ALLOCATE(anl_graph, 1);
    if (*graph && ((*graph)->storage = storage_create())) return ANL_OK;
    memory_free(*graph);
    *graph = NULL;
    return FAIL_OUT_OF_MEMORY();
}

void anl_graph_destroy(anl_graph *graph) {
    if (!graph) return;
    storage_release(graph->storage);
    memory_free(graph);
}

anl_status graph_create_body(anl_graph *owner, anl_graph **body) {
    *body = storage_copy(owner->storage, &(anl_graph){.storage = owner->storage, .is_body = true}, 1, sizeof **body);
    return *body ? ANL_OK : storage_failure(owner->storage);
}

size_t tensor_info_bytes(const anl_tensor_info *info) {
    return (size_t)shape_count(&info->shape) * anl_dtype_size(info->dtype);
}

anl_status tensor_info_check_exact(const anl_tensor_info *info) {
    if (!anl_dtype_size(info->dtype)) return FAIL(ANL_ERROR_ARGUMENT, "%d is not an element type", (int)info->dtype);
    if (!shape_is_valid(&info->shape))
        return FAIL(ANL_ERROR_ARGUMENT, "the shape %s is negative or too large", shape_text(&info->shape).text);
    return ANL_OK;
}

// Checks the parts that are known.
static anl_status check_partial(anl_tensor_info info) {
    if (info.dtype == ANL_DTYPE_NONE) info.dtype = ANL_FLOAT32;
    if (info.shape.rank == ANL_UNKNOWN) info.shape.rank = 0;
    for (int axis = 0; axis < ANL_MAX_RANK; axis++)
        if (info.shape.dims[axis] == ANL_UNKNOWN) info.shape.dims[axis] = 1;
    return tensor_info_check_exact(&info);
}

anl_status graph_declare(anl_graph *graph, Role role, const Declaration *declaration) {
    Storage *storage = graph->storage;
    Declaration copy = *declaration;
    if (!copy.info.name || !*copy.info.name) return FAIL(ANL_ERROR_ARGUMENT, "a tensor has no name");
    bool has_data = role == ROLE_CONSTANT && !copy.foreign_type;
    anl_status status = has_data ? tensor_info_check_exact(&copy.info) : check_partial(copy.info);
    if (status != ANL_OK) return FAIL_WITHIN(status, "tensor \"%s\"", copy.info.name);

    Declarations *list = &graph->declared[role];
    bool added =
        (copy.info.name = storage_string(storage, copy.info.name)) &&
        (!copy.foreign_type || (copy.foreign_type = storage_string(storage, copy.foreign_type))) &&
        (!has_data || (copy.data = storage_share_elements(storage, copy.data, tensor_info_bytes(&copy.info)))) &&
        APPEND(storage, list->items, list->count, copy);
    return added ? ANL_OK : storage_failure(storage);
}

anl_status graph_copy_declaration(anl_graph *graph, Role role, Declaration declaration, const Renaming *renaming) {
    declaration.info.name = renamed(renaming, declaration.info.name);
    return graph_declare(graph, role, &declaration);
}

anl_status anl_graph_add_input(anl_graph *graph, const anl_tensor_info *input) {
    REQUIRE_ARGUMENTS(graph && input);
    return graph_declare(graph, ROLE_INPUT, &(Declaration){.info = *input});
}

anl_status anl_graph_add_output(anl_graph *graph, const char *name) {
    REQUIRE_ARGUMENTS(graph);
    return graph_declare(graph, ROLE_OUTPUT, &(Declaration){.info = {.name = name, .shape.rank = ANL_UNKNOWN}});
}

anl_status anl_graph_add_constant(anl_graph *graph, const anl_tensor_info *constant, const void *data) {
    REQUIRE_ARGUMENTS(graph && constant && constant->name);
    anl_status status = tensor_info_check_exact(constant);
    if (status != ANL_OK) return FAIL_WITHIN(status, "constant \"%s\"", constant->name);
    size_t bytes = tensor_info_bytes(constant);
    if (bytes && !data) return FAIL(ANL_ERROR_ARGUMENT, "constant \"%s\" has no elements", constant->name);
    if (bytes >= SHARED_BYTES) {
        void *copy = storage_allocate_elements(graph->storage, bytes);
        if (!copy) return storage_failure(graph->storage);
        data = memcpy(copy, data, bytes);
    }
    return graph_declare(graph, ROLE_CONSTANT, &(Declaration){.info = *constant, .data = data});
}

anl_status graph_add_metadata(anl_graph *graph, const char *key, const char *value) {
    Storage *storage = graph->storage;
    MetadataEntry entry = {storage_string(storage, key), storage_string(storage, value)};
    bool added = entry.key && entry.value && APPEND(storage, graph->metadata, graph->metadata_count, entry);
    return added ? ANL_OK : storage_failure(storage);
}

size_t anl_graph_input_count(const anl_graph *graph) {
    return graph ? (size_t)graph->declared[ROLE_INPUT].count : 0;
}

size_t anl_graph_output_count(const anl_graph *graph) {
    return graph ? (size_t)graph->declared[ROLE_OUTPUT].count : 0;
}

const anl_tensor_info *anl_graph_input(const anl_graph *graph, size_t index) {
    return index < anl_graph_input_count(graph) ? &graph->declared[ROLE_INPUT].items[index].info : NULL;
}

const anl_tensor_info *anl_graph_output(const anl_graph *graph, size_t index) {
    return index < anl_graph_output_count(graph) ? &graph->declared[ROLE_OUTPUT].items[index].info : NULL;
}

const char *anl_graph_metadata(const anl_graph *graph, const char *key) {
    for (int i = 0; graph && key && i < graph->metadata_count; i++)
        if (strcmp(graph->metadata[i].key, key) == 0) return graph->metadata[i].value;
    return NULL;
}

const char *anl_graph_metadata_key(const anl_graph *graph, size_t index) {
    return graph && index < (size_t)graph->metadata_count ? graph->metadata[index].key : NULL;
}

anl_status graph_add_data_file(anl_graph *graph, const char *path) {
    const char *copy = storage_string(graph->storage, path);
    bool added = copy && APPEND(graph->storage, graph->data_files, graph->data_file_count, copy);
    return added ? ANL_OK : storage_failure(graph->storage);
}

const char *anl_graph_data_file(const anl_graph *graph, size_t index) {
    return graph && index < (size_t)graph->data_file_count ? graph->data_files[index] : NULL;
}

size_t anl_graph_node_count(const anl_graph *graph) {
    return graph ? (size_t)graph->node_count : 0;
}

const anl_node *anl_graph_node(const anl_graph *graph, size_t index) {
    return index < anl_graph_node_count(graph) ? &graph->nodes[index] : NULL;
}

size_t anl_graph_constant_count(const anl_graph *graph) {
    return graph ? (size_t)graph->declared[ROLE_CONSTANT].count : 0;
}

const anl_tensor_info *anl_graph_constant(const anl_graph *graph, size_t index, const void **data) {
    if (index >= anl_graph_constant_count(graph)) return NULL;
    const Declaration *constant = &graph->declared[ROLE_CONSTANT].items[index];
    if (data) *data = constant->data;
    return &constant->info;
}
