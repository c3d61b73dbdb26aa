// What the tests of the RadeonML interface share.
#include "fixture.h"

#include <anylane/anylane.h>
#include <math.h>
#include <string.h>

enum { MOST_INPUTS = 4, TYPE_LIMIT = 4096 };

rml_context_params device;
bool device_has_fp16;
rml_context context;
rml_graph graph;
float counting[CAPACITY], noise[CAPACITY];

static rml_tensor inputs[MOST_INPUTS];
static size_t input_count;
static bool added[TYPE_LIMIT];

void expect_status(rml_status actual, rml_status expected, const char *words, int line) {
    const char *message = actual == RML_OK ? "" : rmlGetLastError();
    if (actual != expected || !strstr(message, words))
        fail_msg("line %d: status %d, \"%s\"; wanted status %d, \"%s\"", line, actual, message, expected, words);
}

static int open_context(void **state) {
    (void)state;
    OK(rmlCreateDefaultContext(&device, &context));
    return 0;
}

static int close_context(void **state) {
    (void)state;
    rmlReleaseContext(context);
    return 0;
}

int run_on(const struct CMUnitTest *tests, size_t count, const char *const *selectors, size_t selector_count) {
    for (int i = 0; i < CAPACITY; i++) {
        counting[i] = (float)i;
        noise[i] = sinf((float)(i * i % 1009 + 1));
    }
    anl_device_info devices[ANL_MAX_DEVICES];
    size_t device_count;
    int failures = anl_list_devices(devices, &device_count) != ANL_OK;
    for (const char *const *selector = selectors; selector < selectors + selector_count; selector++) {
        size_t i = 0;
        while (i < device_count && strcmp(devices[i].id, *selector) != 0 && !strstr(devices[i].name, *selector)) i++;
        device.device_idx = (uint32_t)i + 1;
        device_has_fp16 = i + 1 < device_count && strcmp(devices[i].arithmetic, "fp32") != 0;
        failures += _cmocka_run_group_tests(*selector, tests, count, open_context, close_context);
    }
    return failures != 0;
}

size_t element_count(rml_tensor_info info) {
    size_t count = 1;
    for (size_t axis = 0; axis < RML_TENSOR_MAX_RANK && info.shape[axis]; axis++) count *= info.shape[axis];
    return count;
}

rml_tensor tensor_with(rml_tensor_info info, const void *elements) {
    rml_tensor tensor;
    void *data;
    size_t size;
    OK(rmlCreateTensor(context, &info, RML_ACCESS_MODE_WRITE_ONLY, &tensor));
    OK(rmlMapTensor(tensor, &data, &size));
    memcpy(data, elements, size);
    OK(rmlUnmapTensor(tensor, data));
    return tensor;
}

void expect_output(rml_model model, const char *name, rml_tensor_info info, const float *expected, int line) {
    rml_tensor_info actual;
    rml_tensor output;
    void *data;
    expect_status(rmlGetModelOutputInfo(model, name, &actual), RML_OK, "", line);
    if (memcmp(&actual, &info, sizeof info) != 0)
        fail_msg("line %d: the output has type %d, layout %d and shape %u %u %u %u", line, actual.dtype, actual.layout,
                 actual.shape[0], actual.shape[1], actual.shape[2], actual.shape[3]);
    OK(rmlCreateTensor(context, &info, RML_ACCESS_MODE_READ_ONLY, &output));
    OK(rmlSetModelOutput(model, name, output));
    expect_status(rmlInfer(model), RML_OK, "", line);
    // As AMD's samples do: the wrong pointer is unmapped, and the elements are read afterwards.
    OK(rmlMapTensor(output, &data, NULL));
    OK(rmlUnmapTensor(output, (void *)&data));
    for (size_t i = 0; i < element_count(info); i++) {
        float value = info.dtype == RML_DTYPE_INT32   ? (float)((int32_t *)data)[i]
                      : info.dtype == RML_DTYPE_UINT8 ? (float)((uint8_t *)data)[i]
                                                      : ((float *)data)[i];
        if (!(fabsf(value - expected[i]) <= 1e-4F * (1 + fabsf(expected[i]))))
            fail_msg("line %d: element %zu is %g, not %g", line, i, value, expected[i]);
    }
    rmlReleaseTensor(output);
}

rml_op add(const rml_op_desc *description) {
    rml_op operation;
    if (!graph) OK(rmlCreateGraph(&graph));
    OK(rmlCreateOperation(graph, description, &operation));
    added[description->op_type] = true;
    return operation;
}

bool was_added(rml_op_type type) {
    return added[type];
}

rml_op input(rml_tensor_info info, const float *elements) {
    assert_true(input_count < MOST_INPUTS);
    inputs[input_count++] = tensor_with(info, elements);
    return OP(PLACEHOLDER, .placeholder = {info});
}

rml_op constant(rml_tensor_info info, const void *elements) {
    return OP(CONST, .constant = {info, elements});
}

rml_graph take_graph(void) {
    rml_graph taken = graph;
    graph = NULL;
    while (input_count) rmlReleaseTensor(inputs[--input_count]);
    return taken;
}

void expect_result(rml_tensor_info info, const float *expected, int line) {
    rml_model model;
    rml_strings names;
    OK(rmlCreateModelFromGraph(context, graph, &model));
    OK(rmlGetGraphInputNames(graph, &names));
    for (size_t i = 0; i < input_count; i++) OK(rmlSetModelInput(model, names.items[i], inputs[i]));
    rmlReleaseGraph(take_graph());
    expect_output(model, NULL, info, expected, line);
    rmlReleaseModel(model);
}
