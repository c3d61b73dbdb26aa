// The table of operations, and the translations of sources and of arithmetic.
#include "translation.h"

#include <string.h>

// ---- Sources ----

static Value declare(Translation *translation, const rml_tensor_info *given, const void *data) {
    struct RmlOperation *result = &translation->result;
    rml_graph graph = translation->graph;
    anl_tensor_info info;
    translation->status = data ? fixed_info_to_anylane(given, &info) : info_to_anylane(given, &info);
    if (translation->status != RML_OK) return "";
    info.name = result->name;
    set_rank(translation, info.shape.rank);
    if (given->layout) result->layout = given->layout;
    result->length = info.shape.rank == 1 ? given->shape[0] : 0;
    result->is_an_output = false;
    translation->status = status_from(data ? anl_graph_add_constant(graph->graph, &info, data)
                                           : anl_graph_add_input(graph->graph, &info));
    return result->name;
}

static Value translate_placeholder(Translation *translation) {
    const rml_tensor_info *info = &translation->source->placeholder.tensor_info;
    Value value = declare(translation, info, NULL);
    if (translation->result.rank >= 3 && !translation->graph->has_picture) {
        translation->graph->has_picture = true;
        translation->graph->channels_last = layout_is_channels_last(info->layout);
    }
    return value;
}

static Value translate_constant(Translation *translation) {
    const rml_op_const_params *constant = &translation->source->constant;
    struct RmlOperation *result = &translation->result;
    if (!constant->tensor_data) return refuse(translation, "it has no data");
    Value value = declare(translation, &constant->tensor_info, constant->tensor_data);
    result->is_integer = constant->tensor_info.dtype == RML_DTYPE_INT32 && (result->rank == 0 || result->length == 1);
    if (result->is_integer) memcpy(&result->integer, constant->tensor_data, sizeof result->integer);
    return value;
}

static Value translate_port(Translation *translation) {
    const rml_op_port_params *port = &translation->source->port;
    rml_op input = follow(translation, port->input);
    if (port->index == 0) return input->name;
    if (port->index == 1 && input->second_output) return input->second_output;
    return refuse(translation, "\"%s\" has no port %u", input->name, (unsigned)port->index);
}

// ---- One operand ----

static Value only_input(Translation *translation) {
    return follow(translation, translation->source->unary.input)->name;
}

static Value translate_unary(Translation *translation) {
    return NODE(translation->operator_name, only_input(translation));
}

static Value translate_reciprocal_root(Translation *translation) {
    return NODE("Reciprocal", NODE("Sqrt", only_input(translation)));
}

static Value translate_with_alpha(Translation *translation) {
    return NODE_WITH(translation->operator_name, WITH(A_REAL("alpha", translation->source->elu.alpha)),
                     only_input(translation));
}

static Value translate_selu(Translation *translation) {
    const rml_op_selu_params *selu = &translation->source->selu;
    return NODE_WITH("Selu", WITH(A_REAL("alpha", selu->alpha), A_REAL("gamma", selu->gamma)), only_input(translation));
}

static Value translate_clip(Translation *translation) {
    const rml_op_desc *source = translation->source;
    rml_op_clip_params range = source->op_type == RML_OP_RELU6 ? (rml_op_clip_params){.max = 6} : source->clip;
    Value x = only_input(translation);
    return NODE("Clip", x, emit_number(translation, range.min, x), emit_number(translation, range.max, x));
}

static Value translate_cast(Translation *translation) {
    anl_dtype dtype;
    translation->status = dtype_to_anylane(translation->source->cast.cast_to, &dtype);
    return emit_cast(translation, only_input(translation), dtype);
}

// The last one, in a layout without channels.
static anl_attribute channel_axis(const Translation *translation) {
    const char *axes = layout_axes(translation->result.layout), *channels = axes ? strchr(axes, 'C') : NULL;
    return AN_INTEGER("axis", channels ? channels - axes : -1);
}

static Value translate_softmax(Translation *translation) {
    Value x = only_input(translation);
    return NODE_WITH(translation->operator_name, WITH(channel_axis(translation)), x);
}

// ---- Several operands ----

