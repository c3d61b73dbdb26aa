// The OpenVX module, loaded by name into whichever OpenVX the build found.
#include <stdio.h>

#ifdef WITH_OPENVX
#include <VX/vx_anylane.h>
#include <cmocka.h>
#include <string.h>

#define OK(call) assert_int_equal(call, VX_SUCCESS)
#define MADE(node) OK(vxGetStatus((vx_reference)(node)))

// The mean of each channel of a picture of any size.
static const char MODEL[] = "ir_version: 7 opset_import { version: 11 } graph {"
                            " node { op_type: 'GlobalAveragePool' input: 'x' output: 'means' } output { name: 'means' }"
                            " input { name: 'x' type { tensor_type { elem_type: 1 } } } }";
static char model_path[4096], logged[4096];
static vx_context context;
static vx_graph graph;

static void VX_CALLBACK record(vx_context owner, vx_reference source, vx_status status, const vx_char text[]) {
    (void)owner, (void)source, (void)status;
    (void)snprintf(logged + strlen(logged), sizeof logged - strlen(logged), "%s", text);
}

static int open_context(void **state) {
    (void)state;
    context = vxCreateContext();
    vxRegisterLogCallback(context, record, vx_false_e);
    OK(vxLoadKernels(context, VX_ANYLANE_MODULE));
    graph = vxCreateGraph(context);
    return 0;
}

// The context frees the objects that are left.
static int close_context(void **state) {
    (void)state;
    OK(vxReleaseGraph(&graph));
    OK(vxUnloadKernels(context, VX_ANYLANE_MODULE));
    return vxReleaseContext(&context);
}

static void release(vx_node node) {
    MADE(node);
    OK(vxReleaseNode(&node));
}

static vx_array array_with(vx_enum type, const void *items, vx_size count, vx_size item_size) {
    vx_array array = vxCreateArray(context, type, count);
    OK(vxAddArrayItems(array, count, items, item_size));
    return array;
}

#define TEXT(text) array_with(VX_TYPE_CHAR, text, strlen(text), 1)
#define NUMBERS(...) \
    array_with(VX_TYPE_FLOAT32, (float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float), sizeof(float))
#define TENSOR(...) vxCreateTensor(context, 4, (vx_size[]){__VA_ARGS__}, VX_TYPE_FLOAT32, 0)
#define YES vxCreateScalar(context, VX_TYPE_BOOL, &(vx_bool){vx_true_e})

// Images here are 4 by 2, and both rows are the same.
static void paint(vx_image image, int pixel_bytes, const vx_uint8 *row) {
    for (vx_uint32 y = 0; y < 2; y++)
        OK(vxCopyImagePatch(image, &(vx_rectangle_t){0, y, 4, y + 1}, 0,
                            &(vx_imagepatch_addressing_t){4, 1, pixel_bytes, 4 * pixel_bytes}, (void *)row,
                            VX_WRITE_ONLY, VX_MEMORY_TYPE_HOST));
}

static void expect_elements(vx_tensor tensor, const float *expected) {
    vx_size dims[4], strides[4] = {sizeof(float)};
    float actual[16];
    OK(vxQueryTensor(tensor, VX_TENSOR_DIMS, dims, sizeof dims));
    for (int axis = 1; axis < 4; axis++) strides[axis] = strides[axis - 1] * dims[axis - 1];
    OK(vxCopyTensorPatch(tensor, 4, (vx_size[4]){0}, dims, strides, actual, VX_READ_ONLY, VX_MEMORY_TYPE_HOST));
    for (size_t i = 0; i < strides[3] / sizeof(float); i++) assert_float_equal(actual[i], expected[i], 1e-4);
}

static void images_become_tensors(void **state) {
    (void)state;
    vx_image colour = vxCreateImage(context, 4, 2, VX_DF_IMAGE_RGBX),
             grey = vxCreateImage(context, 4, 2, VX_DF_IMAGE_U8);
    paint(colour, 4, (vx_uint8[]){0, 10, 20, 99, 2, 12, 22, 99, 4, 14, 24, 99, 6, 16, 26, 99});
    paint(grey, 1, (vx_uint8[]){0, 85, 170, 255});
    vx_tensor planar = TENSOR(2, 1, 3, 1), interleaved = TENSOR(3, 2, 1, 1), plain = TENSOR(4, 2, 1, 1);
    release(vxAnylaneImageToTensorNode(graph, colour, planar, NUMBERS(1, 2, 3), NUMBERS(-1), NULL));
    release(vxAnylaneImageToTensorNode(graph, colour, interleaved, NULL, NULL, YES));
    release(vxAnylaneImageToTensorNode(graph, grey, plain, NUMBERS(1 / 85.0F), NULL, YES));
    OK(vxProcessGraph(graph));
    expect_elements(planar, (float[]){0, 4, 21, 29, 62, 74});
    expect_elements(interleaved, (float[]){21, 11, 1, 25, 15, 5});
    expect_elements(plain, (float[]){0, 1, 2, 3, 0, 1, 2, 3});
}

