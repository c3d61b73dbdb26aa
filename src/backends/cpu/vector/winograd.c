// Convolve by Winograd's method. A batch of tiles is spread into points once. Each task then multiplies every point by
// one panel of weights and collects the outputs, so that nothing in between leaves the caches.
#include "backends/cpu/vector/kernels.h"
#include "backends/cpu/vector/product.h"
#include "backends/cpu/vector/transform.h"
#include "backends/cpu/vector/weights.h"

enum { RUN_TILES = 6, RUN_PIXELS = RUN_TILES * MOST_POINTS };

typedef struct Tiles {
    const Transform *y, *x;
    int64_t points, down, across, count;
} Tiles;

typedef struct Winograd {
    Packing packing; // [panel][point][channel][outputs of the panel]
    Epilogue epilogue;
    Tiles tiles;
    int64_t batch, batches, panels, terms;
    int64_t input_stride, sum_stride; // from point to point in the scratch: [point][block][tile][16]
    const ptrdiff_t *offsets;
} Winograd;

// Room for the passes of a transform, ahead of the points in a worker's scratch.
typedef struct Passes {
    float between[MOST_POINTS][RUN_PIXELS + 1][BLOCK];
    float staged[MOST_POINTS][RUN_PIXELS + 1][BLOCK];
} Passes;

// Tiles side by side, as the patch of the output that they cover.
static Patch run_at(const Winograd *self, int64_t tile, int64_t end, int64_t *count) {
    const Tiles *tiles = &self->tiles;
    const int64_t *dims = self->epilogue.output.shape.dims;
    int64_t column = tile % tiles->across, row = tile / tiles->across;
    int64_t y = row % tiles->down * tiles->y->outputs, x = column * tiles->x->outputs;
    *count = smaller(smaller(end - tile, tiles->across - column), RUN_PIXELS / tiles->x->points);
    return (Patch){row / tiles->down, y, x, smaller(tiles->y->outputs, dims[2] - y),
                   smaller(*count * tiles->x->outputs, dims[3] - x)};
}

static void spread_run(const Job *job, const Patch *run, int64_t count, int64_t block, float *to, Passes *passes) {
    static const float zeros[RUN_PIXELS][BLOCK];
    const Winograd *self = job->state;
    const Transform *down = self->tiles.y, *across = self->tiles.x;
    const View *input = &job->step->inputs[0];
    const int32_t *pad = job->step->parameters.window.pad;
    int64_t x = run->x - pad[1], width = count * across->outputs + across->taps - 1;
    Span inside = range_inside(x, 1, width, input->shape.dims[3]);

    const float *rows[MOST_POINTS];
    for (int k = 0; k < down->points; k++) {
        ImageRow row = image_row(input, job->reads[0], run->image, block, run->y - pad[0] + k);
        bool usable = tile_has_whole_rows(row.tile, row.lanes) && row.tile.row_stride == BLOCK;
        rows[k] = row.width == 0 ? zeros[0]
                  : usable       ? row.tile.data + (x + inside.begin) * BLOCK
                                 : passes->staged[k][0];
        if (row.width && !usable)
            image_row_load(passes->staged[k][0], row, x + inside.begin, 1, inside.end - inside.begin);
        for (int64_t i = 0; i < inside.begin; i++) block_fill(passes->between[k][i], 0);
        for (int64_t i = inside.end; i < width; i++) block_fill(passes->between[k][i], 0);
    }
    down->spread_rows((Comb){passes->between[0][inside.begin], (RUN_PIXELS + 1) * BLOCK, BLOCK}, rows,
                      inside.end - inside.begin);
    for (int k = 0; k < down->points; k++)
        across->spread((Comb){to + k * across->points * self->input_stride, self->input_stride, BLOCK},
                       (Comb){passes->between[k][0], BLOCK, across->outputs * BLOCK}, count);
}

