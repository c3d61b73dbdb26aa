// Graphs: loading, listing and connecting them.
#include "objects.h"

#include <string.h>

#ifdef _WIN32
#include <windows.h>
#endif

typedef const anl_tensor_info *End(const anl_graph *graph, size_t index);

static const anl_tensor_info *find_end(const anl_graph *graph, End *end, const char *name) {
    for (size_t i = 0; end(graph, i); i++)
        if (strcmp(end(graph, i)->name, name) == 0) return end(graph, i);
    return NULL;
}

// ---- Life ----

// Takes over `content`, even when it fails.
static rml_status graph_wrap(anl_graph *content, rml_graph *graph) {
    if (!(*graph = calloc(1, sizeof **graph))) {
        anl_graph_destroy(content);
        return FAIL_OUT_OF_MEMORY();
    }
    (*graph)->graph = content;
    return RML_OK;
}

static rml_status keep_on_success(rml_status status, rml_graph *graph) {
    if (status == RML_OK) return RML_OK;
    rmlReleaseGraph(*graph);
    *graph = NULL;
    return status;
}

rml_status rmlCreateGraph(rml_graph *graph) {
    REQUIRE_ARGUMENTS(graph);
    anl_graph *content;
    *graph = NULL;
    TRY_ANYLANE(anl_graph_create(&content));
    return graph_wrap(content, graph);
}

static rml_status read_file(const rml_char *path, anl_graph **content) {
#ifdef _WIN32
    int size = WideCharToMultiByte(CP_UTF8, 0, path, -1, NULL, 0, NULL, NULL);
    char *converted = calloc((size_t)size + 1, 1);
    if (!converted) return FAIL_OUT_OF_MEMORY();
    WideCharToMultiByte(CP_UTF8, 0, path, -1, converted, size, NULL, NULL);
    rml_status status = status_from(anl_graph_read_file(converted, content));
    free(converted);
    return status;
#else
    return status_from(anl_graph_read_file(path, content));
#endif
}

rml_status rmlLoadGraphFromFile(const rml_char *path, rml_graph *graph) {
    REQUIRE_ARGUMENTS(path && graph);
    anl_graph *content;
    *graph = NULL;
    TRY(read_file(path, &content));
    return graph_wrap(content, graph);
}

rml_status rmlLoadGraphFromBuffer(size_t size, const void *buffer, rml_graph_format format, rml_graph *graph) {
    (void)format;
    REQUIRE_ARGUMENTS(buffer && graph);
    anl_graph *content;
    *graph = NULL;
    TRY_ANYLANE(anl_graph_read_buffer(buffer, size, &content));
    return graph_wrap(content, graph);
}

void rmlReleaseGraph(rml_graph graph) {
    if (!graph) return;
    anl_graph_destroy(graph->graph);
    scratch_free(&graph->memory);
    free(graph);
}

// ---- Names ----

rml_op graph_find(rml_graph graph, const char *name) {
    rml_op operation = graph->latest;
    while (operation && strcmp(operation->name, name) != 0) operation = operation->previous;
    return operation;
}

rml_op graph_remember(rml_graph graph, const struct RmlOperation *operation) {
    rml_op copy = scratch_allocate(&graph->memory, 1, sizeof *copy);
    if (!copy) return NULL;
    *copy = *operation;
    copy->graph = graph;
    copy->previous = graph->latest;
    copy->name = scratch_format(&graph->memory, "%s", operation->name);
    return copy->name ? graph->latest = copy : NULL;
}

// Operations that are outputs come after the declared ones, oldest first.
static rml_status list_names(rml_graph graph, End *end, Scratch *memory, rml_strings *names) {
    size_t declared = 0, count;
    while (end(graph->graph, declared)) declared++;
    rml_op latest = end == anl_graph_output ? graph->latest : NULL;
    count = declared;
    for (rml_op operation = latest; operation; operation = operation->previous) count += operation->is_an_output;
    const char **items = (const char **)scratch_allocate(memory, count, sizeof(char *));
    if (!items) return FAIL_OUT_OF_MEMORY();
    *names = (rml_strings){count, items};
    for (rml_op operation = latest; operation; operation = operation->previous)
        if (operation->is_an_output) items[--count] = operation->name;
    for (size_t i = 0; i < declared; i++)
        if (!(items[i] = scratch_format(memory, "%s", end(graph->graph, i)->name))) return FAIL_OUT_OF_MEMORY();
    return RML_OK;
}

rml_status rmlGetGraphInputNames(rml_graph graph, rml_strings *names) {
    REQUIRE_ARGUMENTS(graph && names);
    return list_names(graph, anl_graph_input, &graph->memory, names);
}

rml_status rmlGetGraphOutputNames(rml_graph graph, rml_strings *names) {
    REQUIRE_ARGUMENTS(graph && names);
    return list_names(graph, anl_graph_output, &graph->memory, names);
}

// ---- Copying and connecting ----