static Value translate_binary(Translation *translation) {
    const rml_op_binary_params *binary = &translation->source->binary;
    rml_op a = follow(translation, binary->input1), b = take(translation, binary->input2);
    if (b->rank == ANL_UNKNOWN ? a->rank < 4 : a->rank != ANL_UNKNOWN && b->rank > a->rank) follow(translation, b);
    return NODE(translation->operator_name, aligned(translation, a), aligned(translation, b));
}

static Value translate_batch_norm(Translation *translation) {
    const rml_op_batch_norm_params *norm = &translation->source->batch_norm;
    Value x = only_input(translation), variance = aligned(translation, take(translation, norm->variance));
    Value deviation = NODE("Sqrt", NODE("Add", variance, emit_number(translation, norm->epsilon, variance)));
    Value factor = NODE("Div", aligned(translation, take(translation, norm->scale)), deviation);
    Value centred = NODE("Sub", x, aligned(translation, take(translation, norm->mean)));
    return NODE("Add", NODE("Mul", centred, factor), aligned(translation, take(translation, norm->bias)));
}

static Value translate_quantize(Translation *translation) {
    const rml_op_quantize_linear_params *quantize = &translation->source->quantize_linear;
    Value x = only_input(translation), zero = "";
    if (quantize->zero_point) zero = emit_cast(translation, take(translation, quantize->zero_point)->name, ANL_UINT8);
    return NODE_WITH("QuantizeLinear", WITH(channel_axis(translation)), x, take(translation, quantize->scale)->name,
                     zero);
}

static Value translate_gemm(Translation *translation) {
    const rml_op_gemm_params *gemm = &translation->source->gemm;
    set_axes(translation, "NC");
    return NODE_WITH("Gemm",
                     WITH(A_REAL("alpha", gemm->alpha), A_REAL("beta", gemm->beta),
                          AN_INTEGER("transA", gemm->transpose_a != RML_FALSE),
                          AN_INTEGER("transB", gemm->transpose_b != RML_FALSE)),
                     take(translation, gemm->input_a)->name, take(translation, gemm->input_b)->name,
                     gemm->input_c ? take(translation, gemm->input_c)->name : "");
}

// ---- The table ----

