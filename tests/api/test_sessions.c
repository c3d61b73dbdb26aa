// Models, tensors and sessions as an application uses them, frame after frame.
#include "api/fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void check_relu_model(anl_model *model) {
    size_t index = 9;
    assert_int_equal(anl_model_input_count(model), 1);
    assert_int_equal(anl_model_output_count(model), 1);
    assert_string_equal(anl_model_input(model, 0)->name, "x");
    assert_true(shape_equal(&anl_model_output(model, 0)->shape, &SHAPE(3)));
    assert_null(anl_model_input(model, 1));
    OK(anl_model_find_output(model, NULL, &index));
    assert_int_equal(index, 0);
    assert_string_equal(anl_model_metadata(model, "author"), "test");
    assert_null(anl_model_metadata(model, "licence"));
    assert_ptr_equal(anl_model_context(model), context);

    anl_session *session;
    OK(anl_session_create(model, &session));
    assert_null(anl_session_output(session, 0));
    feed(session, 0, ANL_FLOAT32, SHAPE(3), FLOATS(-1, 2, 3));
    OK(anl_session_run(session));
    assert_floats(anl_session_output(session, 0), SHAPE(3), FLOATS(0, 2, 3), 0);
    anl_session_destroy(session);
    anl_model_destroy(model);
}

static void a_model_outlives_its_buffer_or_file(void **state) {
    (void)state;
    anl_model *model;
    char *bytes = memcpy(test_malloc(RELU_ONNX_SIZE), RELU_ONNX, RELU_ONNX_SIZE);
    OK(anl_model_load_buffer(context, bytes, RELU_ONNX_SIZE, NULL, &model));
    test_free(bytes);
    check_relu_model(model);

    char path[] = "/tmp/anylane-XXXXXX";
    int file = mkstemp(path);
    assert_int_equal(write(file, RELU_ONNX, RELU_ONNX_SIZE), RELU_ONNX_SIZE);
    close(file);
    OK(anl_model_load(context, path, NULL, &model));
    unlink(path);
    check_relu_model(model);
}

static void tensors_are_bound_once_and_reused(void **state) {
    (void)state;
    for (int on_host = 0; on_host < 4; on_host++) {
        Frame frame;
        // One element in, so that the memory is aligned to nothing more than a float.
        static _Alignas(64) float results[1 + COUNT_OF(frame.expected)];
        frame_make(&frame, 9, 13, 0);
        anl_tensor *input, *output;
        OK(on_host & 1 ? anl_tensor_wrap(ANL_FLOAT32, &frame.input_shape, frame.input, &input)
                       : anl_tensor_create(context, ANL_FLOAT32, &frame.input_shape, &input));
        OK(on_host & 2 ? anl_tensor_wrap(ANL_FLOAT32, &frame.output_shape, results + 1, &output)
                       : anl_tensor_create(context, ANL_FLOAT32, &frame.output_shape, &output));
        anl_session *session = sample_session(ANL_PRECISION_DECLARED);
        OK(anl_session_bind_input(session, 0, input));
        OK(anl_session_bind_output(session, 0, output));
        for (int number = 0; number < 4; number++) {
            frame_make(&frame, 9, 13, number);
            if (!(on_host & 1)) write_tensor(input, frame.input);
            OK(anl_session_run(session));
            assert_ptr_equal(anl_session_output(session, 0), output);
            if (on_host & 2) assert_true(frame_matches(&frame, results + 1));
            assert_frame(&frame, output);
        }
        anl_session_destroy(session);
        anl_tensor_destroy(input);
        anl_tensor_destroy(output);
    }
}

static void a_ring_of_tensors_keeps_each_result(void **state) {
    (void)state;
    enum { RING = 5 };
    static Frame frames[RING];
    anl_tensor *outputs[RING];
    anl_session *session = sample_session(ANL_PRECISION_DECLARED);
    for (int number = 0; number < 3 * RING; number++) {
        int slot = number % RING;
        frame_make(&frames[slot], 9, 13, number);
        if (number < RING) OK(anl_tensor_create(context, ANL_FLOAT32, &frames[slot].output_shape, &outputs[slot]));
        feed(session, 0, ANL_FLOAT32, frames[slot].input_shape, frames[slot].input);
        OK(anl_session_bind_output(session, 0, outputs[slot]));
        OK(anl_session_run(session));
    }
    OK(anl_session_bind_output(session, 0, NULL));
    run_frame(session, 9, 13, 99);
    anl_session_destroy(session);
    for (int slot = 0; slot < RING; slot++) {
        assert_frame(&frames[slot], outputs[slot]);
        anl_tensor_destroy(outputs[slot]);
    }
}

