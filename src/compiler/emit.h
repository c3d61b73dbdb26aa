// The language that operators are lowered in: immutable tensors, and the views and primitives that make more of them.
//
// Nothing here returns a status. A failure jumps out of the whole lowering, whose memory is freed with the compilation.
// Every function checks the shapes, types and axes that it is given. Empty tensors are allowed everywhere.
// A step whose inputs are all constant is folded, and so is a constant itself.
#pragma once

#include "base/error.h"
#include "plan/plan.h"

typedef struct Compiler Compiler;

typedef struct Tensor {
    anl_dtype dtype;
    anl_shape shape;
    // Where the elements are; lowerings leave these alone.
    int buffer;
    int64_t offset, strides[ANL_MAX_RANK];
} Tensor;

// The model is wrong, or is valid and not supported. The node's name is added to the message.
_Noreturn void reject(Compiler *compiler, const char *format, ...) PRINTF_LIKE(2);
_Noreturn void refuse(Compiler *compiler, const char *format, ...) PRINTF_LIKE(2);

// Zeroed memory that lasts as long as the compilation.
void *scratch(Compiler *compiler, int64_t count, size_t size);

// Turns an axis in [-rank, rank) into one in [0, rank).
int checked_axis(Compiler *compiler, int64_t axis, int rank);

// ---- Constants and values ----

// Dense elements, which must last as long as the compilation.
const Tensor *emit_constant(Compiler *compiler, anl_dtype dtype, anl_shape shape, const void *data);
// Scalars.
const Tensor *emit_real(Compiler *compiler, anl_dtype dtype, double value);
const Tensor *emit_integer(Compiler *compiler, anl_dtype dtype, int64_t value);
// INT64 0, 1, ... count - 1.
const Tensor *emit_iota(Compiler *compiler, int64_t count);

bool tensor_is_constant(const Compiler *compiler, const Tensor *tensor);

// A tensor's elements, converted, for when they decide a shape or a parameter. If only a run can tell them, the segment
// ends here, and this node is lowered again once the host has them, at the start of the next segment. The tensor may
// be one of the node's inputs or something that the lowering has made, such as the count of a compaction.
const int64_t *known_integers(Compiler *compiler, const Tensor *tensor);
const double *known_reals(Compiler *compiler, const Tensor *tensor);

// ---- Views: free, except that a reshape copies where strides cannot express it ----

const Tensor *emit_reshape(Compiler *compiler, const Tensor *tensor, anl_shape shape);
// Axis i of the result is axis order[i] of the tensor.
const Tensor *emit_transpose(Compiler *compiler, const Tensor *tensor, const int *order);
// Moves one axis and keeps the order of the others. Negative axes count from the end, here and below.
const Tensor *emit_move_axis(Compiler *compiler, const Tensor *tensor, int from, int to);
// `count` elements from `start`, `step` apart; the step may be negative.
const Tensor *emit_slice(Compiler *compiler, const Tensor *tensor, int axis, int64_t start, int64_t count,
                         int64_t step);
// By NumPy's rules.
const Tensor *emit_broadcast(Compiler *compiler, const Tensor *tensor, anl_shape shape);
anl_shape broadcast_shapes(Compiler *compiler, const anl_shape *a, const anl_shape *b);

// ---- Element-wise: arguments broadcast against each other and have one type. Neighbours fuse later. ----

const Tensor *emit_unary(Compiler *compiler, Opcode opcode, const Tensor *x);
// Comparisons give BOOL.
const Tensor *emit_binary(Compiler *compiler, Opcode opcode, const Tensor *a, const Tensor *b);
// The condition is BOOL.
const Tensor *emit_select(Compiler *compiler, const Tensor *condition, const Tensor *chosen, const Tensor *otherwise);
const Tensor *emit_convert(Compiler *compiler, const Tensor *x, anl_dtype dtype);

// ---- Assembly ----

// A part lands at start[axis] + index * step[axis] of the whole; a step of 0 means 1.
typedef struct Part {
    const Tensor *tensor;
    int64_t start[ANL_MAX_RANK], step[ANL_MAX_RANK];
} Part;

