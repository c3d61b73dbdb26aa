// anylane verify: a device against the CPU. Each layer is also run alone on the CPU's inputs to it, so that the first
// to differ is the one at fault, and a rounding that flips early in a quantised model is not blamed on all that follow.
#include "layers.h"
#include "report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct Verifier {
    const Options *options;
    Layers reference;
    Engine device;
    double tolerance;
} Verifier;

// Relative L2. NaN and infinity count as equal to themselves, and as infinitely far from anything else.
static double relative_error(const Array *found, const Array *expected) {
    int64_t count = element_count(&expected->shape);
    if (element_count(&found->shape) != count) return INFINITY;
    double difference = 0, size = 0;
    for (int64_t index = 0; index < count; index++) {
        double a = array_element(found, index), b = array_element(expected, index);
        if (isfinite(b)) size += b * b;
        if (a != b && !(isnan(a) && isnan(b))) difference += isfinite(a - b) ? (a - b) * (a - b) : INFINITY;
    }
    return difference == 0 ? 0 : sqrt(difference / size);
}

static bool reference_value(const Verifier *verifier, const char *name, Array *array) {
    size_t index;
    layers_find(&verifier->reference, name, &index);
    return array_download(anl_session_output(verifier->reference.engine.session, index), array);
}

static bool compare_output(const Verifier *verifier, const Engine *engine, size_t index, double *error) {
    const char *name = anl_model_output(engine->model, index)->name;
    *error = 0;
    if (layers_constant(&verifier->reference, name, NULL)) return true;
    Array found = {0}, expected = {0};
    bool compared = array_download(anl_session_output(engine->session, index), &found) &&
                    reference_value(verifier, name, &expected);
    if (compared) *error = relative_error(&found, &expected);
    free(found.data);
    free(expected.data);
    return compared;
}

static bool is_repeated_input(const anl_node *node, size_t index) {
    for (size_t earlier = 0; earlier < index; earlier++)
        if (strcmp(node->inputs[earlier], node->inputs[index]) == 0) return true;
    return false;
}

static bool add_operand(const Verifier *verifier, anl_graph *graph, const char *name) {
    const void *data;
    const anl_tensor_info *constant = layers_constant(&verifier->reference, name, &data);
    if (constant) return check(anl_graph_add_constant(graph, constant, data));
    size_t index;
    layers_find(&verifier->reference, name, &index);
    const anl_tensor *tensor = anl_session_output(verifier->reference.engine.session, index);
    return check(
        anl_graph_add_input(graph, &(anl_tensor_info){name, anl_tensor_dtype(tensor), *anl_tensor_shape(tensor)}));
}

static bool build_layer(const Verifier *verifier, const anl_node *node, Engine *engine) {
    anl_graph *graph = NULL;
    bool built = check(anl_graph_create(&graph)) && check(anl_graph_add_node(graph, node));
    for (size_t index = 0; built && index < node->input_count; index++)
        built = !*node->inputs[index] || is_repeated_input(node, index) ||
                add_operand(verifier, graph, node->inputs[index]);
    for (size_t index = 0; built && index < node->output_count; index++)
        built = !*node->outputs[index] || check(anl_graph_add_output(graph, node->outputs[index]));
    anl_model_options options = {(anl_precision)verifier->options->precision};
    built = built &&
            check(anl_model_create(anl_model_context(verifier->device.model), graph, &options, &engine->model)) &&
            check(anl_session_create(engine->model, &engine->session));
    anl_graph_destroy(graph);
    return built;
}

static bool measure_layer(const Verifier *verifier, const anl_node *node, double *worst) {
    Engine engine = {0};
    bool succeeded = build_layer(verifier, node, &engine);
    for (size_t index = 0; succeeded && index < anl_model_input_count(engine.model); index++) {
        Array array;
        succeeded = reference_value(verifier, anl_model_input(engine.model, index)->name, &array) &&
                    engine_bind(&engine, index, &array);
        free(array.data);
    }
    succeeded = succeeded && check(anl_session_run(engine.session));
    *worst = 0;
    for (size_t index = 0; succeeded && index < anl_model_output_count(engine.model); index++) {
        double error;
        succeeded = compare_output(verifier, &engine, index, &error);
        *worst = fmax(*worst, error);
    }
    engine_close(&engine);
    return succeeded;
}

// A body may use tensors that its node does not list, so such a node is judged only through the model's outputs.
static bool has_body(const anl_node *node) {
    for (size_t index = 0; index < node->attribute_count; index++)
        if (node->attributes[index].type == ANL_ATTRIBUTE_GRAPH) return true;
    return false;
}

