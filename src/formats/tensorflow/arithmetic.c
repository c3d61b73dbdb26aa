// Translates TensorFlow's element-wise operations, reductions and matrix products.
#include "base/dtype.h"
#include "formats/tensorflow/operation.h"

// Defines the translator of an operation that is one expression in its inputs x and y.
#define FORMULA(name, expression)                                                         \
    static Name translate_##name(Emitter *emitter, Operation *operation) {                \
        Name x = operation->inputs[0], y = operation->inputs[operation->input_count - 1]; \
        (void)y;                                                                          \
        return expression;                                                                \
    }

// clang-format off
FORMULA(square, NODE("Mul", x, x))
FORMULA(reciprocal_root, NODE("Reciprocal", NODE("Sqrt", x)))
FORMULA(relu6, NODE("Clip", x, LIKE(x, 0), LIKE(x, 6)))
FORMULA(leaky_relu, NODE_WITH("LeakyRelu", WITH(A_REAL("alpha", operation_real(operation, "alpha", 0.2f))), x))
FORMULA(expm1, NODE("Mul", NODE("Tanh", NODE("Mul", x, LIKE(x, 0.5f))), NODE("Add", NODE("Exp", x), LIKE(x, 1))))
FORMULA(erfc, NODE("Sub", LIKE(x, 1), NODE("Erf", x)))
FORMULA(is_finite, NODE("Not", NODE("Or", NODE("IsNaN", x), NODE("IsInf", x))))
FORMULA(not_equal, NODE("Not", NODE("Equal", x, y)))
FORMULA(truncated_remainder, NODE_WITH("Mod", WITH(AN_INTEGER("fmod", 1)), x, y))
FORMULA(divide_or_zero, NODE("Where", NODE("Equal", y, LIKE(y, 0)), LIKE(x, 0), NODE("Div", x, y)))
FORMULA(clip, NODE("Max", NODE("Min", x, y), operation->inputs[1]))
FORMULA(select_rows, NODE("Where", aligned_with(emitter, x, y, 0), operation->inputs[1], y))
// clang-format on

static bool is_on_floats(Operation *operation) {
    return dtype_is_float(operation_dtype(operation, "T", ANL_DTYPE_NONE));
}

static Name translate_cast(Emitter *emitter, Operation *operation) {
    anl_dtype dtype = operation_dtype(operation, "DstT", ANL_DTYPE_NONE);
    if (dtype_is_float(dtype) && operation_flag(operation, "Truncate", false))
        operation_refuse(operation, "with Truncate");
    return CAST(operation->inputs[0], dtype);
}

// Adding 1 would lose the digits of a small number.
static Name translate_log1p(Emitter *emitter, Operation *operation) {
    Name x = operation->inputs[0], two = LIKE(x, 2);
    Name if_small = NODE("Mul", NODE("Atanh", NODE("Div", x, NODE("Add", x, two))), two);
    return NODE("Where", NODE("Less", NODE("Abs", x), LIKE(x, 0.5f)), if_small,
                NODE("Log", NODE("Add", x, LIKE(x, 1))));
}

static Name translate_squared_difference(Emitter *emitter, Operation *operation) {
    Name difference = NODE("Sub", operation->inputs[0], operation->inputs[1]);
    return NODE("Mul", difference, difference);
}

static Name translate_floor_divide(Emitter *emitter, Operation *operation) {
    Name x = operation->inputs[0], y = operation->inputs[1];
    return is_on_floats(operation) ? NODE("Floor", NODE("Div", x, y))
                                   : NODE("Div", NODE("Sub", x, NODE("Mod", x, y)), y);
}

// The remainder takes the divisor's sign, which ONNX offers only for integers.
static Name translate_floor_remainder(Emitter *emitter, Operation *operation) {
    Name x = operation->inputs[0], y = operation->inputs[1];
    if (!is_on_floats(operation)) return NODE("Mod", x, y);
    Name remainder = translate_truncated_remainder(emitter, operation);
    Name signs_differ = NODE("Less", NODE("Mul", remainder, NODE("Sign", y)), LIKE(x, 0));
    return NODE("Where", signs_differ, NODE("Add", remainder, y), remainder);
}

static Name translate_bias_add(Emitter *emitter, Operation *operation) {
    Name x = operation->inputs[0], bias = operation->inputs[1];
    bool channels_first = strncmp(operation_string(operation, "data_format", "NHWC"), "NC", 2) == 0;
    return NODE("Add", x, channels_first ? aligned_with(emitter, bias, x, 1) : bias);
}

