// Reads a TensorFlow frozen graph: connects its nodes, settles its constant branches and has each node translated.
#include "base/shape.h"
#include "formats/protobuf.h"
#include "formats/tensorflow/functions.h"
#include "formats/tensorflow/operation.h"

#include <stdlib.h>

// Before this version a placeholder's empty shape meant any shape.
enum { VERSION_WITH_SCALAR_PLACEHOLDERS = 22 };

typedef struct FrozenGraph {
    Reader *reader;
    Operation *operations;
    size_t count;
    NameTable numbers;
    int version;
} FrozenGraph;

static bool is_any_of(const Operation *operation, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (operation_is(operation, names[i])) return true;
    return false;
}
#define IS_ANY_OF(operation, ...) is_any_of(operation, LIST_OF(Name, __VA_ARGS__))

// Output 0 goes by its node's name, and the others as "node:1".
static Name output_name(Reader *reader, const char *node, int output) {
    return output ? reader_format(reader, "%s:%d", node, output) : node;
}

// ---- Connecting ----

// A reference is "node", "node:2", or "^node" for a control dependency.
static void connect(const FrozenGraph *graph, Operation *operation, const char *reference) {
    Reader *reader = graph->reader;
    Edge *edge = &operation->edges[operation->edge_count++];
    *edge = (Edge){.to = operation, .is_control = *reference == '^'};
    const char *name = reference + edge->is_control, *colon = strrchr(name, ':');
    if (colon && colon[1] && !colon[1 + strspn(colon + 1, "0123456789")]) {
        long long output = strtoll(colon + 1, NULL, 10);
        if (output >= MANY) DAMAGED(reader, "no node has an output \"%s\"", name);
        edge->output = (int)output;
        name = reader_format(reader, "%.*s", (int)(colon - name), name);
    }
    if (!*name) DAMAGED(reader, "an input has no name");
    if (!edge->is_control) {
        if (operation->input_count != operation->edge_count - 1)
            DAMAGED(reader, "an input follows a control dependency");
        operation->inputs[operation->input_count++] = output_name(reader, name, edge->output);
    }
    int number = names_find(&graph->numbers, name);
    if (number == NOT_FOUND) return;
    edge->from = &graph->operations[number];
    edge->next_use = edge->from->uses;
    edge->from->uses = edge;
    operation->waiting++;
}

static const Translation *find_translation(const char *name) {
    static const Translation *const tables[] = {arithmetic_translations, layout_translations, indexing_translations,
                                                spatial_translations};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        for (const Translation *row = tables[i]; row->name; row++)
            if (row->name[0] == name[0] && strcmp(row->name, name) == 0) return row;
    return NULL;
}

static void connect_all(FrozenGraph *graph, Tensorflow__Node *const *nodes) {
    Reader *reader = graph->reader;
    for (size_t i = 0; i < graph->count; i++) {
        const Tensorflow__Node *node = nodes[i];
        if (!*node->name || !*node->op)
            DAMAGED(reader, "node %zu has no name or no operation: this is not a TensorFlow graph", i);
        if (names_contain(&graph->numbers, node->name)) DAMAGED(reader, "node \"%s\" is defined twice", node->name);
        reader_set_name(reader, &graph->numbers, node->name, (int)i);
        graph->operations[i] = (Operation){
            .node = node,
            .translation = find_translation(node->op),
            .inputs = (Name *)reader_allocate(reader, node->n_input, sizeof(Name)),
            .edges = reader_allocate(reader, node->n_input, sizeof(Edge)),
            .live_output = NOT_FOUND,
            .reader = reader,
        };
    }
    for (size_t i = 0; i < graph->count; i++) {
        Operation *operation = &graph->operations[i];
        reader_enter(reader, "node", nodes[i]->name);
        for (size_t input = 0; input < nodes[i]->n_input; input++) connect(graph, operation, nodes[i]->input[input]);
        int needed = operation->translation ? operation->translation->input_count : operation->input_count;
        if (needed == ANY_INPUTS ? !operation->input_count : operation->input_count != needed)
            DAMAGED(reader, "%s cannot take %d inputs", nodes[i]->op, operation->input_count);
    }
}

