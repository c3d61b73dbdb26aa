// What carries over between runs, and what the host steers within one: state, If, Loop and Scan.
#include "api/fixture.h"

#define BODY(name, body) {name, ANL_ATTRIBUTE_GRAPH, .graph = (body)}

// "y" is the sum of the table's entries at all the indices so far.
static anl_graph *running_total(void) {
    anl_graph *graph = graph_with_input("total", ANL_FLOAT32, SHAPE(1));
    add_input(graph, "index", ANL_INT64, SHAPE(1));
    add_floats(graph, "table", SHAPE(3), FLOATS(1, 10, 100));
    add_node(graph, "Gather", "table index", "entry", NULL);
    add_node(graph, "Add", "total entry", "next", NULL);
    add_node(graph, "Identity", "next", "y", NULL);
    add_outputs(graph, "next y");
    OK(anl_graph_carry_state(graph, &(anl_connection){"next", "total"}));
    return graph;
}

static void add_entry(anl_session *session, int64_t index, float expected) {
    feed(session, 0, ANL_INT64, SHAPE(1), &index);
    OK(anl_session_run(session));
    assert_floats(anl_session_output(session, 0), SHAPE(1), &expected, 0);
}

static void state_is_hidden_and_belongs_to_its_session(void **state) {
    (void)state;
    anl_graph *graph = running_total();
    anl_model *model;
    anl_session *first, *second;
    OK(anl_model_create(context, graph, NULL, &model));
    assert_true(anl_model_input_count(model) == 1 && anl_model_output_count(model) == 1);
    assert_string_equal(anl_model_input(model, 0)->name, "index");
    assert_string_equal(anl_model_output(model, 0)->name, "y");
    OK(anl_session_create(model, &first));
    OK(anl_session_create(model, &second));
    add_entry(first, 0, 1);
    add_entry(second, 2, 100);
    add_entry(first, 1, 11);
    add_entry(first, -1, 111);
    OK(anl_session_reset(first));
    add_entry(first, 1, 10);
    add_entry(second, 0, 101);
    anl_session_destroy(first);
    anl_session_destroy(second);
    anl_model_destroy(model);
    anl_graph_destroy(graph);
}

static void a_failed_run_and_tuning_leave_the_state_alone(void **state) {
    (void)state;
    anl_session *session = session_from(running_total(), ANL_PRECISION_DECLARED);
    add_entry(session, 1, 10);
    feed(session, 0, ANL_INT64, SHAPE(1), &(int64_t){3});
    REFUSED(anl_session_run(session), ANL_ERROR_ARGUMENT, "out of range");
    assert_null(anl_session_output(session, 0));
    add_entry(session, 0, 11);
    OK(anl_session_tune(session, NULL));
    add_entry(session, 2, 111);
    anl_session_destroy(session);
}

static anl_graph *one_node_body(const char *operator_name, const char *inputs, const anl_attribute *attributes) {
    anl_graph *body;
    OK(anl_graph_create(&body));
    add_node(body, operator_name, inputs, "result", attributes);
    add_outputs(body, "result");
    return body;
}

static void branches_may_differ_in_shape(void **state) {
    (void)state;
    anl_graph *graph = graph_with_input("x", ANL_FLOAT32, SHAPE(2));
    anl_graph *product = one_node_body("Mul", "x negated", NULL);
    anl_graph *joined = one_node_body("Concat", "x negated", ATTRIBUTES({"axis", ANL_ATTRIBUTE_INT}));
    add_input(graph, "condition", ANL_BOOL, SCALAR);
    add_node(graph, "Neg", "x", "negated", NULL);
    add_node(graph, "If", "condition", "chosen", ATTRIBUTES(BODY("then_branch", product), BODY("else_branch", joined)));
    add_node(graph, "Add", "chosen chosen", "y", NULL);
    add_outputs(graph, "y negated");
    anl_graph_destroy(product);
    anl_graph_destroy(joined);
    anl_session *session = session_from(graph, ANL_PRECISION_DECLARED);
    for (int round = 1; round <= 4; round++) {
        float x = (float)round;
        feed(session, 0, ANL_FLOAT32, SHAPE(2), FLOATS(x, 3));
        feed(session, 1, ANL_BOOL, SCALAR, &(bool){round % 2});
        OK(anl_session_run(session));
        if (round % 2)
            assert_floats(anl_session_output(session, 0), SHAPE(2), FLOATS(-2 * x * x, -18), 0);
        else
            assert_floats(anl_session_output(session, 0), SHAPE(4), FLOATS(2 * x, 6, -2 * x, -6), 0);
        assert_floats(anl_session_output(session, 1), SHAPE(2), FLOATS(-x, -3), 0);
    }
    anl_session_destroy(session);
}