// Rounds to a grid of 2^bits values that spans about the given range and has zero on it.
static Name translate_fake_quantize(Emitter *emitter, Operation *operation) {
    int64_t bits = operation_integer(operation, "num_bits", 8);
    if (bits < 2 || bits > 16) DAMAGED(operation->reader, "num_bits must be from 2 to 16");
    bool by_attribute = operation->input_count == 1;
    Name low = by_attribute ? REAL(operation_real(operation, "min", -6)) : operation->inputs[1];
    Name high = by_attribute ? REAL(operation_real(operation, "max", 6)) : operation->inputs[2];
    Name steps = REAL((float)((1 << bits) - 1 - operation_flag(operation, "narrow_range", false))), half = REAL(0.5f);
    Name step = NODE("Div", NODE("Sub", high, low), steps);
    Name zero_level =
        NODE("Floor", NODE("Add", NODE("Clip", NODE("Div", NODE("Neg", low), step), REAL(0), steps), half));
    Name lowest = NODE("Mul", NODE("Neg", zero_level), step);
    Name level = NODE("Floor", NODE("Add", NODE("Div", NODE("Sub", operation->inputs[0], lowest), step), half));
    Name rounded = NODE("Add", NODE("Mul", NODE("Clip", level, REAL(0), steps), step), lowest);
    return NODE("Where", NODE("Equal", step, REAL(0)), REAL(0), rounded); // a range that training never opened
}

// Frozen graphs are shrunk by storing weights as bytes and a range.
static Name translate_dequantize(Emitter *emitter, Operation *operation) {
    const char *mode = operation_string(operation, "mode", "MIN_COMBINED");
    bool zero_on_grid = strcmp(mode, "MIN_FIRST") == 0;
    if (!zero_on_grid && strcmp(mode, "MIN_COMBINED") != 0) operation_refuse(operation, "in mode %s", mode);
    if (operation_integer(operation, "axis", -1) != -1) operation_refuse(operation, "along an axis");
    operation_dtype(operation, "T", ANL_DTYPE_NONE);
    Name low = operation->inputs[1], step = NODE("Div", NODE("Sub", operation->inputs[2], low), REAL(UINT8_MAX));
    if (zero_on_grid) {
        Name steps_from_zero = NODE("Floor", NODE("Add", NODE("Abs", NODE("Div", low, step)), REAL(0.5f)));
        Name snapped = NODE("Mul", NODE("Mul", steps_from_zero, NODE("Sign", low)), step);
        low = NODE("Where", NODE("Equal", step, REAL(0)), low, snapped);
    }
    Name x = NODE("Add", NODE("Mul", CAST(operation->inputs[0], ANL_FLOAT32), step), low);
    return CAST(x, operation_dtype(operation, "dtype", ANL_FLOAT32));
}

static Name translate_reduction(Emitter *emitter, Operation *operation) {
    return NODE_WITH(operation->translation->counterpart,
                     WITH(AN_INTEGER("keepdims", operation_flag(operation, "keep_dims", false)),
                          AN_INTEGER("noop_with_empty_axes", 1)),
                     operation->inputs[0], as_vector(emitter, operation->inputs[1]));
}

static Name translate_extreme_index(Emitter *emitter, Operation *operation) {
    int64_t axis = operation_fixed_integer(operation, 1, "axis");
    Name index =
        NODE_WITH(operation->node->op, WITH(AN_INTEGER("axis", axis), AN_INTEGER("keepdims", 0)), operation->inputs[0]);
    return CAST(index, operation_dtype(operation, "output_type", ANL_INT64));
}

static Name translate_running_sum(Emitter *emitter, Operation *operation) {
    return NODE_WITH("CumSum",
                     WITH(AN_INTEGER("exclusive", operation_flag(operation, "exclusive", false)),
                          AN_INTEGER("reverse", operation_flag(operation, "reverse", false))),
                     operation->inputs[0], operation->inputs[1]);
}

static Name with_last_axes_swapped(Emitter *emitter, Name x) {
    Name rank = rank_of(emitter, x);
    Name leading = NODE("Range", INTEGER(0), NODE("Sub", rank, INTEGER(2)), INTEGER(1));
    return NODE("Transpose", x, CONCAT(0, leading, NODE("Sub", rank, INTEGERS(1, 2))));
}

static Name translate_matrix_product(Emitter *emitter, Operation *operation) {
    Name a = operation->inputs[0], b = operation->inputs[1];
    if (operation_flag(operation, "transpose_a", false)) a = TRANSPOSE(a, 1, 0);
    if (operation_flag(operation, "transpose_b", false)) b = TRANSPOSE(b, 1, 0);
    if (operation_flag(operation, "adj_x", false)) a = with_last_axes_swapped(emitter, a);
    if (operation_flag(operation, "adj_y", false)) b = with_last_axes_swapped(emitter, b);
    return NODE("MatMul", a, b);
}

static Name translate_einsum(Emitter *emitter, Operation *operation) {
    return *emitter_node(emitter, "Einsum", 1, WITH(A_STRING("equation", operation_string(operation, "equation", ""))),
                         operation->inputs, (size_t)operation->input_count);
}

