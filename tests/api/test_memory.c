// Host memory: it stays flat, all of it is given back, and any one allocation may fail.
// The library's allocator is compiled in here, over functions that count and fail, and so replaces the archive's.
#include "api/fixture.h"

#include "base/error.h"
#include "base/memory.h"

#include <anylane/vision.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef _WIN32
#define malloc_usable_size(memory) ((memory) ? _msize(memory) : 0)
#endif

static atomic_long held_bytes, requests, failing_request;

static bool request_fails(void) {
    return ++requests == failing_request;
}

static void *count_in(void *memory) {
    held_bytes += (long)malloc_usable_size(memory);
    return memory;
}

static void counted_free(void *memory) {
    held_bytes -= (long)malloc_usable_size(memory);
    free(memory);
}

#ifdef _WIN32
#define _aligned_malloc(size, alignment) (request_fails() ? NULL : _aligned_malloc(size, alignment))
#else
static int counted_memalign(void **memory, size_t alignment, size_t size) {
    return request_fails() || posix_memalign(memory, alignment, size) != 0 || !count_in(*memory);
}
#endif

__attribute__((format(printf, 2, 0))) static int counted_vasprintf(char **text, const char *format, va_list arguments) {
    int length = request_fails() ? -1 : vasprintf(text, format, arguments);
    if (length >= 0) count_in(*text);
    return length;
}

// Most requests to a region are met from a chunk that it has, so they are made to fail too.
void *real_region_allocate(Region *region, size_t count, size_t size);
void *real_region_copy(Region *region, const void *data, size_t count, size_t size);

#define calloc(count, size) (request_fails() ? NULL : count_in(calloc(count, size)))
#define free counted_free
#define posix_memalign counted_memalign
#define vasprintf counted_vasprintf
#define region_allocate real_region_allocate
#define region_copy real_region_copy
#include "base/memory.c" // NOLINT(bugprone-suspicious-include)
#undef region_allocate
#undef region_copy

void *region_allocate(Region *region, size_t count, size_t size) {
    return request_fails() ? NULL : real_region_allocate(region, count, size);
}

void *region_copy(Region *region, const void *data, size_t count, size_t size) {
    return request_fails() ? NULL : real_region_copy(region, data, count, size);
}

static void repeated_runs_allocate_nothing(void **state) {
    (void)state;
    anl_session *session = sample_session(ANL_PRECISION_DECLARED);
    run_frame(session, 2, 3, 0);
    long before = requests;
    for (int run = anl_context_device(context)->kind == ANL_DEVICE_CPU ? 100000 : 1000; run > 0; run--)
        OK(anl_session_run(session));
    assert_int_equal(requests, before);
    anl_session_destroy(session);
}

// After the cache has filled, new shapes take the place of old ones. They shrink, so that each needs no more.
static void ever_new_shapes_and_tensors_keep_memory_bounded(void **state) {
    (void)state;
    anl_graph *graph = graph_with_input("x", ANL_FLOAT32, SHAPE(ANL_UNKNOWN));
    add_node(graph, "Neg", "x", "y", NULL);
    add_outputs(graph, "y");
    anl_session *session = session_from(graph, ANL_PRECISION_DECLARED);
    static const float zeros[400];
    long empty = held_bytes, full = 0;
    for (int count = COUNT_OF(zeros); count > 100; count--) {
        feed(session, 0, ANL_FLOAT32, SHAPE(count), zeros);
        OK(anl_session_run(session));
        if (count == COUNT_OF(zeros) - 50) full = held_bytes;
    }
    assert_int_in_range(held_bytes, empty, full + (full - empty) / 10);

    long before = requests;
    OK(anl_session_set_shape(session, 0, &SHAPE(105)));
    OK(anl_session_prepare(session));
    assert_int_equal(requests, before);
    anl_session_destroy(session);
}

// What one attempt has made so far.
typedef struct Attempt {
    anl_context *context;
    anl_graph *graph, *body;
    anl_model *model;
    anl_session *session;
    anl_tensor *input;
    anl_upscaler *upscaler;
} Attempt;

typedef anl_status Scenario(Attempt *attempt, anl_context *shared);

