// A forecast lists memory that a thread will soon need. Products fetch it bit by bit, while arithmetic hides the wait.
#pragma once

#include "backends/cpu/vector/tile.h"

enum { FORECAST_CAPACITY = 2048, FORECAST_BLOCKS = 8 };

typedef struct Forecast {
    int count, done;
    int written; // the first so many entries will be written, and so must leave other cores' caches
    int pace;    // entries for each tile of a product
    const float *entries[FORECAST_CAPACITY]; // each stands for FORECAST_BLOCKS blocks
} Forecast;

// A smaller tensor is likely still in the last cache, from which reading early gains little.
static inline bool view_outgrows_caches(const View *view) {
    return view->shape.dims[0] * view->strides[0] >= 3 << 20;
}

INLINE void forecast_clear(Forecast *forecast) {
    forecast->count = forecast->written = 0;
}

// Adds some blocks of channels of whatever part of a patch lies inside the view.
void forecast_add(Forecast *forecast, const View *view, const void *data, Patch patch, Span blocks)
    PER_SET(forecast_add);

// The same for memory that will be written, all of which comes first.
INLINE void forecast_add_written(Forecast *forecast, const View *view, void *data, Patch patch, Span blocks) {
    forecast_add(forecast, view, data, patch, blocks);
    forecast->written = forecast->count;
}

INLINE void forecast_start(Forecast *forecast, int64_t tiles) {
    forecast->done = 0;
    forecast->pace = (int)divide_up(forecast->count, tiles);
}

INLINE void forecast_advance(Forecast *forecast) {
    int done = forecast->done, end = (int)smaller(done + forecast->pace, forecast->count);
    for (; done < end; done++) {
        const float *entry = forecast->entries[done];
        if (done < forecast->written)
            UNROLLED (i, FORECAST_BLOCKS) __builtin_prefetch(entry + i * BLOCK, 1);
        else
            UNROLLED (i, FORECAST_BLOCKS) __builtin_prefetch(entry + i * BLOCK, 0, 2);
    }
    forecast->done = done;
}
