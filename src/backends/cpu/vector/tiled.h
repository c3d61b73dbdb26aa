// What map, reduce, normalize and the planar kernels share: each covers its output with tiles, and runs its program on
// every tile.
#pragma once

#include "backends/cpu/vector/code.h"

typedef struct Tiled {
    Tiling tiling;
    Code code;
} Tiled;

static inline Tiling *prepare_tiled(Job *job) {
    Tiled *self = job->state;
    code_compile(&self->code, &job->step->program);
    tiling_choose_axes(&self->tiling, job);
    return &self->tiling;
}

static inline void finish_tile(const Tiled *self, const float *result, const TileSet *set) {
    code_run(&self->code, tile_of_rows(result, BLOCK), set->tiles + 1, set->tiles[0], set->rows, set->lanes);
}

// The same for a tile along the lanes, whose results lie end to end.
static inline void finish_line(const Tiled *self, const float *result, TileSet *set) {
    const float *rest = result + set->rows * BLOCK;
    finish_tile(self, result, set);
    if (tile_set_next(&self->tiling, set)) finish_tile(self, rest, set);
}

// Runs a task that spends `cycles` on each row besides the program.
static inline void run_tiled(const Job *job, int64_t cycles, JobTask *task) {
    const Tiled *self = job->state;
    int64_t rows = divide_up(shape_count(&job->step->output.shape), self->tiling.count * BLOCK);
    job_run(job, self->tiling.count, rows * (cycles + self->code.cycles) + 100, task);
}