static anl_status run_and_compare(Attempt *attempt, const anl_shape *shape, float *input, bool matches(const float *)) {
    void *output;
    TRY(anl_session_create(attempt->model, &attempt->session));
    TRY(anl_tensor_wrap(ANL_FLOAT32, shape, input, &attempt->input));
    TRY(anl_session_bind_input(attempt->session, 0, attempt->input));
    // A session that ran out of memory works once there is some again.
    anl_status status = anl_session_run(attempt->session);
    if (status != ANL_OK) REFUSED(status, ANL_ERROR_OUT_OF_MEMORY, "memory");
    if (status != ANL_OK) OK(anl_session_run(attempt->session));
    TRY(anl_tensor_map(anl_session_output(attempt->session, 0), ANL_READ, &output));
    assert_true(matches(output));
    TRY(anl_tensor_unmap(anl_session_output(attempt->session, 0)));
    const anl_step_profile *steps;
    size_t count;
    return anl_session_profile(attempt->session, &steps, &count);
}

static anl_status open_a_context(Attempt *attempt, anl_context *shared) {
    (void)shared;
    return anl_context_create(&(anl_context_options){device_selector}, &attempt->context);
}

static Frame frame;

static bool is_frame(const float *output) {
    return frame_matches(&frame, output);
}

static anl_status build_and_convolve(Attempt *attempt, anl_context *shared) {
    TRY(try_sample_graph(&attempt->graph));
    TRY(anl_model_create(shared, attempt->graph, &(anl_model_options){ANL_PRECISION_FP16}, &attempt->model));
    return run_and_compare(attempt, &frame.input_shape, frame.input, is_frame);
}

static bool is_rectified(const float *output) {
    return output[0] == 0 && output[1] == 2 && output[2] == 3;
}

static anl_status read_a_file(Attempt *attempt, anl_context *shared) {
    TRY(anl_model_load_buffer(shared, RELU_ONNX, RELU_ONNX_SIZE, NULL, &attempt->model));
    return run_and_compare(attempt, &SHAPE(3), (float[]){-1, 2, 3}, is_rectified);
}

// Segments, a body, a shape that depends on values, and folding.
static anl_status scan_and_select(Attempt *attempt, anl_context *shared) {
    TRY(anl_graph_create(&attempt->body));
    TRY(anl_graph_add_input(attempt->body, &(anl_tensor_info){"element", ANL_FLOAT32}));
    TRY(try_add_node(attempt->body, "Relu", "element", "rectified", NULL));
    TRY(anl_graph_add_output(attempt->body, "rectified"));
    TRY(anl_graph_create(&attempt->graph));
    anl_graph *graph = attempt->graph;
    TRY(anl_graph_add_input(graph, &(anl_tensor_info){"x", ANL_FLOAT32, SHAPE(4)}));
    TRY(anl_graph_add_constant(graph, &(anl_tensor_info){"c", ANL_FLOAT32}, FLOATS(25)));
    TRY(try_add_node(graph, "Sqrt", "c", "five", NULL));
    TRY(try_add_node(graph, "Less", "x five", "small", NULL));
    TRY(try_add_node(graph, "Compress", "x small", "kept", NULL));
    TRY(try_add_node(
        graph, "Scan", "kept", "y",
        ATTRIBUTES({"body", ANL_ATTRIBUTE_GRAPH, .graph = attempt->body}, {"num_scan_inputs", ANL_ATTRIBUTE_INT, 1})));
    TRY(anl_graph_add_output(graph, "y"));
    TRY(anl_model_create(shared, graph, NULL, &attempt->model));
    return run_and_compare(attempt, &SHAPE(4), (float[]){-1, 9, 2, 3}, is_rectified);
}

static anl_status read_tensorflow_text(Attempt *attempt, anl_context *shared) {
    static const char text[] = "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }"
                               "node { name: 'y' op: 'Relu6' input: 'x' }";
    TRY(anl_model_load_buffer(shared, text, strlen(text), NULL, &attempt->model));
    return run_and_compare(attempt, &SHAPE(3), (float[]){-1, 2, 3}, is_rectified);
}

