// FP16: where it is used, and that an overflow is never silent.
#include "api/fixture.h"

#include <math.h>
#include <string.h>

enum { SIDE = 16, AREA = SIDE * SIDE };

static bool device_has_half(void) {
    const anl_device_info *device = anl_context_device(context);
    return device->kind != ANL_DEVICE_CPU && strcmp(device->arithmetic, "fp32") != 0;
}

static const float *filled(float value) {
    static float values[AREA];
    for (int i = 0; i < AREA; i++) values[i] = value;
    return values;
}

// "big" is 1024 x and "back" is x again, each by a product with a full matrix.
static anl_graph *there_and_back(const char *operator_name, anl_shape data, anl_shape weights) {
    anl_graph *graph = graph_with_input("x", ANL_FLOAT32, data);
    add_floats(graph, "up", weights, filled(1024.0F / SIDE));
    add_floats(graph, "down", weights, filled(1.0F / 1024 / SIDE));
    add_node(graph, operator_name, "x up", "big", NULL);
    add_node(graph, operator_name, "big down", "back", NULL);
    return graph;
}

static void only_a_device_that_gains_uses_half(void **state) {
    (void)state;
    for (anl_precision precision = ANL_PRECISION_DECLARED; precision <= ANL_PRECISION_FP32; precision++) {
        anl_session *session = sample_session(precision);
        run_frame(session, 9, 13, 0);
        assert_int_equal(describe(session).half_precision, precision == ANL_PRECISION_FP16 && device_has_half());
        assert_false(describe(session).overflowed);
        anl_session_destroy(session);
    }
}

static void check_run(anl_session *session, anl_shape shape, float input, float expected, bool overflowed) {
    feed(session, 0, ANL_FLOAT32, shape, filled(input));
    OK(anl_session_submit(session));
    OK(anl_session_wait(session));
    assert_floats(anl_session_output(session, 0), shape, filled(expected), 1e-3F * fabsf(expected));
    assert_int_equal(describe(session).overflowed, overflowed && device_has_half());
    assert_int_equal(describe(session).half_precision, !overflowed && device_has_half());
}

// In half, the last ReLU would turn 200 - infinity into a plausible 0.
static void an_overflow_that_a_relu_would_hide_is_redone(void **state) {
    (void)state;
    for (int convolve = 0; convolve < 2; convolve++) {
        anl_shape shape = convolve ? SHAPE(1, SIDE, 4, 4) : SHAPE(SIDE, SIDE);
        anl_graph *graph =
            there_and_back(convolve ? "Conv" : "MatMul", shape, convolve ? SHAPE(SIDE, SIDE, 1, 1) : shape);
        add_floats(graph, "ceiling", SCALAR, FLOATS(200));
        add_node(graph, "Sub", "ceiling back", "left", NULL);
        add_node(graph, "Relu", "left", "y", NULL);
        add_outputs(graph, "y");
        anl_session *session = session_from(graph, ANL_PRECISION_FP16);
        check_run(session, shape, 2, 198, false);
        check_run(session, shape, 128, 72, true);
        check_run(session, shape, 3, 197, true);
        anl_session_destroy(session);
    }
}

static void inputs_and_weights_beyond_half_give_right_results(void **state) {
    (void)state;
    const float factors[][2] = {{1e6F, 0x1p-10F}, {0x1p-10F, 1e6F}};
    for (size_t i = 0; i < COUNT_OF(factors); i++) {
        anl_graph *graph = graph_with_input("x", ANL_FLOAT32, SHAPE(SIDE, SIDE));
        add_floats(graph, "weights", SHAPE(SIDE, SIDE), filled(factors[i][1]));
        add_node(graph, "MatMul", "x weights", "y", NULL);
        add_outputs(graph, "y");
        anl_session *session = session_from(graph, ANL_PRECISION_FP16);
        feed(session, 0, ANL_FLOAT32, SHAPE(SIDE, SIDE), filled(factors[i][0]));
        OK(anl_session_run(session));
        assert_floats(anl_session_output(session, 0), SHAPE(SIDE, SIDE), filled(15625), 10);
        anl_session_destroy(session);
    }
}

