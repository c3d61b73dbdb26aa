// Operations on pictures. ONNX's take NCHW, and the transposes around them compile to nothing.
#include "translation.h"

#include <string.h>

// Also makes the result a picture of the same layout.
static Value to_planes(Translation *translation, rml_op input) {
    input = follow(translation, input);
    if (input->rank == ANL_UNKNOWN) set_rank(translation, 4);
    const char *axes = layout_axes(translation->result.layout);
    if (axes && strstr(axes, "HW") && !strchr(axes, 'O')) return rearrange(translation, input->name, axes, "NCHW");
    return refuse(translation, "\"%s\" is not a picture", input->name);
}

static Value from_planes(Translation *translation, Value planes) {
    if (translation->status != RML_OK) return "";
    return rearrange(translation, planes, "NCHW", layout_axes(translation->result.layout));
}

// ---- Sliding windows ----

typedef struct Window {
    int64_t strides[2], dilations[2], pads[4];
    const char *auto_pad;
} Window;

static int64_t or_one(uint32_t size) {
    return size ? size : 1;
}

static Window read_window(Translation *translation, rml_padding_type padding, rml_size_2d strides,
                          rml_size_2d dilations, rml_size_2d start, rml_size_2d end) {
    Window window = {{or_one(strides.h), or_one(strides.w)}, {or_one(dilations.h), or_one(dilations.w)}, {0}, "NOTSET"};
    switch (padding) {
    case RML_PADDING_EXPLICIT:
        memcpy(window.pads, (int64_t[]){start.h, start.w, end.h, end.w}, sizeof window.pads);
        break;
    case RML_PADDING_SAME_LOWER: window.auto_pad = "SAME_LOWER"; break;
    case RML_PADDING_SAME_UPPER: window.auto_pad = "SAME_UPPER"; break;
    case RML_PADDING_UNSPECIFIED:
    case RML_PADDING_VALID: break;
    default: refuse(translation, "%d is not a type of padding", (int)padding);
    }
    return window;
}

// Convolutions and pools have these fields under one name, though not in one place.
#define READ_WINDOW(given)                                                                                         \
    read_window(translation, (given)->padding_type, (given)->strides, (given)->dilations, (given)->start_paddings, \
                (given)->end_paddings)
#define WINDOW_ATTRIBUTES(window)                                                                       \
    list_attribute("strides", (window).strides, 2), list_attribute("dilations", (window).dilations, 2), \
        list_attribute("pads", (window).pads, 4), A_STRING("auto_pad", (window).auto_pad)

static Value take_filters(Translation *translation, rml_op weights, const char *order) {
    weights = take(translation, weights);
    if (weights->layout != RML_LAYOUT_OIHW && weights->layout != RML_LAYOUT_HWIO)
        return refuse(translation, "the weights must be OIHW or HWIO");
    return rearrange(translation, weights->name, layout_axes(weights->layout), order);
}

// Depthwise weights have an I of 1, as in ONNX, or an I of all the channels and O filters for each, as in TensorFlow.
Value translate_convolution(Translation *translation) {
    const rml_op_conv_2d_params *given = &translation->source->conv_2d;
    bool is_depthwise = translation->source->op_type == RML_OP_CONV_2D_DEPTHWISE;
    Window window = READ_WINDOW(given);
    Value x = to_planes(translation, given->input);
    Value filters = take_filters(translation, given->weights, is_depthwise ? "IOHW" : "OIHW");
    if (is_depthwise) filters = NODE("Reshape", filters, INTEGERS(-1, 1, 0, 0));
    anl_attribute groups =
        is_depthwise ? AN_INTEGER("implied_groups", 1) : AN_INTEGER("group", or_one(given->num_groups));
    return from_planes(translation, NODE_WITH("Conv", WITH(WINDOW_ATTRIBUTES(window), groups), x, filters));
}

