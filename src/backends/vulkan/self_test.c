// The self-test's convolution: small whole numbers, which every arithmetic multiplies and sums exactly.
#include "backends/vulkan/self_test.h"

#include "backends/vulkan/executable.h"
#include "base/dtype.h"
#include "base/error.h"

enum { CHANNELS = 32, HEIGHT = 9, WIDTH = 21, SIDE = 3 };
enum { PICTURE_COUNT = CHANNELS * HEIGHT * WIDTH, WEIGHT_COUNT = CHANNELS * CHANNELS * SIDE * SIDE };
enum { INPUT, OUTPUT, WEIGHTS, BUFFER_COUNT };

typedef struct SelfTest {
    Buffer buffers[BUFFER_COUNT];
    Step step;
    WeightStore store;
    float input[PICTURE_COUNT], output[PICTURE_COUNT + 1], weights[WEIGHT_COUNT]; // the first two may hold halves
} SelfTest;

// From -2 to 2, with no period that a wrong index could hide in.
static int sample(int64_t index) {
    return (int)(digest_of(&index, sizeof index).low % 5) - 2;
}

static void describe(SelfTest *test, bool half_arithmetic) {
    anl_dtype storage = half_arithmetic ? ANL_FLOAT16 : ANL_FLOAT32;
    test->buffers[INPUT] = (Buffer){BUFFER_BOUND, storage, PICTURE_COUNT, .binding = INPUT};
    // With an element to spare, the output is uploaded too, so that an earlier test's result cannot pass for this
    // one's.
    test->buffers[OUTPUT] = (Buffer){BUFFER_BOUND, storage, PICTURE_COUNT + 1, .binding = OUTPUT, .is_output = true};
    test->buffers[WEIGHTS] = (Buffer){BUFFER_CONSTANT, ANL_FLOAT32, WEIGHT_COUNT, .data = test->weights};
    anl_shape picture = SHAPE(1, CHANNELS, HEIGHT, WIDTH);
    test->step = (Step){
        PRIMITIVE_CONVOLVE,
        {.window = {.size = {SIDE, SIDE}, .stride = {1, 1}, .dilation = {1, 1}, .pad = {1, 1}}, .groups = 1},
        .output = view_blocked(OUTPUT, &picture),
        .input_count = 2,
        .inputs = {view_blocked(INPUT, &picture), view_dense(WEIGHTS, &SHAPE(CHANNELS, CHANNELS, SIDE, SIDE))},
        .half_arithmetic = half_arithmetic,
    };
    for (int i = 0; i < PICTURE_COUNT; i++) element_set_real(test->input, storage, i, sample(i));
    for (int i = 0; i < WEIGHT_COUNT; i++) test->weights[i] = (float)sample(-1 - i);
}

static bool pixel_is_right(const SelfTest *test, int y, int x) {
    const View *picture = &test->step.output;
    float sums[CHANNELS] = {0};
    for (int i = 0; i < CHANNELS * SIDE * SIDE; i++) {
        int64_t at[] = {0, i / SIDE / SIDE, y + i / SIDE % SIDE - 1, x + i % SIDE - 1};
        if (at[2] < 0 || at[2] >= HEIGHT || at[3] < 0 || at[3] >= WIDTH) continue;
        float value = (float)sample(view_element_offset(picture, at));
        for (int output = 0; output < CHANNELS; output++)
            sums[output] += value * test->weights[output * CHANNELS * SIDE * SIDE + i];
    }
    for (int output = 0; output < CHANNELS; output++) {
        int64_t index = view_element_offset(picture, (int64_t[]){0, output, y, x});
        if (element_get_real(test->output, test->buffers[OUTPUT].dtype, index) != sums[output]) return false;
    }
    return true;
}

static anl_status run_and_compare(Gpu *gpu, SelfTest *test) {
    Plan plan = {test->buffers, BUFFER_COUNT, &test->step, 1, .binding_count = 2};
    Executable *executable;
    TRY(gpu_prepare(&gpu->base, &plan, &test->store, &executable));
    unsigned faults;
    anl_status status = executable_run(executable, (Binding[]){{.host = test->input}, {.host = test->output}}, &faults);
    gpu_release(executable);
    for (int pixel = 0; pixel < HEIGHT * WIDTH && status == ANL_OK; pixel++)
        if (faults || !pixel_is_right(test, pixel / WIDTH, pixel % WIDTH))
            status = FAIL(ANL_ERROR_DEVICE, "the driver computed a wrong result");
    return status;
}

anl_status self_test_run(Gpu *gpu, bool half_arithmetic) {
    SelfTest *test = ALLOCATE(SelfTest, 1);
    if (!test) return FAIL_OUT_OF_MEMORY();
    describe(test, half_arithmetic);
    anl_status status = run_and_compare(gpu, test);
    memory_free(test);
    return status;
}