// ---- Constants and branches ----

static bool edge_is_dead(const Edge *edge) {
    const Operation *from = edge->from;
    return from && (from->is_dead ||
                    (!edge->is_control && from->live_output != NOT_FOUND && edge->output != from->live_output));
}

// The input that a Merge passes on, or NOT_FOUND unless exactly one is live.
static int merged_input(const Operation *merge) {
    int chosen = NOT_FOUND;
    for (int i = 0; i < merge->input_count; i++) {
        if (edge_is_dead(&merge->edges[i])) continue;
        if (chosen != NOT_FOUND) return NOT_FOUND;
        chosen = i;
    }
    return chosen;
}

static void declare_constant(Operation *operation) {
    Reader *reader = operation->reader;
    const Tensorflow__Attribute *value = operation_attribute(operation, "value");
    if (!value || !value->tensor) DAMAGED(reader, "it has no value");
    Declaration *constant = reader_allocate(reader, 1, sizeof *constant);
    *constant = tensorflow_read_tensor(reader, value->tensor);
    constant->info.name = operation->node->name;
    reader_declare(reader, reader->graph, ROLE_CONSTANT, constant);
    operation->constant = constant;
}

// As in TensorFlow, a node is dead if any edge into it is, and a Merge only if all of its inputs are.
static void settle(Operation *operation) {
    bool is_merge = operation_is(operation, "Merge");
    int dead_count = 0, considered = is_merge ? operation->input_count : operation->edge_count;
    for (int i = 0; i < considered; i++) dead_count += edge_is_dead(&operation->edges[i]);
    operation->is_dead = dead_count && (!is_merge || dead_count == considered);

    bool is_switch = operation_is(operation, "Switch") && operation->input_count == 2;
    const Declaration *predicate = is_switch ? operation_constant(operation, 1) : NULL;
    if (predicate && predicate->info.dtype == ANL_BOOL && shape_count(&predicate->info.shape) == 1)
        operation->live_output = *(const uint8_t *)predicate->data;
    if (is_switch || IS_ANY_OF(operation, "Identity", "PlaceholderWithDefault"))
        operation->constant = operation_constant(operation, 0);
}

// Visits each node after its inputs. Nodes in a loop are never reached, and stay live and computed.
static void settle_all(const FrozenGraph *graph) {
    Operation **ready = (Operation **)reader_allocate(graph->reader, graph->count, sizeof(Operation *));
    size_t ready_count = 0;
    for (Operation *operation = graph->operations; operation < graph->operations + graph->count; operation++) {
        reader_enter(graph->reader, "node", operation->node->name);
        if (operation_is(operation, "Const")) declare_constant(operation);
        if (!operation->waiting) ready[ready_count++] = operation;
    }
    while (ready_count) {
        Operation *operation = ready[--ready_count];
        settle(operation);
        for (const Edge *use = operation->uses; use; use = use->next_use)
            if (--use->to->waiting == 0) ready[ready_count++] = use->to;
    }
}

// ---- Translating ----

// Some tools strip the shape, and leave only the one that TensorFlow had inferred.
static const Tensorflow__Shape *placeholder_shape(const Operation *operation) {
    const Tensorflow__Attribute *declared = operation_attribute(operation, "shape"),
                                *inferred = operation_attribute(operation, "_output_shapes");
    if (declared) return declared->shape;
    return inferred && inferred->list && inferred->list->n_shape == 1 ? inferred->list->shape[0] : NULL;
}

static void declare_placeholder(const FrozenGraph *graph, const Operation *operation) {
    const Tensorflow__Attribute *type = operation_attribute(operation, "dtype");
    if (!type || !type->has_type) DAMAGED(graph->reader, "it has no type");
    Declaration input = tensorflow_read_type(graph->reader, type->type, placeholder_shape(operation));
    if (input.info.shape.rank == 0 && graph->version < VERSION_WITH_SCALAR_PLACEHOLDERS)
        input.info.shape.rank = ANL_UNKNOWN;
    input.info.name = operation->node->name;
    reader_declare(graph->reader, graph->reader->graph, ROLE_INPUT, &input);
}

