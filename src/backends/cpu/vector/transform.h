// Winograd's transforms along one axis. With n points, n - taps + 1 outputs take n multiplications.
// The points are 0, pairs +p and -p, and infinity, in that order; an axis of one tap has the point 0 alone.
#pragma once

#include "backends/cpu/vector/product.h"

// Constant strides leave the registers to the arithmetic. They are odd counts of blocks, to spread over a cache's sets.
enum {
    MOST_POINTS = 12,
    RUN_PIXELS = 48,
    BATCH_CAPACITY = PRODUCT_ROWS > 8 ? 3 * PRODUCT_ROWS : 32,
    POINT_STRIDE = (BATCH_CAPACITY + 1) * BLOCK, // spread inputs and their products are [point][tile][16]
    PASS_STRIDE = (RUN_PIXELS + 1) * BLOCK,      // between the two passes is [row][column][16]
};

// The passes work on a run of tiles side by side.
typedef struct Transform {
    int points, taps, outputs;
    // From rows of the input whose pixels are `step` apart.
    void (*spread_down)(float *between, const float *const *rows, ptrdiff_t step, int64_t columns);
    // One row. If it is coarse, each column but the first counts twice. The points `ahead` are fetched meanwhile.
    void (*spread_across)(float *points, const float *between, int64_t tiles, bool coarse, ptrdiff_t ahead);
    // One column of points, for tiles that are `across` points wide.
    void (*collect_down)(float *between, const float *points, int64_t tiles, int across);
    void (*collect_across)(const Outlet *outlet, const float *between);
} Transform;

// NULL if there is none. One tap takes one point, whatever is asked.
const Transform *transform_find(int points, int taps) PER_SET(transform_find);
double transform_point(const Transform *transform, int number) PER_SET(transform_point);
// What a tap of a filter gives to a point.
float transform_filter_factor(const Transform *transform, int number, int tap) PER_SET(transform_filter_factor);
