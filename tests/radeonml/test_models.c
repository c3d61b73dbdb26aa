// RadeonML's main interface, in the orders that programs call it. Arguments choose the devices.
#include "fixture.h"

#include <rml/RadeonML_d3d12.h>
#include <rml/RadeonML_dml.h>
#include <rml/RadeonML_miopen.h>
#include <stdio.h>
#include <string.h>

#ifdef _WIN32
#define PATH(text) L##text
#else
#define PATH(text) text
#endif

// "y" is the ReLU of "negated", which is minus "x", a picture of any size with 2 channels.
// As in AMD's models, only the inferred shape is there.
static const char TENSORFLOW_TEXT[] =
    "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } attr { key: '_output_shapes'"
    "  value { list { shape { dim { size: -1 } dim { size: -1 } dim { size: -1 } dim { size: 2 } } } } } }"
    "node { name: 'negated' op: 'Neg' input: 'x' }"
    "node { name: 'y' op: 'Relu' input: 'negated' }";
static const float PIXELS[] = {-1, 2, -3, 4};
#define PICTURE INFO(NHWC, 1, 1, 2, 2)

static rml_graph load_text(const char *text) {
    rml_graph loaded;
    OK(rmlLoadGraphFromBuffer(strlen(text), text, RML_GRAPH_FORMAT_TF_TXT, &loaded));
    return loaded;
}

// Releases the graph.
static rml_model model_from(rml_graph source) {
    rml_model model;
    OK(rmlCreateModelFromGraph(context, source, &model));
    rmlReleaseGraph(source);
    return model;
}

static void feed(rml_model model, const char *name, rml_tensor_info info, const float *elements) {
    rml_tensor tensor = tensor_with(info, elements);
    OK(rmlSetModelInput(model, name, tensor));
    rmlReleaseTensor(tensor);
}

static void expect_input(rml_model model, const char *name, rml_tensor_info expected) {
    rml_tensor_info actual;
    OK(rmlGetModelInputInfo(model, name, &actual));
    assert_memory_equal(&actual, &expected, sizeof actual);
}

static void a_loaded_model_is_prepared_and_then_bound(void **state) {
    (void)state;
    rml_model model = model_from(load_text(TENSORFLOW_TEXT));
    rml_tensor_info info;
    rml_memory_info memory;
    expect_input(model, NULL, INFO(NHWC, 0, 0, 0, 2));
    REFUSED(rmlPrepareModel(model), RML_ERROR_MODEL_NOT_READY, "\"x\"");
    REFUSED(rmlGetModelOutputInfo(model, NULL, &info), RML_ERROR_MODEL_NOT_READY, "\"x\"");
    REFUSED(rmlGetModelMemoryInfo(model, &memory), RML_ERROR_MODEL_NOT_READY, "\"x\"");
    OK(rmlSetModelInputInfo(model, "x", &PICTURE));
    expect_input(model, "x", PICTURE);
    OK(rmlPrepareModel(model));
    REFUSED(rmlInfer(model), RML_ERROR_MODEL_NOT_READY, "input \"x\"");
    feed(model, NULL, PICTURE, PIXELS);
    REFUSED(rmlInfer(model), RML_ERROR_MODEL_NOT_READY, "output \"y\"");
    expect_output(model, NULL, PICTURE, FLOATS(1, 0, 3, 0), __LINE__);
    OK(rmlResetModelStates(model));

    OK(rmlSetModelOutputNames(model, &(rml_strings){1, (const char *[]){"negated"}}));
    REFUSED(rmlSetModelOutputNames(model, &(rml_strings){1, (const char *[]){"z"}}), RML_ERROR_BAD_PARAMETER, "\"z\"");
    expect_output(model, "negated", PICTURE, FLOATS(1, -2, 3, -4), __LINE__);
    feed(model, "x", INFO(NHWC, 1, 1, 1, 2), PIXELS + 2);
    expect_output(model, NULL, INFO(NHWC, 1, 1, 1, 2), FLOATS(3, -4), __LINE__);
    rmlReleaseModel(model);
}

