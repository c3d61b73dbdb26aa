// Telling a network's layout from the input that it declares.
#include "vision/picture_network.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/shape.h"
#include "vision/image.h"
#include "vision/stage.h"

#include <stdlib.h>
#include <string.h>

enum { BATCH_LIMIT = 1024, CHANNEL_LIMIT = 9, SIDE_LIMIT = 1 << 15 };

static bool may_be_channels(int64_t size) {
    return size >= 1 && size <= CHANNEL_LIMIT;
}

static bool may_be_side(int64_t size) {
    return size == ANL_UNKNOWN || (size >= 1 && size <= SIDE_LIMIT);
}

// Where the declaration leaves the channels open, the network itself tells, by which layout it accepts.
static anl_status try_layouts(const anl_shape *declared, bool last_first, PictureNetwork *network) {
    enum { TRIAL_SIDE = 256 };
    anl_status status = ANL_OK;
    for (int trial = 0; trial < 4; trial++) {
        bool last = network->channels_last = last_first != (trial >= 2);
        network->channels = trial % 2 ? 1 : 3;
        network->height = (int)declared->dims[last ? 1 : 2];
        network->width = (int)declared->dims[last ? 2 : 3];
        status =
            picture_network_probe(network, network->width > 0 ? network->width : TRIAL_SIDE,
                                  network->height > 0 ? network->height : TRIAL_SIDE, NULL, 1, &(anl_shape){0}, NULL);
        if (status == ANL_OK) return ANL_OK;
    }
    return FAIL_WITHIN(status, "the model accepts no layout of a colour or grey picture");
}

static anl_status copy_graph(PictureNetwork *network, const anl_graph *graph, size_t output_limit) {
    const char *outputs[STAGE_OUTPUT_LIMIT] = {0};
    size_t count = 0;
    for (; count < output_limit && anl_graph_output(graph, count); count++)
        outputs[count] = anl_graph_output(graph, count)->name;
    TRY(anl_graph_create(&network->graph));
    TRY(anl_graph_join(network->graph, graph, NULL, 0));
    if (count < anl_graph_output_count(graph)) TRY(anl_graph_cut(network->graph, NULL, 0, outputs, count));
    if (anl_graph_input_count(network->graph) == 1) return ANL_OK;
    return FAIL(ANL_ERROR_UNSUPPORTED, "output \"%s\" does not depend on the picture", outputs[0]);
}

anl_status picture_network_initialize(PictureNetwork *network, const anl_graph *graph, size_t output_limit) {
    if (anl_graph_input_count(graph) != 1 || anl_graph_output_count(graph) == 0)
        return FAIL(ANL_ERROR_UNSUPPORTED, "a model for pictures needs one input and an output; this has %zu and %zu",
                    anl_graph_input_count(graph), anl_graph_output_count(graph));

    const anl_tensor_info *input = anl_graph_input(graph, 0);
    bool is_undeclared = input->shape.rank == ANL_UNKNOWN; // as is usual in TensorFlow's files, which put channels last
    anl_shape shape = is_undeclared ? SHAPE(1, ANL_UNKNOWN, ANL_UNKNOWN, ANL_UNKNOWN) : input->shape;
    const int64_t *dims = shape.dims;
    bool last = may_be_channels(dims[3]) && !(may_be_channels(dims[1]) && dims[1] <= dims[3]);
    int64_t channels = dims[last ? 3 : 1], height = dims[last ? 1 : 2], width = dims[last ? 2 : 3];
    if (shape.rank != 4 || dims[0] > BATCH_LIMIT || channels == 0 || channels > CHANNEL_LIMIT || !may_be_side(height) ||
        !may_be_side(width) || !(dtype_is_float(input->dtype) || input->dtype == ANL_UINT8))
        return FAIL(ANL_ERROR_UNSUPPORTED, "input \"%s\" of shape %s is not a picture of floats or bytes", input->name,
                    shape_text(&input->shape).text);
    *network =
        (PictureNetwork){NULL, input->dtype, (int)channels, (int)width, (int)height, last, (int)larger(dims[0], 1)};
    TRY(copy_graph(network, graph, output_limit));
    return channels == ANL_UNKNOWN ? try_layouts(&shape, is_undeclared, network) : ANL_OK;
}

