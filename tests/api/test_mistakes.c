// A caller's mistakes get a status and a message, and leave everything usable.
#include "api/fixture.h"

#define MISUSED(call, words) REFUSED(call, ANL_ERROR_ARGUMENT, words)

static struct {
    anl_model *model;
    anl_session *session;
    anl_tensor *input, *output;
    Frame frame;
} sample;

static int create_sample(void **state) {
    (void)state;
    sample.model = sample_model(context, ANL_PRECISION_DECLARED);
    frame_make(&sample.frame, 9, 13, 0);
    OK(anl_session_create(sample.model, &sample.session));
    OK(anl_tensor_create(context, ANL_FLOAT32, &sample.frame.input_shape, &sample.input));
    OK(anl_tensor_create(context, ANL_FLOAT32, &sample.frame.output_shape, &sample.output));
    write_tensor(sample.input, sample.frame.input);
    return 0;
}

// Whatever a test did wrong, the session still works.
static int run_and_destroy_sample(void **state) {
    (void)state;
    OK(anl_session_bind_input(sample.session, 0, sample.input));
    OK(anl_session_bind_output(sample.session, 0, sample.output));
    OK(anl_session_run(sample.session));
    assert_frame(&sample.frame, sample.output);
    anl_session_destroy(sample.session);
    anl_tensor_destroy(sample.input);
    anl_tensor_destroy(sample.output);
    anl_model_destroy(sample.model);
    return 0;
}

static void null_is_refused_by_every_call_that_can_fail(void **state) {
    (void)state;
    anl_device_info devices[ANL_MAX_DEVICES];
    anl_model *model;
    anl_session *session;
    anl_tensor *tensor;
    anl_tensor_info info;
    anl_session_info figures;
    const anl_step_profile *steps;
    size_t count;
    void *data;
    const anl_status statuses[] = {
        anl_list_devices(NULL, &count),
        anl_list_devices(devices, NULL),
        anl_context_create(NULL, NULL),
        anl_model_load(NULL, "x.onnx", NULL, &model),
        anl_model_load(context, NULL, NULL, &model),
        anl_model_load(context, "x.onnx", NULL, NULL),
        anl_model_load_buffer(NULL, RELU_ONNX, RELU_ONNX_SIZE, NULL, &model),
        anl_model_load_buffer(context, NULL, RELU_ONNX_SIZE, NULL, &model),
        anl_model_load_buffer(context, RELU_ONNX, RELU_ONNX_SIZE, NULL, NULL),
        anl_model_load_buffer(context, RELU_ONNX, RELU_ONNX_SIZE, &(anl_model_options){.output_count = 1}, &model),
        anl_model_load_buffer(context, RELU_ONNX, RELU_ONNX_SIZE,
                              &(anl_model_options){.outputs = (const char *[]){NULL}, 1}, &model),
        anl_model_create(context, NULL, NULL, &model),
        anl_model_find_input(NULL, "x", &count),
        anl_model_find_output(sample.model, "y", NULL),
        anl_tensor_create(NULL, ANL_FLOAT32, &SHAPE(1), &tensor),
        anl_tensor_create(context, ANL_FLOAT32, NULL, &tensor),
        anl_tensor_create(context, ANL_FLOAT32, &SHAPE(1), NULL),
        anl_tensor_wrap(ANL_FLOAT32, NULL, &count, &tensor),
        anl_tensor_wrap(ANL_FLOAT32, &SHAPE(1), NULL, &tensor),
        anl_tensor_wrap(ANL_FLOAT32, &SHAPE(1), &count, NULL),
        anl_tensor_map(NULL, ANL_READ, &data),
        anl_tensor_map(sample.input, ANL_READ, NULL),
        anl_tensor_unmap(NULL),
        anl_session_create(NULL, &session),
        anl_session_create(sample.model, NULL),
        anl_session_bind_input(NULL, 0, sample.input),
        anl_session_bind_output(NULL, 0, sample.output),
        anl_session_set_shape(NULL, 0, &SHAPE(1)),
        anl_session_set_shape(sample.session, 0, NULL),
        anl_session_prepare(NULL),
        anl_session_output_info(NULL, 0, &info),
        anl_session_output_info(sample.session, 0, NULL),
        anl_session_run(NULL),
        anl_session_submit(NULL),
        anl_session_wait(NULL),
        anl_session_reset(NULL),
        anl_session_describe(NULL, &figures),
        anl_session_describe(sample.session, NULL),
        anl_session_profile(NULL, &steps, &count),
        anl_session_profile(sample.session, NULL, &count),
        anl_session_profile(sample.session, &steps, NULL),
        anl_session_tune(NULL, NULL),
    };
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        if (statuses[i] != ANL_ERROR_ARGUMENT) fail_msg("call %zu gave status %d", i, statuses[i]);
}

