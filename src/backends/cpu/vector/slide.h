// Slides a window along one row of one block of channels: the arithmetic of depthwise convolve and of pool.
#pragma once

#include "backends/cpu/vector/epilogue.h"

typedef enum Reduction { REDUCTION_WEIGHTED, REDUCTION_SUM, REDUCTION_MAX } Reduction;

// The input rows that one output row reads, and the weights of the first of them, as [tap][16].
typedef struct Rows {
    const float *data, *weights;
    ptrdiff_t row_stride, pixel_stride;
    int64_t count, width;
} Rows;

typedef void Slide(const Window *window, const Rows *rows, const Outlet *outlet, int block, int64_t row);

// The fastest for rows of these widths. `compact` says that the input's pixels are neighbouring blocks.
Slide *slide_choose(Reduction reduction, const Window *window, int64_t input_width, int64_t output_width, bool compact)
    PER_SET(slide_choose);
