/* Building and connecting RadeonML graphs. An operation's layout follows from its inputs', and decides which axes are
 * the channels, the height and the width. Axes that are given by number may be negative, to count from the last. */
#ifndef ANYLANE_RML_RADEONML_GRAPH_H
#define ANYLANE_RML_RADEONML_GRAPH_H

#include <rml/RadeonML.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct RmlOperation *rml_op;

typedef enum rml_op_type {
    RML_OP_UNSPECIFIED = 0,
    RML_OP_ABS = 1010,
    RML_OP_ACOS = 1020,
    RML_OP_ADD = 1030,
    RML_OP_ASIN = 1050,
    RML_OP_ATAN = 1070,
    RML_OP_AVG = 1080,
    RML_OP_BATCH_NORM = 1090,
    RML_OP_BIAS_ADD = 1100,
    RML_OP_CAST = 1110,
    RML_OP_CEIL = 1120,
    RML_OP_CELU = 1130,
    RML_OP_CLIP = 1140,
    RML_OP_CONCAT = 1150,
    RML_OP_CONST = 1160,
    RML_OP_CONV_2D = 1190,
    RML_OP_CONV_2D_DEPTHWISE = 1200,
    RML_OP_CONV_2D_TRANSPOSE = 1210,
    RML_OP_COS = 1240,
    RML_OP_DEPTH_TO_SPACE = 1250,
    RML_OP_DIV = 1270,
    RML_OP_ELU = 1300,
    RML_OP_EXP = 1310,
    RML_OP_FLATTEN = 1330,
    RML_OP_FLOOR = 1340,
    RML_OP_GEMM = 1360,
    RML_OP_IDENTITY = 1380,
    RML_OP_LEAKY_RELU = 1390,
    RML_OP_LOCAL_RESPONSE_NORM = 1410,
    RML_OP_LOG_SOFTMAX = 1420,
    RML_OP_LOGN = 1430,
    RML_OP_MAX = 1440,
    RML_OP_MIN = 1450,
    RML_OP_MUL = 1460,
    RML_OP_NEG = 1470,
    RML_OP_PAD = 1490,
    RML_OP_PARAMETRIC_RELU = 1510,
    RML_OP_PLACEHOLDER = 1520,
    RML_OP_POOL_2D_AVG = 1560,
    RML_OP_POOL_2D_GLOBAL_AVG = 1570,
    RML_OP_POOL_2D_MAX = 1580,
    RML_OP_PORT = 1625,
    RML_OP_POW = 1630,
    RML_OP_QUANTIZE_LINEAR = 1640,
    RML_OP_RECIP = 1650,
    RML_OP_REDUCE_ADD = 1660,
    RML_OP_REDUCE_ADD_SQUARE = 1670,
    RML_OP_REDUCE_ARGMAX = 1680,
    RML_OP_REDUCE_ARGMIN = 1690,
    RML_OP_REDUCE_AVG = 1700,
    RML_OP_REDUCE_L1 = 1710,
    RML_OP_REDUCE_L2 = 1720,
    RML_OP_REDUCE_LOGN_ADD = 1730,
    RML_OP_REDUCE_LOGN_ADD_EXP = 1740,
    RML_OP_REDUCE_MAX = 1750,
    RML_OP_REDUCE_MIN = 1760,
    RML_OP_REDUCE_MUL = 1770,
    RML_OP_RELU = 1780,
    RML_OP_RELU6 = 1790,
    RML_OP_RESHAPE = 1800,
    RML_OP_RESIZE_2D_NEAREST = 1810,
    RML_OP_RESIZE_2D_BICUBIC = 1820,
    RML_OP_RSQRT = 1870,
    RML_OP_SELU = 1880,
    RML_OP_SHAPE = 1890,
    RML_OP_SIGMOID = 1900,
    RML_OP_SIN = 1910,
    RML_OP_SLICE = 1920,
    RML_OP_SOFTMAX = 1930,
    RML_OP_SOFTPLUS = 1950,
    RML_OP_SOFTSIGN = 1960,
    RML_OP_SPACE_TO_DEPTH = 1970,
    RML_OP_SQRT = 1990,
    RML_OP_SQUEEZE = 2000,
    RML_OP_STACK = 2010,
    RML_OP_SUB = 2020,
    RML_OP_TAN = 2030,
    RML_OP_TANH = 2040,
    RML_OP_THRESHOLDED_RELU = 2050,
    RML_OP_TOP_K = 2060,
    RML_OP_TRANSPOSE = 2070,
    RML_OP_UNSQUEEZE = 2080,
} rml_op_type;

