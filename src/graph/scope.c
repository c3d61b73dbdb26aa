// Resolves names and traces outputs back to what they need. Only the nesting of bodies recurses.
#include "graph/scope.h"

#include <string.h>

static anl_status define(Scope *scope, Definition definition) {
    if (names_contain(&scope->names, definition.name))
        return FAIL(ANL_ERROR_MODEL, "tensor \"%s\" is defined twice", definition.name);
    definition.last_captor = NO_NODE;
    definition.value = NO_VALUE;
    bool added = names_set(scope->scratch, &scope->names, definition.name, scope->definition_count) &&
                 APPEND(scope->scratch, scope->definitions, scope->definition_count, definition);
    return added ? ANL_OK : storage_failure(scope->scratch);
}

anl_status scope_open(Storage *scratch, const anl_graph *graph, const Scope *parent, Scope **opened) {
    Scope *scope = *opened = storage_allocate(scratch, 1, sizeof *scope);
    if (!scope) return storage_failure(scratch);
    *scope = (Scope){.scratch = scratch, .graph = graph, .parent = parent};
    scope->uses = storage_allocate(scratch, (size_t)graph->node_count, sizeof(NodeUse));
    scope->pending = storage_allocate(scratch, (size_t)graph->node_count, sizeof(int));
    if (!scope->uses || !scope->pending) return storage_failure(scratch);

    for (Role role = 0; role < ROLE_COUNT; role++)
        for (int i = 0; role_defines(role) && i < graph->declared[role].count; i++) {
            const Declaration *declared = &graph->declared[role].items[i];
            TRY(define(scope, (Definition){declared->info.name, declared, NO_NODE, role == ROLE_CONSTANT}));
        }
    for (int node = 0; node < graph->node_count; node++)
        for (size_t i = 0; i < graph->nodes[node].output_count; i++) {
            const char *name = graph->nodes[node].outputs[i];
            if (*name) TRY(define(scope, (Definition){.name = name, .node = node}));
        }
    return ANL_OK;
}

anl_status scope_find_chosen(const Scope *scope, const char *name, int *definition) {
    if (!name) return FAIL(ANL_ERROR_ARGUMENT, "a tensor's name is NULL");
    *definition = names_find(&scope->names, name);
    size_t length = strlen(name);
    if (*definition == NOT_FOUND && length > 2 && strcmp(name + length - 2, ":0") == 0) {
        const char *stem = storage_format(scope->scratch, "%.*s", (int)length - 2, name);
        if (!stem) return storage_failure(scope->scratch);
        *definition = names_find(&scope->names, stem);
    }
    return *definition == NOT_FOUND ? FAIL(ANL_ERROR_ARGUMENT, "there is no tensor named \"%s\"", name) : ANL_OK;
}

// A body gets its own definition of an outer name. Outer constants stay constants, so that they fold and pack there.
static anl_status resolve(Scope *scope, const char *name, int *definition) {
    if ((*definition = names_find(&scope->names, name)) != NOT_FOUND) return ANL_OK;
    for (const Scope *outer = scope->parent; outer; outer = outer->parent) {
        int found = names_find(&outer->names, name);
        if (found == NOT_FOUND) continue;
        bool is_constant = outer->definitions[found].is_constant;
        const Declaration *declared = is_constant ? outer->definitions[found].declared : NULL;
        *definition = scope->definition_count;
        return define(scope, (Definition){name, declared, NO_NODE, is_constant, .is_captured = !is_constant});
    }
    return FAIL(ANL_ERROR_MODEL, "nothing defines tensor \"%s\"", name);
}

static void mark(Scope *scope, int definition) {
    int node = scope->definitions[definition].node;
    scope->definitions[definition].needed = true;
    if (node == NO_NODE || scope->uses[node].needed) return;
    scope->uses[node].needed = true;
    scope->pending[scope->pending_count++] = node;
}

static anl_status add_source(Scope *scope, NodeUse *use, int definition) {
    if (definition != NOT_FOUND) mark(scope, definition);
    return APPEND(scope->scratch, use->sources, use->source_count, definition) ? ANL_OK
                                                                               : storage_failure(scope->scratch);
}

static anl_status trace_body(Scope *scope, int node, const anl_graph *graph, Scope **body) {
    TRY(scope_open(scope->scratch, graph, scope, body));
    TRY(scope_need_declared(*body, ROLE_INPUT));
    TRY(scope_need_declared(*body, ROLE_OUTPUT));
    for (int i = 0; i < (*body)->definition_count; i++) {
        if (!(*body)->definitions[i].is_captured) continue;
        int captured;
        TRY(resolve(scope, (*body)->definitions[i].name, &captured));
        if (scope->definitions[captured].last_captor == node) continue;
        scope->definitions[captured].last_captor = node;
        TRY(add_source(scope, &scope->uses[node], captured));
    }
    return ANL_OK;
}

static anl_status trace_node(Scope *scope, int index) {
    const anl_node *node = &scope->graph->nodes[index];
    NodeUse *use = &scope->uses[index];
    for (size_t i = 0; i < node->input_count; i++) {
        int definition = NOT_FOUND;
        if (*node->inputs[i]) TRY(resolve(scope, node->inputs[i], &definition));
        TRY(add_source(scope, use, definition));
    }
    use->bodies = (Scope **)storage_allocate(scope->scratch, node->attribute_count, sizeof(Scope *));
    if (!use->bodies) return storage_failure(scope->scratch);
    for (size_t i = 0; i < node->attribute_count; i++)
        if (node->attributes[i].graph) TRY(trace_body(scope, index, node->attributes[i].graph, &use->bodies[i]));
    return ANL_OK;
}

anl_status scope_need(Scope *scope, int definition) {
    mark(scope, definition);
    while (scope->pending_count) {
        int index = scope->pending[--scope->pending_count];
        const anl_node *node = &scope->graph->nodes[index];
        anl_status status = trace_node(scope, index);
        if (status != ANL_OK) return FAIL_WITHIN(status, "node \"%s\" (%s)", node->name, node->operator_name);
    }
    return ANL_OK;
}

anl_status scope_need_declared(Scope *scope, Role role) {
    const Declarations *list = &scope->graph->declared[role];
    for (int i = 0; i < list->count; i++) {
        int definition;
        TRY(resolve(scope, list->items[i].info.name, &definition));
        TRY(scope_need(scope, definition));
    }
    return ANL_OK;
}