static void collect_run(const Job *job, const Patch *run, int64_t count, int64_t panel, float *sums, Passes *passes) {
    const Winograd *self = job->state;
    const Transform *down = self->tiles.y, *across = self->tiles.x;
    int64_t tile_step = across->points * BLOCK;
    for (int i = 0; i < panel_blocks(self->epilogue.output.shape.dims[1], panel); i++, sums += self->batch * BLOCK) {
        Outlet outlet;
        outlet_open(&outlet, &self->epilogue, job, *run, panel * PANEL_BLOCKS + i, 1, passes->staged[0][0]);
        for (int k = 0; k < across->points; k++)
            down->collect((Comb){passes->between[0][k], (RUN_PIXELS + 1) * BLOCK, tile_step},
                          (Comb){sums + k * self->sum_stride, across->points * self->sum_stride, BLOCK}, count);
        for (int64_t row = 0; row < run->height; row++)
            across->collect_row(&outlet, 0, row, (Comb){passes->between[row][0], BLOCK, tile_step}, run->width);
        outlet_close(&outlet, &self->epilogue, job);
    }
}

static void multiply_points(const Winograd *self, int64_t panel, int64_t tiles, const float *inputs, float *sums) {
    int blocks = panel_blocks(self->epilogue.output.shape.dims[1], panel);
    Product product = {
        .offsets = self->offsets,
        .rows = tiles,
        .steps = self->terms / QUAD,
        .blocks = blocks,
        .upcoming = self->packing.to + panel * self->tiles.points * self->terms * PANEL,
        .row_stride = BLOCK,
        .block_stride = self->batch * BLOCK,
    };
    for (int64_t point = 0; point < self->tiles.points; point++) {
        product.input = inputs + point * self->input_stride;
        product.output = sums + point * self->sum_stride;
        product.weights = product.upcoming;
        product.upcoming += self->terms * blocks * BLOCK;
        product_run(&product);
    }
}

static void winograd_task(const Job *job, int64_t index, Worker *worker) {
    const Winograd *self = job->state;
    int64_t batch = index / self->panels, panel = index % self->panels, count;
    int64_t first = batch * self->batch, end = smaller(first + self->batch, self->tiles.count);
    Passes *passes = worker->scratch;
    float *sums = (float *)(passes + 1), *inputs = sums + self->tiles.points * self->sum_stride;
    for (int64_t tile = first; worker->holds != batch && tile < end; tile += count) {
        Patch run = run_at(self, tile, end, &count);
        for (int64_t block = 0; block * BLOCK < self->terms; block++)
            spread_run(job, &run, count, block, inputs + (block * self->batch + tile - first) * BLOCK, passes);
    }
    worker->holds = batch;
    multiply_points(self, panel, end - first, inputs, sums);
    for (int64_t tile = first; tile < end; tile += count) {
        Patch run = run_at(self, tile, end, &count);
        collect_run(job, &run, count, panel, sums + (tile - first) * BLOCK, passes);
    }
}

static void winograd_run(const Job *job) {
    const Winograd *self = job->state;
    packing_run(job);
    job_run(job, self->batches * self->panels,
            self->tiles.points * self->batch * (self->terms + BLOCK) * PANEL / PRODUCTS_PER_CYCLE, winograd_task);
}

// to[point] = the sum over the taps of factors[point][tap] * from[tap], for blocks at the given strides.
static void mix_taps(const Transform *transform, float factors[][MOST_POINTS], float *to, ptrdiff_t to_stride,
                     const float *from, ptrdiff_t from_stride) {
    for (int point = 0; point < transform->points; point++) {
        Vector sums[BLOCK_VECTORS] = {0};
        for (int tap = 0; tap < transform->taps; tap++)
            UNROLLED(v, BLOCK_VECTORS)
            sums[v] += factors[point][tap] * vector_load(from + tap * from_stride + v * LANES);
        UNROLLED(v, BLOCK_VECTORS) vector_store(to + point * to_stride + v * LANES, sums[v]);
    }
}

