// Joining, cutting and carrying state. Each builds a new graph that shares the weights, so a failure changes nothing.
#include "graph/scope.h"

#include <string.h>

typedef struct Edit {
    Storage *scratch;
    anl_graph *result;
} Edit;

static anl_status edit_begin(Edit *edit) {
    *edit = (Edit){.scratch = storage_create()};
    return edit->scratch ? anl_graph_create(&edit->result) : FAIL_OUT_OF_MEMORY();
}

static anl_status edit_end(Edit *edit, anl_status status, anl_graph *graph) {
    if (status == ANL_OK) {
        anl_graph old = *graph;
        *graph = *edit->result;
        *edit->result = old;
    }
    anl_graph_destroy(edit->result);
    storage_release(edit->scratch);
    return status;
}

static anl_status copy_description(anl_graph *result, const anl_graph *graph) {
    for (int i = 0; i < graph->metadata_count; i++)
        TRY(graph_add_metadata(result, graph->metadata[i].key, graph->metadata[i].value));
    for (int i = 0; i < graph->data_file_count; i++) TRY(graph_add_data_file(result, graph->data_files[i]));
    if (result->source || !graph->source) return ANL_OK;
    return (result->source = storage_string(result->storage, graph->source)) ? ANL_OK
                                                                             : storage_failure(result->storage);
}

// Copies a graph, less the tensors that `omitted` names for each role.
static anl_status copy_graph(anl_graph *result, const anl_graph *graph, const NameTable omitted[ROLE_COUNT],
                             const Renaming *renaming) {
    for (Role role = 0; role < ROLE_COUNT; role++)
        for (int i = 0; i < graph->declared[role].count; i++) {
            Declaration declared = graph->declared[role].items[i];
            if (!names_contain(&omitted[role], declared.info.name))
                TRY(graph_copy_declaration(result, role, declared, renaming));
        }
    for (int i = 0; i < graph->node_count; i++) TRY(graph_copy_node(result, &graph->nodes[i], renaming));
    return copy_description(result, graph);
}

static anl_status add_name(Storage *scratch, NameTable *table, const char *name) {
    return names_set(scratch, table, name, 0) ? ANL_OK : storage_failure(scratch);
}

static anl_status find_declared(const anl_graph *graph, Role role, const char *name, const Declaration **found) {
    for (int i = 0; name && i < graph->declared[role].count; i++) {
        *found = &graph->declared[role].items[i];
        if (strcmp((*found)->info.name, name) == 0) return ANL_OK;
    }
    return FAIL(ANL_ERROR_ARGUMENT, "there is no %s named \"%s\"", role == ROLE_INPUT ? "input" : "output",
                name ? name : "");
}

static anl_status find_ends(const anl_graph *from, const anl_graph *to, const anl_connection *connection,
                            const Declaration **output, const Declaration **input) {
    TRY(find_declared(from, ROLE_OUTPUT, connection->output, output));
    TRY(find_declared(to, ROLE_INPUT, connection->input, input));
    anl_dtype given = (*output)->info.dtype, taken = (*input)->info.dtype;
    if (given == taken || given == ANL_DTYPE_NONE || taken == ANL_DTYPE_NONE) return ANL_OK;
    return FAIL(ANL_ERROR_ARGUMENT, "output \"%s\" is %s, but input \"%s\" takes %s", connection->output,
                anl_dtype_name(given), connection->input, anl_dtype_name(taken));
}

// ---- Joining ----

typedef struct Side {
    const anl_graph *graph;
    NameTable connected[ROLE_COUNT];
    NameTable numbers; // of every name that it mentions, in its bodies too
    const char **names;
    int name_count;
    NameTable visible; // its inputs and outputs that stay
} Side;

static const char *name_after_join(const void *context, const char *name) {
    const Side *side = context;
    return side->names[names_find(&side->numbers, name)];
}

static anl_status collect_name(Storage *scratch, Side *side, const char *name) {
    if (!*name || names_contain(&side->numbers, name)) return ANL_OK;
    bool added = names_set(scratch, &side->numbers, name, side->name_count) &&
                 APPEND(scratch, side->names, side->name_count, name);
    return added ? ANL_OK : storage_failure(scratch);
}