static void the_layout_of_a_file_is_told_from_its_shape(void **state) {
    (void)state;
    const rml_tensor_info cases[] = {
        INFO(NCHW, 1, 3, 224, 224), INFO(NHWC, 1, 224, 224, 3), INFO(NCHW, 0, 9, 0, 0),     INFO(NHWC, 1, 600, 800, 9),
        INFO(NCHW, 1, 512, 7, 7),   INFO(NHWC, 1, 7, 7, 512),   INFO(NCHW, 1, 3, 600, 800), INFO(NCHW, 0, 0, 0, 0),
    };
    for (const rml_tensor_info *info = cases; info < cases + COUNT_OF(cases); info++) {
        char text[512];
        int dims[4];
        for (int axis = 0; axis < 4; axis++) dims[axis] = info->shape[axis] ? (int)info->shape[axis] : -1;
        (void)snprintf(
            text, sizeof text,
            "ir_version: 7 opset_import { version: 11 } graph { node { op_type: 'Neg' input: 'x' output: 'y' }"
            " output { name: 'y' } input { name: 'x' type { tensor_type { elem_type: 1 shape {"
            " dim { dim_value: %d } dim { dim_value: %d } dim { dim_value: %d } dim { dim_value: %d } } } } } }",
            dims[0], dims[1], dims[2], dims[3]);
        rml_model model = model_from(load_text(text));
        expect_input(model, NULL, *info);
        rmlReleaseModel(model);
    }
}

// Releases both.
static rml_graph connected(rml_graph head, const char *output, rml_graph tail, const char *tail_input) {
    rml_graph result;
    OK(rmlConnectGraphs(head, tail, 1, &output, &tail_input, &result));
    rmlReleaseGraph(head);
    rmlReleaseGraph(tail);
    return result;
}

static void graphs_go_before_and_after_a_file(void **state) {
    (void)state;
    rml_op parts[] = {OP(PLACEHOLDER, "left", .placeholder = {INFO(NHWC, 1, 0, 0, 1)}),
                      OP(PLACEHOLDER, "right", .placeholder = {INFO(NHWC, 1, 0, 0, 1)})};
    OP(CONCAT, "y", .concat = {2, parts, constant(TYPED(INT32, SCALAR), (int32_t[]){-1})});
    rml_graph whole = connected(take_graph(), "y", load_text(TENSORFLOW_TEXT), "x");
    rml_op picture = OP(PLACEHOLDER, "left", .placeholder = {INFO(NHWC, 1, 0, 0, 2)});
    OP(TRANSPOSE, "planes", .transpose = {OP(CLIP, .clip = {picture, 0, 2}), 4, {0, 3, 1, 2}});
    whole = connected(whole, "y", take_graph(), "left");

    rml_strings inputs, outputs;
    OK(rmlGetGraphInputNames(whole, &inputs));
    OK(rmlGetGraphOutputNames(whole, &outputs));
    assert_true(inputs.num_items == 2 && outputs.num_items == 1);
    assert_string_equal(inputs.items[1], "right");
    assert_string_equal(outputs.items[0], "planes");
    rml_model model = model_from(whole);
    REFUSED(rmlSetModelInputInfo(model, "left", &INFO(NCHW, 1, 1, 1, 1)), RML_ERROR_BAD_PARAMETER, "NHWC");
    feed(model, "left", INFO(NHWC, 1, 1, 2, 1), FLOATS(-1, -3));
    feed(model, "right", INFO(NHWC, 1, 1, 2, 1), FLOATS(2, -0.5F));
    expect_output(model, NULL, INFO(NCHW, 1, 2, 1, 2), FLOATS(1, 2, 0, 0.5F), __LINE__);
    rmlReleaseModel(model);
}

static void graphs_connect_at_inner_tensors(void **state) {
    (void)state;
    rml_graph head = load_text(TENSORFLOW_TEXT), tail, result;
    OP(ABS, "absolute", .abs = {OP(EXP, "inner", .exp = {OP(PLACEHOLDER, "dropped", .placeholder = {PICTURE})})});
    tail = take_graph();
    const char *wrong = "nowhere", *negated = "negated", *inner = "inner";
    assert_int_not_equal(rmlConnectGraphs(head, tail, 1, &wrong, &inner, &result), RML_OK);
    assert_non_null(strstr(rmlGetLastError(), wrong));
    REFUSED(rmlConnectGraphs(head, tail, 1, &negated, &wrong, &result), RML_ERROR_BAD_PARAMETER, wrong);
    assert_null(result);

    graph = connected(head, negated, tail, inner);
    OP(RELU6, .relu6 = {OP(PLACEHOLDER, .placeholder = {PICTURE})}); // whose made-up names must be new
    rml_model model = model_from(take_graph());
    OK(rmlSetModelOutputNames(model, &(rml_strings){1, (const char *[]){"absolute"}}));
    feed(model, NULL, PICTURE, PIXELS);
    expect_output(model, NULL, PICTURE, FLOATS(1, 2, 3, 4), __LINE__);
    rmlReleaseModel(model);
}

