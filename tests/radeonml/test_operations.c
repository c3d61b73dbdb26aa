// Every type of RadeonML operation against plain C. Arguments choose devices in place of the CPU.
#include "fixture.h"

#include <math.h>
#include <string.h>

static float wanted[CAPACITY];

// ---- Element by element ----

// `x` is within -1 to 1, times the given span, or with a span of 0 within 0.5 to 2.5.
#define EACH(type, span, formula, ...)                                                    \
    do {                                                                                  \
        float given[12];                                                                  \
        for (int i = 0; i < 12; i++) {                                                    \
            float x = given[i] = (span) ? noise[i] * (span) : noise[i] + 1.5F;            \
            wanted[i] = (formula);                                                        \
        }                                                                                 \
        rml_op operand = input(INFO(NHWC, 1, 2, 2, 3), given);                            \
        EXPECT(OP(type, .selu = {operand, __VA_ARGS__}), INFO(NHWC, 1, 2, 2, 3), wanted); \
    } while (0)

static void functions(void **state) {
    (void)state;
    EACH(ABS, 3, fabsf(x));
    EACH(ACOS, 1, acosf(x));
    EACH(ASIN, 1, asinf(x));
    EACH(ATAN, 3, atanf(x));
    EACH(CEIL, 3, ceilf(x));
    EACH(COS, 3, cosf(x));
    EACH(EXP, 3, expf(x));
    EACH(FLOOR, 3, floorf(x));
    EACH(IDENTITY, 3, x);
    EACH(LOGN, 0, logf(x));
    EACH(NEG, 3, -x);
    EACH(RECIP, 0, 1 / x);
    EACH(RSQRT, 0, 1 / sqrtf(x));
    EACH(SIN, 3, sinf(x));
    EACH(SQRT, 0, sqrtf(x));
    EACH(TAN, 1, tanf(x));
}

static void activations(void **state) {
    (void)state;
    EACH(CELU, 3, x > 0 ? x : 2 * expm1f(x / 2), 2);
    EACH(CLIP, 3, fminf(fmaxf(x, -1), 2), -1, 2);
    EACH(ELU, 3, x > 0 ? x : 2 * expm1f(x), 2);
    EACH(LEAKY_RELU, 3, x > 0 ? x : 0.3F * x, 0.3F);
    EACH(RELU, 3, fmaxf(x, 0));
    EACH(RELU6, 9, fminf(fmaxf(x, 0), 6));
    EACH(SELU, 3, 3 * (x > 0 ? x : 2 * expm1f(x)), 2, 3);
    EACH(SIGMOID, 3, 1 / (1 + expf(-x)));
    EACH(SOFTPLUS, 3, log1pf(expf(x)));
    EACH(SOFTSIGN, 3, x / (1 + fabsf(x)));
    EACH(TANH, 3, tanhf(x));
    EACH(THRESHOLDED_RELU, 3, x > 2.5F ? x : 0, 2.5F);
}

// `a` is a picture and `b` a number for each channel. There are as many columns, so only the layout tells them apart.
#define PAIRS(type, formula)                                                                                   \
    do {                                                                                                       \
        for (int i = 0; i < 18; i++) {                                                                         \
            float a = noise[i], b = counting[2 + i / 6];                                                       \
            wanted[i] = (formula);                                                                             \
        }                                                                                                      \
        EXPECT(OP(type, .binary = {input(INFO(NCHW, 1, 3, 2, 3), noise), constant(INFO(C, 3), counting + 2)}), \
               INFO(NCHW, 1, 3, 2, 3), wanted);                                                                \
    } while (0)

static void arithmetic(void **state) {
    (void)state;
    PAIRS(ADD, a + b);
    PAIRS(AVG, (a + b) / 2);
    PAIRS(BIAS_ADD, a + b);
    PAIRS(DIV, a / b);
    PAIRS(MAX, fmaxf(a, b));
    PAIRS(MIN, fminf(a, b));
    PAIRS(MUL, a * b);
    PAIRS(PARAMETRIC_RELU, a > 0 ? a : a * b);
    PAIRS(POW, powf(a, b));
    PAIRS(SUB, a - b);

    rml_op planes = input(INFO(NCHW, 1, 2, 1, 2), counting), pixels = input(INFO(NHWC, 1, 1, 2, 2), counting);
    EXPECT(OP(SUB, .sub = {planes, pixels}), INFO(NCHW, 1, 2, 1, 2), FLOATS(0, -1, 1, 0));
    rml_op ten = constant(INFO(SCALAR), counting + 10);
    EXPECT(OP(SUB, .sub = {ten, input(INFO(HW, 1, 2), counting)}), INFO(HW, 1, 2), FLOATS(10, 9));
}