// A tensor made of parts of one type and rank, which together cover it exactly once. Where it can be, a part is
// computed in place, so concatenation, padding and the phases of a transposed convolution cost no copy.
const Tensor *emit_assemble(Compiler *compiler, anl_dtype dtype, anl_shape shape, const Part *parts, int count);
const Tensor *emit_concatenate(Compiler *compiler, const Tensor *const *tensors, int count, int axis);

// ---- The other primitives, with the shapes that plan.h gives ----
//
// Floats may be of any one type. Where plan.h asks for INT64 or INT32, other integers are converted on the way in, and
// the result goes back to their type. Epilogues are made by fusion: to add a bias, add it.

const Tensor *emit_reduce(Compiler *compiler, Combine combine, const Tensor *x);
const Tensor *emit_scan(Compiler *compiler, Combine combine, const Tensor *x);
const Tensor *emit_normalize(Compiler *compiler, Normalization normalization, float epsilon, const Tensor *x);
// The window's size is taken from the weights.
const Tensor *emit_convolve(Compiler *compiler, const Tensor *x, const Tensor *weights, Window window, int64_t groups,
                            int64_t height, int64_t width);

// The outputs of one residue of row and column: the jth of them along an axis reads inputs j - pad + tap * dilation.
typedef struct PhaseFilter {
    const Tensor *weights; // NULL where no tap falls, which gives zeros
    int32_t pad[2];
} PhaseFilter;

typedef struct PhasedWindow {
    const PhaseFilter *phases; // row-major, and not all without weights
    int32_t count[2], dilation[2];
} PhasedWindow;

// A convolution whose weights depend on the output's position: a transposed one, or one of an upsampled input.
const Tensor *emit_phased_convolve(Compiler *compiler, const Tensor *x, const PhasedWindow *window, int64_t groups,
                                   int64_t height, int64_t width);

// Both have rank 2 or more, and their leading axes broadcast.
const Tensor *emit_matmul(Compiler *compiler, const Tensor *a, const Tensor *b);
const Tensor *emit_pool(Compiler *compiler, Combine combine, const Tensor *x, Window window, int64_t height,
                        int64_t width);

// Output i along an axis is the sum over t of weights[i * taps + t] times input indices[i * taps + t].
typedef struct ResampleAxis {
    int64_t size, taps;
    const int32_t *indices;
    const double *weights;
} ResampleAxis;
const Tensor *emit_resample(Compiler *compiler, const Tensor *x, const ResampleAxis *rows, const ResampleAxis *columns);

// The leading axes of the data broadcast against the indices, and those of scatter's indices to the updates' shape.
const Tensor *emit_gather(Compiler *compiler, const Tensor *data, const Tensor *indices);
const Tensor *emit_scatter(Compiler *compiler, Combine combine, const Tensor *data, const Tensor *indices,
                           const Tensor *updates);
const Tensor *emit_sort(Compiler *compiler, const Tensor *x, int64_t count, bool descending);
const Tensor *emit_suppress(Compiler *compiler, const Tensor *boxes, const Tensor *candidates, float threshold,
                            int64_t limit);
const Tensor *emit_compact(Compiler *compiler, const Tensor *mask, int64_t capacity);

// ---- Small integers, computed with as FLOAT32 ----

// Converts whole numbers within the range of an 8-bit type. The second call gives them back without converting.
const Tensor *emit_floats_as_bytes(Compiler *compiler, const Tensor *floats, anl_dtype dtype);
const Tensor *emit_integers_as_floats(Compiler *compiler, const Tensor *integers);

typedef enum Arithmetic {
    ARITHMETIC_USUAL,
    ARITHMETIC_FLOAT32, // never half
    ARITHMETIC_EXACT,   // and as plan.h's `exact`
} Arithmetic;

// Holds for convolve and matmul until the next call.
void emit_products_with(Compiler *compiler, Arithmetic arithmetic);
// Then the node being lowered may give its first output as FLOAT32, whatever its type should be.
bool result_is_only_cast_to_float(Compiler *compiler);