static void null_is_harmless_to_the_other_calls(void **state) {
    (void)state;
    anl_context_destroy(NULL);
    anl_graph_destroy(NULL);
    anl_model_destroy(NULL);
    anl_session_destroy(NULL);
    anl_tensor_destroy(NULL);
    assert_true(!anl_context_device(NULL) && !anl_context_reason(NULL) && !anl_model_context(NULL));
    assert_true(!anl_model_input_count(NULL) && !anl_model_output_count(NULL));
    assert_true(!anl_model_input(NULL, 0) && !anl_model_output(NULL, 0) && !anl_session_output(NULL, 0));
    assert_true(!anl_model_metadata(NULL, "key") && !anl_model_metadata(sample.model, NULL));
    assert_true(!anl_tensor_dtype(NULL) && !anl_tensor_shape(NULL) && !anl_tensor_bytes(NULL));
    assert_string_equal(anl_version(), ANL_VERSION);
}

static void bad_options_and_files_are_named(void **state) {
    (void)state;
    anl_context *opened;
    MISUSED(anl_context_create(&(anl_context_options){"cpu", -1}, &opened), "-1 threads");
    anl_model *model = sample.model;
    REFUSED(anl_model_load(context, "no/such/model.onnx", NULL, &model), ANL_ERROR_FILE, "no/such/model.onnx");
    assert_null(model);
    REFUSED(anl_model_load(context, ".", NULL, &model), ANL_ERROR_FILE, ".: ");
    REFUSED(anl_model_load_buffer(context, "Dear reader,", 12, NULL, &model), ANL_ERROR_MODEL, "");
    for (size_t size = 0; size < 52; size++)
        REFUSED(anl_model_load_buffer(context, RELU_ONNX, size, NULL, &model), ANL_ERROR_MODEL, "");
    MISUSED(anl_model_load_buffer(context, RELU_ONNX, RELU_ONNX_SIZE, &(anl_model_options){77}, &model),
            "77 is not a precision");
    anl_model_options options = {.outputs = (const char *[]){"logits"}, 1};
    MISUSED(anl_model_load_buffer(context, RELU_ONNX, RELU_ONNX_SIZE, &options, &model), "logits");
    size_t index;
    MISUSED(anl_model_find_input(sample.model, "image", &index), "no input \"image\"; the model has \"x\"");
    MISUSED(anl_model_find_output(sample.model, "x", &index), "\"y\"");
}

static void bad_tensors_are_refused(void **state) {
    (void)state;
    const anl_shape shapes[] = {
        SHAPE(2, -1),          {-1}, {ANL_MAX_RANK + 1}, {INT32_MAX}, SHAPE(INT64_MAX, 2), SHAPE(1 << 30, 1 << 30, 16),
        SHAPE(0, INT64_MAX, 4)};
    anl_tensor *tensor;
    float memory[2];
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        MISUSED(anl_tensor_create(context, ANL_FLOAT32, &shapes[i], &tensor), "shape");
        MISUSED(anl_tensor_wrap(ANL_FLOAT32, &shapes[i], memory, &tensor), "shape");
        MISUSED(anl_session_set_shape(sample.session, 0, &shapes[i]), "input \"x\"");
    }
    const int types[] = {ANL_DTYPE_NONE, 8, 17, -1};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        MISUSED(anl_tensor_create(context, types[i], &SHAPE(1), &tensor), "element type");
    MISUSED(anl_tensor_wrap(ANL_FLOAT32, &SHAPE(1), (char *)memory + 1, &tensor), "aligned");

    void *data;
    MISUSED(anl_tensor_map(sample.input, 0, &data), "access");
    MISUSED(anl_tensor_unmap(sample.input), "not mapped");
    OK(anl_tensor_map(sample.input, ANL_READ_WRITE, &data));
    MISUSED(anl_tensor_map(sample.input, ANL_READ, &data), "already mapped");
    OK(anl_session_bind_input(sample.session, 0, sample.input));
    MISUSED(anl_session_run(sample.session), "\"x\" is still mapped");
    OK(anl_tensor_unmap(sample.input));
}

