// Any bytes as a model: read, compiled, run and edited, or put through the picture jobs that read its metadata.
#include "base/arithmetic.h"
#include "base/dtype.h"
#include "base/shape.h"
#include "fuzz/targets.h"

#include <anylane/vision.h>

// Sides that a U-Net can halve four times.
enum { ELEMENT_COUNT_LIMIT = 1 << 15, OPEN_SIDE = 16 };

// Small numbers that depend on the seed, so that some are good sizes and indices, and some are not.
static bool bind_input(anl_model *model, anl_session *session, size_t index, size_t seed) {
    anl_tensor_info info = *anl_model_input(model, index);
    if (info.shape.rank == ANL_UNKNOWN) info.shape = SHAPE(1, 4, 4, 4);
    for (int axis = 0; axis < info.shape.rank; axis++)
        if (info.shape.dims[axis] == ANL_UNKNOWN) info.shape.dims[axis] = axis ? OPEN_SIDE : 1;
    anl_tensor *tensor;
    if (!shape_is_valid(&info.shape) || shape_count(&info.shape) > ELEMENT_COUNT_LIMIT ||
        anl_tensor_create(anl_model_context(model), info.dtype, &info.shape, &tensor) != ANL_OK)
        return false;
    void *elements;
    bool bound = anl_tensor_map(tensor, ANL_WRITE, &elements) == ANL_OK;
    for (int64_t i = 0, count = shape_count(&info.shape); bound && i < count; i++)
        element_set_integer(elements, info.dtype, i, (i + (int64_t)seed / 4) % (int64_t)(seed % 4 + 1));
    bound = bound && anl_tensor_unmap(tensor) == ANL_OK && anl_session_bind_input(session, index, tensor) == ANL_OK;
    anl_tensor_destroy(tensor);
    return bound;
}

static bool run(anl_context *context, const anl_graph *graph, size_t seed) {
    anl_model *model = NULL;
    anl_session *session = NULL;
    bool going = anl_model_create(context, graph, &(anl_model_options){ANL_PRECISION_FP16}, &model) == ANL_OK &&
                 anl_session_create(model, &session) == ANL_OK;
    for (size_t i = 0; going && i < anl_model_input_count(model); i++) going = bind_input(model, session, i, seed);
    going = going && anl_session_run(session) == ANL_OK;
    anl_session_destroy(session);
    anl_model_destroy(model);
    return going;
}

void fuzz_model(const uint8_t *data, size_t size) {
    anl_graph *graph;
    if (anl_graph_read_buffer(data, size, &graph) != ANL_OK) return;
    if (run(frugal_context(), graph, size)) run(pretended_gpu_context(), graph, size);
    if (size % 8 == 0 && anl_graph_cut(graph, NULL, 0, NULL, 0) == ANL_OK) anl_graph_join(graph, graph, NULL, 0);
    anl_graph_destroy(graph);
}

static void detect(const anl_graph *graph, const anl_image *picture) {
    anl_detector *detector;
    const anl_detection *detections;
    size_t count;
    if (anl_detector_create(frugal_context(), graph, NULL, &detector) != ANL_OK) return;
    anl_detect(detector, picture, &detections, &count);
    anl_detector_destroy(detector);
}

static void classify(const anl_graph *graph, const anl_image *picture) {
    anl_classifier *classifier;
    const anl_class *classes;
    size_t count;
    if (anl_classifier_create(frugal_context(), graph, NULL, &classifier) != ANL_OK) return;
    anl_classify(classifier, picture, &classes, &count);
    anl_classifier_destroy(classifier);
}

void fuzz_metadata(const uint8_t *data, size_t size) {
    enum { WIDTH = 7, HEIGHT = 5 };
    uint8_t pixels[HEIGHT][WIDTH][3] = {{{255, 128}}};
    anl_image picture = {.pixels = pixels, .width = WIDTH, .height = HEIGHT};
    anl_graph *graph;
    if (anl_graph_read_buffer(data, size, &graph) != ANL_OK) return;
    detect(graph, &picture);
    classify(graph, &picture);
    anl_graph_destroy(graph);
}