/* ---- Sources ---- */

typedef struct rml_op_placeholder_params {
    rml_tensor_info tensor_info; /* dimensions may be RML_DIM_UNSPECIFIED */
} rml_op_placeholder_params;

typedef struct rml_op_const_params {
    rml_tensor_info tensor_info;
    const void *tensor_data; /* copied */
} rml_op_const_params;

/* One output of an operation that has several. */
typedef struct rml_op_port_params {
    rml_op input;
    uint32_t index;
} rml_op_port_params;

/* ---- Element by element ---- */

typedef struct rml_op_unary_params {
    rml_op input;
} rml_op_unary_params, rml_op_round_params, rml_op_pool_2d_global_params;

/* Where one layout has all the axes of the other, the operands line up by name. Otherwise they do as in NumPy. */
typedef struct rml_op_binary_params {
    rml_op input1, input2;
} rml_op_binary_params;

typedef struct rml_op_bias_add_params {
    rml_op input, bias;
} rml_op_bias_add_params;

typedef struct rml_op_pow_params {
    rml_op input, pow;
} rml_op_pow_params;

typedef struct rml_op_elu_params {
    rml_op input;
    float alpha;
} rml_op_elu_params, rml_op_celu_params, rml_op_leaky_relu_params, rml_op_thresholded_relu_params;

typedef struct rml_op_selu_params {
    rml_op input;
    float alpha, gamma;
} rml_op_selu_params;

typedef struct rml_op_clip_params {
    rml_op input;
    float min, max;
} rml_op_clip_params;

typedef struct rml_op_cast_params {
    rml_op input;
    rml_dtype cast_to;
} rml_op_cast_params;

/* Gives RML_DTYPE_UINT8. `zero_point` may be NULL. */
typedef struct rml_op_quantize_linear_params {
    rml_op input, scale, zero_point;
} rml_op_quantize_linear_params;

/* ---- Layers ---- */

typedef struct rml_op_batch_norm_params {
    rml_op input, mean, variance, scale, bias;
    float epsilon;
} rml_op_batch_norm_params;

/* input / (bias + alpha * the mean of squares in a window) ^ beta */
typedef struct rml_op_local_response_norm_params {
    rml_op input;
    uint32_t size;
    float alpha, beta, bias;
    rml_bool cross_channel; /* the window is `size` channels, and otherwise `size` by `size` pixels */
} rml_op_local_response_norm_params;

/* alpha * A B + beta * C, where C may be NULL. */
typedef struct rml_op_gemm_params {
    rml_op input_a, input_b, input_c;
    float alpha, beta;
    rml_bool transpose_a, transpose_b;
} rml_op_gemm_params;

/* "Same" gives the input's size over the stride, rounded up. An odd pixel of padding goes at the start for LOWER. */
typedef enum rml_padding_type {
    RML_PADDING_UNSPECIFIED = 0,
    RML_PADDING_EXPLICIT = 605,
    RML_PADDING_SAME_LOWER = 610,
    RML_PADDING_SAME_UPPER = 615,
    RML_PADDING_SAME = RML_PADDING_SAME_UPPER,
    RML_PADDING_VALID = 620,
} rml_padding_type;

typedef struct rml_size_2d {
    uint32_t h, w;
} rml_size_2d;

/* Here and below, a stride, dilation or count of groups of 0 means 1, and paddings count only when they are explicit.
 */
