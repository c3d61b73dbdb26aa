// Translates TensorFlow's operations on pictures and volumes. ONNX has the channels first, so those that have them last
// are wrapped in a pair of transposes, which cost nothing once compiled.
#include "formats/tensorflow/operation.h"

enum { SPATIAL_LIMIT = 3 };

typedef struct Layout {
    int rank; // of the space alone
    bool channels_last;
} Layout;

static const Layout picture_layout = {2, true};

static Layout read_layout(Operation *operation) {
    static const char *const formats[] = {"NCHW", "NHWC", "NCDHW", "NDHWC"};
    const char *format =
        operation_string(operation, "data_format", strstr(operation->node->op, "3D") ? "NDHWC" : "NHWC");
    for (int i = 0; i < (int)COUNT_OF(formats); i++)
        if (strcmp(format, formats[i]) == 0) return (Layout){2 + i / 2, i % 2};
    operation_refuse(operation, "in the format %s", format);
}

static int first_spatial_axis(Layout layout) {
    return layout.channels_last ? 1 : 2;
}

static Name to_planes(Emitter *emitter, Layout layout, Name x) {
    if (!layout.channels_last) return x;
    return layout.rank == 2 ? TRANSPOSE(x, 0, 3, 1, 2) : TRANSPOSE(x, 0, 4, 1, 2, 3);
}

static Name from_planes(Emitter *emitter, Layout layout, Name x) {
    if (!layout.channels_last) return x;
    return layout.rank == 2 ? TRANSPOSE(x, 0, 2, 3, 1) : TRANSPOSE(x, 0, 2, 3, 4, 1);
}

// ---- Windows ----

// TensorFlow lists a value for the batch and the channels too, which must be 1.
static anl_attribute spatial_list(Operation *operation, Layout layout, const char *name, Integers list) {
    static const int64_t ones[SPATIAL_LIMIT] = {1, 1, 1};
    size_t rank = (size_t)layout.rank;
    if (!list.count) return list_attribute(name, ones, rank);
    if (list.count != rank + 2) DAMAGED(operation->reader, "it has %zu %s for %zu axes", list.count, name, rank + 2);
    if (list.values[0] != 1 || list.values[layout.channels_last ? rank + 1 : 1] != 1)
        operation_refuse(operation, "with %s across the batch or the channels", name);
    return list_attribute(name, list.values + first_spatial_axis(layout), rank);
}

static anl_attribute spatial_attribute(Operation *operation, Layout layout, const char *key) {
    return spatial_list(operation, layout, key, operation_list(operation, key));
}

// As `auto_pad` for SAME, and otherwise as `pads`.
static anl_attribute read_padding(Operation *operation, Layout layout) {
    const char *padding = operation_string(operation, "padding", "");
    if (strcmp(padding, "SAME") == 0) return A_STRING("auto_pad", "SAME_UPPER");
    size_t rank = (size_t)layout.rank;
    int64_t *pads = reader_allocate(operation->reader, 2 * rank, sizeof *pads);
    if (strcmp(padding, "VALID") == 0) return list_attribute("pads", pads, 2 * rank);
    Integers pairs = operation_list(operation, "explicit_paddings");
    if (strcmp(padding, "EXPLICIT") != 0 || pairs.count != 2 * (rank + 2))
        DAMAGED(operation->reader, "its padding is not SAME, VALID, or EXPLICIT with two values an axis");
    for (size_t i = 0; i < 2 * rank; i++)
        pads[i] = pairs.values[2 * ((size_t)first_spatial_axis(layout) + i % rank) + i / rank];
    return list_attribute("pads", pads, 2 * rank);
}

// From [space..., inputs, outputs] to [outputs, inputs, space...]. A depthwise filter is [space..., channels,
// multiplier].
static Name read_filter(Emitter *emitter, const Operation *operation, Layout layout) {
    Name filter = operation->inputs[1];
    if (operation_is(operation, "DepthwiseConv2dNative")) filter = NODE("Reshape", filter, INTEGERS(0, 0, 1, -1));
    return layout.rank == 2 ? TRANSPOSE(filter, 3, 2, 0, 1) : TRANSPOSE(filter, 4, 3, 0, 1, 2);
}

