// Links a graph into a network: numbers its tensors, orders its nodes and checks them against the operator table.
#include "graph/network.h"

#include "graph/scope.h"

#include <string.h>

typedef struct OwnedNetwork {
    Network network;
    Storage *storage;       // its own arrays, and its bodies
    Storage *graph_storage; // names, attributes and constants
} OwnedNetwork;

// One graph or body being linked.
typedef struct Linker {
    Storage *storage;
    Scope *scope;
    Network *network;
} Linker;

static anl_status link_scope(Linker *linker);

static anl_tensor_info unknown_tensor(const char *name) {
    return (anl_tensor_info){.name = name, .shape.rank = ANL_UNKNOWN};
}

static anl_status add_value(const Linker *linker, Value value, int *number) {
    Network *network = linker->network;
    *number = network->value_count;
    return APPEND(linker->storage, network->values, network->value_count, value) ? ANL_OK
                                                                                 : storage_failure(linker->storage);
}

static int value_named(const Scope *scope, const char *name) {
    int definition = *name ? names_find(&scope->names, name) : NOT_FOUND;
    return definition == NOT_FOUND ? NO_VALUE : scope->definitions[definition].value;
}

static anl_status number_values(const Linker *linker) {
    for (int i = 0; i < linker->scope->definition_count; i++) {
        Definition *definition = &linker->scope->definitions[i];
        if (!definition->needed) continue;
        const Declaration *declared = definition->declared;
        Value value = {declared ? declared->info : unknown_tensor(definition->name), declared ? declared->data : NULL};
        TRY(add_value(linker, value, &definition->value));
    }
    return ANL_OK;
}

static anl_status list_value(const Linker *linker, int **list, int *count, int value) {
    return APPEND(linker->storage, *list, *count, value) ? ANL_OK : storage_failure(linker->storage);
}

static anl_status list_inputs(const Linker *linker, Role role) {
    const Declarations *declared = &linker->scope->graph->declared[role];
    for (int i = 0; i < declared->count; i++) {
        const anl_tensor_info *info = &declared->items[i].info;
        int value = value_named(linker->scope, info->name);
        if (value == NO_VALUE) continue;
        if (!linker->scope->parent && info->dtype == ANL_DTYPE_NONE)
            return FAIL(ANL_ERROR_MODEL, "input \"%s\" has no element type", info->name);
        TRY(list_value(linker, &linker->network->inputs, &linker->network->input_count, value));
    }
    return ANL_OK;
}

static anl_status list_outputs(const Linker *linker, Role role) {
    const Declarations *declared = &linker->scope->graph->declared[role];
    for (int i = 0; i < declared->count; i++)
        TRY(list_value(linker, &linker->network->outputs, &linker->network->output_count,
                       value_named(linker->scope, declared->items[i].info.name)));
    return ANL_OK;
}

// What the graph says of its outputs is all that is known of a computed tensor.
static void apply_hints(const Linker *linker) {
    const Scope *scope = linker->scope;
    const Declarations *outputs = &scope->graph->declared[ROLE_OUTPUT];
    for (int i = 0; i < outputs->count; i++) {
        int number = names_find(&scope->names, outputs->items[i].info.name);
        if (number == NOT_FOUND) continue;
        const Definition *definition = &scope->definitions[number];
        if (definition->needed && definition->node != NO_NODE)
            linker->network->values[definition->value].info = outputs->items[i].info;
    }
}

static bool casts_to_float(const Node *node) {
    const anl_attribute *type = node->operator->id == OPERATOR_Cast ? node_attribute(node, "to") : NULL;
    return type && type->type == ANL_ATTRIBUTE_INT && type->integer == ANL_FLOAT32;
}

static void note_reader(Network *network, int reader, bool casts, const int *values, int count) {
    for (int i = 0; i < count; i++) {
        if (values[i] == NO_VALUE) continue;
        network->values[values[i]].last_reader = reader;
        network->values[values[i]].is_read_uncast |= !casts;
    }
}

// Once for the whole network, so that compiling a segment need not look beyond its own nodes.
static void note_readers(Network *network) {
    for (int i = 0; i < network->node_count; i++) {
        const Node *node = &network->nodes[i];
        note_reader(network, i, casts_to_float(node), node->inputs, node->input_count);
        note_reader(network, i, false, node->captures, node->capture_count);
    }
    note_reader(network, network->node_count, false, network->outputs, network->output_count);
}

