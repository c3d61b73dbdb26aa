// A device's memory: its usage can be queried, and a budget bounds it.
#include "api/fixture.h"

enum { MEBIBYTE = 1 << 20, BUDGET = 40 * MEBIBYTE };

static anl_context *unlimited;

static int set_up(void **state) {
    (void)state;
    unlimited = context;
    OK(anl_context_create(&(anl_context_options){device_selector, .memory_budget = BUDGET}, &context));
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    assert_true(anl_context_memory(context).peak_bytes <= BUDGET);
    anl_context_destroy(context);
    context = unlimited;
    return 0;
}

static void usage_follows_tensors_up_to_the_budget(void **state) {
    (void)state;
    anl_tensor *first, *second;
    uint64_t before = anl_context_memory(context).bytes;
    OK(anl_tensor_create(context, ANL_UINT8, &SHAPE(24 * MEBIBYTE), &first));
    assert_int_equal(anl_context_memory(context).bytes, before + 24 * MEBIBYTE);
    REFUSED(anl_tensor_create(context, ANL_UINT8, &SHAPE(24 * MEBIBYTE), &second), ANL_ERROR_OUT_OF_MEMORY,
            "would pass the memory budget of 41943040");
    anl_tensor_destroy(first);
    assert_int_equal(anl_context_memory(context).bytes, before);
    assert_true(anl_context_memory(context).peak_bytes >= before + 24 * MEBIBYTE);
    OK(anl_tensor_create(context, ANL_UINT8, &SHAPE(24 * MEBIBYTE), &second));
    anl_tensor_destroy(second);
}

// The running sums are as large as the input, and must be stored.
static anl_session *session_with_working_memory(void) {
    anl_graph *graph = graph_with_input("x", ANL_FLOAT32, SHAPE(ANL_UNKNOWN, 256));
    OK(anl_graph_add_constant(graph, &(anl_tensor_info){"axis", ANL_INT64}, &(int64_t){1}));
    add_node(graph, "CumSum", "x axis", "sums", NULL);
    add_node(graph, "CumSum", "sums axis", "y", NULL);
    add_outputs(graph, "y");
    return session_from(graph, ANL_PRECISION_DECLARED);
}

static anl_status prepare_for_mebibytes(anl_session *session, int64_t count) {
    OK(anl_session_set_shape(session, 0, &SHAPE(1024 * count, 256)));
    return anl_session_prepare(session);
}

static void remembered_shapes_make_way_within_the_budget(void **state) {
    (void)state;
    anl_session *session = session_with_working_memory();
    for (int count = 12; count <= 24; count += 4) {
        OK(prepare_for_mebibytes(session, count));
        assert_true(anl_context_memory(context).bytes >= (uint64_t)count * MEBIBYTE);
    }
    REFUSED(prepare_for_mebibytes(session, 41), ANL_ERROR_OUT_OF_MEMORY, "memory budget");
    OK(prepare_for_mebibytes(session, 1));
    anl_session_destroy(session);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(usage_follows_tensors_up_to_the_budget, set_up, tear_down),
        cmocka_unit_test_setup_teardown(remembered_shapes_make_way_within_the_budget, set_up, tear_down),
    };
    return RUN_ON_DEVICES(tests, argc, argv);
}