static void a_tensor_stays_on_the_device_between_models(void **state) {
    (void)state;
    rml_model first = model_from(load_text(TENSORFLOW_TEXT));
    OP(NEG, .neg = {OP(PLACEHOLDER, .placeholder = {PICTURE})});
    rml_model second = model_from(take_graph());
    rml_tensor between;
    rml_tensor_info info;
    void *data;
    OK(rmlCreateTensor(context, &PICTURE, RML_ACCESS_MODE_DEVICE_ONLY, &between));
    OK(rmlGetTensorInfo(between, &info));
    assert_memory_equal(&info, &PICTURE, sizeof info);
    REFUSED(rmlMapTensor(between, &data, NULL), RML_ERROR_BAD_PARAMETER, "device only");
    feed(first, NULL, PICTURE, PIXELS);
    OK(rmlSetModelOutput(first, NULL, between));
    OK(rmlSetModelInput(second, NULL, between));
    rmlReleaseTensor(between);
    OK(rmlInfer(first));
    rmlReleaseModel(first);
    expect_output(second, NULL, PICTURE, FLOATS(-1, 0, -3, 0), __LINE__);
    rmlReleaseModel(second);
}

// Two 1x1 convolutions that keep their input, but for what is lost between them. Gives what becomes of 2049.
static float through_convolutions(size_t *memory) {
    float identity[16][16] = {0}, pixels[4 * 16];
    for (int i = 0; i < 4 * 16; i++) identity[i % 16][i % 16] = 1, pixels[i] = 2049;
    rml_tensor_info info = INFO(NHWC, 1, 2, 2, 16);
    rml_op weights = constant(INFO(HWIO, 1, 1, 16, 16), identity), x = OP(PLACEHOLDER, .placeholder = {info});
    OP(CONV_2D, .conv_2d = {OP(RELU, .relu = {OP(CONV_2D, .conv_2d = {x, weights})}), weights});
    rml_model model = model_from(take_graph());
    rml_tensor output;
    rml_memory_info figures;
    float *data;
    feed(model, NULL, info, pixels);
    OK(rmlCreateTensor(context, &info, RML_ACCESS_MODE_READ_WRITE, &output));
    OK(rmlSetModelOutput(model, NULL, output));
    OK(rmlInfer(model));
    OK(rmlGetModelMemoryInfo(model, &figures));
    OK(rmlMapTensor(output, (void **)&data, NULL));
    float result = data[0];
    *memory = figures.gpu_total;
    rmlReleaseModel(model);
    rmlReleaseTensor(output);
    return result;
}

static void the_switches(void **state) {
    (void)state;
    size_t memory;
    assert_float_equal(through_convolutions(&memory), 2049, 0);
    assert_true(memory >= sizeof(float[16][16]));
    OK(rmlSetDMLFloat16Allowed(context, RML_TRUE));
    assert_float_equal(through_convolutions(&memory), device_has_fp16 ? 2048 : 2049, 0);
    OK(rmlSetDMLFloat16Allowed(context, RML_FALSE));
    OK(rmlSetMIOpenAutoTuningOn(context, RML_TRUE));
    assert_float_equal(through_convolutions(&memory), 2049, 0);
    OK(rmlSetMIOpenAutoTuningOn(context, RML_FALSE));
}

static void a_trained_upscaler_keeps_a_flat_colour(void **state) {
    (void)state;
    rml_graph loaded;
    if (rmlLoadGraphFromFile(PATH("../shared/corpus/radeonml/upscale2x_fast.pb"), &loaded) == RML_ERROR_FILE_NOT_FOUND)
        skip();
    rml_model model = model_from(loaded);
    expect_input(model, NULL, INFO(NHWC, 0, 0, 0, 3));
    float colour[] = {0.2F, 0.5F, 0.7F}, pixels[16 * 20 * 3], *data;
    for (size_t i = 0; i < COUNT_OF(pixels); i++) pixels[i] = colour[i % 3];
    feed(model, NULL, INFO(NHWC, 1, 16, 20, 3), pixels);
    rml_tensor output;
    OK(rmlCreateTensor(context, &INFO(NHWC, 1, 32, 40, 3), RML_ACCESS_MODE_READ_ONLY, &output));
    OK(rmlSetModelOutput(model, NULL, output));
    OK(rmlInfer(model));
    OK(rmlMapTensor(output, (void **)&data, NULL));
    for (int i = 0; i < 3; i++) assert_float_equal(data[(16 * 40 + 20) * 3 + i], colour[i], 0.02);
    rmlReleaseTensor(output);
    rmlReleaseModel(model);
}