// TensorFlow has no attribute for groups: they follow from the channels of the input and the filter.
static Name translate_convolution(Emitter *emitter, Operation *operation) {
    Layout layout = read_layout(operation);
    Name y = NODE_WITH("Conv",
                       WITH(spatial_attribute(operation, layout, "strides"),
                            spatial_attribute(operation, layout, "dilations"), read_padding(operation, layout),
                            AN_INTEGER("implied_groups", 1)),
                       to_planes(emitter, layout, operation->inputs[0]), read_filter(emitter, operation, layout));
    return from_planes(emitter, layout, y);
}

static bool is_all(Integers list, int64_t value) {
    for (size_t i = 0; i < list.count; i++)
        if (list.values[i] != value) return false;
    return true;
}

static bool is_plain_convolution(const Operation *operation) {
    return operation && (operation_is(operation, "Conv2D") || operation_is(operation, "DepthwiseConv2dNative")) &&
           strcmp(operation_string(operation, "data_format", "NHWC"), "NHWC") == 0 &&
           strcmp(operation_string(operation, "padding", ""), "VALID") == 0 &&
           is_all(operation_list(operation, "strides"), 1) && is_all(operation_list(operation, "dilations"), 1);
}

// The paddings only bring the picture to a multiple of the block, and the crops take that surplus off again.
Name translate_dilated_convolution(Emitter *emitter, Operation *operation) {
    Operation *convolution = operation->edges[0].from;
    if (!is_plain_convolution(convolution)) return NULL;
    Operation *spread = convolution->edges[0].from;
    if (!spread || !operation_is(spread, "SpaceToBatchND")) return NULL;
    if (!operation_constant(spread, 1) || !operation_constant(spread, 2) || !operation_constant(operation, 2))
        return NULL;
    Integers block = operation_fixed_integers(operation, 1, "block shape"),
             crops = operation_fixed_integers(operation, 2, "crops");
    Integers spread_block = operation_fixed_integers(spread, 1, "block shape"),
             paddings = operation_fixed_integers(spread, 2, "paddings");
    if (block.count != 2 || spread_block.count != 2 || crops.count != 4 || paddings.count != 4) return NULL;
    int64_t pads[4];
    for (int i = 0; i < 4; i++) {
        if (block.values[i / 2] != spread_block.values[i / 2] || crops.values[i] < 0 ||
            crops.values[i] > paddings.values[i])
            return NULL;
        pads[i % 2 * 2 + i / 2] = paddings.values[i] - crops.values[i];
    }
    Name y = NODE_WITH("Conv",
                       WITH(list_attribute("dilations", block.values, 2), list_attribute("pads", pads, 4),
                            AN_INTEGER("implied_groups", 1)),
                       to_planes(emitter, picture_layout, spread->inputs[0]),
                       read_filter(emitter, convolution, picture_layout));
    return from_planes(emitter, picture_layout, y);
}

// A shape may list the space alone. It then gets zeros for the batch and the channels, which Reshape leaves as they
// are.
static Name whole_shape(Emitter *emitter, Layout layout, Name sizes) {
    Name is_short = CAST(NODE("Equal", NODE("Size", sizes), INTEGER(layout.rank)), ANL_INT64);
    int first = first_spatial_axis(layout);
    return NODE("Pad", sizes, NODE("Mul", is_short, INTEGERS(first, 2 - first)));
}