static void pack_points(const Job *job, int64_t panel, const float *from, float *to, float *scratch) {
    const Winograd *self = job->state;
    const Transform *down = self->tiles.y, *across = self->tiles.x;
    float down_factors[MOST_POINTS][MOST_POINTS], across_factors[MOST_POINTS][MOST_POINTS];
    float between[MOST_POINTS][MOST_POINTS][BLOCK];
    transform_filter_factors(down, down_factors);
    transform_filter_factors(across, across_factors);
    int64_t width = panel_blocks(self->epilogue.output.shape.dims[1], panel) * BLOCK, stride = self->terms * width;
    to += panel * self->tiles.points * self->terms * PANEL;
    for (int64_t lane = 0; lane < width; lane += BLOCK) {
        for (int64_t c = 0; c < self->terms; c++) {
            if (c % BLOCK == 0) filters_load(scratch, BLOCK, job->step, from, (panel * PANEL + lane) / BLOCK, c, BLOCK);
            const float *filter = scratch + c % BLOCK * down->taps * across->taps * BLOCK;
            for (int x = 0; x < across->taps; x++)
                mix_taps(down, down_factors, between[0][x], MOST_POINTS * BLOCK, filter + x * BLOCK,
                         across->taps * BLOCK);
            for (int y = 0; y < down->points; y++)
                mix_taps(across, across_factors, to + y * across->points * stride + c * width + lane, stride,
                         between[y][0], BLOCK);
        }
    }
}

static bool find_tiles(const Job *job, Tiles *tiles) {
    const Window *window = &job->step->parameters.window;
    const int64_t *dims = job->step->output.shape.dims;
    for (int axis = 0; axis < 2; axis++)
        if (window->stride[axis] != 1 || (window->size[axis] > 1 && window->dilation[axis] != 1)) return false;
    tiles->y = transform_find(job->kernel->variant, window->size[0]);
    tiles->x = transform_find(job->kernel->variant, window->size[1]);
    if (!tiles->y || !tiles->x) return false;
    tiles->points = tiles->y->points * tiles->x->points;
    tiles->down = divide_up(dims[2], tiles->y->outputs);
    tiles->across = divide_up(dims[3], tiles->x->outputs);
    tiles->count = dims[0] * tiles->down * tiles->across;
    return tiles->points > 1 && job->step->parameters.groups == 1 && job_is_float32(job);
}

static double winograd_cost(const Job *job) {
    const double cycles_per_point = 3.0 + 2.0 * BLOCK_VECTORS; // to spread or collect one block
    Tiles tiles;
    if (!find_tiles(job, &tiles)) return CANNOT_RUN;
    const int64_t *filters = job->step->inputs[1].shape.dims;
    double weights = (double)(tiles.points * round_up(filters[0], BLOCK) * round_up(filters[1], QUAD));
    double blocks = (double)(tiles.count * (divide_up(filters[0], BLOCK) + divide_up(filters[1], BLOCK)));
    return product_cycles(weights, (double)tiles.count) + blocks * (double)tiles.points * cycles_per_point;
}

static anl_status winograd_prepare(Job *job) {
    Winograd *self = job->state;
    const int64_t *filters = job->step->inputs[1].shape.dims;
    find_tiles(job, &self->tiles);
    epilogue_take_views(&self->epilogue, job->step);
    epilogue_compile(&self->epilogue, job->step);
    self->panels = divide_up(filters[0], PANEL);
    self->terms = round_up(filters[1], QUAD);

    int64_t points = self->tiles.points, limit = round_up(24, PRODUCT_ROWS);
    self->batches = divide_up(self->tiles.count, limit);
    self->batch = smaller(self->tiles.count, round_up(divide_up(self->tiles.count, self->batches), PRODUCT_ROWS));
    self->batches = divide_up(self->tiles.count, self->batch);
    // Odd counts of blocks spread the points over a cache's sets.
    self->input_stride = self->batch * round_up(self->terms, BLOCK) | BLOCK;
    self->sum_stride = self->batch * PANEL | BLOCK;
    self->offsets = product_offsets(job, self->terms, self->batch);
    if (!self->offsets) return FAIL_OUT_OF_MEMORY();
    job->scratch_bytes =
        (int64_t)sizeof(Passes) + points * (self->input_stride + self->sum_stride) * (int64_t)sizeof(float);
    self->packing = (Packing){pack_points, self->panels, points * self->terms * round_up(filters[0], BLOCK),
                              BLOCK * filters[2] * filters[3] * BLOCK};
    return packing_prepare(job, 0);
}

#define WINOGRAD(points)                                              \
    {"winograd " #points, PRIMITIVE_CONVOLVE, points,           true, \
     sizeof(Winograd),    winograd_cost,      winograd_prepare, winograd_run}
const Kernel vector_winograd[] = {WINOGRAD(4), WINOGRAD(6), WINOGRAD(8)};