static anl_status edit_a_graph(Attempt *attempt, anl_context *shared) {
    TRY(anl_graph_read_buffer(RELU_ONNX, RELU_ONNX_SIZE, &attempt->graph));
    TRY(anl_graph_read_buffer(RELU_ONNX, RELU_ONNX_SIZE, &attempt->body));
    TRY(anl_graph_join(attempt->graph, attempt->body, &(anl_connection){"y", "x"}, 1));
    TRY(anl_graph_cut(attempt->graph, NULL, 0, (const char *[]){"y"}, 1));
    TRY(anl_model_create(shared, attempt->graph, NULL, &attempt->model));
    return run_and_compare(attempt, &SHAPE(3), (float[]){-1, 2, 3}, is_rectified);
}

static anl_status upscale_in_tiles(Attempt *attempt, anl_context *shared) {
    TRY(anl_graph_create(&attempt->graph));
    anl_graph *graph = attempt->graph;
    TRY(anl_graph_add_input(graph, &(anl_tensor_info){"x", ANL_FLOAT32, SHAPE(1, 3, ANL_UNKNOWN, ANL_UNKNOWN)}));
    TRY(anl_graph_add_constant(graph, &(anl_tensor_info){"scales", ANL_FLOAT32, SHAPE(4)}, FLOATS(1, 1, 2, 2)));
    TRY(try_add_node(graph, "Resize", "x _ scales", "y", NULL));
    TRY(anl_graph_add_output(graph, "y"));
    uint8_t input[1][40][3] = {{[39] = {1, 2, 3}}}, output[2][80][3];
    TRY(anl_upscaler_create(shared, graph, &(anl_upscaler_options){.tiling.tile = 32}, &attempt->upscaler));
    TRY(anl_upscale(attempt->upscaler, &(anl_image){input, 40, 1}, &(anl_image){output, 80, 2}));
    assert_memory_equal(output[1][79], input[0][39], 3);
    return ANL_OK;
}

static void attempt_clear(Attempt *attempt) {
    anl_upscaler_destroy(attempt->upscaler);
    anl_tensor_destroy(attempt->input);
    anl_session_destroy(attempt->session);
    anl_model_destroy(attempt->model);
    anl_graph_destroy(attempt->graph);
    anl_graph_destroy(attempt->body);
    anl_context_destroy(attempt->context);
}

static void a_thousand_models_come_and_go_without_a_trace(void **state) {
    (void)state;
    long after_the_first = 0;
    for (int cycle = 0; cycle < 1000; cycle++) {
        Attempt attempt = {0};
        OK(read_a_file(&attempt, context));
        attempt_clear(&attempt);
        if (cycle == 0) after_the_first = held_bytes;
    }
    assert_int_equal(held_bytes, after_the_first);
}

static void fail_each_allocation(void **state) {
    Scenario *scenario = *(Scenario **)*state;
    frame_make(&frame, 9, 13, 0);
    long before = held_bytes;
    anl_context *shared;
    OK(anl_context_create(&(anl_context_options){device_selector, .cache_directory = ""}, &shared));
    long number = 0;
    for (bool reached = true; reached;) {
        Attempt attempt = {0};
        failing_request = requests + ++number;
        anl_status status = scenario(&attempt, shared);
        reached = requests >= failing_request;
        failing_request = 0;
        if (!reached) OK(status);
        // Devices that cannot be listed are not there, and the message says why.
        if (status != ANL_OK)
            REFUSED(status, status == ANL_ERROR_NO_DEVICE ? status : ANL_ERROR_OUT_OF_MEMORY, "memory");
        attempt_clear(&attempt);
    }
    anl_context_destroy(shared);
    print_message("             %ld allocations failed in turn\n", number - 1);
    assert_true(number > 3);
    assert_int_equal(held_bytes, before);
}

#define FAILING(scenario)                                                 \
    {                                                                     \
        #scenario, fail_each_allocation, .initial_state = &(Scenario *) { \
            scenario                                                      \
        }                                                                 \
    }

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(repeated_runs_allocate_nothing),
        cmocka_unit_test(ever_new_shapes_and_tensors_keep_memory_bounded),
        cmocka_unit_test(a_thousand_models_come_and_go_without_a_trace),
        FAILING(open_a_context),
        FAILING(build_and_convolve),
        FAILING(read_a_file),
        FAILING(scan_and_select),
        FAILING(read_tensorflow_text),
        FAILING(edit_a_graph),
        FAILING(upscale_in_tiles),
    };
    return RUN_ON_DEVICES(tests, argc, argv);
}