static void a_redone_run_advances_its_state_once(void **state) {
    (void)state;
    anl_shape shape = SHAPE(SIDE, SIDE);
    anl_graph *graph = there_and_back("MatMul", shape, shape);
    add_input(graph, "total", ANL_FLOAT32, shape);
    add_node(graph, "Add", "total back", "y", NULL);
    add_node(graph, "Identity", "y", "next", NULL);
    add_outputs(graph, "y next");
    OK(anl_graph_carry_state(graph, &(anl_connection){"next", "total"}));
    anl_session *session = session_from(graph, ANL_PRECISION_FP16);
    check_run(session, shape, 2, 2, false);
    check_run(session, shape, 128, 130, true);
    check_run(session, shape, 5, 135, true);
    anl_session_destroy(session);
}

static void an_overflow_inside_a_branch_is_redone(void **state) {
    (void)state;
    anl_shape shape = SHAPE(SIDE, SIDE);
    anl_graph *graph = graph_with_input("x", ANL_FLOAT32, shape), *body;
    add_input(graph, "condition", ANL_BOOL, SCALAR);
    OK(anl_graph_create(&body));
    add_floats(body, "up", shape, filled(1024.0F / SIDE));
    add_node(body, "MatMul", "x up", "big", NULL);
    add_node(body, "MatMul", "big up", "bigger", NULL);
    add_outputs(body, "bigger");
    add_node(graph, "If", "condition", "y",
             ATTRIBUTES({"then_branch", ANL_ATTRIBUTE_GRAPH, .graph = body},
                        {"else_branch", ANL_ATTRIBUTE_GRAPH, .graph = body}));
    add_outputs(graph, "y");
    anl_graph_destroy(body);
    anl_session *session = session_from(graph, ANL_PRECISION_FP16);
    feed(session, 1, ANL_BOOL, SCALAR, &(bool){true});
    check_run(session, shape, 1, 0x1p20F, false);
    check_run(session, shape, 128, 0x1p27F, true);
    anl_session_destroy(session);
}

// Queries and keys are all alike, so attention is the mean of the values that the mask leaves: rows 0 to 3.
static void a_padding_mask_is_no_overflow(void **state) {
    (void)state;
    const float masks[] = {-1e4F, -1e9F, -3.4e38F, -INFINITY};
    anl_graph *graph = there_and_back("MatMul", SHAPE(1, 1, SIDE, SIDE), SHAPE(SIDE, SIDE));
    add_input(graph, "mask", ANL_FLOAT32, SHAPE(1, 1, 1, SIDE));
    add_input(graph, "values", ANL_FLOAT32, SHAPE(1, 1, SIDE, SIDE));
    add_node(graph, "MatMul", "back x", "scores", NULL);
    add_node(graph, "Add", "scores mask", "masked", NULL);
    add_node(graph, "Softmax", "masked", "shares", NULL);
    add_node(graph, "MatMul", "shares values", "y", NULL);
    add_outputs(graph, "y");
    anl_session *session = session_from(graph, ANL_PRECISION_FP16);
    float values[AREA], mask[SIDE];
    for (int i = 0; i < AREA; i++) values[i] = floorf((float)i / SIDE);
    feed(session, 2, ANL_FLOAT32, SHAPE(1, 1, SIDE, SIDE), values);
    for (size_t kind = 0; kind < COUNT_OF(masks); kind++) {
        for (int i = 0; i < SIDE; i++) mask[i] = i < 4 ? 0 : masks[kind];
        feed(session, 1, ANL_FLOAT32, SHAPE(1, 1, 1, SIDE), mask);
        check_run(session, SHAPE(1, 1, SIDE, SIDE), 0.5F, 1.5F, false);
    }
    anl_session_destroy(session);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_device_that_gains_uses_half),
        cmocka_unit_test(an_overflow_that_a_relu_would_hide_is_redone),
        cmocka_unit_test(inputs_and_weights_beyond_half_give_right_results),
        cmocka_unit_test(a_redone_run_advances_its_state_once),
        cmocka_unit_test(an_overflow_inside_a_branch_is_redone),
        cmocka_unit_test(a_padding_mask_is_no_overflow),
    };
    return RUN_ON_DEVICES(tests, argc, argv);
}