// The inputs are the result's shape, the filter and the picture. The result is cut from the unpadded one, or grown with
// zeros where the forward convolution would have left its last rows unread.
static Name translate_transposed_convolution(Emitter *emitter, Operation *operation) {
    Layout layout = read_layout(operation);
    anl_attribute padding = read_padding(operation, layout);
    Name whole = NODE_WITH(
        "ConvTranspose",
        WITH(spatial_attribute(operation, layout, "strides"), spatial_attribute(operation, layout, "dilations")),
        to_planes(emitter, layout, operation->inputs[2]), read_filter(emitter, operation, layout));
    int first = first_spatial_axis(layout);
    Name shape = whole_shape(emitter, layout, as_vector(emitter, operation->inputs[0]));
    Name wanted = NODE("Slice", shape, INTEGERS(first), INTEGERS(first + layout.rank));
    Name surplus = NODE("Sub", sizes_of(emitter, whole, 2, ANL_MAX_RANK), wanted);
    Name before = padding.type == ANL_ATTRIBUTE_INTS ? emitter_integers(emitter, padding.integers, (size_t)layout.rank)
                                                     : NODE("Div", NODE("Max", surplus, INTEGER(0)), INTEGER(2));
    Name axes = emitter_integers(emitter, (int64_t[SPATIAL_LIMIT]){2, 3, 4}, (size_t)layout.rank);
    Name cut = NODE("Pad", whole, CONCAT(0, NODE("Neg", before), NODE("Sub", before, surplus)), "", axes);
    return NODE("Reshape", from_planes(emitter, layout, cut), shape); // fails for groups, which give more channels
}

static Name translate_pool(Emitter *emitter, Operation *operation) {
    Layout layout = read_layout(operation);
    bool by_input = operation->input_count == 3;
    Integers size = by_input ? operation_fixed_integers(operation, 1, "window") : operation_list(operation, "ksize");
    Integers strides =
        by_input ? operation_fixed_integers(operation, 2, "strides") : operation_list(operation, "strides");
    Name y = NODE_WITH(operation->translation->counterpart,
                       WITH(spatial_list(operation, layout, "kernel_shape", size),
                            spatial_list(operation, layout, "strides", strides), read_padding(operation, layout)),
                       to_planes(emitter, layout, operation->inputs[0]));
    return from_planes(emitter, layout, y);
}

// ---- Normalization ----

// Sets outputs 1 and 2 to the running mean and the unbiased running variance.
static void measure_batch(Emitter *emitter, Operation *operation, Layout layout, Name x, Name *mean, Name *variance) {
    Name axes = emitter_integers(emitter, (int64_t[]){0, 2, 3, 4}, (size_t)layout.rank + 1);
    Name centre = NODE("ReduceMean", x, axes), deviation = NODE("Sub", x, centre);
    *mean = NODE("Squeeze", centre, axes);
    *variance = NODE("Squeeze", NODE("ReduceMean", NODE("Mul", deviation, deviation), axes), axes);

    Name count = NODE("CastLike", NODE("Div", NODE("Size", x), NODE("Size", *mean)), x);
    Name *outputs = operation_outputs(operation, 3);
    outputs[1] = *mean;
    outputs[2] = NODE("Mul", *variance, NODE("Div", count, NODE("Max", NODE("Sub", count, LIKE(x, 1)), LIKE(x, 1))));
    float share = operation_real(operation, "exponential_avg_factor", 1);
    for (int i = 1; share != 1 && i < 3; i++)
        outputs[i] = NODE("Add", NODE("Mul", outputs[i], LIKE(x, share)),
                          NODE("Mul", operation->inputs[2 + i], LIKE(x, 1 - share)));
}

// A picture of halves is normalized in the type of its parameters.
static Name translate_batch_norm(Emitter *emitter, Operation *operation) {
    Layout layout = read_layout(operation);
    const Name *inputs = operation->inputs;
    Name x = to_planes(emitter, layout, NODE("CastLike", inputs[0], inputs[1])), mean = inputs[3], variance = inputs[4];
    if (operation_flag(operation, "is_training", true)) measure_batch(emitter, operation, layout, x, &mean, &variance);
    Name y = NODE_WITH("BatchNormalization", WITH(A_REAL("epsilon", operation_real(operation, "epsilon", 1e-4f))), x,
                       inputs[1], inputs[2], mean, variance);
    y = NODE("CastLike", from_planes(emitter, layout, y), inputs[0]);
    if (operation->outputs) operation->outputs[0] = y;
    return y;
}

// The inputs are the picture, the mean, the variance, the offset and the scale.
static Name translate_global_batch_norm(Emitter *emitter, Operation *operation) {
    const Name *inputs = operation->inputs;
    Name scale = inputs[4];
    if (!operation_flag(operation, "scale_after_normalization", true))
        scale = NODE("Expand", LIKE(scale, 1), NODE("Shape", scale));
    Name y = NODE_WITH("BatchNormalization", WITH(A_REAL("epsilon", operation_real(operation, "variance_epsilon", 0))),
                       to_planes(emitter, picture_layout, inputs[0]), scale, inputs[3], inputs[1], inputs[2]);
    return from_planes(emitter, picture_layout, y);
}

