// Windows that slide over any number of spatial axes: what convolutions and pools have in common.
#pragma once

#include "compiler/lower/arrange.h"

enum { SPATIAL_RANK_LIMIT = ANL_MAX_RANK - 2 };

// Tap k of output o reads input o * stride + k * dilation - before.
typedef struct SlidingAxis {
    int64_t input, output, size, stride, dilation, before, after;
} SlidingAxis;

typedef struct Sliding {
    int rank;
    SlidingAxis axes[SPATIAL_RANK_LIMIT];
} Sliding;

typedef enum AutoPad { AUTO_PAD_NOT_SET, AUTO_PAD_SAME_UPPER, AUTO_PAD_SAME_LOWER, AUTO_PAD_VALID } AutoPad;

static inline int64_t window_extent(const SlidingAxis *axis) {
    return (axis->size - 1) * axis->dilation + 1;
}

static inline anl_shape spatial_shape(const Tensor *x) {
    return dims_between(&x->shape, 2, x->shape.rank);
}

AutoPad attribute_auto_pad(const Call *call);
// The attribute `kernel_shape`.
anl_shape attribute_kernel(const Call *call);
// Reads `strides`, `dilations` and `pads`, and leaves the outputs at 0.
Sliding sliding_attributes(const Call *call, anl_shape input, anl_shape kernel);
// Also works out the outputs, by `auto_pad` and `ceil_mode`.
Sliding sliding_over(const Call *call, anl_shape input, anl_shape kernel);
// Shares a total between the two ends of the axis.
void sliding_share_padding(SlidingAxis *axis, int64_t total, AutoPad auto_pad);

anl_shape sliding_output_shape(Compiler *compiler, const Sliding *sliding);
Window sliding_window(Compiler *compiler, const SlidingAxis *rows, const SlidingAxis *columns);
// An axis of this size that the window leaves as it is.
SlidingAxis sliding_still_axis(int64_t size);

// Where the taps read along one axis, to broadcast against [kernel..., outputs...].
const Tensor *sliding_reads(Compiler *compiler, const Sliding *sliding, int index);

// For each tap of each output, [taps, outputs]: its place among the flattened inputs, and whether it falls on one.
// A tap in the padding has place 0.
typedef struct Taps {
    const Tensor *places, *inside;
} Taps;
Taps sliding_taps(Compiler *compiler, const Sliding *sliding);

// [N, C, ...] and weights [O, C / groups, ...] -> [N, O, ...]
const Tensor *convolve_sliding(Compiler *compiler, const Tensor *x, const Tensor *weights, Sliding sliding,
                               int64_t groups);
// With the node's attributes.
const Tensor *convolve_as_node(const Call *call, const Tensor *x, const Tensor *weights);
// Adds the input at `index`, if there is one, with a number for each channel.
const Tensor *add_channel_bias(const Call *call, const Tensor *x, int index);