Value translate_transposed_convolution(Translation *translation) {
    const rml_op_conv_2d_transpose_params *given = &translation->source->conv_2d_transpose;
    Window window = READ_WINDOW(given);
    int64_t size[] = {given->output_shape.h, given->output_shape.w};
    Value x = to_planes(translation, given->input), filters = take_filters(translation, given->weights, "OIHW");
    return from_planes(translation,
                       NODE_WITH("ConvTranspose",
                                 WITH(WINDOW_ATTRIBUTES(window), AN_INTEGER("group", or_one(given->num_groups)),
                                      A_LIST("output_padding", given->output_paddings.h, given->output_paddings.w),
                                      list_attribute("output_shape", size, size[0] || size[1] ? 2 : 0)),
                                 x, filters));
}

Value translate_pool(Translation *translation) {
    const rml_op_pool_2d_params *given = &translation->source->pool_2d;
    Window window = READ_WINDOW(given);
    Value x = to_planes(translation, given->input);
    return from_planes(translation,
                       NODE_WITH(translation->operator_name,
                                 WITH(WINDOW_ATTRIBUTES(window), AN_INTEGER("ceil_mode", given->ceil_mode != RML_FALSE),
                                      A_LIST("kernel_shape", given->kernel_size.h, given->kernel_size.w)),
                                 x));
}

Value translate_global_pool(Translation *translation) {
    Value x = to_planes(translation, translation->source->pool_2d_global.input);
    return from_planes(translation, NODE("GlobalAveragePool", x));
}

Value translate_local_response(Translation *translation) {
    const rml_op_local_response_norm_params *given = &translation->source->local_response_norm;
    int64_t size = given->size, before = (size - 1) / 2, after = size / 2;
    Value x = to_planes(translation, given->input);
    if (given->cross_channel)
        return from_planes(translation, NODE_WITH("LRN",
                                                  WITH(AN_INTEGER("size", size), A_REAL("alpha", given->alpha),
                                                       A_REAL("beta", given->beta), A_REAL("bias", given->bias)),
                                                  x));
    Value mean = NODE_WITH("AveragePool",
                           WITH(A_LIST("kernel_shape", size, size), A_LIST("pads", before, before, after, after),
                                AN_INTEGER("count_include_pad", 1)),
                           NODE("Mul", x, x));
    Value base = NODE("Add", NODE("Mul", mean, emit_number(translation, given->alpha, x)),
                      emit_number(translation, given->bias, x));
    return from_planes(translation, NODE("Div", x, NODE("Pow", base, emit_number(translation, given->beta, x))));
}

// ---- Sizes ----

Value translate_blocks(Translation *translation) {
    const rml_op_depth_to_space_params *given = &translation->source->depth_to_space;
    Value x = to_planes(translation, given->input);
    return from_planes(translation,
                       NODE_WITH(translation->operator_name, WITH(AN_INTEGER("blocksize", given->block_size)), x));
}

static Value take_height_and_width(Translation *translation, rml_op numbers, anl_dtype dtype) {
    numbers = take(translation, numbers);
    Value pair = emit_cast(translation, numbers->name, dtype);
    const char *axes = layout_axes(translation->result.layout), *height = axes ? strchr(axes, 'H') : NULL;
    if (height && numbers->length > 2) return NODE("Gather", pair, INTEGERS(height - axes, height - axes + 1));
    return NODE("Expand", pair, INTEGERS(2));
}

Value translate_resize(Translation *translation) {
    const rml_op_resize_2d_params *given = &translation->source->resize_2d;
    bool is_nearest = translation->source->op_type == RML_OP_RESIZE_2D_NEAREST;
    Value x = to_planes(translation, given->input);
    Value sizes = given->size ? take_height_and_width(translation, given->size, ANL_INT64) : "";
    Value scales = given->size ? "" : take_height_and_width(translation, given->scales, ANL_FLOAT32);
    return from_planes(
        translation,
        NODE_WITH("Resize",
                  WITH(A_LIST("axes", 2, 3), A_STRING("mode", is_nearest ? "nearest" : "cubic"),
                       A_STRING("coordinate_transformation_mode", is_nearest ? "asymmetric" : "half_pixel"),
                       A_STRING("nearest_mode", "floor")),
                  x, "", scales, sizes));
}
