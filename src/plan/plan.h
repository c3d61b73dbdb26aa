// A plan: primitives over views of buffers. It is all that a backend is told about a model.
#pragma once

#include "base/hash.h"
#include "plan/program.h"
#include "plan/view.h"

// Below, `...` stands for leading axes that all the step's views share, and "float" for FLOAT32 or, on a device with
// half storage, FLOAT16 chosen view by view, or, on a device with FP64, FLOAT64 throughout and then without an
// epilogue. Any view may have any strides. Only maps and the primitives over [N, C, H, W] meet blocked views, the
// latter on axis 1. No view is empty, and no step reads an element that it writes.
typedef enum Primitive {
    // output = program(operands), in any types.
    PRIMITIVE_MAP,
    // [..., R] -> [...], float with an epilogue, or INT64. The positions of extremes are INT64, and the first wins.
    PRIMITIVE_REDUCE,
    // [..., R] -> [..., R], float or INT64: running sums or products, each with its own element.
    PRIMITIVE_SCAN,
    // [..., R] -> [..., R], float with an epilogue.
    PRIMITIVE_NORMALIZE,
    // [N, C, H, W] and weights [O, C / groups, KH, KW] -> [N, O, OH, OW], float with an epilogue, or INT32.
    // Outside the input are zeros. The weights are never blocked, and need not be constant.
    // Two more forms, each with one group, go only to backends that take them:
    // - Upsampled: the first input has half the height and width, and each pixel counts 2x2 times. A third input of
    //   full size may supply further channels; the first then has a multiple of 16.
    // - Shuffled: the weights have a set of O filters, a multiple of 16, for each (py, px) within `shuffle`, row-major.
    //   What that set gives at (y, x) is output (y, x) * shuffle + (py, px) - crop, or dropped if that is outside.
    PRIMITIVE_CONVOLVE,
    // [A, B, M, K] and [A, B, K, N] -> [A, B, M, N], float with an epilogue, or INT32.
    PRIMITIVE_MATMUL,
    // Queries [A, B, M, D], keys [A, B, N, D], values [A, B, N, E] and perhaps a bias [A, B, M, N] -> [A, B, M, E]:
    // softmax(scale * queries keys' + bias) values, float. Only for devices that offer it.
    PRIMITIVE_ATTEND,
    // [N, C, H, W] -> [N, C, OH, OW], float with an epilogue: the sum or maximum of what a window covers of the input.
    PRIMITIVE_POOL,
    // [N, C, H, W], INT32 rows [OH, T], float weights [OH, T], INT32 columns [OW, U], float weights [OW, U]
    // -> [N, C, OH, OW], float with an epilogue: separable weighted sums. The tables are dense and in range.
    PRIMITIVE_RESAMPLE,
    // Data [..., E] of any type, INT64 indices [...] -> [...]. A negative index counts from the end; one still out of
    // range gives zero and raises FAULT_INDEX.
    PRIMITIVE_GATHER,
    // Data [..., E], INT64 indices [..., U], updates [..., U] -> [..., E]: the data with the updates combined into it
    // in
    // order. Any type for COMBINE_REPLACE, else float or INT64. Indices as for gather; bad ones are skipped.
    PRIMITIVE_SCATTER,
    // [..., R], float or INT64 -> INT64 [..., K]: the positions of the first K in a stable order. NaN is the largest.
    PRIMITIVE_SORT,
    // FLOAT32 boxes [..., N, 4] as low x, low y, high x, high y, best first, and BOOL candidates [..., N] -> BOOL
    // [..., N]: a candidate is kept unless its overlap with an earlier kept one is over the threshold, up to the limit.
    PRIMITIVE_SUPPRESS,
    // BOOL [..., N] -> INT64 [..., K]: the positions of the first K true elements, then -1.
    PRIMITIVE_COMPACT,
    // A convolve's input [N, C, H, W] and its output's gradient [N, O, OH, OW], float -> its weights' gradient
    // [O, C / groups, KH, KW], FLOAT32 and not blocked: for each tap, the sum of products over images and pixels.
    PRIMITIVE_CORRELATE,
    // Two of [N, C, H, W], float -> [2, C], FLOAT32 and not blocked: for each channel, the mean of the first and then
    // the covariance of the two, over images and pixels.
    PRIMITIVE_COVARY,
    PRIMITIVE_COUNT,
} Primitive;

typedef enum Combine {
    COMBINE_SUM,
    COMBINE_PRODUCT,
    COMBINE_MIN,
    COMBINE_MAX,
    COMBINE_MIN_POSITION, // reduce only
    COMBINE_MAX_POSITION, // reduce only
    COMBINE_REPLACE,      // scatter only
} Combine;