static void several_sessions_are_in_flight_at_once(void **state) {
    (void)state;
    static Frame frames[3];
    anl_session *sessions[COUNT_OF(frames)];
    anl_model *model = sample_model(context, ANL_PRECISION_DECLARED);
    for (int i = 0; i < (int)COUNT_OF(frames); i++) {
        frame_make(&frames[i], 9, 13, i);
        OK(anl_session_create(model, &sessions[i]));
        feed(sessions[i], 0, ANL_FLOAT32, frames[i].input_shape, frames[i].input);
        OK(anl_session_submit(sessions[i]));
        assert_null(anl_session_output(sessions[i], 0));
    }
    for (size_t i = COUNT_OF(frames); i-- > 0;) {
        OK(anl_session_wait(sessions[i]));
        assert_frame(&frames[i], anl_session_output(sessions[i], 0));
        anl_session_destroy(sessions[i]);
    }
    anl_model_destroy(model);
}

static void an_output_may_be_the_next_input(void **state) {
    (void)state;
    anl_graph *graph = graph_with_input("x", ANL_FLOAT32, SHAPE(2, 2));
    add_node(graph, "Transpose", "x", "turned", NULL);
    add_node(graph, "MatMul", "x turned", "y", NULL);
    add_outputs(graph, "y");
    anl_session *session = session_from(graph, ANL_PRECISION_DECLARED);
    feed(session, 0, ANL_FLOAT32, SHAPE(2, 2), FLOATS(1, 1, 0, 1));
    for (int round = 0; round < 3; round++) {
        OK(anl_session_run(session));
        OK(anl_session_bind_input(session, 0, anl_session_output(session, 0)));
    }
    assert_floats(anl_session_output(session, 0), SHAPE(2, 2), FLOATS(34, 21, 21, 13), 0);
    anl_session_destroy(session);
}

static void outputs_may_be_inputs_constants_repeats_or_empty(void **state) {
    (void)state;
    anl_graph *graph = graph_with_input("x", ANL_FLOAT32, SHAPE(ANL_UNKNOWN));
    add_floats(graph, "c", SHAPE(1), FLOATS(7));
    add_node(graph, "Mul", "x c", "y", NULL);
    add_node(graph, "Identity", "y", "again", NULL);
    add_outputs(graph, "x c y again");
    anl_session *session = session_from(graph, ANL_PRECISION_DECLARED);
    for (int count = 2; count >= 0; count--) {
        feed(session, 0, ANL_FLOAT32, SHAPE(count), FLOATS(1, 2));
        OK(anl_session_run(session));
        assert_floats(anl_session_output(session, 0), SHAPE(count), FLOATS(1, 2), 0);
        assert_floats(anl_session_output(session, 1), SHAPE(1), FLOATS(7), 0);
        for (size_t i = 2; i < 4; i++) assert_floats(anl_session_output(session, i), SHAPE(count), FLOATS(7, 14), 0);
    }
    anl_session_destroy(session);
}

static void inner_tensors_can_be_asked_for(void **state) {
    (void)state;
    anl_graph *graph = graph_with_input("x", ANL_FLOAT32, SHAPE(2));
    add_node(graph, "Neg", "x", "inner", NULL);
    add_node(graph, "Relu", "inner", "y", NULL);
    add_outputs(graph, "y");
    anl_model *model;
    anl_session *session;
    OK(anl_model_create(context, graph, &(anl_model_options){.outputs = (const char *[]){"y", "inner"}, 2}, &model));
    OK(anl_session_create(model, &session));
    size_t index;
    OK(anl_model_find_output(model, "inner", &index));
    feed(session, 0, ANL_FLOAT32, SHAPE(2), FLOATS(1, -2));
    OK(anl_session_run(session));
    assert_floats(anl_session_output(session, index), SHAPE(2), FLOATS(-1, 2), 0);
    assert_floats(anl_session_output(session, 0), SHAPE(2), FLOATS(0, 2), 0);
    anl_session_destroy(session);
    anl_model_destroy(model);
    anl_graph_destroy(graph);
}

