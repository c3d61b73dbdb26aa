// anylane inspect: what a model holds. It works on one that cannot run, and then says why.
#include "layers.h"
#include "npy.h"
#include "report.h"

#include <stdlib.h>
#include <string.h>

// As exactly as it is known: from the graph for a constant, and from compiling for the rest.
static anl_tensor_info tensor_named(const Layers *layers, const char *name) {
    const anl_tensor_info *constant = layers_constant(layers, name, NULL);
    anl_tensor_info info;
    size_t index;
    if (constant) return *constant;
    if (layers_find(layers, name, &index) && anl_session_output_info(layers->engine.session, index, &info) == ANL_OK)
        return info;
    return (anl_tensor_info){name, .shape.rank = ANL_UNKNOWN};
}

// Two for each multiply-add of a convolution or a matrix product, which is how networks are usually counted.
static double count_operations(const Layers *layers, const anl_node *node) {
    if (node->input_count < 2 || node->output_count < 1) return 0;
    const char *name = node->operator_name;
    anl_shape input = tensor_named(layers, node->inputs[0]).shape,
              output = tensor_named(layers, node->outputs[0]).shape;
    anl_shape weights = tensor_named(layers, node->inputs[1]).shape;
    double inputs = (double)element_count(&input), outputs = (double)element_count(&output);
    if (inputs <= 0 || outputs <= 0 || element_count(&weights) <= 0 || input.rank < 1 || weights.rank < 1) return 0;

    double per_filter = (double)element_count(&weights) / (double)weights.dims[0];
    if (!strcmp(name, "Conv") || !strcmp(name, "ConvInteger")) return 2 * outputs * per_filter;
    if (!strcmp(name, "ConvTranspose")) return 2 * inputs * per_filter;
    if (!strcmp(name, "Gemm")) return 2 * inputs * (double)output.dims[1];
    return !strcmp(name, "MatMul") || !strcmp(name, "MatMulInteger") ? 2 * outputs * (double)input.dims[input.rank - 1]
                                                                     : 0;
}

static json_t *json_tensors(const Layers *layers, const char *const *names, size_t count) {
    json_t *list = json_array();
    for (size_t index = 0; index < count; index++) {
        anl_tensor_info info = tensor_named(layers, names[index]);
        if (*names[index]) json_array_append_new(list, json_tensor(&info));
    }
    return list;
}

static json_t *json_layer(const Layers *layers, const anl_node *node) {
    json_int_t parameters = 0;
    for (size_t index = 0; index < node->input_count; index++) {
        const anl_tensor_info *constant = layers_constant(layers, node->inputs[index], NULL);
        if (constant) parameters += element_count(&constant->shape);
    }
    return json_pack("{s:o, s:o, s:o, s:o, s:I, s:I}", "name", json_text(node_label(node)), "operator",
                     json_text(node->operator_name), "inputs", json_tensors(layers, node->inputs, node->input_count),
                     "outputs", json_tensors(layers, node->outputs, node->output_count), "parameters", parameters,
                     "operations", (json_int_t)count_operations(layers, node));
}

static json_t *json_report(const Layers *layers, const char *problem) {
    const anl_graph *graph = layers->graph;
    json_t *inputs = json_array(), *outputs = json_array(), *metadata = json_object(), *list = json_array();
    for (size_t index = 0; index < anl_graph_input_count(graph); index++)
        json_array_append_new(inputs, json_tensor(anl_graph_input(graph, index)));
    for (size_t index = 0; index < anl_graph_output_count(graph); index++)
        json_array_append_new(outputs, json_tensor(anl_graph_output(graph, index)));
    const char *key;
    for (size_t index = 0; (key = anl_graph_metadata_key(graph, index)); index++)
        json_object_set_new(metadata, key, json_text(anl_graph_metadata(graph, key)));

    json_int_t parameters = 0, operations = 0;
    for (size_t index = 0; index < anl_graph_constant_count(graph); index++)
        parameters += element_count(&anl_graph_constant(graph, index, NULL)->shape);
    for (size_t index = 0; index < anl_graph_node_count(graph); index++) {
        json_t *layer = json_layer(layers, anl_graph_node(graph, index));
        operations += json_integer_value(json_object_get(layer, "operations"));
        json_array_append_new(list, layer);
    }
    return json_pack("{s:o, s:o, s:o, s:o, s:I, s:I, s:o}", "inputs", inputs, "outputs", outputs, "metadata", metadata,
                     "layers", list, "parameters", parameters, "operations", operations, "problem", json_text(problem));
}

static void print_declared(const char *role, const anl_tensor_info *tensor) {
    print_line("%-8s %s: %s %s", role, tensor->name, dtype_label(tensor->dtype), shape_label(&tensor->shape).text);
}

static ShapeLabel result_label(const Layers *layers, const anl_node *node) {
    anl_tensor_info result = tensor_named(layers, node->output_count ? node->outputs[0] : "");
    return shape_label(&result.shape);
}