// Stops at the first layer that differs.
static bool compare_layers(const Verifier *verifier, json_t *report) {
    const anl_graph *graph = verifier->reference.graph;
    double worst = 0, start = clock_milliseconds();
    int checked = 0;
    for (size_t index = 0; index < anl_graph_node_count(graph) && worst <= verifier->tolerance; index++) {
        const anl_node *node = anl_graph_node(graph, index);
        double error;
        if (has_body(node)) continue;
        if (!measure_layer(verifier, node, &error)) return false;
        progress_show(index + 1, anl_graph_node_count(graph), start);
        checked++;
        worst = fmax(worst, error);
        if (error > verifier->tolerance)
            json_object_set_new(report, "first_difference",
                                json_pack("{s:o, s:o, s:o}", "name", json_text(node_label(node)), "operator",
                                          json_text(node->operator_name), "error", json_float(error)));
    }
    json_object_update_new(report,
                           json_pack("{s:i, s:o}", "layers_checked", checked, "worst_layer_error", json_float(worst)));
    return true;
}

static bool compare_outputs(const Verifier *verifier, json_t *outputs, bool *agree) {
    *agree = true;
    for (size_t index = 0; index < anl_model_output_count(verifier->device.model); index++) {
        double error;
        if (!compare_output(verifier, &verifier->device, index, &error)) return false;
        const char *name = anl_model_output(verifier->device.model, index)->name;
        if (!verifier->options->json) print_line("Output %s: relative error %.2g", name, error);
        json_array_append_new(outputs, json_pack("{s:o, s:o}", "name", json_text(name), "error", json_float(error)));
        *agree &= error <= verifier->tolerance;
    }
    return true;
}

static bool is_quantised(const anl_graph *graph) {
    for (size_t index = 0; index < anl_graph_node_count(graph); index++)
        if (strstr(anl_graph_node(graph, index)->operator_name, "QuantizeLinear")) return true;
    return false;
}

static bool deliver_verdict(const Verifier *verifier, json_t *report, bool outputs_agree) {
    const json_t *first = json_object_get(report, "first_difference");
    bool agrees = !first && (outputs_agree || is_quantised(verifier->reference.graph));
    json_object_update_new(report, json_pack("{s:f, s:b}", "tolerance", verifier->tolerance, "agrees", agrees));
    if (verifier->options->json)
        print_json(json_incref(report));
    else if (!first)
        print_line("Each of %.0f layers agrees with the CPU within %g; the worst error is %.2g",
                   number_at(report, "layers_checked"), verifier->tolerance, number_at(report, "worst_layer_error"));
    if (first)
        return FAIL("the first layer that differs by more than %g is \"%s\" (%s)", verifier->tolerance,
                    text_at(first, "name"), text_at(first, "operator"));
    return agrees || FAIL("the outputs differ by more than %g, though no layer does alone", verifier->tolerance);
}

static bool compare(Verifier *verifier, json_t *report) {
    const Options *options = verifier->options;
    if (!engine_open(options, MISSING_INPUTS_ARE_RANDOM, &verifier->device)) return false;
    note_device(anl_model_context(verifier->device.model));
    if (!check(anl_session_run(verifier->device.session)) || !engine_describe(&verifier->device, report) ||
        !layers_read(options, &verifier->reference) || !layers_start(options, &verifier->reference) ||
        !check(anl_session_run(verifier->reference.engine.session)))
        return false;

    bool half = json_is_true(json_object_get(report, "half_precision")) || options->precision == ANL_PRECISION_FP16;
    verifier->tolerance = options->tolerance > 0 ? options->tolerance : half ? 1e-2 : 1e-4;
    bool outputs_agree;
    return compare_outputs(verifier, json_object_get(report, "outputs"), &outputs_agree) &&
           compare_layers(verifier, report) && deliver_verdict(verifier, report, outputs_agree);
}

static bool verify(const Options *options) {
    Verifier verifier = {options};
    json_t *report = json_pack("{s:[]}", "outputs");
    bool agrees = compare(&verifier, report);
    json_decref(report);
    layers_close(&verifier.reference);
    engine_close(&verifier.device);
    return agrees;
}

const Command verify_command = {
    .name = "verify",
    .summary = "Check a device against the CPU, and name the first layer that differs",
    .operands = OPERANDS_MODEL,
    .options = "input shape tolerance",
    .run = verify,
};