static anl_status collect_names(Storage *scratch, Side *side, const anl_graph *graph) {
    for (Role role = 0; role < ROLE_COUNT; role++)
        for (int i = 0; i < graph->declared[role].count; i++) {
            const char *name = graph->declared[role].items[i].info.name;
            TRY(collect_name(scratch, side, name));
            bool is_port = graph == side->graph && (role == ROLE_INPUT || role == ROLE_OUTPUT);
            if (is_port && !names_contain(&side->connected[role], name)) TRY(add_name(scratch, &side->visible, name));
        }
    for (int index = 0; index < graph->node_count; index++) {
        const anl_node *node = &graph->nodes[index];
        for (size_t i = 0; i < node->input_count; i++) TRY(collect_name(scratch, side, node->inputs[i]));
        for (size_t i = 0; i < node->output_count; i++) TRY(collect_name(scratch, side, node->outputs[i]));
        for (size_t i = 0; i < node->attribute_count; i++)
            if (node->attributes[i].graph) TRY(collect_names(scratch, side, node->attributes[i].graph));
    }
    return ANL_OK;
}

// A shared name stays with the first graph, unless users will see it only in the second. The other gets "name#2".
static anl_status separate_names(Storage *scratch, Side *first, Side *second) {
    for (int i = 0; i < second->name_count; i++) {
        const char *name = second->names[i], *fresh;
        int clash = names_find(&first->numbers, name), suffix = 2;
        if (clash == NOT_FOUND) continue;
        do {
            if (!(fresh = storage_format(scratch, "%s#%d", name, suffix++))) return storage_failure(scratch);
        } while (names_contain(&first->numbers, fresh) || names_contain(&second->numbers, fresh));
        bool second_keeps = names_contain(&second->visible, name) && !names_contain(&first->visible, name);
        *(second_keeps ? &first->names[clash] : &second->names[i]) = fresh;
    }
    return ANL_OK;
}

static anl_status join(const Edit *edit, Side *first, Side *second, const anl_connection *connections, size_t count) {
    for (size_t i = 0; i < count; i++) {
        const Declaration *output, *input;
        TRY(find_ends(first->graph, second->graph, &connections[i], &output, &input));
        if (names_contain(&second->connected[ROLE_INPUT], input->info.name))
            return FAIL(ANL_ERROR_ARGUMENT, "input \"%s\" is connected twice", input->info.name);
        TRY(add_name(edit->scratch, &first->connected[ROLE_OUTPUT], output->info.name));
        TRY(add_name(edit->scratch, &second->connected[ROLE_INPUT], input->info.name));
    }
    TRY(collect_names(edit->scratch, first, first->graph));
    TRY(collect_names(edit->scratch, second, second->graph));
    TRY(separate_names(edit->scratch, first, second));

    TRY(copy_graph(edit->result, first->graph, first->connected, &(Renaming){name_after_join, first}));
    for (size_t i = 0; i < count; i++) {
        const char *from = name_after_join(first, connections[i].output);
        const char *to = name_after_join(second, connections[i].input);
        anl_node link = {"Identity", .inputs = &from, .input_count = 1, .outputs = &to, .output_count = 1};
        TRY(anl_graph_add_node(edit->result, &link));
    }
    return copy_graph(edit->result, second->graph, second->connected, &(Renaming){name_after_join, second});
}

anl_status anl_graph_join(anl_graph *first, const anl_graph *second, const anl_connection *connections,
                          size_t connection_count) {
    REQUIRE_ARGUMENTS(first && second && (connections || !connection_count));
    Edit edit;
    anl_status status = edit_begin(&edit);
    if (status == ANL_OK) status = join(&edit, &(Side){first}, &(Side){second}, connections, connection_count);
    return edit_end(&edit, status, first);
}

// ---- Cutting ----

// An input with no type takes the type and shape of the input or constant that it replaces.
static anl_status cut_at_input(anl_graph *result, Scope *scope, const anl_tensor_info *input, NameTable *cuts) {
    int number;
    TRY(scope_find_chosen(scope, input->name, &number));
    Definition *definition = &scope->definitions[number];
    if (names_contain(cuts, definition->name))
        return FAIL(ANL_ERROR_ARGUMENT, "input \"%s\" is given twice", input->name);
    Declaration declared = {input->dtype == ANL_DTYPE_NONE && definition->declared ? definition->declared->info
                                                                                   : *input};
    declared.info.name = definition->name;
    if (declared.info.dtype == ANL_DTYPE_NONE)
        return FAIL(ANL_ERROR_ARGUMENT, "input \"%s\" needs a type", input->name);
    *definition = (Definition){.name = definition->name, .node = NO_NODE, .last_captor = NO_NODE};
    TRY(add_name(scope->scratch, cuts, definition->name));
    return graph_declare(result, ROLE_INPUT, &declared);
}

static anl_status cut_at_output(anl_graph *result, Scope *scope, const char *name) {
    int number;
    TRY(scope_find_chosen(scope, name, &number));
    TRY(scope_need(scope, number));
    name = scope->definitions[number].name;
    const Declarations *outputs = &scope->graph->declared[ROLE_OUTPUT];
    for (int i = 0; i < outputs->count; i++)
        if (strcmp(outputs->items[i].info.name, name) == 0)
            return graph_declare(result, ROLE_OUTPUT, &outputs->items[i]);
    return anl_graph_add_output(result, name);
}