typedef struct rml_op_conv_2d_params {
    rml_op input, weights; /* OIHW or HWIO */
    rml_padding_type padding_type;
    rml_size_2d strides, dilations, start_paddings, end_paddings;
    uint32_t num_groups;
} rml_op_conv_2d_params;

typedef struct rml_op_conv_2d_transpose_params {
    rml_op input, weights; /* of the convolution that is transposed, so O is this one's input channels */
    rml_padding_type padding_type;
    rml_size_2d strides, dilations, start_paddings, end_paddings;
    uint32_t num_groups;
    rml_size_2d output_shape; /* unless 0, it decides the padding */
    rml_size_2d output_paddings;
} rml_op_conv_2d_transpose_params;

typedef struct rml_op_pool_2d_params {
    rml_op input;
    rml_padding_type padding_type;
    rml_size_2d kernel_size, strides, dilations, start_paddings, end_paddings;
    rml_bool ceil_mode;
} rml_op_pool_2d_params;

/* `size`, or else `scales`: one number, the height and the width, or one for each axis. */
typedef struct rml_op_resize_2d_params {
    rml_op input, size, scales;
} rml_op_resize_2d_params;

/* No axes means all of them. The two that give indices take one axis. */
typedef struct rml_op_reduce_params {
    rml_op input;
    rml_bool keep_dims;
    size_t num_axes;
    int32_t axes[RML_TENSOR_MAX_RANK];
} rml_op_reduce_params;

/* The largest come first. Port 0 has the values and port 1 their indices. */
typedef struct rml_op_top_k_params {
    rml_op input;
    int32_t axis;
    uint32_t k;
} rml_op_top_k_params;

/* ---- Moving elements ---- */

typedef struct rml_op_depth_to_space_params {
    rml_op input;
    uint32_t block_size;
} rml_op_depth_to_space_params, rml_op_space_to_depth_params;

typedef struct rml_op_reshape_params {
    rml_op input, shape;
} rml_op_reshape_params;

/* With no axes, squeezing drops every axis of size 1 and transposing reverses the axes. */
typedef struct rml_op_squeeze_params {
    rml_op input;
    size_t num_axes;
    int32_t axes[RML_TENSOR_MAX_RANK];
} rml_op_squeeze_params, rml_op_unsqueeze_params, rml_op_transpose_params;

typedef struct rml_op_concat_params {
    size_t num_inputs;
    rml_op *inputs;
    rml_op axis; /* a constant RML_DTYPE_INT32 */
} rml_op_concat_params;

typedef struct rml_op_stack_params {
    size_t num_inputs;
    rml_op *inputs;
    int axis;
} rml_op_stack_params;

/* `axes` and `strides` may be NULL. */
typedef struct rml_op_slice_params {
    rml_op input, axes, starts, ends, strides;
} rml_op_slice_params;

typedef enum rml_pad_mode {
    RML_PAD_MODE_UNSPECIFIED,
    RML_PAD_MODE_CONSTANT,
    RML_PAD_MODE_EDGE,
    RML_PAD_MODE_REFLECTION,
} rml_pad_mode;

typedef struct rml_op_pad_params {
    rml_op input;
    rml_pad_mode mode;
    float value;
    size_t num_dims;
    uint32_t start_padding[RML_TENSOR_MAX_RANK], end_padding[RML_TENSOR_MAX_RANK];
} rml_op_pad_params;

/* Usual values. A field that is left 0 does not take them. */
#define RML_OP_BATCH_NORMALIZATION_DEFAULT_EPSILON 1e-5f
#define RML_OP_CLIP_DEFAULT_MAX 1.f
#define RML_OP_CLIP_DEFAULT_MIN 0.f
#define RML_OP_CONV_2D_DEFAULT_NUM_GROUPS 1
#define RML_OP_ELU_DEFAULT_ALPHA 1.f
#define RML_OP_GEMM_DEFAULT_ALPHA 1.f
#define RML_OP_GEMM_DEFAULT_BETA 1.f
#define RML_OP_LEAKY_RELU_DEFAULT_ALPHA 0.2f
#define RML_OP_LRN_DEFAULT_ALPHA 0.0001f
#define RML_OP_LRN_DEFAULT_BETA 0.75f
#define RML_OP_LRN_DEFAULT_BIAS 1.0f
#define RML_OP_SELU_DEFAULT_ALPHA 1.6733f
#define RML_OP_SELU_DEFAULT_GAMMA 1.0507f
#define RML_OP_THRESHOLDED_RELU_DEFAULT_ALPHA 0.f

