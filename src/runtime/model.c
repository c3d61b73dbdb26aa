// A model: a network, the device that it runs on, and the weights that its sessions share.
#include "runtime/model.h"

#include "base/error.h"
#include "base/interrupt.h"
#include "graph/graph.h"
#include "runtime/context.h"

#include <stdio.h>
#include <string.h>

static bool network_mentions_fp64(const Network *network);

static bool node_mentions_fp64(const Network *network, const Node *node) {
    const anl_attribute *type = node_attribute(node, "to");
    bool found = type && type->type == ANL_ATTRIBUTE_INT && type->integer == ANL_FLOAT64;
    for (int i = 0; i < node->input_count; i++)
        found |= node->inputs[i] != NO_VALUE && network->values[node->inputs[i]].info.dtype == ANL_FLOAT64;
    for (int i = 0; i < node->attribute_count; i++) found |= node->bodies[i] && network_mentions_fp64(node->bodies[i]);
    return found;
}

static bool has_fp64_ends(const Network *network) {
    for (int i = 0; i < network->input_count + network->output_count; i++) {
        int value = i < network->input_count ? network->inputs[i] : network->outputs[i - network->input_count];
        if (network->values[value].info.dtype == ANL_FLOAT64) return true;
    }
    return false;
}

static bool network_mentions_fp64(const Network *network) {
    for (int i = 0; i < network->node_count; i++)
        if (node_mentions_fp64(network, &network->nodes[i])) return true;
    return has_fp64_ends(network);
}

// Exporters often do arithmetic on shapes in FP64. That is folded, so only what the inputs' elements reach counts.
static anl_status needs_fp64(const Network *network, bool *needed) {
    bool *reached = ALLOCATE(bool, (size_t)network->value_count);
    if (!reached) return FAIL_OUT_OF_MEMORY();
    for (int i = 0; i < network->input_count; i++) reached[network->inputs[i]] = true;
    *needed = has_fp64_ends(network);
    for (const Node *node = network->nodes; node < network->nodes + network->node_count && !*needed; node++) {
        bool runs = node->capture_count > 0;
        for (int i = 0; i < node->input_count; i++) runs |= node->inputs[i] != NO_VALUE && reached[node->inputs[i]];
        if (!runs || node->operator->id == OPERATOR_Shape || node->operator->id == OPERATOR_Size) continue;
        *needed = node_mentions_fp64(network, node);
        for (int i = 0; i < node->output_count; i++)
            if (node->outputs[i] != NO_VALUE) reached[node->outputs[i]] = true;
    }
    memory_free(reached);
    return ANL_OK;
}

static anl_status choose_context(anl_model *model, anl_context *offered, bool may_move) {
    bool moves = false;
    if (may_move && !offered->device->abilities.fp64) TRY(needs_fp64(model->network, &moves));
    if (!moves) {
        model->context = context_retain(offered);
        return ANL_OK;
    }
    const char *cache_directory = offered->cache_directory ? offered->cache_directory : "";
    TRY(anl_context_create(&(anl_context_options){"cpu", offered->threads, cache_directory}, &model->context));
    (void)snprintf(model->context->reason, REASON_CAPACITY, "the model has float64 tensors, which only the CPU runs");
    return ANL_OK;
}

// New shapes may need the weights in new forms, and the model's file may change, so a private copy must stay. Weights
// that never were on a disk are not put on one.
static void set_originals_aside(anl_model *model, const anl_graph *graph) {
    if (!graph->source || !model->context->cache_directory) return;
    model->weights.originals = graph->storage->blocks;
    pages_spill(model->weights.originals, model->context->cache_directory);
}

static anl_status model_initialize(anl_model *model, anl_context *context, const anl_graph *graph,
                                   const anl_model_options *options) {
    lock_initialize(&model->weights.lock);
    switch (options->precision) {
    case ANL_PRECISION_DECLARED: model->half_policy = HALF_WHERE_DECLARED; break;
    case ANL_PRECISION_FP16: model->half_policy = HALF_EVERYWHERE; break;
    case ANL_PRECISION_FP32: model->half_policy = HALF_NOWHERE; break;
    default: return FAIL(ANL_ERROR_ARGUMENT, "%d is not a precision", (int)options->precision);
    }
    REQUIRE_ARGUMENTS(options->outputs || options->output_count == 0);
    TRY(network_link(graph, options->outputs, options->output_count, &model->network));
    TRY(choose_context(model, context, context->automatic || options->cpu_for_fp64));
    set_originals_aside(model, graph);
    return interrupt_poll();
}

