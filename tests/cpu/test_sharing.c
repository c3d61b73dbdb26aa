// How steps are divided among threads. This file stands in for the thread pool, so that it can act as any number of
// threads on any machine, and count the tasks that each would get.
#include "base/arithmetic.h"
#include "base/memory.h"
#include "base/thread_pool.h"
#include "plan/backend.h"

#include <cmocka.h>
#include <float.h>
#include <math.h>

struct ThreadPool {
    int size;
};

// Of the last run of the pool: the share of the threads' time that is busy, if the tasks are equal.
static double balance;

int usable_core_count(void) {
    return 1;
}

anl_status thread_pool_create(int size, ThreadPool **pool) {
    static ThreadPool only;
    only.size = size;
    *pool = &only;
    return ANL_OK;
}

void thread_pool_destroy(ThreadPool *pool) {
    (void)pool;
}

int thread_pool_size(const ThreadPool *pool) {
    return pool->size;
}

// Backwards, since nothing may depend on the order.
void thread_pool_run(ThreadPool *pool, size_t count, Task *task, void *argument) {
    balance = (double)count / (double)round_up((int64_t)count, pool->size);
    size_t workers = (size_t)smaller((int64_t)count, pool->size);
    for (size_t index = count; index-- > 0;) task(argument, index, (int)(index * workers / count));
}

typedef struct Layer {
    int inputs, side, outputs, window, stride, groups;
} Layer;

static float *random_floats(int64_t count) {
    float *values = ALLOCATE(float, (size_t)count);
    assert_non_null(values);
    static uint32_t state = 1;
    for (int64_t i = 0; i < count; i++) values[i] = (float)(int32_t)(state = state * 1664525 + 1013904223) * 0x1p-31F;
    return values;
}

static Step layer_step(Layer layer) {
    int side = (layer.side - 1) / layer.stride + 1, size = layer.window;
    return (Step){
        .primitive = PRIMITIVE_CONVOLVE,
        .parameters = {{{size, size}, {layer.stride, layer.stride}, {1, 1}, {size / 2, size / 2}}, layer.groups},
        .output = view_blocked(2, &SHAPE(1, layer.outputs, side, side)),
        .input_count = 2,
        .inputs = {view_blocked(0, &SHAPE(1, layer.inputs, layer.side, layer.side)),
                   view_dense(1, &SHAPE(layer.outputs, layer.inputs / layer.groups, size, size))},
    };
}

static void run_step(Step step, int threads, float *input, const float *weights, float *output) {
    Buffer buffers[] = {
        {BUFFER_BOUND, ANL_FLOAT32, view_span(&step.inputs[0]).end, .binding = 0},
        {BUFFER_CONSTANT, ANL_FLOAT32, view_span(&step.inputs[1]).end, .data = weights},
        {BUFFER_BOUND, ANL_FLOAT32, view_span(&step.output).end, .binding = 1, .is_output = true},
    };
    Plan plan = {buffers, COUNT_OF(buffers), &step, 1, .binding_count = 2};
    WeightStore store = {0};
    Device *device;
    Executable *executable;
    assert_int_equal(cpu_backend.open(&(DeviceOptions){.threads = threads}, &device), ANL_OK);
    assert_int_equal(cpu_backend.prepare(device, &plan, &store, &executable), ANL_OK);
    balance = 0;
    assert_int_equal(cpu_backend.submit(executable, (Binding[]){{.host = input}, {.host = output}}), ANL_OK);
    cpu_backend.release(executable);
    cpu_backend.close(device);
    assert_int_equal(store.bytes, 0);
}

static double relative_error(const float *actual, const float *expected, int64_t count) {
    double error = 0, size = 0;
    for (int64_t i = 0; i < count; i++) {
        error += pow(actual[i] - expected[i], 2);
        size += pow(expected[i], 2);
    }
    return sqrt(error / size);
}