static Name translate_other(Operation *operation) {
    if (operation_is(operation, "Switch")) {
        if (operation->live_output == NOT_FOUND) operation_refuse(operation, "on a condition that is not constant");
        return operation_outputs(operation, 2)[operation->live_output] = operation->inputs[0];
    }
    if (operation_is(operation, "Merge")) {
        int input = merged_input(operation);
        if (input == NOT_FOUND) operation_refuse(operation, "of branches that only a run can choose between");
        return operation->inputs[input];
    }
    if (IS_ANY_OF(operation, "Variable", "VariableV2", "VarHandleOp"))
        operation_refuse(operation, "in a graph that was not frozen");
    operation_refuse(operation, "%s", "");
}

// Leaves the outputs in the operation, or else the reason why there are none.
static void try_translation(Emitter *emitter, Operation *operation) {
    jmp_buf refusal;
    operation->refusal = &refusal;
    if (setjmp(refusal)) {
        operation->output_count = 0;
    } else {
        if (operation->is_dead) operation_refuse(operation, "on a branch that is never taken");
        Name first =
            operation->translation ? operation->translation->translate(emitter, operation) : translate_other(operation);
        if (!operation->outputs) operation_outputs(operation, 1)[0] = first;
    }
    operation->refusal = NULL;
}

// An output that was not translated comes from a node that no table has, so that only its users are refused.
static void refuse_output(const Operation *operation, int output) {
    Reader *reader = operation->reader;
    const char *reason = operation->reason ? operation->reason : reader_format(reader, "output %d", output);
    const char *description =
        reader_format(reader, "TensorFlow's %s%s%s", operation->node->op, *reason ? " " : "", reason);
    Name name = output_name(reader, operation->node->name, output);
    size_t input_count = output ? 0 : (size_t)operation->input_count;
    reader_add_node(reader, reader->graph,
                    &(anl_node){description, operation->node->name, 0, operation->inputs, input_count, &name, 1});
}

static void translate(Operation *operation) {
    Reader *reader = operation->reader;
    Emitter emitter = {reader, operation->node->name};
    try_translation(&emitter, operation);
    int count = (int)larger(operation->output_count, 1);
    for (const Edge *use = operation->uses; use; use = use->next_use) count = (int)larger(count, use->output + 1);
    for (int i = 0; i < count; i++) {
        if (i < operation->output_count && operation->outputs[i])
            emitter_publish(&emitter, operation->outputs[i], output_name(reader, operation->node->name, i));
        else
            refuse_output(operation, i);
    }
}

// The file does not say what its outputs are, so they are the results that no other node takes.
static void declare_outputs(const Operation *operation) {
    if (operation->uses || operation->is_dead || !operation->input_count) return;
    bool is_inlined = strchr(operation->node->name, '#');
    if (is_inlined || IS_ANY_OF(operation, "Assert", "Save", "SaveV2", "Switch")) return;
    int count = strstr(operation->node->op, "BatchNorm") ? 1 : (int)larger(operation->output_count, 1);
    Reader *reader = operation->reader;
    for (int i = 0; i < count; i++)
        reader_check(reader, anl_graph_add_output(reader->graph, output_name(reader, operation->node->name, i)));
}

void read_tensorflow(Reader *reader) {
    const Tensorflow__Graph *file = protobuf_decode(reader, &tensorflow__graph__descriptor);
    NodeList nodes = tensorflow_inline_calls(reader, file);
    FrozenGraph graph = {
        .reader = reader,
        .operations = reader_allocate(reader, (size_t)nodes.count, sizeof(Operation)),
        .count = (size_t)nodes.count,
        .version = file->versions ? file->versions->producer : 0,
    };
    if (!graph.count) DAMAGED(reader, "the graph has no nodes");
    connect_all(&graph, nodes.items);
    settle_all(&graph);
    for (Operation *operation = graph.operations; operation < graph.operations + graph.count; operation++) {
        reader_enter(reader, "node", operation->node->name);
        if (IS_ANY_OF(operation, "Placeholder", "PlaceholderV2")) {
            if (operation->uses) declare_placeholder(&graph, operation);
        } else if (!operation_is(operation, "Const")) {
            translate(operation);
            declare_outputs(operation);
        }
    }
}
