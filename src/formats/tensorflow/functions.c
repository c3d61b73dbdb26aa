// Inlines the calls in a TensorFlow graph. A body's nodes are named "call/node#", which no node of a file is.
#include "formats/tensorflow/functions.h"

#include "base/arithmetic.h"

#include <stdlib.h>
#include <string.h>

typedef struct Inliner {
    Reader *reader;
    const Tensorflow__Library *library;
    NameTable functions;
    NodeList nodes;
} Inliner;

typedef struct Call {
    Reader *reader;
    const Tensorflow__Node *node;
    NameTable parameters;
} Call;

// Where an output's name, and not its index, tells which it is.
static int first_output(const char *name, size_t length) {
    static const struct {
        const char *name;
        int output;
    } later_outputs[] = {
        {"batch_mean", 1},      {"batch_variance", 2}, {"reserve_space_1", 3}, {"reserve_space_2", 4},
        {"reserve_space_3", 5}, {"indices", 1},        {"output_true", 1},     {"value_index", 1},
    };
    for (size_t i = 0; i < COUNT_OF(later_outputs); i++)
        if (strlen(later_outputs[i].name) == length && memcmp(later_outputs[i].name, name, length) == 0)
            return later_outputs[i].output;
    return 0;
}

// In a body a reference is "parameter", "node:output_name:index" or "^node".
static const char *outer_reference(const Call *call, const char *reference) {
    Reader *reader = call->reader;
    reader_charge(reader, strlen(reference));
    int parameter = names_find(&call->parameters, reference);
    if (parameter != NOT_FOUND) return reader_format(reader, "%s", call->node->input[parameter]);
    if (*reference == '^') return reader_format(reader, "^%s/%s#", call->node->name, reference + 1);
    const char *first = strchr(reference, ':'), *last = strrchr(reference, ':');
    long long index = first == last ? -1 : strtoll(last + 1, NULL, 10);
    if (index < 0 || index > MANY) DAMAGED(reader, "its function refers to \"%s\", which is no tensor", reference);
    return reader_format(reader, "%s/%.*s#:%lld", call->node->name, (int)(first - reference), reference,
                         index + first_output(first + 1, (size_t)(last - first) - 1));
}

static const Tensorflow__Function *callee(const Inliner *inliner, const Tensorflow__Node *node) {
    if (!inliner->library) return NULL;
    if (strcmp(node->op, "PartitionedCall") != 0 && strcmp(node->op, "StatefulPartitionedCall") != 0) return NULL;
    reader_charge(inliner->reader, node->n_attr);
    for (size_t i = 0; i < node->n_attr; i++) {
        const Tensorflow__Attribute *value = node->attr[i]->value;
        if (strcmp(node->attr[i]->key, "f") != 0 || !value || !value->func) continue;
        reader_charge(inliner->reader, strlen(value->func->name));
        int number = names_find(&inliner->functions, value->func->name);
        return number == NOT_FOUND ? NULL : inliner->library->function[number];
    }
    return NULL;
}

static char **list_results(const Call *call, const Tensorflow__Function *function) {
    Reader *reader = call->reader;
    NameTable returned = {0};
    for (size_t i = 0; i < function->n_ret; i++) reader_set_name(reader, &returned, function->ret[i]->key, (int)i);
    char **results = (char **)reader_allocate(reader, function->signature->n_output_arg, sizeof(char *));
    for (size_t i = 0; i < function->signature->n_output_arg; i++) {
        const char *name = function->signature->output_arg[i]->name;
        int number = names_find(&returned, name);
        if (number == NOT_FOUND) DAMAGED(reader, "its function does not return \"%s\"", name);
        results[i] = (char *)outer_reference(call, function->ret[number]->value);
    }
    return results;
}

static void append(Inliner *inliner, Tensorflow__Node *node) {
    Storage *scratch = inliner->reader->scratch;
    if (!APPEND(scratch, inliner->nodes.items, inliner->nodes.count, node))
        reader_check(inliner->reader, storage_failure(scratch));
}

static void add_node(Inliner *inliner, Tensorflow__Node *node) {
    Reader *reader = inliner->reader;
    const Tensorflow__Function *function = callee(inliner, node);
    if (function && function->signature->n_output_arg) {
        reader_enter(reader, "node", node->name);
        reader_begin_call(reader);
        if (node->n_input < function->signature->n_input_arg) DAMAGED(reader, "it has fewer inputs than its function");
        Call call = {reader, node};
        for (size_t i = 0; i < function->signature->n_input_arg; i++)
            reader_set_name(reader, &call.parameters, function->signature->input_arg[i]->name, (int)i);
        for (size_t i = 0; i < function->n_node_def; i++) {
            const Tensorflow__Node *source = function->node_def[i];
            Tensorflow__Node *copy = memcpy(reader_allocate(reader, 1, sizeof *copy), source, sizeof *copy);
            copy->name = (char *)reader_format(reader, "%s/%s#", node->name, source->name);
            copy->input = (char **)reader_allocate(reader, source->n_input, sizeof(char *));
            for (size_t input = 0; input < source->n_input; input++)
                copy->input[input] = (char *)outer_reference(&call, source->input[input]);
            add_node(inliner, copy);
        }
        node->input = list_results(&call, function);
        node->n_input = function->signature->n_output_arg;
        node->op = "IdentityN";
        reader->nesting--;
    }
    append(inliner, node);
}

NodeList tensorflow_inline_calls(Reader *reader, const Tensorflow__Graph *graph) {
    Inliner inliner = {reader, graph->library};
    for (size_t i = 0; graph->library && i < graph->library->n_function; i++) {
        const Tensorflow__Signature *signature = graph->library->function[i]->signature;
        if (signature) reader_set_name(reader, &inliner.functions, signature->name, (int)i);
    }
    for (size_t i = 0; i < graph->n_node; i++) add_node(&inliner, graph->node[i]);
    reader_enter(reader, NULL, NULL);
    return inliner.nodes;
}