static void work_goes_round_and_results_agree(void **state) {
    (void)state;
    static const Layer layers[] = {
        {64, 56, 256, 1, 1, 1},   {1024, 14, 256, 1, 1, 1}, {512, 7, 2048, 1, 1, 1}, {64, 56, 64, 3, 1, 1},
        {256, 14, 256, 3, 1, 1},  {32, 160, 32, 3, 1, 1},   {128, 40, 256, 3, 2, 1}, {144, 56, 144, 3, 1, 144},
        {256, 28, 256, 3, 1, 32}, {32, 192, 3, 3, 1, 1},
    };
    static const int thread_counts[] = {2, 6, 16, 64};
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        Step step = layer_step(layers[i]);
        int64_t count = view_span(&step.output).end;
        float *input = random_floats(view_span(&step.inputs[0]).end),
              *weights = random_floats(view_span(&step.inputs[1]).end);
        float *expected = random_floats(count);
        run_step(step, 1, input, weights, expected);
        for (size_t j = 0; j < COUNT_OF(thread_counts); j++) {
            float *actual = random_floats(count);
            run_step(step, thread_counts[j], input, weights, actual);
            print_message("%s on %d threads: balance %.2f\n", step_text(&step).text, thread_counts[j], balance);
            assert_true(balance >= (thread_counts[j] <= 16 ? 0.85 : 0.7));
            assert_true(relative_error(actual, expected, count) < 2e-5);
            memory_free(actual);
        }
        memory_free(input);
        memory_free(weights);
        memory_free(expected);
    }
}

static void small_steps_wake_no_thread_and_keep_the_float_mode(void **state) {
    (void)state;
    float input[CHANNEL_BLOCK] = {3}, weight = 2, output[CHANNEL_BLOCK];
    run_step(layer_step((Layer){1, 1, 1, 1, 1, 1}), 64, input, &weight, output);
    assert_true(output[0] == 6 && balance == 0);
    volatile float smallest_normal = FLT_MIN;
    assert_true(smallest_normal / 4 > 0);
}

static int64_t prepared_bytes(Step step, int threads) {
    anl_dtype dtype = step.primitive == PRIMITIVE_SORT ? ANL_INT64 : ANL_FLOAT32;
    Buffer buffers[] = {{BUFFER_BOUND, ANL_FLOAT32}, {BUFFER_BOUND, ANL_FLOAT32}, {BUFFER_BOUND, dtype}};
    Plan plan = {buffers, COUNT_OF(buffers), &step, 1};
    Device *device;
    Executable *executable;
    assert_int_equal(cpu_backend.open(&(DeviceOptions){.threads = threads}, &device), ANL_OK);
    assert_int_equal(cpu_backend.prepare(device, &plan, &(WeightStore){0}, &executable), ANL_OK);
    int64_t bytes = device->memory_bytes;
    cpu_backend.release(executable);
    cpu_backend.close(device);
    return bytes;
}

static void threads_without_a_task_get_no_scratch(void **state) {
    (void)state;
    enum { LENGTH = 1 << 14 };
    const anl_shape line = SHAPE(1, 1, 1, LENGTH), column = SHAPE(1, 1, LENGTH, 1), one = SHAPE(1, 1, 1, 1);
    const Parameters taps = {{{1, 3}, {1, 1}, {1, 1}, {0, 1}}, .groups = 1};
    const View input = view_dense(0, &line), output = view_dense(2, &line), keys = view_dense(1, &column);
    const Step steps[] = {
        {PRIMITIVE_NORMALIZE, .output = output, 1, {input}},
        {PRIMITIVE_SORT, .output = output, 1, {input}},
        {PRIMITIVE_POOL, taps, output, 1, {input}},
        {PRIMITIVE_CONVOLVE, taps, output, 2, {input, view_dense(1, &SHAPE(1, 1, 1, 3))}},
        {PRIMITIVE_MATMUL, .output = view_dense(2, &one), 2, {input, keys}},
        {PRIMITIVE_ATTEND, .output = view_dense(2, &one), 3, {view_dense(0, &one), keys, keys}},
    };
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        assert_int_equal(prepared_bytes(steps[i], 256), prepared_bytes(steps[i], 1));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(work_goes_round_and_results_agree),
        cmocka_unit_test(small_steps_wake_no_thread_and_keep_the_float_mode),
        cmocka_unit_test(threads_without_a_task_get_no_scratch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