static void shapes_are_known_before_there_are_tensors(void **state) {
    (void)state;
    anl_session *session = sample_session(ANL_PRECISION_DECLARED);
    anl_tensor_info info;
    for (int width = 13; width > 11; width--) {
        OK(anl_session_set_shape(session, 0, &SHAPE(1, SAMPLE_INPUTS, 9, width)));
        OK(anl_session_output_info(session, 0, &info));
        assert_string_equal(info.name, "y");
        assert_int_equal(info.dtype, ANL_FLOAT32);
        assert_true(shape_equal(&info.shape, &SHAPE(1, SAMPLE_OUTPUTS, 9, width)));
        anl_session_info figures = describe(session);
        uint64_t products = 2 * 9 * SAMPLE_INPUTS * (uint64_t)shape_count(&info.shape);
        assert_uint_in_range(figures.operations, products, products + products / 20);
        assert_true(figures.step_count > 0 && figures.weight_bytes > 0 && !figures.half_precision);
    }
    anl_session_destroy(session);
}

static void shapes_that_depend_on_values_follow_them(void **state) {
    (void)state;
    anl_graph *graph = graph_with_input("x", ANL_FLOAT32, SHAPE(4));
    add_input(graph, "shape", ANL_INT64, SHAPE(2));
    add_node(graph, "Reshape", "x shape", "matrix", NULL);
    add_node(graph, "Cast", "x", "flags", ATTRIBUTES({"to", ANL_ATTRIBUTE_INT, ANL_BOOL}));
    add_node(graph, "Compress", "x flags", "kept", NULL);
    add_outputs(graph, "matrix kept");
    anl_session *session = session_from(graph, ANL_PRECISION_DECLARED);
    static const struct {
        float x[4], kept[4];
        int64_t shape[2], count;
    } cases[] = {{{1, 0, 3, 0}, {1, 3}, {2, 2}, 2},
                 {{0}, {0}, {4, 1}, 0},
                 {{0, 5, 0, 6}, {5, 6}, {1, 4}, 2},
                 {{1, 2, 0, 4}, {1, 2, 4}, {2, 2}, 3}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        feed(session, 0, ANL_FLOAT32, SHAPE(4), cases[i].x);
        feed(session, 1, ANL_INT64, SHAPE(2), cases[i].shape);
        anl_tensor_info info;
        OK(anl_session_output_info(session, 1, &info));
        assert_int_equal(info.shape.rank, ANL_UNKNOWN);
        OK(anl_session_run(session));
        assert_floats(anl_session_output(session, 0), SHAPE(cases[i].shape[0], cases[i].shape[1]), cases[i].x, 0);
        assert_floats(anl_session_output(session, 1), SHAPE(cases[i].count), cases[i].kept, 0);
    }
    anl_session_destroy(session);
}

static void more_shapes_than_the_cache_holds_all_run(void **state) {
    (void)state;
    anl_session *session = sample_session(ANL_PRECISION_DECLARED);
    for (int number = 0; number < 24; number++) run_frame(session, 9, 13 + number % 20, number);
    anl_session_destroy(session);
}

// A matrix product, since a convolution may keep a second form of its weights for sizes where Winograd pays.
static void shapes_and_sessions_share_one_copy_of_the_weights(void **state) {
    (void)state;
    enum { SIDE = 128 };
    static float weights[SIDE * SIDE];
    for (size_t i = 0; i < COUNT_OF(weights); i++) weights[i] = (float)i;
    anl_graph *graph = graph_with_input("x", ANL_FLOAT32, SHAPE(ANL_UNKNOWN, SIDE));
    add_floats(graph, "weights", SHAPE(SIDE, SIDE), weights);
    add_node(graph, "MatMul", "x weights", "y", NULL);
    add_outputs(graph, "y");
    anl_model *model;
    anl_session *sessions[3];
    OK(anl_model_create(context, graph, NULL, &model));
    for (size_t i = 0; i < COUNT_OF(sessions); i++) OK(anl_session_create(model, &sessions[i]));
    for (size_t rows = 40; rows < 49; rows++) {
        anl_session *session = sessions[rows % COUNT_OF(sessions)];
        OK(anl_session_set_shape(session, 0, &SHAPE((int64_t)rows, SIDE)));
        assert_uint_in_range(describe(session).weight_bytes, sizeof weights, sizeof weights * 5 / 4);
    }
    for (size_t i = 0; i < COUNT_OF(sessions); i++) anl_session_destroy(sessions[i]);
    anl_model_destroy(model);
    anl_graph_destroy(graph);
}