static void bind_wrapped(anl_dtype dtype, anl_shape shape, const char *words) {
    anl_tensor *tensor;
    OK(anl_tensor_wrap(dtype, &shape, sample.frame.input, &tensor));
    MISUSED(anl_session_bind_input(sample.session, 0, tensor), words);
    anl_tensor_destroy(tensor);
}

static void wrong_inputs_are_named(void **state) {
    (void)state;
    MISUSED(anl_session_run(sample.session), "input \"x\" was not given");
    MISUSED(anl_session_prepare(sample.session), "\"x\" has the open shape [1, 8, ?, ?]");
    MISUSED(anl_session_bind_input(sample.session, 1, sample.input), "no input 1");
    MISUSED(anl_session_set_shape(sample.session, SIZE_MAX, &SHAPE(1)), "no input");
    bind_wrapped(ANL_UINT8, sample.frame.input_shape, "\"x\" takes float32, not uint8");
    bind_wrapped(ANL_FLOAT32, SHAPE(1, 3, 4, 4), "\"x\" takes the shape [1, 8, ?, ?], not [1, 3, 4, 4]");
    bind_wrapped(ANL_FLOAT32, SHAPE(1, 8, 4), "not [1, 8, 4]");

    OK(anl_session_bind_input(sample.session, 0, sample.input));
    OK(anl_session_set_shape(sample.session, 0, &SHAPE(1, 8, 99, 99)));
    MISUSED(anl_session_run(sample.session), "no tensor of that shape");
    OK(anl_session_bind_input(sample.session, 0, NULL));
    MISUSED(anl_session_run(sample.session), "input \"x\" was not given");

    anl_context *other;
    anl_tensor *stranger;
    OK(anl_context_create(&(anl_context_options){"cpu"}, &other));
    OK(anl_tensor_create(other, ANL_FLOAT32, &sample.frame.input_shape, &stranger));
    MISUSED(anl_session_bind_input(sample.session, 0, stranger), "another context");
    MISUSED(anl_session_bind_output(sample.session, 0, stranger), "another context");
    anl_tensor_destroy(stranger);
    anl_context_destroy(other);
}

static void wrong_outputs_are_named(void **state) {
    (void)state;
    anl_tensor_info info;
    MISUSED(anl_session_bind_output(sample.session, 1, sample.output), "no output 1");
    MISUSED(anl_session_output_info(sample.session, 1, &info), "no output 1");
    OK(anl_session_bind_input(sample.session, 0, sample.input));
    OK(anl_session_bind_output(sample.session, 0, sample.input));
    MISUSED(anl_session_run(sample.session),
            "\"y\" is float32 [1, 24, 9, 13], but its tensor is float32 [1, 8, 9, 13]");
    assert_null(anl_session_output(sample.session, 0));

    static float memory[COUNT_OF(sample.frame.expected)];
    anl_tensor *input, *output;
    OK(anl_tensor_wrap(ANL_FLOAT32, &sample.frame.input_shape, memory + 5, &input));
    OK(anl_tensor_wrap(ANL_FLOAT32, &sample.frame.output_shape, memory, &output));
    OK(anl_session_bind_input(sample.session, 0, input));
    OK(anl_session_bind_output(sample.session, 0, output));
    MISUSED(anl_session_run(sample.session), "output \"y\"");
    anl_tensor_destroy(input);
    anl_tensor_destroy(output);
}

