// Convolve by Winograd's method. Tiles of the input are spread into points, each point is multiplied by its own
// weights, and the products are collected into tiles of the output, in batches small enough to stay in the caches.
#pragma once

#include "backends/cpu/vector/transform.h"
#include "backends/cpu/vector/weights.h"

enum { SOURCE_CAPACITY = 4, MOST_GROUPED = 16 };

// Channels that are spread alike: an input, or one phase of a strided input, which then acts as further channels.
typedef struct Source {
    int input;
    int coarse; // 1 if each pixel counts 2x2 times
    int phase[2];
    // Along each axis a point that is always zero in the inputs or the weights, and so needs no product, or -1.
    int idle[2];
    int64_t first_channel, channels;
    int64_t first_block; // among the blocks of all the sources
} Source;

// The sum at one point, over the sources that are not idle there.
typedef struct Point {
    const ptrdiff_t *offsets;
    int64_t terms, earlier_terms;
} Point;

typedef struct Winograd {
    Packing packing; // [panel][point][term][output]
    Epilogue epilogue;
    const Transform *y, *x;
    Source sources[SOURCE_CAPACITY];
    int source_count;
    Point *points;
    int64_t window;                     // with groups, the blocks of each source that one panel reads; else 0
    int64_t point_count, terms, blocks; // the terms of all the points, and the blocks of all the sources

    // A dilated convolution is a plain one on each lattice of pixels that lie `spacing` apart.
    int64_t spacing[2];
    int64_t down, across, tiles; // the first two in one lattice
    int64_t batch, batches;
    int64_t panels, group, groups; // a group of panels is multiplied point by point, and then collected
    // Where batches are too few to go round, a task is one part of a batch's groups. Each thread spreads the batch for
    // itself, which costs less than reading what others have just written.
    int64_t parts;
    int64_t block_floats; // from block to block of the spread inputs, and of their products
} Winograd;

// Room for the passes of a transform, at the start of a worker's scratch.
typedef struct Passes {
    alignas(BLOCK_BYTES) float between[MOST_POINTS][RUN_PIXELS + 1][BLOCK];
    float staged[MOST_POINTS][RUN_PIXELS + 1][BLOCK];
    Forecast forecast;
} Passes;

static inline bool source_is_idle(const Winograd *self, const Source *source, int64_t point) {
    return point / self->x->points == source->idle[0] || point % self->x->points == source->idle[1];
}

static inline int64_t source_terms(const Winograd *self, const Source *source) {
    return self->window ? self->window * BLOCK : round_up(source->channels, QUAD);
}

// The blocks of the input that a panel's groups cover.
static inline Span panel_inputs(const Step *step, int64_t panel) {
    const int64_t *filters = step->inputs[1].shape.dims, outputs = filters[0] / step->parameters.groups;
    return (Span){panel * PANEL / outputs * filters[1] / BLOCK,
                  divide_up(divide_up(smaller(filters[0], (panel + 1) * PANEL), outputs) * filters[1], BLOCK)};
}

// Where a panel's window starts.
static inline int64_t window_start(const Winograd *self, const Step *step, int64_t panel) {
    return self->window ? smaller(panel_inputs(step, panel).begin, self->blocks / self->source_count - self->window)
                        : 0;
}

void winograd_run(const Job *job) PER_SET(winograd_run);