anl_status anl_model_create(anl_context *context, const anl_graph *graph, const anl_model_options *options,
                            anl_model **model) {
    REQUIRE_ARGUMENTS(context && graph && model);
    *model = ALLOCATE(anl_model, 1);
    if (!*model) return FAIL_OUT_OF_MEMORY();
    anl_status status = model_initialize(*model, context, graph, options ? options : &(anl_model_options){0});
    if (status != ANL_OK) {
        anl_model_destroy(*model);
        *model = NULL;
    }
    return status;
}

static anl_status create_and_drop_graph(anl_context *context, anl_graph *graph, const anl_model_options *options,
                                        anl_model **model) {
    anl_status status = anl_model_create(context, graph, options, model);
    anl_graph_destroy(graph);
    return status;
}

anl_status anl_model_load(anl_context *context, const char *path, const anl_model_options *options, anl_model **model) {
    REQUIRE_ARGUMENTS(context && path && model);
    anl_graph *graph;
    *model = NULL;
    TRY(anl_graph_read_file(path, &graph));
    return create_and_drop_graph(context, graph, options, model);
}

anl_status anl_model_load_buffer(anl_context *context, const void *data, size_t size, const anl_model_options *options,
                                 anl_model **model) {
    REQUIRE_ARGUMENTS(context && model);
    anl_graph *graph;
    *model = NULL;
    TRY(anl_graph_read_buffer(data, size, &graph));
    return create_and_drop_graph(context, graph, options, model);
}

void anl_model_destroy(anl_model *model) {
    if (!model || !references_drop(&model->references)) return;
    if (model->network) network_destroy(model->network);
    anl_context_destroy(model->context);
    lock_destroy(&model->weights.lock);
    memory_free(model);
}

anl_status model_blame(const anl_model *model, anl_status status) {
    return status != ANL_OK && model->network->source ? FAIL_WITHIN(status, "%s", model->network->source) : status;
}

anl_context *anl_model_context(const anl_model *model) {
    return model ? model->context : NULL;
}

size_t anl_model_input_count(const anl_model *model) {
    return model ? (size_t)(model->network->input_count - model->network->state_count) : 0;
}

size_t anl_model_output_count(const anl_model *model) {
    return model ? (size_t)(model->network->output_count - model->network->state_count) : 0;
}

const anl_tensor_info *anl_model_input(const anl_model *model, size_t index) {
    return index < anl_model_input_count(model) ? &model->network->values[model->network->inputs[index]].info : NULL;
}

const anl_tensor_info *anl_model_output(const anl_model *model, size_t index) {
    return index < anl_model_output_count(model) ? &model->network->values[model->network->outputs[index]].info : NULL;
}

typedef const anl_tensor_info *InfoAt(const anl_model *model, size_t index);

static anl_status find_by_name(const anl_model *model, InfoAt *info_at, const char *side, const char *name,
                               size_t *index) {
    REQUIRE_ARGUMENTS(model && index);
    for (*index = 0; info_at(model, *index); ++*index)
        if (name ? strcmp(info_at(model, *index)->name, name) == 0 : *index == 0 && !info_at(model, 1)) return ANL_OK;
    if (name)
        error_set("there is no %s \"%s\"; the model has", side, name);
    else
        error_set("name the %s; the model has", side);
    for (size_t i = 0; i < *index; i++)
        error_set("%s%s \"%s\"", anl_error_message(), i ? "," : "", info_at(model, i)->name);
    if (*index == 0) error_set("%s none", anl_error_message());
    return model_blame(model, ANL_ERROR_ARGUMENT);
}

anl_status anl_model_find_input(const anl_model *model, const char *name, size_t *index) {
    return find_by_name(model, anl_model_input, "input", name, index);
}

anl_status anl_model_find_output(const anl_model *model, const char *name, size_t *index) {
    return find_by_name(model, anl_model_output, "output", name, index);
}

const char *anl_model_metadata(const anl_model *model, const char *key) {
    for (int i = 0; model && key && i < model->network->metadata_count; i++)
        if (strcmp(model->network->metadata[i].key, key) == 0) return model->network->metadata[i].value;
    return NULL;
}
