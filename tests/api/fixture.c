// What the tests of the public API share.
#include "api/fixture.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

const char *device_selector;
anl_context *context;

void assert_status(anl_status actual, anl_status expected, const char *words, const char *file, int line) {
    const char *message = actual == ANL_OK ? "" : anl_error_message();
    if (actual == expected && strstr(message, words) && (actual == ANL_OK || (*message && !strchr(message, '\n'))))
        return;
    fail_msg("%s:%d: status %d, \"%s\"; wanted status %d, \"%s\"", file, line, actual, message, expected, words);
}

static int open_context(void **state) {
    (void)state;
    OK(anl_context_create(&(anl_context_options){device_selector, .cache_directory = ""}, &context));
    return 0;
}

static int close_context(void **state) {
    (void)state;
    anl_context_destroy(context);
    context = NULL;
    return 0;
}

int run_on_devices(const struct CMUnitTest *tests, size_t count, int argc, char **argv) {
    static const char *const usual[] = {"cpu", "llvmpipe"};
    int failures = 0;
    for (int i = 0; i < (argc > 1 ? argc - 1 : (int)COUNT_OF(usual)); i++) {
        device_selector = argc > 1 ? argv[1 + i] : usual[i];
        failures += _cmocka_run_group_tests(device_selector, tests, count, open_context, close_context);
    }
    return failures != 0;
}

typedef struct Names {
    char text[128];
    const char *items[8];
    size_t count;
} Names;

static void names_split(Names *names, const char *list) {
    char *rest;
    (void)snprintf(names->text, sizeof names->text, "%s", list);
    names->count = 0;
    for (char *name = strtok_r(names->text, " ", &rest); name; name = strtok_r(NULL, " ", &rest))
        names->items[names->count++] = strcmp(name, "_") == 0 ? "" : name;
}

anl_status try_add_node(anl_graph *graph, const char *operator_name, const char *inputs, const char *outputs,
                        const anl_attribute *attributes) {
    Names from, to;
    names_split(&from, inputs);
    names_split(&to, outputs);
    anl_node node = {operator_name, outputs, 0, from.items, from.count, to.items, to.count, attributes};
    while (attributes && attributes[node.attribute_count].name) node.attribute_count++;
    return anl_graph_add_node(graph, &node);
}

void add_node(anl_graph *graph, const char *operator_name, const char *inputs, const char *outputs,
              const anl_attribute *attributes) {
    OK(try_add_node(graph, operator_name, inputs, outputs, attributes));
}

void add_input(anl_graph *graph, const char *name, anl_dtype dtype, anl_shape shape) {
    OK(anl_graph_add_input(graph, &(anl_tensor_info){name, dtype, shape}));
}

anl_graph *graph_with_input(const char *name, anl_dtype dtype, anl_shape shape) {
    anl_graph *graph;
    OK(anl_graph_create(&graph));
    add_input(graph, name, dtype, shape);
    return graph;
}

void add_floats(anl_graph *graph, const char *name, anl_shape shape, const float *values) {
    OK(anl_graph_add_constant(graph, &(anl_tensor_info){name, ANL_FLOAT32, shape}, values));
}

void add_outputs(anl_graph *graph, const char *names) {
    Names outputs;
    names_split(&outputs, names);
    for (size_t i = 0; i < outputs.count; i++) OK(anl_graph_add_output(graph, outputs.items[i]));
}

anl_session *session_from(anl_graph *graph, anl_precision precision) {
    anl_model *model;
    anl_session *session;
    OK(anl_model_create(context, graph, &(anl_model_options){precision}, &model));
    anl_graph_destroy(graph);
    OK(anl_session_create(model, &session));
    anl_model_destroy(model);
    return session;
}

anl_session_info describe(anl_session *session) {
    anl_session_info info;
    OK(anl_session_describe(session, &info));
    return info;
}

void write_tensor(anl_tensor *tensor, const void *elements) {
    void *data;
    OK(anl_tensor_map(tensor, ANL_WRITE, &data));
    memcpy(data, elements, anl_tensor_bytes(tensor));
    OK(anl_tensor_unmap(tensor));
}

void feed(anl_session *session, size_t index, anl_dtype dtype, anl_shape shape, const void *elements) {
    anl_tensor *tensor;
    OK(anl_tensor_create(context, dtype, &shape, &tensor));
    write_tensor(tensor, elements);
    OK(anl_session_bind_input(session, index, tensor));
    anl_tensor_destroy(tensor);
}

static int64_t first_difference(const float *actual, const float *expected, int64_t count, float tolerance) {
    int64_t i = 0;
    while (i < count && fabsf(actual[i] - expected[i]) <= tolerance) i++;
    return i;
}

void assert_floats(anl_tensor *tensor, anl_shape shape, const float *expected, float tolerance) {
    assert_non_null(tensor);
    assert_int_equal(anl_tensor_dtype(tensor), ANL_FLOAT32);
    ShapeText actual_shape = shape_text(anl_tensor_shape(tensor)), expected_shape = shape_text(&shape);
    assert_string_equal(actual_shape.text, expected_shape.text);
    const float *actual;
    OK(anl_tensor_map(tensor, ANL_READ, (void **)&actual));
    int64_t i = first_difference(actual, expected, shape_count(&shape), tolerance);
    if (i < shape_count(&shape)) fail_msg("element %d is %g, not %g", (int)i, actual[i], expected[i]);
    OK(anl_tensor_unmap(tensor));
}

