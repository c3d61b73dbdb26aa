// The micro-kernel under convolve, matmul and attend: rows of inputs times one panel of weights.
#pragma once

#include "backends/cpu/vector/epilogue.h"
#include "backends/cpu/vector/forecast.h"

enum {
    // The sums fill the registers, less one row of weights and one input.
    PRODUCT_ROWS = (REGISTERS - PANEL_VECTORS - 1) / PANEL_VECTORS,
    QUAD = 4,
    // For estimates: two vector multiply-adds start in each cycle.
    PRODUCTS_PER_CYCLE = 2 * LANES,
};

// An estimate of the cycles, over all threads, to use each of some weights in each row of some batches.
double product_cycles(const Processor *processor, double weights, int64_t batches, int64_t rows)
    PER_SET(product_cycles);

// The sum goes in steps, and step s starts at input + offsets[s]. There, either rows are 16 floats apart and each has a
// quad of terms or, if the input is planar, rows are neighbours and each has one term.
typedef struct Product {
    const float *input;
    const ptrdiff_t *offsets;
    int64_t rows, steps;
    bool planar;
    ptrdiff_t input_ahead; // from any input to one that is to be fetched into the cache meanwhile

    const float *weights; // [terms][blocks][16]
    int blocks;
    bool halved;           // only the first half of the one block is wanted, and the rest may be left as it is
    const float *upcoming; // as many weights again, to be fetched into the cache meanwhile

    // output = activation(bias + addend + sum). The bias and the addend may be NULL.
    float *output;
    const float *bias, *addend;
    ptrdiff_t row_stride, block_stride, addend_block_stride;
    Activation activation;

    Forecast *forecast; // may be NULL
} Product;

void product_run(const Product *product) PER_SET(product_run);
// The same in slices of the sum, which keep their weights in the first cache and a long sum accurate.
void product_run_sliced(const Product *product, const Processor *processor) PER_SET(product_run_sliced);

// The offsets of the quads of `channels` in an input of [channels / 16][rows][16], or NULL if memory ran out.
const ptrdiff_t *product_offsets(Job *job, int64_t channels, int64_t rows) PER_SET(product_offsets);

static inline int panel_blocks(int64_t channels, int64_t panel) {
    return (int)smaller(PANEL_BLOCKS, divide_up(channels, BLOCK) - panel * PANEL_BLOCKS);
}

// Packs one panel of a matrix whose rows are terms and whose lanes are all its `columns`, with zeros up to a whole
// quad.
void panel_pack(float *to, Tile matrix, int64_t terms, int64_t columns, int64_t panel) PER_SET(panel_pack);