typedef enum Normalization {
    NORMALIZE_SOFTMAX,
    NORMALIZE_LOG_SOFTMAX,
    NORMALIZE_STANDARD, // (x - mean) / sqrt(variance + epsilon)
    NORMALIZE_RMS,      // x / sqrt(mean of squares + epsilon)
} Normalization;

// Height first. Tap k of output o reads input o * stride + k * dilation - pad; a pad may be negative.
typedef struct Window {
    int32_t size[2], stride[2], dilation[2], pad[2];
} Window;

// Fields that a primitive does not use are zero. There is no padding, so the struct can be hashed.
typedef struct Parameters {
    Window window;               // convolve, pool, correlate
    int32_t groups;              // convolve, correlate
    int32_t upsampled;           // convolve
    int32_t shuffle[2], crop[2]; // convolve; a shuffle of 0 means none
    int32_t exact;               // convolve, matmul: plain FP32 sums of products, in any order, so integers stay exact
    Combine combine;             // reduce, scan, pool, scatter
    Normalization normalization; // normalize
    float epsilon;               // normalize
    float scale;                 // attend
    int32_t descending;          // sort
    float threshold;             // suppress: of intersection over union
    int32_t limit;               // suppress
} Parameters;

enum { STEP_INPUT_CAPACITY = 5 };

typedef struct Step {
    Primitive primitive;
    Parameters parameters;
    View output;
    int input_count;
    View inputs[STEP_INPUT_CAPACITY]; // in the order given above; a map has none
    Program program;
    int operand_count;
    View operands[PROGRAM_OPERAND_CAPACITY]; // what the program reads, each with the output's shape

    // Products may round their inputs, and sums of a few terms, to half. Running sums are FP32.
    bool half_arithmetic;
    // Steps are in order of stage. Those of one stage are independent: they need no barrier between them.
    int stage;
    // The backend runs this step and the next as one kernel; they have one stage.
    bool chained;
    // 0 leaves the choice to the backend; n asks for entry n - 1 of its list_kernels.
    int kernel;
    const char *nodes; // where it came from, for profiles
} Step;

typedef enum BufferKind {
    BUFFER_WORKING,  // in one of the plan's arenas
    BUFFER_CONSTANT, // on the host, only until the backend has prepared the plan
    BUFFER_BOUND,    // an input or output, given with each run
    BUFFER_CHAINED,  // between chained steps: it has no memory
} BufferKind;

typedef struct Buffer {
    BufferKind kind;
    anl_dtype dtype;
    int64_t count; // of elements

    int arena;
    int64_t arena_offset; // in bytes, a multiple of ARENA_ALIGNMENT

    const void *data; // aligned to its elements
    Digest identity;  // equal for equal contents, across the plans of one model

    int binding;
    bool is_output;
} Buffer;

enum { ARENA_ALIGNMENT = 256 };

typedef struct Plan {
    Buffer *buffers;
    int buffer_count;
    Step *steps;
    int step_count;
    int64_t *arena_bytes;
    int arena_count;
    int binding_count; // each binding has one buffer, which no step need use
} Plan;

// What a run reports besides its outputs.
typedef enum Fault {
    // A step with half arithmetic summed to an infinity or NaN, or one was stored in a FLOAT16 working buffer.
    FAULT_OVERFLOW = 1,
    FAULT_INDEX = 2,
} Fault;

static inline const Buffer *plan_buffer(const Plan *plan, const View *view) {
    return &plan->buffers[view->buffer];
}

static inline int64_t buffer_bytes(const Buffer *buffer) {
    return buffer->count * (int64_t)anl_dtype_size(buffer->dtype);
}

// A step's inputs and then its operands.
static inline int step_read_count(const Step *step) {
    return step->input_count + step->operand_count;
}

static inline View *step_read(const Step *step, int index) {
    return (View *)(index < step->input_count ? &step->inputs[index] : &step->operands[index - step->input_count]);
}

const char *primitive_name(Primitive primitive);

// A multiply-add counts as two.
uint64_t step_operations(const Step *step);
// What must move at the least: each element read or written once.
uint64_t step_bytes(const Plan *plan, const Step *step);
// Adds the view's shape and strides, but not its buffer or offset.
Digest digest_extend_arrangement(Digest digest, const View *view);
// Equal for steps that differ only in where their buffers lie and what those hold.
Digest step_signature(const Plan *plan, const Step *step);

// Such as "64x56x56 -> 128x28x28 3x3/2".
typedef struct StepText {
    char text[160];
} StepText;
StepText step_text(const Step *step);