static void a_session_in_flight_takes_only_a_wait(void **state) {
    (void)state;
    anl_session *session = sample.session;
    anl_session_info info;
    const anl_step_profile *steps;
    size_t count;
    MISUSED(anl_session_wait(session), "no run was submitted");
    OK(anl_session_bind_input(session, 0, sample.input));
    OK(anl_session_submit(session));
    MISUSED(anl_session_submit(session), "waited for");
    MISUSED(anl_session_run(session), "waited for");
    MISUSED(anl_session_bind_input(session, 0, NULL), "waited for");
    MISUSED(anl_session_bind_output(session, 0, sample.output), "waited for");
    MISUSED(anl_session_set_shape(session, 0, &SHAPE(1, 8, 2, 2)), "waited for");
    MISUSED(anl_session_prepare(session), "waited for");
    MISUSED(anl_session_reset(session), "waited for");
    MISUSED(anl_session_describe(session, &info), "waited for");
    MISUSED(anl_session_profile(session, &steps, &count), "waited for");
    MISUSED(anl_session_tune(session, NULL), "waited for");
    OK(anl_session_wait(session));
    assert_frame(&sample.frame, anl_session_output(session, 0));
    MISUSED(anl_session_wait(session), "no run was submitted");
}

static void shapes_that_a_node_cannot_take_name_it(void **state) {
    (void)state;
    anl_graph *graph = graph_with_input("a", ANL_FLOAT32, SHAPE(ANL_UNKNOWN));
    add_floats(graph, "b", SHAPE(2), FLOATS(10, 20));
    add_node(graph, "Add", "a b", "total", NULL);
    add_outputs(graph, "total");
    anl_session *session = session_from(graph, ANL_PRECISION_DECLARED);
    feed(session, 0, ANL_FLOAT32, SHAPE(3), FLOATS(1, 2, 3));
    REFUSED(anl_session_run(session), ANL_ERROR_MODEL, "node \"total\" (Add)");
    feed(session, 0, ANL_FLOAT32, SHAPE(2), FLOATS(1, 2));
    OK(anl_session_run(session));
    assert_floats(anl_session_output(session, 0), SHAPE(2), FLOATS(11, 22), 0);
    anl_session_destroy(session);
}

static void float64_runs_on_the_cpu_and_is_refused_by_name_elsewhere(void **state) {
    (void)state;
    anl_graph *graph = graph_with_input("x", ANL_FLOAT64, SHAPE(1));
    add_node(graph, "Neg", "x", "y", NULL);
    add_outputs(graph, "y");
    anl_model *model;
    anl_session *session = NULL;
    anl_status status = anl_model_create(context, graph, NULL, &model);
    if (status == ANL_OK) OK(anl_session_create(model, &session));
    if (status == ANL_OK) status = anl_session_prepare(session);
    if (anl_context_device(context)->kind == ANL_DEVICE_CPU)
        OK(status);
    else
        REFUSED(status, ANL_ERROR_UNSUPPORTED, "float64");
    anl_session_destroy(session);
    anl_model_destroy(model);
    anl_graph_destroy(graph);
}

#define WITH_SAMPLE(test) cmocka_unit_test_setup_teardown(test, create_sample, run_and_destroy_sample)

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        WITH_SAMPLE(null_is_refused_by_every_call_that_can_fail),
        WITH_SAMPLE(null_is_harmless_to_the_other_calls),
        WITH_SAMPLE(bad_options_and_files_are_named),
        WITH_SAMPLE(bad_tensors_are_refused),
        WITH_SAMPLE(wrong_inputs_are_named),
        WITH_SAMPLE(wrong_outputs_are_named),
        WITH_SAMPLE(a_session_in_flight_takes_only_a_wait),
        cmocka_unit_test(shapes_that_a_node_cannot_take_name_it),
        cmocka_unit_test(float64_runs_on_the_cpu_and_is_refused_by_name_elsewhere),
    };
    return RUN_ON_DEVICES(tests, argc, argv);
}
