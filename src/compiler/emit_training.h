// The steps that only training needs. Images are [N, C, H, W], of one float type other than FLOAT64, and not empty.
#pragma once

#include "compiler/emit.h"

// The gradient of the weights of a convolution of `x`, from that of its output.
const Tensor *emit_correlate(Compiler *compiler, const Tensor *x, const Tensor *gradient, Window window,
                             int64_t groups);
// FLOAT32 [2, C]: each channel's mean of `a`, and its covariance of `a` and `b`.
const Tensor *emit_covary(Compiler *compiler, const Tensor *a, const Tensor *b);
// A pool of single pixels. As its epilogue, a formula of five tensors is one step, where a map reads only four.
const Tensor *emit_carrier(Compiler *compiler, const Tensor *x);
