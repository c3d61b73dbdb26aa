// Winograd's transforms along one axis. With n points, n - taps + 1 outputs take n multiplications.
// The points are 0, pairs +p and -p, and infinity, in that order; an axis of one tap has the point 0 alone.
#pragma once

#include "backends/cpu/vector/epilogue.h"

enum { MOST_POINTS = 8 };

// Blocks at `count` places, `step` apart. At each there is one for every point, `stride` apart.
typedef struct Comb {
    float *data;
    ptrdiff_t stride, step;
} Comb;

typedef struct Transform {
    int points, taps, outputs;
    // Inputs to points, from rows that are anywhere and from combs.
    void (*spread_rows)(Comb to, const float *const *rows, int64_t count);
    void (*spread)(Comb to, Comb from, int64_t count);
    // Points to outputs, into a comb and into `width` pixels of an outlet's row.
    void (*collect)(Comb to, Comb from, int64_t count);
    void (*collect_row)(const Outlet *outlet, int block, int64_t row, Comb from, int64_t width);
} Transform;

// NULL if there is none. One tap takes one point, whatever is asked.
const Transform *transform_find(int points, int taps) PER_SET(transform_find);
// What each tap of a filter gives to each point.
void transform_filter_factors(const Transform *transform, float factors[MOST_POINTS][MOST_POINTS])
    PER_SET(transform_filter_factors);
