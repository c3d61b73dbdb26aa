// Attend. A task takes a few queries of one head, whose scores go from one product to the next within the caches.
#include "backends/cpu/vector/functions.h"
#include "backends/cpu/vector/kernels.h"
#include "backends/cpu/vector/product.h"

enum { QUERIES, KEYS, VALUES, BIAS };
enum { MOST_QUERIES = 56, TASKS_PER_THREAD = 4 };

typedef struct Attention {
    int64_t keys, depth, outputs;
    int64_t batch, batches; // queries in a task, and tasks in a head
    // Where each lies in the scratch: the head's keys and values as panels, one query's bias, and the rest as
    // [block][query][16].
    int64_t values_at, queries_at, scores_at, sums_at, bias_at;
    const ptrdiff_t *offsets;
} Attention;

// The head's matrix from a row on.
static Tile head_tile(const View *view, const void *data, int64_t head, int64_t row) {
    int64_t offset = head / view->shape.dims[1] * view->strides[0] + head % view->shape.dims[1] * view->strides[1];
    return (Tile){(float *)data + offset + row * view->strides[2], view->strides[2], view->strides[3]};
}

static Tile input_tile(const Job *job, int input, int64_t head, int64_t row) {
    return head_tile(&job->step->inputs[input], job->reads[input], head, row);
}

static Tile block_of(Tile tile, int64_t block) {
    tile.data += block * BLOCK * tile.lane_stride;
    return tile;
}

static void pack_panels(float *to, Tile matrix, int64_t terms, int64_t columns) {
    for (int64_t panel = 0; panel * PANEL < columns; panel++)
        panel_pack(to + panel * round_up(terms, QUAD) * PANEL, matrix, terms, columns, panel);
}

static void multiply(const Job *job, float *to, const float *input, const float *panels, int64_t rows, int64_t terms,
                     int64_t columns) {
    const Attention *self = job->state;
    for (int64_t panel = 0; panel * PANEL < columns; panel++) {
        const float *weights = panels + panel * round_up(terms, QUAD) * PANEL;
        Product product = {
            .input = input,
            .offsets = self->offsets,
            .rows = rows,
            .steps = divide_up(terms, QUAD),
            .weights = weights,
            .blocks = panel_blocks(columns, panel),
            .upcoming = weights,
            .output = to + panel * PANEL * self->batch,
            .row_stride = BLOCK,
            .block_stride = self->batch * BLOCK,
        };
        product_run_sliced(&product, job->processor);
    }
}

// Loads one query's bias as whole blocks, with minus infinity past the last key.
static void load_bias(const Job *job, float *to, int64_t head, int64_t query) {
    const Attention *self = job->state;
    int64_t whole = self->keys / BLOCK;
    int rest = (int)(self->keys % BLOCK);
    if (job->step->input_count > BIAS) {
        Tile bias = input_tile(job, BIAS, head, query);
        bias.row_stride = BLOCK * bias.lane_stride;
        tile_load(to, BLOCK, bias, whole, BLOCK);
        if (rest) tile_load(to + whole * BLOCK, BLOCK, tile_skip_rows(bias, whole), 1, rest);
    } else {
        for (int64_t block = 0; block * BLOCK < self->keys; block++) block_fill(to + block * BLOCK, 0);
    }
    for (int64_t key = self->keys; key % BLOCK; key++) to[key] = -INFINITY;
}

// Turns one query's scores into exponentials, and gives their sum.
static float exponentiate(float *scores, int64_t blocks, ptrdiff_t stride, float scale, const float *bias) {
    Vector largest = vector_splat(-INFINITY), sum = {0};
    for (int64_t i = 0; i < blocks * stride; i += stride, bias += BLOCK) {
        Vector in_block = vector_splat(-INFINITY);
        UNROLLED (v, BLOCK_VECTORS) {
            Vector score = vector_load(scores + i + v * LANES) * scale + vector_load(bias + v * LANES);
            vector_store(scores + i + v * LANES, score);
            in_block = v ? vector_max(in_block, score) : score;
        }
        largest = vector_max(largest, in_block);
    }
    VECTOR_FOLD(largest, vector_max);
    for (int64_t i = 0; i < blocks * stride; i += stride)
        UNROLLED (v, BLOCK_VECTORS) {
            Vector term = vector_exp_of_negative(vector_load(scores + i + v * LANES) - largest);
            vector_store(scores + i + v * LANES, term);
            sum += term;
        }
#define ADD(a, b) ((a) + (b))
    VECTOR_FOLD(sum, ADD);
#undef ADD
    return sum[0];
}

