// Convolve and matmul as products. A task multiplies one patch of pixels by one panel of weights. A matmul is the 1x1
// convolution of an image [A, K, B, M], whose weights may change from image to image and from row to row.
#pragma once

#include "backends/cpu/vector/product.h"
#include "backends/cpu/vector/weights.h"

// A patch's input is copied into planes in which every tap finds neighbouring outputs' inputs side by side. Along an
// axis either each tap has a plane, or the taps of one phase of the stride share a plane that is longer by a halo.
typedef struct Axis {
    int64_t size, stride, dilation, pad;
    bool shared;
    int64_t planes, halo;
    int64_t extent, patches; // outputs in a patch, and patches in an image
} Axis;

// The steps of the sum that a panel takes, which are all of them unless there are groups.
typedef struct Panel {
    int64_t first_step, steps, weights_offset;
} Panel;

typedef struct Convolution {
    Packing packing;
    Epilogue epilogue;
    View input;
    int input_read;
    Axis y, x;
    bool planar;   // the planes hold single channels, not blocks
    bool in_place; // the input is already what the planes would be
    int64_t plane_floats, staging_at;
    ptrdiff_t *offsets;
    Panel *panels;
    int64_t panel_count;
    int64_t matrix_strides[2]; // in the packed weights, from image to image and from row to row

    // An upsampled 1x1 convolution multiplies its first input before doubling it. `input` is then the other one.
    int64_t coarse_steps, coarse_at, coarse_sums_at;
    const ptrdiff_t *coarse_offsets;
} Convolution;

static inline int64_t step_depth(const Convolution *self) {
    return self->planar ? 1 : QUAD;
}

static inline int64_t convolve_task_count(const Convolution *self) {
    return self->input.shape.dims[0] * self->y.patches * self->x.patches * self->panel_count;
}

void convolve_run(const Job *job) PER_SET(convolve_run);

// Computes one panel of a patch, for the next step of a chain. The job's input must be in place.
void convolve_produce(const Job *job, Patch patch, int64_t panel, float *to, Forecast *forecast)
    PER_SET(convolve_produce);
// The step is a 1x1 convolution that will find its input in place.
bool convolve_is_in_place(const Step *step) PER_SET(convolve_is_in_place);
