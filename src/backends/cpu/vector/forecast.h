// A forecast lists output that a thread will soon write. Products claim it bit by bit, so that arithmetic hides the
// wait for memory, or for the core that last read it.
#pragma once

#include "backends/cpu/vector/tile.h"

enum { FORECAST_CAPACITY = 1024, FORECAST_BLOCKS = 8 };

typedef struct Forecast {
    int count, done;
    int pace;                                // entries for each tile of a product
    const float *entries[FORECAST_CAPACITY]; // each stands for FORECAST_BLOCKS blocks
} Forecast;

// Adds some blocks of a patch of the job's output, if that is blocked and there is room.
INLINE void forecast_add(Forecast *forecast, const Job *job, Patch patch, Span blocks) {
    const View *view = &job->step->output;
    if (view->blocked_axis != 1 || view->strides[3] != BLOCK) return;
    int64_t rows_at_once = patch.width * BLOCK == view->strides[2] ? patch.height : 1;
    for (int64_t block = blocks.begin; block < blocks.end; block++) {
        for (int64_t y = patch.y; y < patch.y + patch.height; y += rows_at_once) {
            const float *start = tile_of_pixels(view, job->output, patch.image, block, y, patch.x).data;
            for (int64_t i = 0; i < rows_at_once * patch.width && forecast->count < FORECAST_CAPACITY;
                 i += FORECAST_BLOCKS)
                forecast->entries[forecast->count++] = start + i * BLOCK;
        }
    }
}

INLINE void forecast_start(Forecast *forecast, int64_t tiles) {
    forecast->done = 0;
    forecast->pace = (int)divide_up(forecast->count, tiles);
}

INLINE void forecast_advance(Forecast *forecast) {
    int done = forecast->done, end = (int)smaller(done + forecast->pace, forecast->count);
    for (; done < end; done++)
        UNROLLED (i, FORECAST_BLOCKS) __builtin_prefetch(forecast->entries[done] + i * BLOCK, 1);
    forecast->done = done;
}
