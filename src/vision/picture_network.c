// Telling a network's layout from the input that it declares.
#include "vision/picture_network.h"

#include "base/dtype.h"
#include "base/error.h"
#include "base/shape.h"
#include "vision/image.h"

enum { CHANNEL_LIMIT = 9, SIDE_LIMIT = 1 << 15 };

static bool may_be_channels(int64_t size) {
    return size >= 1 && size <= CHANNEL_LIMIT;
}

static bool may_be_side(int64_t size) {
    return size == ANL_UNKNOWN || (size >= 1 && size <= SIDE_LIMIT);
}

anl_status picture_network_inspect(const anl_graph *graph, PictureNetwork *network) {
    if (!graph) return FAIL(ANL_ERROR_ARGUMENT, "there is no graph");
    if (anl_graph_input_count(graph) != 1 || anl_graph_output_count(graph) == 0)
        return FAIL(ANL_ERROR_UNSUPPORTED, "a model for pictures needs one input and an output; this has %zu and %zu",
                    anl_graph_input_count(graph), anl_graph_output_count(graph));

    const anl_tensor_info *input = anl_graph_input(graph, 0);
    const int64_t *dims = input->shape.dims;
    bool last = may_be_channels(dims[3]) && !(may_be_channels(dims[1]) && dims[1] <= dims[3]);
    int64_t channels = dims[last ? 3 : 1] == ANL_UNKNOWN ? 3 : dims[last ? 3 : 1];
    int64_t height = dims[last ? 1 : 2], width = dims[last ? 2 : 3];
    if (input->shape.rank != 4 || dims[0] > 1 || !may_be_channels(channels) || !may_be_side(height) ||
        !may_be_side(width) || !(dtype_is_float(input->dtype) || input->dtype == ANL_UINT8))
        return FAIL(ANL_ERROR_UNSUPPORTED, "input '%s' of shape %s is not one picture of floats or bytes", input->name,
                    shape_text(&input->shape).text);
    *network = (PictureNetwork){graph, input->dtype, (int)channels, (int)width, (int)height, last};
    return ANL_OK;
}

void build_network(Builder *builder, const PictureNetwork *network, Value planes, Value *outputs, size_t count) {
    if (network->dtype == ANL_UINT8) planes = NODE("Round", build_linear(builder, planes, 255, 0));
    if (network->channels_last) planes = build_channels_last(builder, planes);
    build_join(builder, network->graph, build_cast(builder, planes, network->dtype), outputs, count);
    for (size_t index = 0; index < count; index++) outputs[index] = build_cast(builder, outputs[index], ANL_FLOAT32);
}

void build_network_on_rgb(Builder *builder, const PictureNetwork *network, Value rgb, Value *outputs, size_t count) {
    if (network->channels != 1 && network->channels != 3 && builder->status == ANL_OK)
        builder->status = FAIL(ANL_ERROR_UNSUPPORTED, "the model takes %d channels, not 1 or 3", network->channels);
    build_network(builder, network, network->channels == 1 ? build_luma(builder, rgb) : rgb, outputs, count);
}