// Doubles a value while it is under a limit, and lists every value in two ways: by scanning, and in a growing tensor.
static void a_loop_ends_by_its_count_or_its_condition(void **state) {
    (void)state;
    anl_graph *body = graph_with_input("iteration", ANL_INT64, SCALAR);
    add_input(body, "going", ANL_BOOL, SCALAR);
    add_input(body, "value", ANL_FLOAT32, SHAPE(1));
    add_input(body, "history", ANL_FLOAT32, SHAPE(ANL_UNKNOWN));
    add_node(body, "Add", "value value", "doubled", NULL);
    add_node(body, "Less", "doubled limit", "small", NULL);
    add_node(body, "Concat", "history doubled", "longer", ATTRIBUTES({"axis", ANL_ATTRIBUTE_INT}));
    add_outputs(body, "small doubled longer value");
    anl_graph *graph = graph_with_input("count", ANL_INT64, SCALAR);
    add_floats(graph, "one", SHAPE(1), FLOATS(1));
    add_floats(graph, "limit", SHAPE(1), FLOATS(20));
    OK(anl_graph_add_constant(graph, &(anl_tensor_info){"yes", ANL_BOOL}, &(bool){true}));
    add_node(graph, "Loop", "count yes one one", "last all scanned", ATTRIBUTES(BODY("body", body)));
    add_outputs(graph, "last all scanned");
    anl_graph_destroy(body);
    anl_session *session = session_from(graph, ANL_PRECISION_DECLARED);
    const float powers[] = {1, 2, 4, 8, 16, 32};
    const int64_t counts[] = {3, 100, 0, 1};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        int64_t done = smaller(counts[i], 5);
        feed(session, 0, ANL_INT64, SCALAR, &counts[i]);
        OK(anl_session_run(session));
        assert_floats(anl_session_output(session, 0), SHAPE(1), &powers[done], 0);
        assert_floats(anl_session_output(session, 1), SHAPE(done + 1), powers, 0);
        assert_floats(anl_session_output(session, 2), SHAPE(done, 1), powers, 0);
    }
    anl_session_destroy(session);
}

static void a_scan_walks_any_axis_in_either_direction(void **state) {
    (void)state;
    anl_graph *body = graph_with_input("total", ANL_FLOAT32, SHAPE(2));
    add_input(body, "column", ANL_FLOAT32, SHAPE(2));
    add_node(body, "Add", "total column", "next", NULL);
    add_node(body, "Identity", "next", "shown", NULL);
    add_outputs(body, "next shown");
    anl_graph *graph = graph_with_input("x", ANL_FLOAT32, SHAPE(2, ANL_UNKNOWN));
    const int64_t one[] = {1};
    add_floats(graph, "start", SHAPE(2), FLOATS(0, 100));
    add_node(graph, "Scan", "start x", "sum sums",
             ATTRIBUTES(BODY("body", body), {"num_scan_inputs", ANL_ATTRIBUTE_INT, 1},
                        {"scan_input_axes", ANL_ATTRIBUTE_INTS, .count = 1, .integers = one},
                        {"scan_input_directions", ANL_ATTRIBUTE_INTS, .count = 1, .integers = one}));
    add_outputs(graph, "sum sums");
    anl_graph_destroy(body);
    anl_session *session = session_from(graph, ANL_PRECISION_DECLARED);
    feed(session, 0, ANL_FLOAT32, SHAPE(2, 3), FLOATS(1, 2, 3, 4, 5, 6));
    OK(anl_session_run(session));
    assert_floats(anl_session_output(session, 0), SHAPE(2), FLOATS(6, 115), 0);
    assert_floats(anl_session_output(session, 1), SHAPE(3, 2), FLOATS(3, 106, 5, 111, 6, 115), 0);
    anl_session_destroy(session);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(state_is_hidden_and_belongs_to_its_session),
        cmocka_unit_test(a_failed_run_and_tuning_leave_the_state_alone),
        cmocka_unit_test(branches_may_differ_in_shape),
        cmocka_unit_test(a_loop_ends_by_its_count_or_its_condition),
        cmocka_unit_test(a_scan_walks_any_axis_in_either_direction),
    };
    return RUN_ON_DEVICES(tests, argc, argv);
}