static anl_status keep_outputs(anl_graph *result, Scope *scope) {
    const Declarations *outputs = &scope->graph->declared[ROLE_OUTPUT];
    for (int i = 0; i < outputs->count; i++) TRY(graph_declare(result, ROLE_OUTPUT, &outputs->items[i]));
    return scope_need_declared(scope, ROLE_OUTPUT);
}

static anl_status keep_needed_tensors(anl_graph *result, const Scope *scope, Role role, const NameTable *cuts) {
    const Declarations *declared = &scope->graph->declared[role];
    for (int i = 0; i < declared->count; i++) {
        const char *name = declared->items[i].info.name;
        if (!scope->definitions[names_find(&scope->names, name)].needed || names_contain(cuts, name)) continue;
        if (role == ROLE_INPUT && cuts->count)
            return FAIL(ANL_ERROR_ARGUMENT, "the outputs also depend on input \"%s\", which the cut leaves out", name);
        TRY(graph_declare(result, role, &declared->items[i]));
    }
    return ANL_OK;
}

// A node that is kept for another of its outputs stops giving the one that became an input.
static anl_status keep_node(anl_graph *result, Storage *scratch, anl_node node, const NameTable *cuts) {
    const char **outputs = (const char **)storage_allocate(scratch, node.output_count, sizeof(char *));
    if (!outputs) return storage_failure(scratch);
    for (size_t i = 0; i < node.output_count; i++)
        outputs[i] = names_contain(cuts, node.outputs[i]) ? "" : node.outputs[i];
    node.outputs = outputs;
    return graph_copy_node(result, &node, NULL);
}

static anl_status cut(const Edit *edit, const anl_graph *graph, const anl_tensor_info *inputs, size_t input_count,
                      const char *const *outputs, size_t output_count) {
    if (graph->declared[ROLE_STATE_INPUT].count) return FAIL(ANL_ERROR_ARGUMENT, "cut a graph before it carries state");
    Scope *scope;
    TRY(scope_open(edit->scratch, graph, NULL, &scope));
    NameTable cuts = {0};
    for (size_t i = 0; i < input_count; i++) TRY(cut_at_input(edit->result, scope, &inputs[i], &cuts));
    for (size_t i = 0; i < output_count; i++) TRY(cut_at_output(edit->result, scope, outputs[i]));
    if (!output_count) TRY(keep_outputs(edit->result, scope));
    TRY(keep_needed_tensors(edit->result, scope, ROLE_INPUT, &cuts));
    TRY(keep_needed_tensors(edit->result, scope, ROLE_CONSTANT, &cuts));
    for (int i = 0; i < graph->node_count; i++)
        if (scope->uses[i].needed) TRY(keep_node(edit->result, edit->scratch, graph->nodes[i], &cuts));
    return copy_description(edit->result, graph);
}

anl_status anl_graph_cut(anl_graph *graph, const anl_tensor_info *inputs, size_t input_count,
                         const char *const *outputs, size_t output_count) {
    REQUIRE_ARGUMENTS(graph && (inputs || !input_count) && (outputs || !output_count));
    Edit edit;
    anl_status status = edit_begin(&edit);
    if (status == ANL_OK) status = cut(&edit, graph, inputs, input_count, outputs, output_count);
    return edit_end(&edit, status, graph);
}

// ---- Carried state ----

static anl_status carry_state(const Edit *edit, const anl_graph *graph, const anl_connection *connection) {
    const Declaration *output, *input;
    TRY(find_ends(graph, graph, connection, &output, &input));
    if (tensor_info_check_exact(&input->info) != ANL_OK)
        return FAIL(ANL_ERROR_ARGUMENT, "input \"%s\" needs a fixed shape to carry state", connection->input);
    NameTable hidden[ROLE_COUNT] = {0};
    TRY(add_name(edit->scratch, &hidden[ROLE_INPUT], connection->input));
    TRY(add_name(edit->scratch, &hidden[ROLE_OUTPUT], connection->output));
    TRY(copy_graph(edit->result, graph, hidden, NULL));
    TRY(graph_declare(edit->result, ROLE_STATE_INPUT, input));
    return graph_declare(edit->result, ROLE_STATE_OUTPUT, output);
}

anl_status anl_graph_carry_state(anl_graph *graph, const anl_connection *connection) {
    REQUIRE_ARGUMENTS(graph && connection);
    Edit edit;
    anl_status status = edit_begin(&edit);
    if (status == ANL_OK) status = carry_state(&edit, graph, connection);
    return edit_end(&edit, status, graph);
}