static void a_graph_classifies_frame_after_frame(void **state) {
    vx_image image = vxCreateImage(context, 4, 2, VX_DF_IMAGE_RGB);
    vx_tensor input = vxCreateVirtualTensor(graph, 4, (vx_size[]){4, 2, 3, 1}, VX_TYPE_FLOAT32, 0);
    vx_tensor output = vxCreateVirtualTensor(graph, 2, (vx_size[]){3, 1}, VX_TYPE_FLOAT32, 0);
    vx_array classes = vxCreateArray(context, VX_TYPE_UINT32, 2), scores = vxCreateArray(context, VX_TYPE_FLOAT32, 2);
    release(vxAnylaneImageToTensorNode(graph, image, input, NULL, NULL, NULL));
    release(vxAnylaneRunModelNode(graph, input, output, TEXT(model_path), TEXT((const char *)*state), YES));
    release(vxAnylaneTopKNode(graph, output, classes, scores));
    for (vx_uint32 frame = 0; frame < 3; frame++) {
        if (frame < 2) OK(vxVerifyGraph(graph));
        vx_uint8 row[12] = {0};
        row[frame] = 200, row[3 + (frame + 1) % 3] = 100;
        paint(image, 3, row);
        OK(vxProcessGraph(graph));
        vx_uint32 places[2];
        float values[2];
        OK(vxCopyArrayRange(classes, 0, 2, sizeof places[0], places, VX_READ_ONLY, VX_MEMORY_TYPE_HOST));
        OK(vxCopyArrayRange(scores, 0, 2, sizeof values[0], values, VX_READ_ONLY, VX_MEMORY_TYPE_HOST));
        assert_memory_equal(places, ((vx_uint32[]){frame, (frame + 1) % 3}), sizeof places);
        assert_memory_equal(values, ((float[]){50, 25}), sizeof values);
    }
}

static void expect_refusal(vx_node node, const char *words) {
    release(node);
    logged[0] = '\0';
    assert_int_not_equal(vxVerifyGraph(graph), VX_SUCCESS);
    if (!strstr(logged, words)) fail_msg("\"%s\" is not in the log: %s", words, logged);
    OK(vxReleaseGraph(&graph));
    graph = vxCreateGraph(context);
}

static void mistakes_are_logged(void **state) {
    (void)state;
    vx_tensor input = TENSOR(4, 2, 3, 1), means = TENSOR(1, 1, 3, 1), wrong = TENSOR(2, 2, 2, 1);
    vx_image rgb = vxCreateImage(context, 4, 2, VX_DF_IMAGE_RGB), wide = vxCreateImage(context, 4, 2, VX_DF_IMAGE_U16);
    vx_array cpu = TEXT("cpu"), path = TEXT(model_path);
    expect_refusal(vxAnylaneImageToTensorNode(graph, rgb, wrong, NULL, NULL, NULL), "{W, H, 3, 1}");
    expect_refusal(vxAnylaneImageToTensorNode(graph, wide, input, NULL, NULL, NULL), "U8, RGB or RGBX");
    expect_refusal(vxAnylaneRunModelNode(graph, input, means, TEXT("absent.onnx"), cpu, NULL), "absent.onnx");
    expect_refusal(vxAnylaneRunModelNode(graph, input, means, path, TEXT("abacus"), NULL), "no device \"abacus\"");
    expect_refusal(vxAnylaneRunModelNode(graph, input, wrong, path, cpu, NULL), "is 3 of float32");
    expect_refusal(vxAnylaneTopKNode(graph, means, vxCreateArray(context, VX_TYPE_UINT32, 4), NULL), "TopK");
}

#define TEST(name, state) cmocka_unit_test_prestate_setup_teardown(name, open_context, close_context, state)

int main(int argc, char **argv) {
    (void)snprintf(model_path, sizeof model_path, "%s.pbtxt", argv[0]);
    FILE *file = fopen(model_path, "w");
    if (!file || (fputs(MODEL, file) < 0) | fclose(file)) return 1;
    const struct CMUnitTest tests[] = {
        TEST(images_become_tensors, NULL),
        TEST(a_graph_classifies_frame_after_frame, "cpu"),
        TEST(a_graph_classifies_frame_after_frame, argc > 1 ? argv[1] : "llvmpipe"),
        TEST(mistakes_are_logged, NULL),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
#else
int main(void) {
    puts("SKIPPED: the build found no OpenVX");
    return 77;
}
#endif