static void types(void **state) {
    (void)state;
    rml_op x = input(INFO(C, 3), FLOATS(-1.75F, 2.5F, 2049));
    EXPECT(OP(CAST, .cast = {x, RML_DTYPE_INT32}), TYPED(INT32, C, 3), FLOATS(-1, 2, 2049));

    rml_op half = OP(CAST, .cast = {input(INFO(C, 2), FLOATS(-3, 2049)), RML_DTYPE_FLOAT16});
    rml_op clipped = OP(CLIP, .clip = {half, -2, 4096});
    EXPECT(OP(CAST, .cast = {clipped, RML_DTYPE_FLOAT32}), INFO(C, 2), FLOATS(-2, 2048));

    rml_op scale = constant(INFO(SCALAR), FLOATS(0.5F)), zero = constant(TYPED(UINT8, SCALAR), (uint8_t[]){10});
    x = input(INFO(C, 4), FLOATS(-9, -1.1F, 3, 200));
    EXPECT(OP(QUANTIZE_LINEAR, .quantize_linear = {x, scale, zero}), TYPED(UINT8, C, 4), FLOATS(0, 8, 16, 255));
}

// ---- Pictures, each in both layouts ----

typedef struct Picture {
    bool channels_last;
    int channels, height, width;
} Picture;

static rml_tensor_info info_of(Picture p) {
    return p.channels_last ? INFO(NHWC, 1, p.height, p.width, p.channels)
                           : INFO(NCHW, 1, p.channels, p.height, p.width);
}

static int place(Picture p, int c, int y, int x) {
    return p.channels_last ? (y * p.width + x) * p.channels + c : (c * p.height + y) * p.width + x;
}

static bool is_inside(Picture p, int c, int y, int x) {
    return c >= 0 && c < p.channels && y >= 0 && y < p.height && x >= 0 && x < p.width;
}

static float sample(Picture p, int c, int y, int x) {
    return is_inside(p, c, y, x) ? noise[place(p, c, y, x)] : 0;
}

#define FOR(name, count) for (int name = 0; name < (count); name++) // NOLINT(bugprone-macro-parentheses)
#define FOR_PIXELS(picture) FOR(c, (picture).channels) FOR(y, (picture).height) FOR(x, (picture).width)

// Filters are 3 by 2, and HWIO for a picture that has its channels last.
static const float *const taps = noise + 500;

static rml_op filters(bool channels_last, int outputs, int inputs) {
    return constant(channels_last ? INFO(HWIO, 3, 2, inputs, outputs) : INFO(OIHW, outputs, inputs, 3, 2), taps);
}

static float tap(bool channels_last, int outputs, int inputs, int o, int i, int row, int column) {
    return taps[channels_last ? ((row * 2 + column) * inputs + i) * outputs + o
                              : ((o * inputs + i) * 3 + row) * 2 + column];
}

static void convolution(void **state) {
    (void)state;
    static const struct {
        rml_padding_type padding;
        int top, left, height, width;
    } cases[] = {
        {RML_PADDING_VALID, 0, 0, 2, 3},
        {RML_PADDING_EXPLICIT, 2, 1, 3, 6},
        {RML_PADDING_SAME_UPPER, 0, 1, 3, 5},
        {RML_PADDING_SAME_LOWER, 1, 1, 3, 5},
    };
    FOR(last, 2) FOR(k, (int)COUNT_OF(cases)) {
        Picture from = {last, 4, 6, 5}, to = {last, 6, cases[k].height, cases[k].width};
        memset(wanted, 0, sizeof wanted);
        FOR_PIXELS(to) FOR(i, 2) FOR(row, 3) FOR(column, 2) {
            wanted[place(to, c, y, x)] +=
                tap(last, 6, 2, c, i, row, column) *
                sample(from, c / 3 * 2 + i, 2 * y + row - cases[k].top, x + 2 * column - cases[k].left);
        }
        EXPECT(OP(CONV_2D, .conv_2d = {input(info_of(from), noise),
                                       filters(last, 6, 2),
                                       cases[k].padding,
                                       {2, 0},
                                       {0, 2},
                                       {2, 1},
                                       {0, 2},
                                       .num_groups = 2}),
               info_of(to), wanted);
    }
}