static rml_status copy_layout(rml_graph to, rml_op operation) {
    struct RmlOperation copy = {.name = operation->name, .layout = operation->layout, .rank = operation->rank};
    return graph_remember(to, &copy) ? RML_OK : FAIL_OUT_OF_MEMORY();
}

static rml_status fill_frozen(rml_graph frozen, rml_graph graph) {
    rml_strings outputs;
    TRY(list_names(graph, anl_graph_output, &frozen->memory, &outputs));
    frozen->name_count = graph->name_count;
    TRY_ANYLANE(anl_graph_join(frozen->graph, graph->graph, NULL, 0));
    for (size_t i = anl_graph_output_count(graph->graph); i < outputs.num_items; i++)
        TRY_ANYLANE(anl_graph_add_output(frozen->graph, outputs.items[i]));
    for (rml_op operation = graph->latest; operation; operation = operation->previous)
        TRY(copy_layout(frozen, operation));
    return RML_OK;
}

rml_status graph_freeze(rml_graph graph, rml_graph *frozen) {
    TRY(rmlCreateGraph(frozen));
    return keep_on_success(fill_frozen(*frozen, graph), frozen);
}

// Makes an input of a tensor within the graph, and drops whatever only it needed.
static rml_status open_input(rml_graph graph, const char *name, anl_dtype dtype) {
    size_t count = anl_graph_input_count(graph->graph);
    anl_tensor_info *inputs = scratch_allocate(&graph->memory, count + 1, sizeof *inputs);
    if (!inputs) return FAIL_OUT_OF_MEMORY();
    for (size_t i = 0; i < count; i++) inputs[i] = *anl_graph_input(graph->graph, i);
    inputs[count] = (anl_tensor_info){name, dtype ? dtype : ANL_FLOAT32, {ANL_UNKNOWN}};
    TRY_ANYLANE(anl_graph_cut(graph->graph, inputs, count + 1, NULL, 0));
    return status_from(anl_graph_cut(graph->graph, NULL, 0, NULL, 0));
}

// Another tensor of the same name may have been renamed, so only the ends are known to keep their layouts.
static rml_status copy_end_layouts(rml_graph joined, rml_graph part, End *end) {
    for (size_t i = 0; end(part->graph, i); i++) {
        const char *name = end(part->graph, i)->name;
        rml_op operation = graph_find(part, name);
        if (operation && find_end(joined->graph, end, name)) TRY(copy_layout(joined, operation));
    }
    return RML_OK;
}

static rml_status join(rml_graph joined, rml_graph head, rml_graph tail, size_t count, const char *const *outputs,
                       const char *const *inputs) {
    anl_connection *connections = scratch_allocate(&head->memory, count, sizeof *connections);
    if (!connections) return FAIL_OUT_OF_MEMORY();
    for (size_t i = 0; i < count; i++) {
        if (!outputs[i] || !inputs[i]) return FAIL(RML_ERROR_BAD_PARAMETER, "connection %zu lacks a name", i);
        connections[i] = (anl_connection){outputs[i], inputs[i]};
        const anl_tensor_info *output = find_end(head->graph, anl_graph_output, outputs[i]);
        if (!find_end(tail->graph, anl_graph_input, inputs[i]))
            TRY(open_input(tail, inputs[i], output ? output->dtype : ANL_DTYPE_NONE));
        if (!output) TRY_ANYLANE(anl_graph_add_output(head->graph, outputs[i]));
    }
    TRY_ANYLANE(anl_graph_join(joined->graph, head->graph, NULL, 0));
    TRY_ANYLANE(anl_graph_cut(joined->graph, NULL, 0, NULL, 0)); // which finds a name that the head lacks
    TRY_ANYLANE(anl_graph_join(joined->graph, tail->graph, connections, count));
    joined->name_count = head->name_count + tail->name_count;
    // The latest is found first, and so a name that is an input of both stays the head's.
    TRY(copy_end_layouts(joined, head, anl_graph_output));
    TRY(copy_end_layouts(joined, tail, anl_graph_input));
    TRY(copy_end_layouts(joined, tail, anl_graph_output));
    return copy_end_layouts(joined, head, anl_graph_input);
}

rml_status rmlConnectGraphs(rml_graph head_graph, rml_graph tail_graph, size_t num_connections,
                            const char *const *head_outputs, const char *const *tail_inputs,
                            rml_graph *connected_graph) {
    REQUIRE_ARGUMENTS(head_graph && tail_graph && head_outputs && tail_inputs && connected_graph);
    if (num_connections == 0) return FAIL(RML_ERROR_BAD_PARAMETER, "there are no connections");
    rml_graph head = NULL, tail = NULL, joined = NULL;
    rml_status status = graph_freeze(head_graph, &head);
    if (status == RML_OK) status = graph_freeze(tail_graph, &tail);
    if (status == RML_OK) status = rmlCreateGraph(&joined);
    if (status == RML_OK) status = join(joined, head, tail, num_connections, head_outputs, tail_inputs);
    rmlReleaseGraph(head);
    rmlReleaseGraph(tail);
    *connected_graph = joined;
    return keep_on_success(status, connected_graph);
}
