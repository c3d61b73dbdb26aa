// Covary: each task takes one block of channels over a run of rows. Moments are taken of a few pixels at a time and
// merged about their own means, so a large mean costs no accuracy.
#include "backends/cpu/vector/kernels.h"
#include "backends/cpu/vector/tile.h"

enum { CHUNK_PIXELS = 128, TASK_PIXELS = 4096 };

typedef struct Moments {
    Vector means[2][BLOCK_VECTORS], products[BLOCK_VECTORS]; // the last is a sum, of products of deviations
    float count;
} Moments;

typedef struct Covariance {
    View views[2];
    int64_t blocks, rows, task_rows, segments; // rows run through all the images
} Covariance;

static void moments_merge(Moments *total, const Moments *part) {
    float count = total->count + part->count, share = part->count / count;
    UNROLLED (v, BLOCK_VECTORS) {
        Vector gaps[2];
        UNROLLED (i, 2) {
            gaps[i] = part->means[i][v] - total->means[i][v];
            total->means[i][v] += gaps[i] * share;
        }
        total->products[v] += part->products[v] + gaps[0] * (gaps[1] * (total->count * share));
    }
    total->count = count;
}

static Moments moments_of(const Tile tiles[2], int64_t pixels) {
    Moments moments = {.count = (float)pixels};
    for (int64_t pixel = 0; pixel < pixels; pixel++)
        UNROLLED (i, 2)
            UNROLLED (v, BLOCK_VECTORS)
                moments.means[i][v] += vector_load(tile_skip_rows(tiles[i], pixel).data + v * LANES);
    UNROLLED (i, 2)
        UNROLLED (v, BLOCK_VECTORS) moments.means[i][v] /= moments.count;
    for (int64_t pixel = 0; pixel < pixels; pixel++)
        UNROLLED (v, BLOCK_VECTORS)
            moments.products[v] +=
                (vector_load(tile_skip_rows(tiles[0], pixel).data + v * LANES) - moments.means[0][v]) *
                (vector_load(tile_skip_rows(tiles[1], pixel).data + v * LANES) - moments.means[1][v]);
    return moments;
}

static void covary_task(const Job *job, int64_t index, Worker *worker) {
    const Covariance *self = job->state;
    const int64_t *dims = self->views[0].shape.dims, block = index % self->blocks;
    int64_t first = index / self->blocks * self->task_rows;
    int lanes = block_lanes(dims[1], block);
    Moments total = {0};
    for (int64_t row = first; row < smaller(first + self->task_rows, self->rows); row++) {
        for (int64_t x = 0; x < dims[3]; x += CHUNK_PIXELS) {
            int64_t pixels = smaller(CHUNK_PIXELS, dims[3] - x);
            Tile tiles[2];
            for (int i = 0; i < 2; i++) {
                tiles[i] = tile_of_pixels(&self->views[i], job->reads[i], row / dims[2], block, row % dims[2], x);
                if (tile_has_whole_rows(tiles[i], lanes)) continue;
                float *staged = (float *)worker->scratch + i * CHUNK_PIXELS * BLOCK;
                tile_load(staged, BLOCK, tiles[i], pixels, lanes);
                tiles[i] = tile_of_rows(staged, BLOCK);
            }
            Moments part = moments_of(tiles, pixels);
            moments_merge(&total, &part);
        }
    }
    ((Moments *)job->workspace->shared)[index] = total;
}

// Short rows that follow each other are taken several at a time.
static void join_rows(View views[2]) {
    int64_t height = views->shape.dims[2], width = views->shape.dims[3];
    int64_t joined =
        views[0].strides[2] == width * views[0].strides[3] && views[1].strides[2] == width * views[1].strides[3]
            ? larger(CHUNK_PIXELS / width, 1)
            : 1;
    while (height % joined) joined--;
    for (View *view = views; view < views + 2; view++) {
        view->shape.dims[2] /= joined;
        view->shape.dims[3] *= joined;
        view->strides[2] *= joined;
    }
}

static anl_status covary_prepare(Job *job) {
    Covariance *self = job->state;
    for (int i = 0; i < 2; i++) self->views[i] = job->step->inputs[i];
    join_rows(self->views);
    const int64_t *dims = self->views[0].shape.dims;
    self->blocks = divide_up(dims[1], BLOCK);
    self->rows = dims[0] * dims[2];
    self->task_rows = divide_up(TASK_PIXELS, dims[3]);
    self->segments = divide_up(self->rows, self->task_rows);
    job->scratch_bytes = 2 * CHUNK_PIXELS * BLOCK_BYTES;
    job->shared_bytes = self->segments * self->blocks * (int64_t)sizeof(Moments);
    return ANL_OK;
}

static void covary_run(const Job *job) {
    const Covariance *self = job->state;
    const View *output = &job->step->output;
    job_run(job, self->segments * self->blocks, 8 * smaller(self->task_rows, self->rows) * self->views->shape.dims[3],
            covary_task);
    const Moments *parts = job->workspace->shared;
    for (int64_t block = 0; block < self->blocks; block++) {
        Moments total = parts[block];
        for (int64_t segment = 1; segment < self->segments; segment++)
            moments_merge(&total, &parts[segment * self->blocks + block]);
        for (int lane = 0; lane < block_lanes(output->shape.dims[1], block); lane++) {
            float *mean = (float *)job->output + (block * BLOCK + lane) * output->strides[1];
            *mean = total.means[0][lane / LANES][lane % LANES];
            mean[output->strides[0]] = total.products[lane / LANES][lane % LANES] / total.count;
        }
    }
}

const Kernel vector_covary = {"covary",        PRIMITIVE_COVARY, 0,         true, sizeof(Covariance),
                              cost_if_float32, covary_prepare,   covary_run};