static void depthwise_convolution(void **state) {
    (void)state;
    FOR(last, 2) {
        Picture from = {last, 3, 4, 4}, to = {last, 6, 2, 3};
        memset(wanted, 0, sizeof wanted);
        FOR_PIXELS(to) FOR(row, 3) FOR(column, 2) {
            float weight = last ? tap(true, 2, 3, c % 2, c / 2, row, column) : tap(false, 6, 1, c, 0, row, column);
            wanted[place(to, c, y, x)] += weight * sample(from, c / 2, y + row, x + column);
        }
        rml_op weights = last ? filters(true, 2, 3) : filters(false, 6, 1);
        EXPECT(OP(CONV_2D_DEPTHWISE, .conv_2d_depthwise = {input(info_of(from), noise), weights}), info_of(to), wanted);
    }
}

static void transposed_convolution(void **state) {
    (void)state;
    FOR(last, 2) FOR(by_shape, 2) {
        Picture from = {last, 3, 3, 2}, to = {last, 2, 6, 5 - by_shape};
        int top = !by_shape;
        memset(wanted, 0, sizeof wanted);
        FOR_PIXELS(from) FOR(i, 2) FOR(row, 3) FOR(column, 2) {
            if (is_inside(to, i, 2 * y + row - top, 2 * x + column))
                wanted[place(to, i, 2 * y + row - top, 2 * x + column)] +=
                    tap(last, 3, 2, c, i, row, column) * sample(from, c, y, x);
        }
        rml_op_conv_2d_transpose_params given = {input(info_of(from), noise), filters(last, 3, 2),
                                                 RML_PADDING_EXPLICIT,        {2, 2},
                                                 .start_paddings = {1, 0},    .output_paddings = {0, 1}};
        if (by_shape)
            given = (rml_op_conv_2d_transpose_params){
                given.input, given.weights, RML_PADDING_SAME, {2, 2}, .output_shape = {6, 4}};
        EXPECT(OP(CONV_2D_TRANSPOSE, .conv_2d_transpose = given), info_of(to), wanted);
    }
}

static void pools(void **state) {
    (void)state;
    FOR(last, 2) FOR(averages, 2) {
        Picture from = {last, 3, 5, 5}, to = {last, 3, 3, 3};
        FOR_PIXELS(to) {
            float sum = 0, count = 0, most = -1;
            FOR(row, 3) FOR(column, 2) {
                if (!is_inside(from, c, 2 * y + row - 1, 2 * x + column)) continue;
                float value = sample(from, c, 2 * y + row - 1, 2 * x + column);
                sum += value, count++, most = fmaxf(most, value);
            }
            wanted[place(to, c, y, x)] = averages ? sum / count : most;
        }
        rml_op_pool_2d_params given = {input(info_of(from), noise), RML_PADDING_EXPLICIT, {3, 2}, {2, 2},
                                       .start_paddings = {1, 0},    .ceil_mode = RML_TRUE};
        EXPECT(averages ? OP(POOL_2D_AVG, .pool_2d = given) : OP(POOL_2D_MAX, .pool_2d = given), info_of(to), wanted);
    }
    EXPECT(OP(POOL_2D_GLOBAL_AVG, .pool_2d_global = {input(INFO(HWC, 2, 2, 2), counting)}), INFO(HWC, 1, 1, 2),
           FLOATS(3, 4));
    EXPECT(OP(POOL_2D_MAX, .pool_2d = {input(INFO(HW, 2, 3), counting), .kernel_size = {2, 2}}), INFO(HW, 1, 2),
           FLOATS(4, 5));
}