static void objects_are_destroyed_in_any_order(void **state) {
    (void)state;
    enum { CONTEXT, MODEL, SESSION, TENSOR, OBJECT_COUNT };
    // Each object goes first and last, and before and after each other one.
    static const int orders[][OBJECT_COUNT] = {{0, 1, 2, 3}, {3, 2, 1, 0}, {1, 3, 0, 2}, {2, 0, 3, 1}};
    Frame frame;
    frame_make(&frame, 9, 13, 0);
    for (size_t order = 0; order < COUNT_OF(orders); order++) {
        anl_context *own;
        anl_session *session;
        anl_tensor *tensor;
        OK(anl_context_create(&(anl_context_options){device_selector, .cache_directory = ""}, &own));
        anl_model *model = sample_model(own, ANL_PRECISION_DECLARED);
        OK(anl_session_create(model, &session));
        OK(anl_tensor_create(own, ANL_FLOAT32, &frame.input_shape, &tensor));
        write_tensor(tensor, frame.input);
        OK(anl_session_bind_input(session, 0, tensor));
        for (int i = 0; i < OBJECT_COUNT; i++) {
            int object = orders[order][i];
            if (session) OK(anl_session_submit(session));
            if (object == CONTEXT) anl_context_destroy(own);
            if (object == MODEL) anl_model_destroy(model);
            if (object == TENSOR) anl_tensor_destroy(tensor);
            if (object == SESSION) {
                anl_session_destroy(session);
                session = NULL;
            }
            if (!session) continue;
            OK(anl_session_wait(session));
            assert_frame(&frame, anl_session_output(session, 0));
        }
    }
}

static void a_profile_names_every_step_and_is_a_run(void **state) {
    (void)state;
    Frame frame;
    frame_make(&frame, 9, 13, 0);
    anl_session *session = sample_session(ANL_PRECISION_DECLARED);
    feed(session, 0, ANL_FLOAT32, frame.input_shape, frame.input);
    size_t step_count = describe(session).step_count, count, convolutions = 0;
    const anl_step_profile *steps;
    OK(anl_session_profile(session, &steps, &count));
    assert_int_equal(count, step_count);
    for (const anl_step_profile *step = steps; step < steps + count; step++) {
        assert_true(*step->nodes && *step->shape && *step->kernel && step->bytes > 0 && step->duration_ms >= 0);
        if (strcmp(step->primitive, "convolve") != 0) continue;
        assert_string_equal(step->nodes, "sums, y");
        convolutions++;
    }
    assert_int_equal(convolutions, 1);
    assert_frame(&frame, anl_session_output(session, 0));
    anl_session_destroy(session);
}

static void tuning_changes_no_result(void **state) {
    (void)state;
    if (anl_context_device(context)->kind == ANL_DEVICE_SOFTWARE_GPU) skip(); // It would compile every candidate.
    anl_session *session = sample_session(ANL_PRECISION_DECLARED);
    run_frame(session, 9, 13, 0);
    OK(anl_session_tune(session, NULL));
    run_frame(session, 9, 13, 1);
    anl_session_destroy(session);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_model_outlives_its_buffer_or_file),
        cmocka_unit_test(tensors_are_bound_once_and_reused),
        cmocka_unit_test(a_ring_of_tensors_keeps_each_result),
        cmocka_unit_test(several_sessions_are_in_flight_at_once),
        cmocka_unit_test(an_output_may_be_the_next_input),
        cmocka_unit_test(outputs_may_be_inputs_constants_repeats_or_empty),
        cmocka_unit_test(inner_tensors_can_be_asked_for),
        cmocka_unit_test(shapes_are_known_before_there_are_tensors),
        cmocka_unit_test(shapes_that_depend_on_values_follow_them),
        cmocka_unit_test(more_shapes_than_the_cache_holds_all_run),
        cmocka_unit_test(shapes_and_sessions_share_one_copy_of_the_weights),
        cmocka_unit_test(objects_are_destroyed_in_any_order),
        cmocka_unit_test(a_profile_names_every_step_and_is_a_run),
        cmocka_unit_test(tuning_changes_no_result),
    };
    return RUN_ON_DEVICES(tests, argc, argv);
}