static const struct {
    rml_op_type type;
    Translator *translator;
    const char *operator_name;
} operations[] = {
    {RML_OP_ABS, translate_unary, "Abs"},
    {RML_OP_ACOS, translate_unary, "Acos"},
    {RML_OP_ADD, translate_binary, "Add"},
    {RML_OP_ASIN, translate_unary, "Asin"},
    {RML_OP_ATAN, translate_unary, "Atan"},
    {RML_OP_AVG, translate_binary, "Mean"},
    {RML_OP_BATCH_NORM, translate_batch_norm},
    {RML_OP_BIAS_ADD, translate_binary, "Add"},
    {RML_OP_CAST, translate_cast},
    {RML_OP_CEIL, translate_unary, "Ceil"},
    {RML_OP_CELU, translate_with_alpha, "Celu"},
    {RML_OP_CLIP, translate_clip},
    {RML_OP_CONCAT, translate_concat},
    {RML_OP_CONST, translate_constant},
    {RML_OP_CONV_2D, translate_convolution},
    {RML_OP_CONV_2D_DEPTHWISE, translate_convolution},
    {RML_OP_CONV_2D_TRANSPOSE, translate_transposed_convolution},
    {RML_OP_COS, translate_unary, "Cos"},
    {RML_OP_DEPTH_TO_SPACE, translate_blocks, "DepthToSpace"},
    {RML_OP_DIV, translate_binary, "Div"},
    {RML_OP_ELU, translate_with_alpha, "Elu"},
    {RML_OP_EXP, translate_unary, "Exp"},
    {RML_OP_FLATTEN, translate_flatten},
    {RML_OP_FLOOR, translate_unary, "Floor"},
    {RML_OP_GEMM, translate_gemm},
    {RML_OP_IDENTITY, translate_unary, "Identity"},
    {RML_OP_LEAKY_RELU, translate_with_alpha, "LeakyRelu"},
    {RML_OP_LOCAL_RESPONSE_NORM, translate_local_response},
    {RML_OP_LOG_SOFTMAX, translate_softmax, "LogSoftmax"},
    {RML_OP_LOGN, translate_unary, "Log"},
    {RML_OP_MAX, translate_binary, "Max"},
    {RML_OP_MIN, translate_binary, "Min"},
    {RML_OP_MUL, translate_binary, "Mul"},
    {RML_OP_NEG, translate_unary, "Neg"},
    {RML_OP_PAD, translate_pad},
    {RML_OP_PARAMETRIC_RELU, translate_binary, "PRelu"},
    {RML_OP_PLACEHOLDER, translate_placeholder},
    {RML_OP_POOL_2D_AVG, translate_pool, "AveragePool"},
    {RML_OP_POOL_2D_GLOBAL_AVG, translate_global_pool},
    {RML_OP_POOL_2D_MAX, translate_pool, "MaxPool"},
    {RML_OP_PORT, translate_port},
    {RML_OP_POW, translate_binary, "Pow"},
    {RML_OP_QUANTIZE_LINEAR, translate_quantize},
    {RML_OP_RECIP, translate_unary, "Reciprocal"},
    {RML_OP_REDUCE_ADD, translate_reduce, "ReduceSum"},
    {RML_OP_REDUCE_ADD_SQUARE, translate_reduce, "ReduceSumSquare"},
    {RML_OP_REDUCE_ARGMAX, translate_index_reduce, "ArgMax"},
    {RML_OP_REDUCE_ARGMIN, translate_index_reduce, "ArgMin"},
    {RML_OP_REDUCE_AVG, translate_reduce, "ReduceMean"},
    {RML_OP_REDUCE_L1, translate_reduce, "ReduceL1"},
    {RML_OP_REDUCE_L2, translate_reduce, "ReduceL2"},
    {RML_OP_REDUCE_LOGN_ADD, translate_reduce, "ReduceLogSum"},
    {RML_OP_REDUCE_LOGN_ADD_EXP, translate_reduce, "ReduceLogSumExp"},
    {RML_OP_REDUCE_MAX, translate_reduce, "ReduceMax"},
    {RML_OP_REDUCE_MIN, translate_reduce, "ReduceMin"},
    {RML_OP_REDUCE_MUL, translate_reduce, "ReduceProd"},
    {RML_OP_RELU, translate_unary, "Relu"},
    {RML_OP_RELU6, translate_clip},
    {RML_OP_RESHAPE, translate_reshape},
    {RML_OP_RESIZE_2D_NEAREST, translate_resize},
    {RML_OP_RESIZE_2D_BICUBIC, translate_resize},
    {RML_OP_RSQRT, translate_reciprocal_root},
    {RML_OP_SELU, translate_selu},
    {RML_OP_SHAPE, translate_shape},
    {RML_OP_SIGMOID, translate_unary, "Sigmoid"},
    {RML_OP_SIN, translate_unary, "Sin"},
    {RML_OP_SLICE, translate_slice},
    {RML_OP_SOFTMAX, translate_softmax, "Softmax"},
    {RML_OP_SOFTPLUS, translate_unary, "Softplus"},
    {RML_OP_SOFTSIGN, translate_unary, "Softsign"},
    {RML_OP_SPACE_TO_DEPTH, translate_blocks, "SpaceToDepth"},
    {RML_OP_SQRT, translate_unary, "Sqrt"},
    {RML_OP_SQUEEZE, translate_squeeze},
    {RML_OP_STACK, translate_stack},
    {RML_OP_SUB, translate_binary, "Sub"},
    {RML_OP_TAN, translate_unary, "Tan"},
    {RML_OP_TANH, translate_unary, "Tanh"},
    {RML_OP_THRESHOLDED_RELU, translate_with_alpha, "ThresholdedRelu"},
    {RML_OP_TOP_K, translate_top_k},
    {RML_OP_TRANSPOSE, translate_transpose},
    {RML_OP_UNSQUEEZE, translate_unsqueeze},
};

rml_status rmlCreateOperation(rml_graph graph, const rml_op_desc *op_desc, rml_op *op) {
    REQUIRE_ARGUMENTS(graph && op_desc && op);
    *op = NULL;
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (operations[i].type == op_desc->op_type)
            return translate(graph, op_desc, operations[i].translator, operations[i].operator_name, op);
    return FAIL(RML_ERROR_BAD_PARAMETER, "%d is not a type of operation", (int)op_desc->op_type);
}