// A body takes all of its node's captures, those that only another body uses too.
static anl_status link_body(const Linker *outer, const Node *node, Scope *scope, const Network **linked) {
    Network *body = storage_allocate(outer->storage, 1, sizeof *body);
    if (!body) return storage_failure(outer->storage);
    Linker linker = {outer->storage, scope, body};
    TRY(link_scope(&linker));
    TRY(list_outputs(&linker, ROLE_OUTPUT));
    for (int i = 0; i < node->capture_count; i++) {
        const char *name = outer->network->values[node->captures[i]].info.name;
        int definition = names_find(&scope->names, name), value;
        if (definition != NOT_FOUND && scope->definitions[definition].is_captured)
            value = scope->definitions[definition].value;
        else
            TRY(add_value(&linker, (Value){unknown_tensor(name)}, &value));
        TRY(list_value(&linker, &body->inputs, &body->input_count, value));
    }
    note_readers(body);
    *linked = body;
    return ANL_OK;
}

static anl_status check_arity(const Node *node) {
    const Operator *row = node->operator;
    if (node->input_count < row->fewest_inputs)
        return FAIL(ANL_ERROR_MODEL, "it has %d inputs and needs at least %d", node->input_count, row->fewest_inputs);
    if (node->input_count > row->most_inputs)
        return FAIL(ANL_ERROR_MODEL, "it has %d inputs and takes at most %d", node->input_count, row->most_inputs);
    if (node->output_count > row->most_outputs)
        return FAIL(ANL_ERROR_MODEL, "it has %d outputs and gives at most %d", node->output_count, row->most_outputs);
    for (int i = 0; i < row->fewest_inputs; i++)
        if (node->inputs[i] == NO_VALUE) return FAIL(ANL_ERROR_MODEL, "input %d is not optional", i);
    return ANL_OK;
}

static anl_status link_node(const Linker *linker, const anl_node *source, const NodeUse *use) {
    Storage *storage = linker->storage;
    int *sources = storage_allocate(storage, (size_t)use->source_count, sizeof(int));
    int *outputs = storage_allocate(storage, source->output_count, sizeof(int));
    const Network **bodies = (const Network **)storage_allocate(storage, source->attribute_count, sizeof(Network *));
    if (!sources || !outputs || !bodies) return storage_failure(storage);
    for (int i = 0; i < use->source_count; i++)
        sources[i] = use->sources[i] == NOT_FOUND ? NO_VALUE : linker->scope->definitions[use->sources[i]].value;
    for (size_t i = 0; i < source->output_count; i++) outputs[i] = value_named(linker->scope, source->outputs[i]);

    Node *node = &linker->network->nodes[linker->network->node_count++];
    *node = (Node){
        .operator = operator_find(source->operator_name),
        .name = source->name,
        .opset = source->opset,
        .inputs = sources,
        .outputs = outputs,
        .input_count = (int)source->input_count,
        .output_count = (int)source->output_count,
        .captures = sources + source->input_count,
        .capture_count = use->source_count - (int)source->input_count,
        .attributes = source->attributes,
        .bodies = bodies,
        .attribute_count = (int)source->attribute_count,
    };
    TRY(check_arity(node));
    for (int i = 0; i < node->attribute_count; i++)
        if (use->bodies[i]) TRY(link_body(linker, node, use->bodies[i], &bodies[i]));
    return ANL_OK;
}

typedef struct Visit {
    enum { UNSEEN, OPEN, LINKED } state;
    int next_source;
    int waiting_node; // the one that this visit interrupted
} Visit;

// Links a node after everything that it needs, depth first, with `visits` as the stack.
static anl_status link_with_sources(const Linker *linker, Visit *visits, int first) {
    const Scope *scope = linker->scope;
    visits[first] = (Visit){.state = OPEN, .waiting_node = NO_NODE};
    for (int current = first; current != NO_NODE;) {
        const anl_node *node = &scope->graph->nodes[current];
        const NodeUse *use = &scope->uses[current];
        Visit *visit = &visits[current];
        if (visit->next_source == use->source_count) {
            anl_status status = link_node(linker, node, use);
            if (status != ANL_OK) return FAIL_WITHIN(status, "node \"%s\" (%s)", node->name, node->operator_name);
            visit->state = LINKED;
            current = visit->waiting_node;
            continue;
        }
        int source = use->sources[visit->next_source++];
        int producer = source == NOT_FOUND ? NO_NODE : scope->definitions[source].node;
        if (producer == NO_NODE || visits[producer].state == LINKED) continue;
        if (visits[producer].state == OPEN)
            return FAIL(ANL_ERROR_MODEL, "the graph has a cycle: tensor \"%s\" depends on itself",
                        scope->definitions[source].name);
        visits[producer] = (Visit){.state = OPEN, .waiting_node = current};
        current = producer;
    }
    return ANL_OK;
}

