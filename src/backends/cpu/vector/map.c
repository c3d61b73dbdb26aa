// Map, for FLOAT32 and the narrow types that it holds exactly.
#include "backends/cpu/vector/kernels.h"
#include "backends/cpu/vector/narrow.h"
#include "backends/cpu/vector/tiled.h"

enum { MAP_ROWS = NARROW_ROWS };

static double map_cost(const Job *job) {
    const Step *step = job->step;
    int blocked = step->output.blocked_axis;
    for (int i = 0; i < step->operand_count; i++) {
        int axis = step->operands[i].blocked_axis;
        if (blocked != NOT_BLOCKED && axis != NOT_BLOCKED && axis != blocked) return CANNOT_RUN;
        blocked = (int)larger(blocked, axis);
    }
    for (int i = 0; i <= step->operand_count; i++)
        if (!float_holds(job_type(job, i < step->operand_count ? &step->operands[i] : &step->output)))
            return CANNOT_RUN;
    return code_can_compile(&step->program) ? 0 : CANNOT_RUN;
}

static anl_status map_prepare(Job *job) {
    tiling_divide(prepare_tiled(job), MAP_ROWS);
    job->scratch_bytes = job_is_float32(job) ? 0 : (job->step->operand_count + 1) * MAP_ROWS * BLOCK_BYTES;
    return ANL_OK;
}

// Narrow types pass through floats in the scratch.
static void map_set(const Job *job, TileSet set, float *scratch) {
    const Tiled *self = job->state;
    Tile output = set.tiles[0];
    for (int i = 0; job->scratch_bytes && i < self->tiling.view_count; i++) {
        anl_dtype dtype = job_type(job, self->tiling.views[i]);
        if (dtype == ANL_FLOAT32) continue;
        if (i > 0) narrow_load(scratch + i * MAP_ROWS * BLOCK, set.tiles[i], dtype, set.rows, set.lanes);
        set.tiles[i] = tile_of_rows(scratch + i * MAP_ROWS * BLOCK, BLOCK);
    }
    finish_tile(self, scratch, &set);
    if (set.tiles[0].data != output.data)
        narrow_store(output, job_type(job, &job->step->output), scratch, set.rows, set.lanes);
}

static void map_tile(const Job *job, int64_t index, Worker *worker) {
    const Tiled *self = job->state;
    TileSet set;
    tiling_locate(&self->tiling, job, index, &set);
    do map_set(job, set, worker->scratch);
    while (tile_set_next(&self->tiling, &set));
}

static void map_run(const Job *job) {
    run_tiled(job, 4, map_tile);
}

const Kernel vector_map = {"map", PRIMITIVE_MAP, 0, false, sizeof(Tiled), map_cost, map_prepare, map_run};