static void normalizations(void **state) {
    (void)state;
    FOR(last, 2) {
        Picture p = {last, 4, 3, 4};
        FOR_PIXELS(p) wanted[place(p, c, y, x)] = (sample(p, c, y, x) - c) / sqrtf(c + 1.5F) * (c + 2) + c + 3;
        rml_op numbers[4];
        FOR(i, 4) numbers[i] = constant(INFO(C, 4), counting + i);
        EXPECT(OP(BATCH_NORM,
                  .batch_norm = {input(info_of(p), noise), numbers[0], numbers[1], numbers[2], numbers[3], 0.5F}),
               info_of(p), wanted);

        FOR(across, 2) {
            FOR_PIXELS(p) {
                float mean = 0;
                FOR(i, 9)
                mean +=
                    powf(across ? sample(p, c + i / 3 - 1, y, x) : sample(p, c, y + i / 3 - 1, x + i % 3 - 1), 2) / 9;
                wanted[place(p, c, y, x)] = sample(p, c, y, x) / powf(2 + 3 * mean, 0.75F);
            }
            EXPECT(OP(LOCAL_RESPONSE_NORM, .local_response_norm = {input(info_of(p), noise), 3, 3, 0.75F, 2, across}),
                   info_of(p), wanted);
        }

        FOR_PIXELS(p) {
            float sum = 0;
            FOR(i, p.channels) sum += expf(sample(p, i, y, x));
            wanted[place(p, c, y, x)] = sample(p, c, y, x) - logf(sum);
        }
        EXPECT(OP(LOG_SOFTMAX, .log_softmax = {input(info_of(p), noise)}), info_of(p), wanted);
        FOR(i, 48) wanted[i] = expf(wanted[i]);
        EXPECT(OP(SOFTMAX, .softmax = {input(info_of(p), noise)}), info_of(p), wanted);
    }
}

static void blocks(void **state) {
    (void)state;
    FOR(last, 2) {
        Picture deep = {last, 8, 2, 3}, wide = {last, 2, 4, 6};
        FOR_PIXELS(wide) wanted[place(wide, c, y, x)] = sample(deep, (y % 2 * 2 + x % 2) * 2 + c, y / 2, x / 2);
        EXPECT(OP(DEPTH_TO_SPACE, .depth_to_space = {input(info_of(deep), noise), 2}), info_of(wide), wanted);
        EXPECT(OP(SPACE_TO_DEPTH, .space_to_depth = {input(info_of(wide), wanted), 2}), info_of(deep), noise);
    }
}

// Keys' kernel, with a slope of -0.75.
static float cubic(float distance) {
    float d = fabsf(distance);
    return d <= 1 ? (1.25F * d - 2.25F) * d * d + 1 : ((-0.75F * d + 3.75F) * d - 6) * d + 3;
}

static void resizing(void **state) {
    (void)state;
    FOR(last, 2) {
        Picture from = {last, 2, 2, 4}, to = {last, 2, 6, 8}, wide = {last, 2, 2, 8};
        FOR_PIXELS(to) wanted[place(to, c, y, x)] = sample(from, c, y / 3, x / 2);
        EXPECT(OP(RESIZE_2D_NEAREST, .resize_2d = {input(info_of(from), noise), INTEGERS(6, 8)}), info_of(to), wanted);
        rml_op scales = constant(INFO(C, 4), last ? FLOATS(1, 3, 2, 1) : FLOATS(1, 1, 3, 2));
        EXPECT(OP(RESIZE_2D_NEAREST, .resize_2d = {input(info_of(from), noise), .scales = scales}), info_of(to),
               wanted);

        memset(wanted, 0, sizeof wanted);
        FOR_PIXELS(wide) FOR(i, 4) {
            float centre = ((float)x + 0.5F) / 2 - 0.5F, at = floorf(centre) + (float)i - 1;
            wanted[place(wide, c, y, x)] += cubic(centre - at) * sample(from, c, y, (int)fminf(fmaxf(at, 0), 3));
        }
        EXPECT(OP(RESIZE_2D_BICUBIC, .resize_2d = {input(info_of(from), noise), INTEGERS(2, 8)}), info_of(wide),
               wanted);
    }
}