// Everything but the list of outputs.
static anl_status link_scope(Linker *linker) {
    const Scope *scope = linker->scope;
    size_t node_count = (size_t)scope->graph->node_count;
    TRY(number_values(linker));
    apply_hints(linker);
    TRY(list_inputs(linker, ROLE_INPUT));
    TRY(list_inputs(linker, ROLE_STATE_INPUT));
    Visit *visits = storage_allocate(scope->scratch, node_count, sizeof *visits);
    if (!visits) return storage_failure(scope->scratch);
    if (!(linker->network->nodes = storage_allocate(linker->storage, node_count, sizeof(Node))))
        return storage_failure(linker->storage);
    for (int i = 0; i < (int)node_count; i++)
        if (scope->uses[i].needed && visits[i].state == UNSEEN) TRY(link_with_sources(linker, visits, i));
    return ANL_OK;
}

// Inputs that chosen outputs do not need are left out. With the graph's own outputs, all stay.
static anl_status need_outputs(Scope *scope, const char *const *chosen, size_t chosen_count) {
    if (chosen_count && !chosen) return FAIL(ANL_ERROR_ARGUMENT, "the list of outputs is NULL");
    for (size_t i = 0; i < chosen_count; i++) {
        int definition;
        TRY(scope_find_chosen(scope, chosen[i], &definition));
        TRY(scope_need(scope, definition));
    }
    if (!chosen_count) {
        if (!scope->graph->declared[ROLE_OUTPUT].count) return FAIL(ANL_ERROR_MODEL, "the graph has no outputs");
        TRY(scope_need_declared(scope, ROLE_INPUT));
        TRY(scope_need_declared(scope, ROLE_OUTPUT));
    }
    TRY(scope_need_declared(scope, ROLE_STATE_INPUT));
    return scope_need_declared(scope, ROLE_STATE_OUTPUT);
}

// A computed tensor goes by the name that the user chose it by.
static anl_status list_chosen_output(const Linker *linker, const char *name) {
    int number;
    TRY(scope_find_chosen(linker->scope, name, &number));
    const Definition *definition = &linker->scope->definitions[number];
    Network *network = linker->network;
    if (definition->node != NO_NODE &&
        !(network->values[definition->value].info.name = storage_string(linker->storage, name)))
        return storage_failure(linker->storage);
    return list_value(linker, &network->outputs, &network->output_count, definition->value);
}

static anl_status link_graph(Storage *scratch, const anl_graph *graph, const char *const *outputs, size_t output_count,
                             OwnedNetwork *owned) {
    Linker linker = {.storage = owned->storage, .network = &owned->network};
    TRY(scope_open(scratch, graph, NULL, &linker.scope));
    TRY(need_outputs(linker.scope, outputs, output_count));
    TRY(scope_check_support(linker.scope, output_count == 0));
    TRY(link_scope(&linker));
    for (size_t i = 0; i < output_count; i++) TRY(list_chosen_output(&linker, outputs[i]));
    if (!output_count) TRY(list_outputs(&linker, ROLE_OUTPUT));
    TRY(list_outputs(&linker, ROLE_STATE_OUTPUT));
    note_readers(&owned->network);
    return ANL_OK;
}

anl_status network_link(const anl_graph *graph, const char *const *outputs, size_t output_count, Network **network) {
    *network = NULL;
    OwnedNetwork *owned = ALLOCATE(OwnedNetwork, 1);
    if (!owned) return FAIL_OUT_OF_MEMORY();
    *owned = (OwnedNetwork){
        .network = {.state_count = graph->declared[ROLE_STATE_INPUT].count,
                    .metadata = graph->metadata,
                    .metadata_count = graph->metadata_count,
                    .source = graph->source},
        .storage = storage_create(),
        .graph_storage = storage_retain(graph->storage),
    };
    Storage *scratch = storage_create();
    anl_status status =
        scratch && owned->storage ? link_graph(scratch, graph, outputs, output_count, owned) : FAIL_OUT_OF_MEMORY();
    storage_release(scratch);
    if (status != ANL_OK) {
        network_destroy(&owned->network);
        return graph->source ? FAIL_WITHIN(status, "%s", graph->source) : status;
    }
    *network = &owned->network;
    return ANL_OK;
}

void network_destroy(Network *network) {
    OwnedNetwork *owned = (OwnedNetwork *)network;
    if (!owned) return;
    storage_release(owned->storage);
    storage_release(owned->graph_storage);
    memory_free(owned);
}

const anl_attribute *node_attribute(const Node *node, const char *name) {
    for (int i = 0; i < node->attribute_count; i++)
        if (strcmp(node->attributes[i].name, name) == 0) return &node->attributes[i];
    return NULL;
}

const Network *node_body(const Node *node, const char *name) {
    const anl_attribute *attribute = node_attribute(node, name);
    return attribute ? node->bodies[attribute - node->attributes] : NULL;
}