static void mistakes_are_named(void **state) {
    (void)state;
    rml_context other;
    rml_graph loaded;
    rml_tensor tensor;
    REFUSED(rmlCreateDefaultContext(&(rml_context_params){99}, &other), RML_ERROR_BAD_PARAMETER, "no device 99");
    REFUSED(rmlLoadGraphFromFile(PATH("absent.pb"), &loaded), RML_ERROR_FILE_NOT_FOUND, "absent.pb");
    REFUSED(rmlLoadGraphFromBuffer(5, "hello", RML_GRAPH_FORMAT_ONNX, &loaded), RML_ERROR_BAD_MODEL, "");
    REFUSED(rmlCreateTensor(context, &INFO(HW, 2, 0), RML_ACCESS_MODE_READ_ONLY, &tensor), RML_ERROR_BAD_PARAMETER,
            "dimension 1");
    REFUSED(rmlCreateTensor(context, &PICTURE, RML_ACCESS_MODE_UNSPECIFIED, &tensor), RML_ERROR_BAD_PARAMETER, "mode");
    REFUSED(rmlInfer(NULL), RML_ERROR_BAD_PARAMETER, "rmlInfer");
    REFUSED(rmlSetD3DCommandList(context, &other, NULL), RML_ERROR_NOT_IMPLEMENTED, "Direct3D 12");

    rml_model model = model_from(load_text(TENSORFLOW_TEXT));
    REFUSED(rmlSetModelInputInfo(model, "z", &PICTURE), RML_ERROR_BAD_PARAMETER, "\"z\"");
    REFUSED(rmlSetModelInputInfo(model, NULL, &INFO(NHWC, 1, 1, 1, 3)), RML_ERROR_BAD_PARAMETER, "shape");
    REFUSED(rmlSetModelInputInfo(model, NULL, &TYPED(INT32, NHWC, 1, 1, 1, 2)), RML_ERROR_BAD_PARAMETER, "int32");
    OK(rmlCreateDefaultContext(&device, &other));
    OK(rmlCreateTensor(other, &PICTURE, RML_ACCESS_MODE_WRITE_ONLY, &tensor));
    rmlReleaseContext(other);
    REFUSED(rmlSetModelInput(model, NULL, tensor), RML_ERROR_BAD_PARAMETER, "another context");
    REFUSED(rmlSetModelOutput(model, NULL, tensor), RML_ERROR_BAD_PARAMETER, "another context");
    rmlReleaseTensor(tensor);
    rmlReleaseModel(model);
}

static void a_refused_operation_leaves_the_graph_as_it_was(void **state) {
    (void)state;
    rml_op stranger = OP(PLACEHOLDER, .placeholder = {PICTURE}), result;
    rml_graph elsewhere = take_graph();
    rml_op x = OP(NEG, "x", .neg = {input(INFO(NC, 1, 2), PIXELS)});
    const struct {
        rml_op_desc description;
        const char *words;
    } cases[] = {
        {{RML_OP_ABS, "x", .abs = {x}}, "another has this name"},
        {{RML_OP_ADD, "y", .add = {x, stranger}}, "another graph"},
        {{RML_OP_PORT, "y", .port = {x, 1}}, "no port 1"},
        {{RML_OP_POOL_2D_GLOBAL_AVG, "y", .pool_2d_global = {x}}, "not a picture"},
        {{RML_OP_SQUEEZE, "y", .squeeze = {x, 1, {2}}}, "no axis 2"},
        {{RML_OP_SQUEEZE, "y", .squeeze = {x, 6}}, "6 axes"},
        {{RML_OP_UNSQUEEZE, "y", .unsqueeze = {x, 5, {0, 1, 2, 3, 4}}}, "7 axes"},
        {{RML_OP_TRANSPOSE, "y", .transpose = {x, 1}}, "every axis"},
        {{RML_OP_CONCAT, "y", .concat = {1, &x, x}}, "axis must be"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        REFUSED(rmlCreateOperation(graph, &cases[i].description, &result), RML_ERROR_BAD_PARAMETER, cases[i].words);
    rmlReleaseGraph(elsewhere);
    EXPECT(x, INFO(NC, 1, 2), FLOATS(1, -2));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_loaded_model_is_prepared_and_then_bound),
        cmocka_unit_test(the_layout_of_a_file_is_told_from_its_shape),
        cmocka_unit_test(graphs_go_before_and_after_a_file),
        cmocka_unit_test(graphs_connect_at_inner_tensors),
        cmocka_unit_test(a_tensor_stays_on_the_device_between_models),
        cmocka_unit_test(the_switches),
        cmocka_unit_test(a_trained_upscaler_keeps_a_flat_colour),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(a_refused_operation_leaves_the_graph_as_it_was),
    };
    return argc > 1 ? run_on(tests, COUNT_OF(tests), (const char *const *)argv + 1, (size_t)argc - 1)
                    : run_on(tests, COUNT_OF(tests), (const char *[]){"cpu", "llvmpipe"}, 2);
}