static float small_whole_number(int index) {
    return (float)((unsigned)index * 2654435761U >> 29) - 3;
}

static float sample_weight(int index) {
    return small_whole_number(index * index % 1009);
}

anl_status try_sample_graph(anl_graph **graph) {
    float weights[SAMPLE_OUTPUTS * SAMPLE_INPUTS * 9];
    for (int i = 0; i < (int)COUNT_OF(weights); i++) weights[i] = sample_weight(i);
    const anl_tensor_info input = {"x", ANL_FLOAT32, SHAPE(1, SAMPLE_INPUTS, ANL_UNKNOWN, ANL_UNKNOWN)};
    const anl_tensor_info filters = {"weights", ANL_FLOAT32, SHAPE(SAMPLE_OUTPUTS, SAMPLE_INPUTS, 3, 3)};
    const anl_attribute *pads =
        ATTRIBUTES({"pads", ANL_ATTRIBUTE_INTS, .count = 4, .integers = (int64_t[]){1, 1, 1, 1}});
    *graph = NULL;
    anl_status status = anl_graph_create(graph);
    if (status == ANL_OK) status = anl_graph_add_input(*graph, &input);
    if (status == ANL_OK) status = anl_graph_add_constant(*graph, &filters, weights);
    if (status == ANL_OK)
        status =
            anl_graph_add_constant(*graph, &(anl_tensor_info){"bias", ANL_FLOAT32, SHAPE(SAMPLE_OUTPUTS)}, weights);
    if (status == ANL_OK) status = try_add_node(*graph, "Conv", "x weights bias", "sums", pads);
    if (status == ANL_OK) status = try_add_node(*graph, "Relu", "sums", "y", NULL);
    return status == ANL_OK ? anl_graph_add_output(*graph, "y") : status;
}

anl_model *sample_model(anl_context *owner, anl_precision precision) {
    anl_graph *graph;
    anl_model *model;
    OK(try_sample_graph(&graph));
    OK(anl_model_create(owner, graph, &(anl_model_options){precision}, &model));
    anl_graph_destroy(graph);
    return model;
}

anl_session *sample_session(anl_precision precision) {
    anl_graph *graph;
    OK(try_sample_graph(&graph));
    return session_from(graph, precision);
}

void frame_make(Frame *frame, int height, int width, int number) {
    int pixels = height * width;
    frame->input_shape = SHAPE(1, SAMPLE_INPUTS, height, width);
    frame->output_shape = SHAPE(1, SAMPLE_OUTPUTS, height, width);
    for (int i = 0; i < SAMPLE_INPUTS * pixels; i++) frame->input[i] = small_whole_number(i * (i + number) + number);
    for (int i = 0; i < SAMPLE_OUTPUTS * pixels; i++) {
        float sum = sample_weight(i / pixels);
        for (int tap = 0; tap < SAMPLE_INPUTS * 9; tap++) {
            int y = i % pixels / width + tap % 9 / 3 - 1, x = i % width + tap % 3 - 1;
            if (y < 0 || y >= height || x < 0 || x >= width) continue;
            sum += frame->input[tap / 9 * pixels + y * width + x] * sample_weight(i / pixels * SAMPLE_INPUTS * 9 + tap);
        }
        frame->expected[i] = fmaxf(sum, 0);
    }
}

// A wrong term changes a result by 1 at least.
static const float SAMPLE_TOLERANCE = 0.01F;

bool frame_matches(const Frame *frame, const float *output) {
    int64_t count = shape_count(&frame->output_shape);
    return first_difference(output, frame->expected, count, SAMPLE_TOLERANCE) == count;
}

void assert_frame(const Frame *frame, anl_tensor *output) {
    assert_floats(output, frame->output_shape, frame->expected, SAMPLE_TOLERANCE);
}

void run_frame(anl_session *session, int height, int width, int number) {
    Frame frame;
    frame_make(&frame, height, width, number);
    feed(session, 0, ANL_FLOAT32, frame.input_shape, frame.input);
    OK(anl_session_run(session));
    assert_frame(&frame, anl_session_output(session, 0));
}

#define THREE_FLOATS "\022\012\012\010\010\001\022\004\012\002\010\003"
const char RELU_ONNX[] = "\010\010"                               // IR version 8
                         "\072\060"                               // the graph, with
                         "\012\014\012\001x\022\001y\042\004Relu" // its node,
                         "\132\017\012\001x" THREE_FLOATS         // input
                         "\142\017\012\001y" THREE_FLOATS         // and output
                         "\102\002\020\021"                       // opset 17
                         "\162\016\012\006author\022\004test";    // metadata
const size_t RELU_ONNX_SIZE = sizeof RELU_ONNX - 1;
