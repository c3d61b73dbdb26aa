// How kernels with an output of [N, C, H, W] finish it. An epilogue's head, which is a bias, a residual and a simple
// activation, is applied by the kernel while its sums are in registers. Any tail then runs over what the kernel stored.
#pragma once

#include "backends/cpu/vector/code.h"

// A panel is the output channels that one pass of the product computes.
enum { PANEL_BLOCKS = BLOCK_VECTORS > 1 ? 1 : 2, PANEL = PANEL_BLOCKS * BLOCK, PANEL_VECTORS = PANEL / LANES };

typedef enum ActivationKind { ACTIVATION_NONE, ACTIVATION_CLAMP, ACTIVATION_LEAKY } ActivationKind;

typedef struct Activation {
    ActivationKind kind;
    float low, high, slope;
} Activation;

INLINE void activation_apply(const Activation *activation, Vector *values, int count) {
    if (activation->kind == ACTIVATION_CLAMP) {
        Vector low = vector_splat(activation->low), high = vector_splat(activation->high);
        UNROLLED (i, count) values[i] = vector_min(vector_max(values[i], low), high);
    } else if (activation->kind == ACTIVATION_LEAKY) {
        Vector slope = vector_splat(activation->slope);
        UNROLLED (i, count) values[i] = vector_max(values[i], values[i] * slope);
    }
}

typedef struct Epilogue {
    View output, operands[PROGRAM_OPERAND_CAPACITY];
    int64_t spacing[2]; // between the rows of a patch, and between its columns
    int bias, residual; // operand numbers, or -1
    Activation activation;
    Code tail;
    bool direct; // kernels can store whole blocks straight into the output
    bool flat;   // in all the views, each row goes on where the last one ended
} Epilogue;

// Where a kernel stores up to a panel of a patch, and the head that it applies first.
typedef struct Outlet {
    alignas(BLOCK_BYTES) float bias[PANEL];
    float *data;
    ptrdiff_t block_stride, row_stride, pixel_stride;
    const float *residual; // NULL, or with the same strides between rows and pixels
    ptrdiff_t residual_block_stride;
    Activation activation;
    Patch patch;
    int64_t first_block;
    int blocks;
} Outlet;

// Takes the step's views with a spacing of 1, both of which the caller may rearrange before epilogue_compile.
void epilogue_take_views(Epilogue *epilogue, const Step *step) PER_SET(epilogue_take_views);
void epilogue_compile(Epilogue *epilogue, const Step *step) PER_SET(epilogue_compile);

// `staging` has room for the patch's blocks. A chained step's results stay there, unless a pool takes them.
void outlet_open(Outlet *outlet, const Epilogue *epilogue, const Job *job, Patch patch, int64_t first_block, int blocks,
                 float *staging) PER_SET(outlet_open);
void outlet_close(const Outlet *outlet, const Epilogue *epilogue, const Job *job) PER_SET(outlet_close);

// One row of one block of an outlet, in a form that stays in registers.
typedef struct OutletRow {
    float *data;
    const float *bias, *residual;
    ptrdiff_t stride;
    Activation activation;
} OutletRow;

INLINE OutletRow outlet_row(const Outlet *outlet, int block, int64_t row) {
    ptrdiff_t offset = row * outlet->row_stride;
    const float *residual = outlet->residual ? outlet->residual + block * outlet->residual_block_stride + offset : NULL;
    return (OutletRow){outlet->data + block * outlet->block_stride + offset, outlet->bias + block * BLOCK, residual,
                       outlet->pixel_stride, outlet->activation};
}

// Applies the head to vector `v` of `count` pixels from x on, and stores the first `kept` of them.
INLINE void outlet_row_store(const OutletRow *row, int64_t x, int v, Vector *values, int count, int64_t kept) {
    ptrdiff_t offset = x * row->stride + v * LANES;
    Vector bias = vector_load(row->bias + v * LANES);
    UNROLLED (i, count) values[i] += bias;
    if (row->residual)
        UNROLLED (i, count)
            if (i < kept) values[i] += vector_load(row->residual + offset + i * row->stride);
    activation_apply(&row->activation, values, count);
    UNROLLED (i, count)
        if (i < kept) vector_store(row->data + offset + i * row->stride, values[i]);
}