const Translation arithmetic_translations[] = {
    {"Abs", 1, translate_directly},
    {"Acos", 1, translate_directly},
    {"Acosh", 1, translate_directly},
    {"Asin", 1, translate_directly},
    {"Asinh", 1, translate_directly},
    {"Atan", 1, translate_directly},
    {"Atanh", 1, translate_directly},
    {"Ceil", 1, translate_directly},
    {"Cos", 1, translate_directly},
    {"Cosh", 1, translate_directly},
    {"Elu", 1, translate_directly},
    {"Erf", 1, translate_directly},
    {"Exp", 1, translate_directly},
    {"Floor", 1, translate_directly},
    {"IsInf", 1, translate_directly},
    {"Log", 1, translate_directly},
    {"LogSoftmax", 1, translate_directly},
    {"Neg", 1, translate_directly},
    {"Reciprocal", 1, translate_directly},
    {"Relu", 1, translate_directly},
    {"Round", 1, translate_directly},
    {"Selu", 1, translate_directly},
    {"Sigmoid", 1, translate_directly},
    {"Sign", 1, translate_directly},
    {"Sin", 1, translate_directly},
    {"Sinh", 1, translate_directly},
    {"Softmax", 1, translate_directly},
    {"Softplus", 1, translate_directly},
    {"Softsign", 1, translate_directly},
    {"Sqrt", 1, translate_directly},
    {"Tan", 1, translate_directly},
    {"Tanh", 1, translate_directly},
    {"Add", 2, translate_directly},
    {"Div", 2, translate_directly},
    {"Equal", 2, translate_directly},
    {"Greater", 2, translate_directly},
    {"Less", 2, translate_directly},
    {"Mul", 2, translate_directly},
    {"Pow", 2, translate_directly},
    {"Sub", 2, translate_directly},
    {"BitwiseAnd", 2, translate_directly},
    {"BitwiseOr", 2, translate_directly},
    {"BitwiseXor", 2, translate_directly},
    {"Inv", 1, translate_directly, "Reciprocal"},
    {"IsNan", 1, translate_directly, "IsNaN"},
    {"LogicalNot", 1, translate_directly, "Not"},
    {"Rint", 1, translate_directly, "Round"},
    {"AddV2", 2, translate_directly, "Add"},
    {"BiasAddV1", 2, translate_directly, "Add"},
    {"GreaterEqual", 2, translate_directly, "GreaterOrEqual"},
    {"LessEqual", 2, translate_directly, "LessOrEqual"},
    {"LogicalAnd", 2, translate_directly, "And"},
    {"LogicalOr", 2, translate_directly, "Or"},
    {"Maximum", 2, translate_directly, "Max"},
    {"Minimum", 2, translate_directly, "Min"},
    {"RealDiv", 2, translate_directly, "Div"},
    {"SelectV2", 3, translate_directly, "Where"},
    {"AddN", ANY_INPUTS, translate_directly, "Sum"},
    {"Cast", 1, translate_cast},
    {"Erfc", 1, translate_erfc},
    {"Expm1", 1, translate_expm1},
    {"IsFinite", 1, translate_is_finite},
    {"LeakyRelu", 1, translate_leaky_relu},
    {"Log1p", 1, translate_log1p},
    {"Relu6", 1, translate_relu6},
    {"Rsqrt", 1, translate_reciprocal_root},
    {"Square", 1, translate_square},
    {"BiasAdd", 2, translate_bias_add},
    {"DivNoNan", 2, translate_divide_or_zero},
    {"FloorDiv", 2, translate_floor_divide},
    {"FloorMod", 2, translate_floor_remainder},
    {"Mod", 2, translate_truncated_remainder},
    {"TruncateMod", 2, translate_truncated_remainder},
    {"NotEqual", 2, translate_not_equal},
    {"SquaredDifference", 2, translate_squared_difference},
    {"ClipByValue", 3, translate_clip},
    {"Select", 3, translate_select_rows},
    {"Dequantize", 3, translate_dequantize},
    {"FakeQuantWithMinMaxArgs", 1, translate_fake_quantize},
    {"FakeQuantWithMinMaxVars", 3, translate_fake_quantize},
    {"FakeQuantWithMinMaxVarsPerChannel", 3, translate_fake_quantize},
    {"All", 2, translate_reduction, "ReduceMin"},
    {"Any", 2, translate_reduction, "ReduceMax"},
    {"Max", 2, translate_reduction, "ReduceMax"},
    {"Mean", 2, translate_reduction, "ReduceMean"},
    {"Min", 2, translate_reduction, "ReduceMin"},
    {"Prod", 2, translate_reduction, "ReduceProd"},
    {"Sum", 2, translate_reduction, "ReduceSum"},
    {"ArgMax", 2, translate_extreme_index},
    {"ArgMin", 2, translate_extreme_index},
    {"Cumsum", 2, translate_running_sum},
    {"MatMul", 2, translate_matrix_product},
    {"BatchMatMul", 2, translate_matrix_product},
    {"BatchMatMulV2", 2, translate_matrix_product},
    {"Einsum", ANY_INPUTS, translate_einsum},
    {0},
};
