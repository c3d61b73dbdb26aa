// Rearrangements and reductions that many operators are made of. Negative axes count from the end.
#pragma once

#include "compiler/lower/formula.h"

// ---- Shapes ----

// The product of the dimensions in [from, to).
int64_t count_between(const anl_shape *shape, int from, int to);
anl_shape dims_between(const anl_shape *shape, int from, int to);
anl_shape join_shapes(Compiler *compiler, anl_shape first, anl_shape second);

// For a tensor of rank 1 or more.
static inline int64_t last_size(const Tensor *x) {
    return x->shape.dims[x->shape.rank - 1];
}

// ---- Views ----

// Reshapes the axes in [from, to) to `dims`.
const Tensor *replace_axes(Compiler *compiler, const Tensor *x, int from, int to, anl_shape dims);
const Tensor *merge_axes(Compiler *compiler, const Tensor *x, int from, int to);
const Tensor *flatten(Compiler *compiler, const Tensor *x);
const Tensor *as_scalar(Compiler *compiler, const Tensor *x);
// Into [outer, the rest], where `outer` must divide the axis.
const Tensor *split_axis(Compiler *compiler, const Tensor *x, int axis, int64_t outer);
// The result has size 1 on `axis`.
const Tensor *insert_axis(Compiler *compiler, const Tensor *x, int axis);
// Appends axes of size 1, so that x's first axis broadcasts against `axis` of a tensor of this rank.
const Tensor *align_to_axis(Compiler *compiler, const Tensor *x, int axis, int rank);
// One element of the axis, which goes.
const Tensor *take(Compiler *compiler, const Tensor *x, int axis, int64_t index);
const Tensor *reverse(Compiler *compiler, const Tensor *x, int axis);
const Tensor *transpose_matrices(Compiler *compiler, const Tensor *x);
// INT64 0, 1, ... count - 1 along `axis` of a tensor of this rank.
const Tensor *coordinates(Compiler *compiler, int64_t count, int axis, int rank);

// The indices along an axis of row-major positions in a shape.
const Tensor *index_along(Compiler *compiler, const Tensor *positions, const anl_shape *shape, int axis);

// ---- Copies ----

const Tensor *concatenate_pair(Compiler *compiler, const Tensor *first, const Tensor *second, int axis);
// Along a new axis.
const Tensor *stack(Compiler *compiler, const Tensor *const *tensors, int count, int axis);

typedef enum Repetition { REPEAT_WHOLE, REPEAT_EACH } Repetition; // abab or aabb
const Tensor *repeat(Compiler *compiler, const Tensor *x, const int64_t *factors, Repetition repetition);

// Elements to add on each axis; a negative number removes them.
typedef struct Margins {
    int64_t before[ANL_MAX_RANK], after[ANL_MAX_RANK];
} Margins;
// Applies the negative margins, and sets them to zero.
const Tensor *crop(Compiler *compiler, const Tensor *x, Margins *margins);
const Tensor *pad(Compiler *compiler, const Tensor *x, Margins margins, const Tensor *value);
const Tensor *pad_axis(Compiler *compiler, const Tensor *x, int axis, int64_t before, int64_t after, double value);

// As ONNX's Gather: the axis gives way to those of the indices.
const Tensor *gather_slices(Compiler *compiler, const Tensor *data, const Tensor *indices, int axis);
// As ONNX's GatherElements, for indices whose other axes broadcast against the data's.
const Tensor *gather_elements(Compiler *compiler, const Tensor *data, const Tensor *indices, int axis);
// Reverses the first elements along the axis. The lengths broadcast against the other axes.
const Tensor *reverse_prefixes(Compiler *compiler, const Tensor *x, const Tensor *lengths, int axis);

// ---- Reductions, over a mask with a bit for each axis. The reduced axes stay, with size 1. ----

static inline unsigned axes_between(int from, int to) {
    return (1u << to) - (1u << from);
}

int64_t count_over(const anl_shape *shape, unsigned mask);
const Tensor *reduce_over(Compiler *compiler, Combine combine, const Tensor *x, unsigned mask);
const Tensor *mean_over(Compiler *compiler, const Tensor *x, unsigned mask);
const Tensor *norm_over(Compiler *compiler, const Tensor *x, unsigned mask, double order);
const Tensor *drop_axes(Compiler *compiler, const Tensor *x, unsigned mask);
const Tensor *normalize_axis(Compiler *compiler, Normalization normalization, double epsilon, const Tensor *x,
                             int axis);

// As NumPy's matmul.
const Tensor *matrix_product(Compiler *compiler, const Tensor *a, const Tensor *b);
