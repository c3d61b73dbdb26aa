// What only C callers can do: rows with gaps, frames in tensors, an output in another format, and wrong arguments.
#include <anylane/vision.h>
#include <cmocka.h>
#include <string.h>

enum { WIDTH = 5, HEIGHT = 4, STRIDE = 23, GUARD = 0xee };

typedef struct Jobs {
    anl_tensor *frame;
    anl_upscaler *copier;
    anl_classifier *classifier;
} Jobs;

static anl_graph *graph_of(const char *operator_name) {
    anl_graph *graph;
    const char *input = "x", *output = "y";
    assert_int_equal(anl_graph_create(&graph), ANL_OK);
    assert_int_equal(anl_graph_add_input(graph, &(anl_tensor_info){input, ANL_FLOAT32, {4, {1, 3, -1, -1}}}), ANL_OK);
    assert_int_equal(anl_graph_add_node(graph, &(anl_node){operator_name, NULL, 0, &input, 1, &output, 1}), ANL_OK);
    assert_int_equal(anl_graph_add_output(graph, output), ANL_OK);
    return graph;
}

// The context and the graphs are destroyed at once, since jobs must outlive them.
static int create_jobs(void **state) {
    static Jobs jobs;
    anl_context *context;
    assert_int_equal(anl_context_create(&(anl_context_options){.device = "cpu"}, &context), ANL_OK);
    anl_graph *identity = graph_of("Identity"), *mean = graph_of("GlobalAveragePool");
    assert_int_equal(anl_upscaler_create(context, identity,
                                         &(anl_upscaler_options){.tiling.tile = 1, .tiling.overlap = 1}, &jobs.copier),
                     ANL_OK);
    assert_int_equal(anl_classifier_create(context, mean, NULL, &jobs.classifier), ANL_OK);
    assert_int_equal(anl_tensor_create(context, ANL_UINT8, &(anl_shape){3, {HEIGHT, WIDTH, 3}}, &jobs.frame), ANL_OK);
    anl_graph_destroy(identity);
    anl_graph_destroy(mean);
    anl_context_destroy(context);
    *state = &jobs;
    return 0;
}

static int destroy_jobs(void **state) {
    Jobs *jobs = *state;
    anl_tensor_destroy(jobs->frame);
    anl_upscaler_destroy(jobs->copier);
    anl_classifier_destroy(jobs->classifier);
    return 0;
}

static void gaps_between_rows_are_neither_read_nor_written(void **state) {
    Jobs *jobs = *state;
    uint8_t rgb[HEIGHT][STRIDE], bgra[HEIGHT][STRIDE], expected[HEIGHT][STRIDE], dense[HEIGHT][WIDTH][3];
    memset(rgb, GUARD, sizeof rgb);
    memset(bgra, GUARD, sizeof bgra);
    memset(expected, GUARD, sizeof expected);
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
            for (int colour = 0; colour < 3; colour++)
                dense[y][x][colour] = rgb[y][3 * x + colour] = expected[y][4 * x + 2 - colour] =
                    50 * colour + 9 * y + x;
            expected[y][4 * x + 3] = 255;
        }
    anl_image input = {rgb, WIDTH, HEIGHT, STRIDE};
    assert_int_equal(anl_upscale(jobs->copier, &input, &(anl_image){bgra, WIDTH, HEIGHT, STRIDE, ANL_PIXELS_BGRA}),
                     ANL_OK);
    assert_memory_equal(bgra, expected, sizeof expected);

    const anl_class *classes;
    size_t count;
    assert_int_equal(anl_classify(jobs->classifier, &(anl_image){dense, WIDTH, HEIGHT}, &classes, &count), ANL_OK);
    float score = classes[0].score;
    assert_int_equal(anl_classify(jobs->classifier, &input, &classes, &count), ANL_OK);
    assert_true(count == 3 && classes[0].index == 2 && classes[0].score == score);
}

static void frames_can_be_written_into_a_tensor(void **state) {
    Jobs *jobs = *state;
    anl_image image = {.width = WIDTH, .height = HEIGHT, .tensor = jobs->frame};
    const anl_class *classes;
    size_t count;
    for (int colour = 0; colour < 3; colour++) {
        void *pixels;
        assert_int_equal(anl_tensor_map(jobs->frame, ANL_WRITE, &pixels), ANL_OK);
        for (int index = 0; index < WIDTH * HEIGHT * 3; index++)
            ((uint8_t *)pixels)[index] = index % 3 == colour ? 255 : 0;
        assert_int_equal(anl_tensor_unmap(jobs->frame), ANL_OK);
        assert_int_equal(anl_classify(jobs->classifier, &image, &classes, &count), ANL_OK);
        assert_int_equal(classes[0].index, colour);
    }
    assert_int_equal(anl_upscale(jobs->copier, &image, &image), ANL_ERROR_ARGUMENT);
    image.width++;
    assert_int_equal(anl_classify(jobs->classifier, &image, &classes, &count), ANL_ERROR_ARGUMENT);
}

static void wrong_images_are_refused(void **state) {
    Jobs *jobs = *state;
    float pixels[WIDTH * HEIGHT * 4] = {0};
    const anl_image good = {pixels, WIDTH, HEIGHT}, wrong[] = {
                                                        {NULL, WIDTH, HEIGHT},
                                                        {pixels, -1, HEIGHT},
                                                        {pixels, WIDTH, HEIGHT + 1},
                                                        {pixels, WIDTH, HEIGHT, .stride = WIDTH},
                                                        {pixels, WIDTH, HEIGHT, .format = ANL_PIXELS_NV12},
                                                        {pixels, WIDTH, HEIGHT, .dtype = ANL_INT64},
                                                        {pixels, WIDTH, HEIGHT, .stride = 61, .dtype = ANL_FLOAT32},
                                                    };
    for (size_t index = 0; index < sizeof wrong / sizeof *wrong; index++) {
        assert_int_equal(anl_upscale(jobs->copier, &wrong[index], &good), ANL_ERROR_ARGUMENT);
        assert_int_equal(anl_upscale(jobs->copier, &good, &wrong[index]), ANL_ERROR_ARGUMENT);
    }
    assert_int_equal(anl_upscale(jobs->copier, NULL, &good), ANL_ERROR_ARGUMENT);
    assert_int_equal(anl_upscale(NULL, &good, &good), ANL_ERROR_ARGUMENT);
    assert_int_equal(anl_classify(jobs->classifier, &good, NULL, NULL), ANL_ERROR_ARGUMENT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gaps_between_rows_are_neither_read_nor_written),
        cmocka_unit_test(frames_can_be_written_into_a_tensor),
        cmocka_unit_test(wrong_images_are_refused),
    };
    return cmocka_run_group_tests(tests, create_jobs, destroy_jobs);
}