/* ---- Graphs ---- */

/* NOLINTNEXTLINE(bugprone-tagged-union-member-count): some members serve a whole family of types. */
typedef struct rml_op_desc {
    rml_op_type op_type;
    const char *op_name; /* of its output; no other in the graph may have it */
    union {
        rml_op_batch_norm_params batch_norm;
        rml_op_bias_add_params bias_add;
        rml_op_binary_params add, avg, div, max, min, mul, parametric_relu, sub, binary;
        rml_op_cast_params cast;
        rml_op_celu_params celu;
        rml_op_clip_params clip;
        rml_op_concat_params concat;
        rml_op_const_params constant;
        rml_op_conv_2d_params conv_2d, conv_2d_depthwise;
        rml_op_conv_2d_transpose_params conv_2d_transpose;
        rml_op_depth_to_space_params depth_to_space;
        rml_op_elu_params elu;
        rml_op_gemm_params gemm;
        rml_op_leaky_relu_params leaky_relu;
        rml_op_local_response_norm_params local_response_norm;
        rml_op_pad_params pad;
        rml_op_placeholder_params placeholder;
        rml_op_pool_2d_params pool_2d_avg, pool_2d_max, pool_2d;
        rml_op_pool_2d_global_params pool_2d_global_avg, pool_2d_global;
        rml_op_port_params port;
        rml_op_pow_params pow;
        rml_op_quantize_linear_params quantize_linear;
        rml_op_reduce_params reduce_add, reduce_add_square, reduce_argmax, reduce_argmin, reduce_avg, reduce_l1,
            reduce_l2, reduce_logn_add, reduce_logn_add_exp, reduce_max, reduce_min, reduce_mul, reduce;
        rml_op_reshape_params reshape;
        rml_op_resize_2d_params resize_2d_nearest, resize_2d_bicubic, resize_2d;
        rml_op_selu_params selu;
        rml_op_slice_params slice;
        rml_op_space_to_depth_params space_to_depth;
        rml_op_squeeze_params squeeze;
        rml_op_stack_params stack;
        rml_op_thresholded_relu_params thresholded_relu;
        rml_op_top_k_params top_k;
        rml_op_transpose_params transpose;
        rml_op_unary_params abs, acos, asin, atan, ceil, cos, exp, flatten, floor, identity, log_softmax, logn, neg,
            recip, relu, relu6, rsqrt, shape, sigmoid, sin, softmax, softplus, softsign, sqrt, tan, tanh, unary;
        rml_op_unsqueeze_params unsqueeze;
    };
} rml_op_desc;

RML_API_ENTRY rml_status rmlCreateGraph(rml_graph *graph);
/* The graph owns the operation. One that no other takes as an input is an output of the graph. */
RML_API_ENTRY rml_status rmlCreateOperation(rml_graph graph, const rml_op_desc *op_desc, rml_op *op);

/* The names last as long as the graph. */
RML_API_ENTRY rml_status rmlGetGraphInputNames(rml_graph graph, rml_strings *names);
RML_API_ENTRY rml_status rmlGetGraphOutputNames(rml_graph graph, rml_strings *names);

/* A new graph, in which tensors of the head take the place of tensors of the tail. Both may be any in their graph. */
RML_API_ENTRY rml_status rmlConnectGraphs(rml_graph head_graph, rml_graph tail_graph, size_t num_connections,
                                          const char *const *head_outputs, const char *const *tail_inputs,
                                          rml_graph *connected_graph);
RML_API_ENTRY void rmlReleaseGraph(rml_graph graph);

#ifdef __cplusplus
}
#endif
#endif