void picture_network_destroy(PictureNetwork *network) {
    anl_graph_destroy(network->graph);
}

void metadata_numbers(const anl_graph *graph, const char *key, int *numbers, int count) {
    const char *next = anl_graph_metadata(graph, key);
    for (int index = 0; next && index < count && (next = strpbrk(next, "123456789")); index++) {
        char *end;
        long number = strtol(next, &end, 10);
        if (number <= CANVAS_SIDE_LIMIT) numbers[index] = (int)number;
        next = end;
    }
}

static anl_status probe_session(anl_session *session, int batch, size_t count, anl_shape *shapes,
                                uint64_t *working_bytes) {
    for (size_t index = 0; index < count; index++) {
        anl_tensor_info output;
        TRY(anl_session_output_info(session, index, &output));
        shapes[index] = output.shape;
        if (output.shape.rank > 0 && output.shape.dims[0] == batch) shapes[index].dims[0] = 1;
    }
    if (!working_bytes) return ANL_OK;
    anl_session_info info;
    TRY(anl_session_describe(session, &info));
    *working_bytes = info.working_bytes;
    return ANL_OK;
}

anl_status picture_network_probe(const PictureNetwork *network, int width, int height, const char *const *names,
                                 size_t count, anl_shape *shapes, uint64_t *working_bytes) {
    anl_shape input = network->channels_last ? SHAPE(network->batch, height, width, network->channels)
                                             : SHAPE(network->batch, network->channels, height, width);
    anl_model_options options = {.outputs = names, .output_count = names ? count : 0};
    anl_context *context = NULL;
    anl_model *model = NULL;
    anl_session *session = NULL;
    anl_status status = anl_context_create(&(anl_context_options){.device = "cpu", .cache_directory = ""}, &context);
    if (status == ANL_OK) status = anl_model_create(context, network->graph, &options, &model);
    if (status == ANL_OK) status = anl_session_create(model, &session);
    // Tensors that do not depend on the picture leave the model without an input.
    if (status == ANL_OK && anl_model_input_count(model)) status = anl_session_set_shape(session, 0, &input);
    if (status == ANL_OK) status = probe_session(session, network->batch, count, shapes, working_bytes);
    anl_session_destroy(session);
    anl_model_destroy(model);
    anl_context_destroy(context);
    return status;
}

void build_network(Builder *builder, const PictureNetwork *network, Value planes, Value *outputs, size_t count) {
    if (network->dtype == ANL_UINT8) planes = NODE("Round", build_linear(builder, planes, 255, 0));
    if (network->channels_last) planes = build_channels_last(builder, planes);
    if (network->batch > 1) planes = NODE("Expand", planes, INTEGERS(network->batch, 1, 1, 1));
    build_join(builder, network->graph, build_cast(builder, planes, network->dtype), outputs, count);
    for (size_t index = 0; index < count; index++) {
        if (network->batch > 1) outputs[index] = build_slice(builder, outputs[index], 0, 0, 1);
        outputs[index] = build_cast(builder, outputs[index], ANL_FLOAT32);
    }
}

void build_network_on_rgb(Builder *builder, const PictureNetwork *network, Value rgb, Value *outputs, size_t count) {
    if (network->channels != 1 && network->channels != 3 && builder->status == ANL_OK)
        builder->status = FAIL(ANL_ERROR_UNSUPPORTED, "the model takes %d channels, not 1 or 3", network->channels);
    build_network(builder, network, network->channels == 1 ? build_luma(builder, rgb) : rgb, outputs, count);
}