// ---- Along axes ----

// 1 2 3 above 4 5 6.
static rml_op matrix(void) {
    return input(INFO(NC, 2, 3), counting + 1);
}

static void matrix_product(void **state) {
    (void)state;
    EXPECT(OP(GEMM, .gemm = {matrix(), matrix(), constant(INFO(C, 2), counting), 2, 3, .transpose_b = RML_TRUE}),
           INFO(NC, 2, 2), FLOATS(28, 67, 64, 157));
    EXPECT(OP(GEMM, .gemm = {matrix(), input(INFO(NC, 2, 1), counting + 1), .alpha = 1, .transpose_a = RML_TRUE}),
           INFO(NC, 3, 1), FLOATS(9, 12, 15));
}

#define ROWS(type, ...) \
    EXPECT(OP(REDUCE_##type, .reduce = {matrix(), RML_TRUE, 1, {-1}}), INFO(NC, 2, 1), FLOATS(__VA_ARGS__))

static void reductions(void **state) {
    (void)state;
    ROWS(ADD, 6, 15);
    ROWS(ADD_SQUARE, 14, 77);
    ROWS(AVG, 2, 5);
    ROWS(L2, sqrtf(14), sqrtf(77));
    ROWS(LOGN_ADD, logf(6), logf(15));
    ROWS(LOGN_ADD_EXP, logf(expf(1) + expf(2) + expf(3)), logf(expf(4) + expf(5) + expf(6)));
    ROWS(MAX, 3, 6);
    ROWS(MIN, 1, 4);
    ROWS(MUL, 6, 120);
    EXPECT(OP(REDUCE_L1, .reduce = {input(INFO(C, 2), FLOATS(-1, 2))}), INFO(SCALAR), FLOATS(3));
    EXPECT(OP(REDUCE_ADD, .reduce = {input(INFO(NHWC, 1, 2, 2, 2), counting), RML_FALSE, 2, {1, 2}}), INFO(NC, 1, 2),
           FLOATS(12, 16));

    const float *jumble = FLOATS(3, 9, 1, 2, 4, 8);
    EXPECT(OP(REDUCE_ARGMAX, .reduce = {input(INFO(NC, 2, 3), jumble), RML_FALSE, 1, {1}}), TYPED(INT32, C, 2),
           FLOATS(1, 2));
    EXPECT(OP(REDUCE_ARGMIN, .reduce = {input(INFO(NC, 2, 3), jumble), RML_TRUE, 1, {0}}), TYPED(INT32, NC, 1, 3),
           FLOATS(1, 1, 0));
    EXPECT(OP(TOP_K, .top_k = {input(INFO(NC, 2, 3), jumble), -1, 2}), INFO(NC, 2, 2), FLOATS(9, 3, 8, 4));
    EXPECT(OP(PORT, .port = {OP(TOP_K, .top_k = {input(INFO(NC, 2, 3), jumble), 1, 2}), 1}), TYPED(INT32, NC, 2, 2),
           FLOATS(1, 0, 2, 1));
}

static void reshaping(void **state) {
    (void)state;
    EXPECT(OP(SHAPE, .shape = {matrix()}), TYPED(INT32, C, 2), FLOATS(2, 3));
    EXPECT(OP(FLATTEN, .flatten = {input(INFO(NHWC, 2, 1, 3, 2), counting)}), INFO(NC, 2, 6), counting);
    EXPECT(OP(RESHAPE, .reshape = {matrix(), INTEGERS(1, -1, 1, 2)}), INFO(NCHW, 1, 3, 1, 2), counting + 1);
    EXPECT(OP(RESHAPE, .reshape = {matrix(), OP(SHAPE, .shape = {input(INFO(HWC, 3, 1, 2), noise)})}),
           INFO(HWC, 3, 1, 2), counting + 1);
    EXPECT(OP(SQUEEZE, .squeeze = {input(INFO(NHWC, 1, 2, 3, 1), counting), 2, {0, -1}}), INFO(HW, 2, 3), counting);
    EXPECT(OP(SQUEEZE, .squeeze = {input(INFO(NHWC, 1, 1, 3, 1), counting)}), INFO(C, 3), counting);
    EXPECT(OP(UNSQUEEZE, .unsqueeze = {input(INFO(HWC, 1, 2, 3), counting), 1, {0}}), INFO(NHWC, 1, 1, 2, 3), counting);
    EXPECT(OP(TRANSPOSE, .transpose = {input(INFO(NHWC, 1, 1, 2, 3), counting), 4, {0, 3, 1, 2}}),
           INFO(NCHW, 1, 3, 1, 2), FLOATS(0, 3, 1, 4, 2, 5));
    EXPECT(OP(TRANSPOSE, .transpose = {matrix()}), INFO(NC, 3, 2), FLOATS(1, 4, 2, 5, 3, 6));
}

static void joining_and_cutting(void **state) {
    (void)state;
    EXPECT(OP(CONCAT, .concat = {2, (rml_op[]){matrix(), constant(INFO(NC, 2, 1), counting + 8)}, INTEGERS(-1)}),
           INFO(NC, 2, 4), FLOATS(1, 2, 3, 8, 4, 5, 6, 9));
    EXPECT(OP(STACK, .stack = {2, (rml_op[]){input(INFO(C, 2), counting), constant(INFO(C, 2), counting + 8)}, 1}),
           INFO(NC, 2, 2), FLOATS(0, 8, 1, 9));
    EXPECT(OP(SLICE, .slice = {matrix(), .starts = INTEGERS(1, 0), INTEGERS(2, -1)}), INFO(NC, 1, 2), FLOATS(4, 5));
    EXPECT(OP(SLICE, .slice = {matrix(), INTEGERS(1), INTEGERS(2), INTEGERS(-9), INTEGERS(-2)}), INFO(NC, 2, 2),
           FLOATS(3, 1, 6, 4));
    EXPECT(OP(PAD, .pad = {matrix(), RML_PAD_MODE_CONSTANT, 7, 2, {0, 1}, {1, 0}}), INFO(NC, 3, 4),
           FLOATS(7, 1, 2, 3, 7, 4, 5, 6, 7, 7, 7, 7));
    EXPECT(OP(PAD, .pad = {matrix(), RML_PAD_MODE_EDGE, 7, 2, {0, 1}}), INFO(NC, 2, 4), FLOATS(1, 1, 2, 3, 4, 4, 5, 6));
    EXPECT(OP(PAD, .pad = {matrix(), RML_PAD_MODE_REFLECTION, 7, 2, {0, 1}}), INFO(NC, 2, 4),
           FLOATS(2, 1, 2, 3, 5, 4, 5, 6));
}

// RadeonML 0.9.10 has 81 types. Each has been run above, and refuses a description that is all zeros.
static void every_type(void **state) {
    (void)state;
    int count = 0;
    rml_op operation;
    OK(rmlCreateGraph(&graph));
    for (int type = 0; type < 3000; type += 5) {
        REFUSED(rmlCreateOperation(graph, &(rml_op_desc){type}, &operation), RML_ERROR_BAD_PARAMETER, "");
        assert_int_equal(was_added(type), !strstr(rmlGetLastError(), "not a type of operation"));
        count += was_added(type);
    }
    assert_int_equal(count, 81);
    rmlReleaseGraph(take_graph());
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions),
        cmocka_unit_test(activations),
        cmocka_unit_test(arithmetic),
        cmocka_unit_test(types),
        cmocka_unit_test(convolution),
        cmocka_unit_test(depthwise_convolution),
        cmocka_unit_test(transposed_convolution),
        cmocka_unit_test(pools),
        cmocka_unit_test(normalizations),
        cmocka_unit_test(blocks),
        cmocka_unit_test(resizing),
        cmocka_unit_test(matrix_product),
        cmocka_unit_test(reductions),
        cmocka_unit_test(reshaping),
        cmocka_unit_test(joining_and_cutting),
        cmocka_unit_test(every_type),
    };
    return argc > 1 ? run_on(tests, COUNT_OF(tests), (const char *const *)argv + 1, (size_t)argc - 1)
                    : run_on(tests, COUNT_OF(tests), (const char *[]){"cpu"}, 1);
}