static void print_report(const Layers *layers, const json_t *report) {
    const anl_graph *graph = layers->graph;
    for (size_t index = 0; index < anl_graph_input_count(graph); index++)
        print_declared("Input", anl_graph_input(graph, index));
    for (size_t index = 0; index < anl_graph_output_count(graph); index++)
        print_declared("Output", anl_graph_output(graph, index));
    const char *key;
    for (size_t index = 0; (key = anl_graph_metadata_key(graph, index)); index++) {
        const char *value = anl_graph_metadata(graph, key);
        print_line("Metadata %s: %.90s%s", key, value, strlen(value) > 90 ? "..." : "");
    }

    print_line("%s", "");
    print_line("%-22s %-20s %11s %11s  %s", "OPERATOR", "RESULT", "PARAMETERS", "MFLOP", "NAME");
    for (size_t index = 0; index < anl_graph_node_count(graph); index++) {
        const json_t *layer = json_array_get(json_object_get(report, "layers"), index);
        print_line("%-22s %-20s %11.0f %11.2f  %s", text_at(layer, "operator"),
                   result_label(layers, anl_graph_node(graph, index)).text, number_at(layer, "parameters"),
                   number_at(layer, "operations") / 1e6, text_at(layer, "name"));
    }
    print_line("%zu layers, %.0f parameters, %.3f GFLOP", anl_graph_node_count(graph), number_at(report, "parameters"),
               number_at(report, "operations") / 1e9);
    if (*text_at(report, "problem")) print_line("It cannot run: %s", text_at(report, "problem"));
}

// Graphviz quotes as JSON does, for the characters that matter. The caller frees the result.
static char *quoted(const char *text) {
    json_t *string = json_text(text);
    char *result = json_dumps(string, JSON_ENCODE_ANY);
    json_decref(string);
    return result;
}

static void print_dot_tensor(const Layers *layers, const char *name, size_t layer, bool is_input) {
    if (!*name || layers_constant(layers, name, NULL)) return;
    char *label = quoted(name);
    anl_tensor_info info = tensor_named(layers, name);
    json_int_t number = json_integer_value(json_object_get(layers->tensors, name));
    print_line("  tensor%lld [label=%s, shape=plaintext];", number, label);
    if (is_input)
        print_line("  tensor%lld -> layer%zu [label=\"%s\"];", number, layer, shape_label(&info.shape).text);
    else
        print_line("  layer%zu -> tensor%lld [arrowhead=none];", layer, number);
    free(label);
}

static void print_dot(const Layers *layers) {
    print_line("digraph model {");
    for (size_t layer = 0; layer < anl_graph_node_count(layers->graph); layer++) {
        const anl_node *node = anl_graph_node(layers->graph, layer);
        char *label = quoted(node->operator_name);
        print_line("  layer%zu [label=%s, shape=box, style=\"rounded,filled\"];", layer, label);
        free(label);
        for (size_t index = 0; index < node->input_count; index++)
            print_dot_tensor(layers, node->inputs[index], layer, true);
        for (size_t index = 0; index < node->output_count; index++)
            print_dot_tensor(layers, node->outputs[index], layer, false);
    }
    print_line("}");
}

static bool show_weight(const Options *options, const Layers *layers) {
    const void *data;
    const anl_tensor_info *weight = layers_constant(layers, options->weight, &data);
    if (!weight) return FAIL("%s: there is no constant named \"%s\"", options->model, options->weight);
    if (!weight->dtype) return FAIL("%s: the type of \"%s\" is not supported", options->model, options->weight);
    Array array = {weight->dtype, weight->shape, (void *)data};
    if (options->output && path_has_extension(options->output, ".npy")) {
        npy_write(&array, results_stream());
    } else if (options->json) {
        json_t *report = json_tensor(weight), *elements = json_array();
        for (int64_t index = 0; index < element_count(&array.shape); index++)
            json_array_append_new(elements, json_float(array_element(&array, index)));
        json_object_set_new(report, "elements", elements);
        print_json(report);
    } else {
        print_declared("Constant", weight);
        array_print(&array, INT64_MAX);
    }
    return true;
}

// Compiles for the layers' shapes if the inputs' are known. What stops the model from running goes in `problem`.
static bool find_shapes(const Options *options, Layers *layers, char **problem) {
    anl_context *context;
    anl_model *model = NULL;
    if (!context_open(&(Options){.device = "cpu"}, &context)) return false;
    if (anl_model_create(context, layers->graph, NULL, &model) != ANL_OK)
        *problem = format_text("%s", anl_error_message());

    bool succeeded = true, known = !*problem;
    for (size_t index = 0; succeeded && known && index < anl_model_input_count(model); index++) {
        anl_tensor_info input;
        succeeded = input_describe(options, model, index, &input);
        known = element_count(&input.shape) >= 0;
        if (succeeded && !known) note("For the layers' shapes, add --shape %s=SHAPE.", input.name);
    }
    anl_model_destroy(model);
    anl_context_destroy(context);
    if (!succeeded || !known) return succeeded;
    if (!layers_start(options, layers)) return false;
    if (anl_session_prepare(layers->engine.session) == ANL_OK) return true;
    *problem = format_text("%s", anl_error_message());
    engine_close(&layers->engine);
    layers->engine = (Engine){0};
    return true;
}

static bool show_model(const Options *options, Layers *layers) {
    char *problem = NULL;
    if (!find_shapes(options, layers, &problem)) return false;
    json_t *report = json_report(layers, problem);
    if (options->dot)
        print_dot(layers);
    else if (options->json)
        print_json(json_incref(report));
    else
        print_report(layers, report);
    json_decref(report);
    free(problem);
    return true;
}

static bool inspect(const Options *options) {
    Layers layers = {0};
    bool succeeded = layers_read(options, &layers) &&
                     (options->weight ? show_weight(options, &layers) : show_model(options, &layers));
    layers_close(&layers);
    return succeeded;
}

const Command inspect_command = {
    .name = "inspect",
    .summary = "Show a model's inputs, outputs, metadata, layers and weights",
    .operands = OPERANDS_MODEL,
    .options = "shape weight dot",
    .run = inspect,
};
