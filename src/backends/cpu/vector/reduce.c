// Reduce: each element of a tile is the total of one line of the input, or the position of its extreme.
#include "backends/cpu/vector/combine.h"
#include "backends/cpu/vector/kernels.h"
#include "backends/cpu/vector/tiled.h"

enum { REDUCE_ROWS = 32, REDUCE_TILE_CYCLES = 4096 };

// One row of results. Contiguous lines are reduced one by one, and others side by side.
INLINE void reduce_row(Combine combine, float *results, Tile from, int lanes, int64_t length, ptrdiff_t stride) {
    bool contiguous = stride == 1 && length >= BLOCK;
    Vector total[BLOCK_VECTORS];
    block_fill(results, 0);
    for (int lane = 0; lane < (contiguous ? lanes : 1); lane++) {
        float *line = from.data + lane * from.lane_stride;
        UNROLLED (v, BLOCK_VECTORS) total[v] = vector_splat(identity_of(combine));
        if (!contiguous) {
            combine_rows(combine, total, (Tile){line, stride, from.lane_stride}, length, lanes);
            UNROLLED (v, BLOCK_VECTORS) vector_store(results + v * LANES, total[v]);
            return;
        }
        // The last 16 elements start the total, less those that whole rows cover.
        UNROLLED (v, BLOCK_VECTORS)
            total[v] = vector_select(vector_first_lanes((int)(BLOCK - length % BLOCK) - v * LANES), total[v],
                                     vector_load(line + length - BLOCK + v * LANES));
        combine_rows(combine, total, tile_of_rows(line, BLOCK), length / BLOCK, BLOCK);
        results[lane] = combine_lanes(combine, total)[0];
    }
}

static void reduce_tile(const Job *job, int64_t index, Worker *worker) {
    const Tiled *self = job->state;
    const View *input = &job->step->inputs[0];
    int64_t length = input->shape.dims[input->shape.rank - 1], stride = input->strides[input->shape.rank - 1];
    Combine combine = job->step->parameters.combine;
    TileSet set;
    tiling_locate(&self->tiling, job, index, &set);
    do {
        for (int64_t row = 0; row < set.rows; row++) {
            Tile from = tile_skip_rows(set.tiles[self->tiling.view_count - 1], row);
            float *results = (float *)worker->scratch + row * BLOCK;
            if (combine == COMBINE_SUM)
                reduce_row(COMBINE_SUM, results, from, set.lanes, length, stride);
            else if (combine == COMBINE_MAX)
                reduce_row(COMBINE_MAX, results, from, set.lanes, length, stride);
            else
                reduce_row(combine, results, from, set.lanes, length, stride);
        }
        finish_tile(self, worker->scratch, &set);
    } while (tile_set_next(&self->tiling, &set));
}

// One row of positions, from lines side by side. As in NumPy, a NaN is both extremes.
static void find_row(int64_t *to, ptrdiff_t to_stride, Tile lines, int64_t length, int lanes, float sign) {
    alignas(BLOCK_BYTES) float staged[PARTIAL_LENGTH][BLOCK];
    Vector best[BLOCK_VECTORS];
    Integers positions[BLOCK_VECTORS] = {0};
    UNROLLED (v, BLOCK_VECTORS) best[v] = vector_splat(-INFINITY);
    for (int64_t first = 0; first < length; first += PARTIAL_LENGTH) {
        int64_t count = smaller(PARTIAL_LENGTH, length - first);
        tile_load(staged[0], BLOCK, tile_skip_rows(lines, first), count, lanes);
        for (int64_t i = 0; i < count; i++)
            UNROLLED (v, BLOCK_VECTORS) {
                Vector x = sign * vector_load(staged[i] + v * LANES);
                Integers better = ~(x <= best[v]) & (best[v] == best[v]); // NOLINT: finds NaNs
                best[v] = vector_select(better, x, best[v]);
                positions[v] = (positions[v] & ~better) | ((int32_t)(first + i) & better);
            }
    }
    for (int lane = 0; lane < lanes; lane++) to[lane * to_stride] = positions[lane / LANES][lane % LANES];
}

static void find_tile(const Job *job, int64_t index, Worker *worker) {
    (void)worker;
    const Tiled *self = job->state;
    const View *input = &job->step->inputs[0];
    int64_t length = input->shape.dims[input->shape.rank - 1], stride = input->strides[input->shape.rank - 1];
    TileSet set;
    tiling_locate(&self->tiling, job, index, &set);
    do {
        for (int64_t row = 0; row < set.rows; row++) {
            Tile to = set.tiles[0], from = tile_skip_rows(set.tiles[1], row);
            find_row((int64_t *)to.data + row * to.row_stride, to.lane_stride,
                     (Tile){from.data, stride, from.lane_stride}, length, set.lanes,
                     job->step->parameters.combine == COMBINE_MAX_POSITION ? 1 : -1);
        }
    } while (tile_set_next(&self->tiling, &set));
}

// Too few lines would leave most lanes idle.
static double find_cost(const Job *job) {
    const Step *step = job->step;
    const View *input = &step->inputs[0];
    bool finds = step->parameters.combine >= COMBINE_MIN_POSITION && job_type(job, input) == ANL_FLOAT32;
    return finds && input->shape.dims[input->shape.rank - 1] <= INT32_MAX && shape_count(&step->output.shape) >= BLOCK
               ? 0
               : CANNOT_RUN;
}

static int64_t reduce_row_cycles(const Job *job) {
    const anl_shape *shape = &job->step->inputs[0].shape;
    return 4 * shape->dims[shape->rank - 1];
}

static anl_status reduce_prepare(Job *job) {
    tiling_divide(prepare_tiled(job), smaller(REDUCE_ROWS, divide_up(REDUCE_TILE_CYCLES, reduce_row_cycles(job))));
    job->scratch_bytes = REDUCE_ROWS * BLOCK_BYTES;
    return ANL_OK;
}

static void reduce_run(const Job *job) {
    run_tiled(job, reduce_row_cycles(job), job->kernel == &vector_find ? find_tile : reduce_tile);
}

const Kernel vector_reduce = {"reduce",        PRIMITIVE_REDUCE, 0,         false, sizeof(Tiled),
                              cost_if_float32, reduce_prepare,   reduce_run};
const Kernel vector_find = {"find", PRIMITIVE_REDUCE, 0, false, sizeof(Tiled), find_cost, reduce_prepare, reduce_run};