// ONNX divides alpha by the window's size.
static Name translate_response_norm(Emitter *emitter, Operation *operation) {
    int64_t radius = operation_integer(operation, "depth_radius", 5);
    if (radius < 0 || radius > INT32_MAX) DAMAGED(emitter->reader, "its depth_radius is out of range");
    int64_t size = 2 * radius + 1;
    Name y =
        NODE_WITH("LRN",
                  WITH(AN_INTEGER("size", size), A_REAL("alpha", operation_real(operation, "alpha", 1) * (float)size),
                       A_REAL("beta", operation_real(operation, "beta", 0.5f)),
                       A_REAL("bias", operation_real(operation, "bias", 1))),
                  to_planes(emitter, picture_layout, operation->inputs[0]));
    return from_planes(emitter, picture_layout, y);
}

// ---- Changes of size ----

// All but the nearest give float32. The cubic changed its coefficient and its edges along with the pixel centres.
static Name translate_resize(Emitter *emitter, Operation *operation) {
    const char *mode = operation->translation->counterpart;
    bool aligned = operation_flag(operation, "align_corners", false);
    bool centred = operation_flag(operation, "half_pixel_centers", false);
    Name x = operation->inputs[0];
    if (strcmp(mode, "nearest") != 0) x = CAST(x, ANL_FLOAT32);
    Name y = NODE_WITH("Resize",
                       WITH(A_STRING("mode", mode), A_LIST("axes", 2, 3), AN_INTEGER("tensorflow_rounding", 1),
                            A_STRING("coordinate_transformation_mode", aligned   ? "align_corners"
                                                                       : centred ? "half_pixel"
                                                                                 : "asymmetric"),
                            A_STRING("nearest_mode", aligned || centred ? "round_prefer_ceil" : "floor"),
                            A_REAL("cubic_coeff_a", centred ? -0.5f : -0.75f),
                            AN_INTEGER("exclude_outside", centred && strcmp(mode, "cubic") == 0)),
                       to_planes(emitter, picture_layout, x), "", "", as_vector(emitter, operation->inputs[1]));
    return from_planes(emitter, picture_layout, y);
}

static Name translate_block_shuffle(Emitter *emitter, Operation *operation) {
    Layout layout = read_layout(operation);
    Name y =
        NODE_WITH(operation->node->op, WITH(AN_INTEGER("blocksize", operation_integer(operation, "block_size", 0))),
                  to_planes(emitter, layout, operation->inputs[0]));
    return from_planes(emitter, layout, y);
}

const Translation spatial_translations[] = {
    {"Conv2D", 2, translate_convolution},
    {"Conv3D", 2, translate_convolution},
    {"DepthwiseConv2dNative", 2, translate_convolution},
    {"Conv2DBackpropInput", 3, translate_transposed_convolution},
    {"Conv3DBackpropInputV2", 3, translate_transposed_convolution},
    {"AvgPool", 1, translate_pool, "AveragePool"},
    {"AvgPool3D", 1, translate_pool, "AveragePool"},
    {"MaxPool", 1, translate_pool, "MaxPool"},
    {"MaxPool3D", 1, translate_pool, "MaxPool"},
    {"MaxPoolV2", 3, translate_pool, "MaxPool"},
    {"FusedBatchNorm", 5, translate_batch_norm},
    {"FusedBatchNormV2", 5, translate_batch_norm},
    {"FusedBatchNormV3", 5, translate_batch_norm},
    {"BatchNormWithGlobalNormalization", 5, translate_global_batch_norm},
    {"LRN", 1, translate_response_norm},
    {"ResizeNearestNeighbor", 2, translate_resize, "nearest"},
    {"ResizeBilinear", 2, translate_resize, "linear"},
    {"ResizeBicubic", 2, translate_resize, "cubic"},
    {"DepthToSpace", 1, translate_block_shuffle},
    {"SpaceToDepth", 1, translate_block_shuffle},
    {0},
};
