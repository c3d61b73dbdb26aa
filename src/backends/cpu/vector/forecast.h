// A forecast lists memory that a thread will soon need. Products fetch it bit by bit, while arithmetic hides the wait.
#pragma once

#include "backends/cpu/vector/tile.h"

enum { FORECAST_CAPACITY = 2048, FORECAST_BLOCKS = 8 };

typedef struct Forecast {
    int count, done;
    int pace;                                // entries for each tile of a product
    const float *entries[FORECAST_CAPACITY]; // each stands for FORECAST_BLOCKS blocks
} Forecast;

// Adds some blocks of channels of whatever part of a patch lies inside the view.
void forecast_add(Forecast *forecast, const View *view, const void *data, Patch patch, Span blocks)
    PER_SET(forecast_add);

INLINE void forecast_start(Forecast *forecast, int64_t tiles) {
    forecast->done = 0;
    forecast->pace = (int)divide_up(forecast->count, tiles);
}

INLINE void forecast_advance(Forecast *forecast) {
    int done = forecast->done, end = (int)smaller(done + forecast->pace, forecast->count);
    for (; done < end; done++)
        UNROLLED(i, FORECAST_BLOCKS) __builtin_prefetch(forecast->entries[done] + i * BLOCK, 0, 2);
    forecast->done = done;
}