static void attend_task(const Job *job, int64_t index, Worker *worker) {
    const Attention *self = job->state;
    int64_t head = index / self->batches, first = index % self->batches * self->batch,
            block_floats = self->batch * BLOCK;
    int64_t rows = smaller(self->batch, job->step->output.shape.dims[2] - first);
    float *scratch = worker->scratch, *scores = scratch + self->scores_at, *sums = scratch + self->sums_at;
    if (worker->holds != head) {
        Tile keys = input_tile(job, KEYS, head, 0);
        pack_panels(scratch, (Tile){keys.data, keys.lane_stride, keys.row_stride}, self->depth, self->keys);
        pack_panels(scratch + self->values_at, input_tile(job, VALUES, head, 0), self->keys, self->outputs);
        worker->holds = head;
    }
    for (int64_t block = 0; block * BLOCK < self->depth; block++)
        tile_load(scratch + self->queries_at + block * block_floats, BLOCK,
                  block_of(input_tile(job, QUERIES, head, first), block), rows, block_lanes(self->depth, block));
    multiply(job, scores, scratch + self->queries_at, scratch, rows, self->depth, self->keys);
    float factors[MOST_QUERIES], *bias = scratch + self->bias_at;
    bool bias_varies = job->step->input_count > BIAS && job->step->inputs[BIAS].strides[2] != 0;
    for (int64_t row = 0; row < rows; row++) {
        if (row == 0 || bias_varies) load_bias(job, bias, head, first + row);
        factors[row] = 1 / exponentiate(scores + row * BLOCK, divide_up(self->keys, BLOCK), block_floats,
                                        job->step->parameters.scale, bias);
    }
    multiply(job, sums, scores, scratch + self->values_at, rows, self->keys, self->outputs);

    Tile output = head_tile(&job->step->output, job->output, head, first);
    for (int64_t block = 0; block * BLOCK < self->outputs; block++, sums += block_floats) {
        for (int64_t row = 0; row < rows; row++)
            UNROLLED (v, BLOCK_VECTORS)
                vector_store(sums + row * BLOCK + v * LANES,
                             vector_load(sums + row * BLOCK + v * LANES) * factors[row]);
        tile_store(block_of(output, block), sums, BLOCK, rows, block_lanes(self->outputs, block));
    }
}

static anl_status attend_prepare(Job *job) {
    Attention *self = job->state;
    const int64_t *dims = job->step->output.shape.dims, *keys = job->step->inputs[KEYS].shape.dims;
    *self = (Attention){keys[2], keys[3], dims[3]};
    int64_t for_cache = job->processor->level2_bytes / 4 / (self->keys * (int64_t)sizeof(float));
    int64_t for_threads = dims[0] * dims[1] * dims[2] / (job->processor->threads * TASKS_PER_THREAD);
    int64_t tiles = larger(smaller(smaller(for_cache, for_threads), MOST_QUERIES) / PRODUCT_ROWS, 2);
    self->batches = divide_up(dims[2], tiles * PRODUCT_ROWS);
    self->batch = smaller(dims[2], round_up(divide_up(dims[2], self->batches), PRODUCT_ROWS));
    self->batches = divide_up(dims[2], self->batch);

    int64_t depth = round_up(self->depth, BLOCK), length = round_up(self->keys, BLOCK),
            width = round_up(self->outputs, BLOCK);
    self->values_at = depth * length;
    self->queries_at = self->values_at + length * width;
    self->scores_at = self->queries_at + self->batch * depth;
    self->sums_at = self->scores_at + self->batch * length;
    self->bias_at = self->sums_at + self->batch * width;
    job->scratch_bytes = (self->bias_at + length) * (int64_t)sizeof(float);
    job->most_tasks = dims[0] * dims[1] * self->batches;
    self->offsets = product_offsets(job, larger(depth, length), self->batch);
    return self->offsets ? ANL_OK : FAIL_OUT_OF_MEMORY();
}

static void attend_run(const Job *job) {
    const Attention *self = job->state;
    int64_t products = self->batch * round_up(self->keys, BLOCK) * (self->depth + self->outputs + 2 * BLOCK);
    job_run(job, job->most_tasks, products / PRODUCTS_PER_CYCLE, attend_task);
}

const Kernel vector_attend = {"attend",        PRIMITIVE_ATTEND, 0,         true, sizeof(Attention),
                              cost_if_float32, attend_prepare,   attend_run};
