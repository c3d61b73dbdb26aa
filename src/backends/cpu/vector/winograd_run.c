// The three phases of Winograd's method: spread, multiply and collect.
#include "backends/cpu/vector/winograd.h"

enum { WEIGHTS_AHEAD = 2048 }; // floats: enough arithmetic to cover the wait for memory

// Tiles side by side, and the patch of the output that they cover.
typedef struct Run {
    Patch patch;
    int64_t tiles;
} Run;

static Span batch_tiles(const Winograd *self, int64_t batch) {
    return (Span){batch * self->batch, smaller((batch + 1) * self->batch, self->tiles)};
}

static Run run_at(const Job *job, int64_t tile, int64_t end, int64_t limit) {
    const Winograd *self = job->state;
    const int64_t *dims = job->step->output.shape.dims;
    const int64_t *spacing = self->spacing;
    int64_t column = tile % self->across, row = tile / self->across, lattice = row / self->down;
    int64_t tiles = smaller(smaller(end - tile, self->across - column), limit);
    Patch patch = {lattice, row % self->down * self->y->outputs, column * self->x->outputs};
    int64_t height = dims[2] - patch.y, width = dims[3] - patch.x;
    if (spacing[0] * spacing[1] > 1) {
        patch = (Patch){lattice / spacing[1] / spacing[0], patch.y * spacing[0] + lattice / spacing[1] % spacing[0],
                        patch.x * spacing[1] + lattice % spacing[1]};
        height = divide_up(dims[2] - patch.y, spacing[0]); // perhaps 0, in a lattice that is one shorter
        width = divide_up(dims[3] - patch.x, spacing[1]);
    }
    patch.height = smaller(self->y->outputs, height);
    patch.width = smaller(tiles * self->x->outputs, width);
    return (Run){patch, tiles};
}

// How much of the input the outputs read. What lies beyond must not leak into them through a tile's roundings.
static int64_t length_read(const Step *step, const Source *source, int axis) {
    const Window *window = &step->parameters.window;
    int64_t last = (step->output.shape.dims[2 + axis] - 1) * window->stride[axis] +
                   (int64_t)(window->size[axis] - 1) * window->dilation[axis] - window->pad[axis];
    return smaller(step->inputs[source->input].shape.dims[2 + axis], (last >> source->coarse) + 1);
}

// Spreads down the columns x, x + stride and so on, into `between`.
static void spread_columns(const Job *job, const Source *source, int64_t block, const Run *run, int64_t x,
                           int64_t columns, Passes *passes) {
    static const float zeros[2 * RUN_PIXELS][BLOCK];
    const Winograd *self = job->state;
    const View *input = &job->step->inputs[source->input];
    const Window *window = &job->step->parameters.window;
    int64_t y = run->patch.y * window->stride[0] - window->pad[0] + source->phase[0];
    int64_t step_down = window->stride[0] * self->spacing[0], stride = window->stride[1] * self->spacing[1];
    Span inside = range_inside(x, stride, columns, length_read(job->step, source, 1));
    int64_t height = length_read(job->step, source, 0);
    for (int k = 0; k < self->y->points && inside.end - inside.begin < columns; k++) {
        for (int64_t i = 0; i < inside.begin; i++) block_fill(passes->between[k][i], 0);
        for (int64_t i = inside.end; i < columns; i++) block_fill(passes->between[k][i], 0);
    }
    x += inside.begin * stride;
    columns = inside.end - inside.begin;

    Tile tile = tile_of_pixels(input, job->reads[source->input], run->patch.image, block, 0, x);
    int lanes = block_lanes(source->channels, block);
    bool in_place = tile_has_whole_rows(tile, lanes) && tile.row_stride == BLOCK && stride <= 2; // as `zeros` allows
    tile.row_stride *= stride;
    const float *rows[MOST_POINTS];
    for (int k = 0; k < self->y->points; k++) {
        int64_t row = (y + k * step_down) >> source->coarse;
        Tile from = {tile.data + row * input->strides[2], tile.row_stride, tile.lane_stride, tile.padded};
        rows[k] = row < 0 || row >= height ? zeros[0] : in_place ? from.data : passes->staged[k][0];
        if (rows[k] == passes->staged[k][0]) tile_load(passes->staged[k][0], BLOCK, from, columns, lanes);
    }
    self->y->spread_down(passes->between[0][inside.begin], rows, in_place ? tile.row_stride : BLOCK, columns);
}

static void spread_run(const Job *job, const Source *source, int64_t block, const Run *run, float *to, Passes *passes) {
    const Winograd *self = job->state;
    const Window *window = &job->step->parameters.window;
    int64_t x = run->patch.x * window->stride[1] - window->pad[1] + source->phase[1], first = x >> source->coarse;
    int64_t last = (x + run->tiles * self->x->outputs + self->x->taps - 2) >> source->coarse;
    spread_columns(job, source, block, run, first, last - first + 1, passes);

    ptrdiff_t row_floats = self->x->points * POINT_STRIDE;
    for (int row = 0; row < self->y->points; row++) {
        ptrdiff_t ahead = row + 1 < self->y->points ? row_floats : self->block_floats - row * row_floats;
        if (row != source->idle[0])
            self->x->spread_across(to + row * row_floats, passes->between[row][0], run->tiles, source->coarse, ahead);
    }
}

static void spread_batch(const Job *job, int64_t batch, float *inputs, Passes *passes) {
    const Winograd *self = job->state;
    Span tiles = batch_tiles(self, batch);
    for (int64_t tile = tiles.begin; tile < tiles.end;) {
        Run run = run_at(job, tile, tiles.end, RUN_PIXELS / self->x->points);
        const Source *source = self->sources;
        for (int64_t block = 0; block < self->blocks; block++) {
            while ((block - source->first_block) * BLOCK >= source->channels) source++;
            spread_run(job, source, block - source->first_block, &run,
                       inputs + block * self->block_floats + (tile - tiles.begin) * BLOCK, passes);
        }
        tile += run.tiles;
    }
}

static const float *weights_at(const Job *job, int64_t panel, const Point *point) {
    const Winograd *self = job->state;
    int blocks = panel_blocks(job->step->output.shape.dims[1], panel);
    return self->packing.to + panel * self->terms * PANEL + point->earlier_terms * blocks * BLOCK;
}

static void multiply_group(const Job *job, Span panels, int64_t tiles, const float *inputs, float *sums,
                           Forecast *forecast) {
    const Winograd *self = job->state;
    const float *starts[MOST_GROUPED];
    for (int64_t panel = panels.begin; panel < panels.end; panel++)
        starts[panel - panels.begin] = inputs + window_start(self, job->step, panel) * self->block_floats;
    Product product = {.rows = tiles,
                       .forecast = forecast,
                       .input_ahead = POINT_STRIDE,
                       .row_stride = BLOCK,
                       .block_stride = self->block_floats};
    for (int64_t i = 0; i < self->point_count; i++) {
        const Point *point = &self->points[i];
        for (int64_t panel = panels.begin; panel < panels.end; panel++) {
            product.input = starts[panel - panels.begin] + i * POINT_STRIDE;
            product.offsets = point->offsets;
            product.steps = point->terms / QUAD;
            product.output = sums + (panel - panels.begin) * PANEL_BLOCKS * self->block_floats + i * POINT_STRIDE;
            product.blocks = panel_blocks(job->step->output.shape.dims[1], panel);
            product.weights = weights_at(job, panel, point);
            product.upcoming = product.weights + larger(point->terms * product.blocks * BLOCK, WEIGHTS_AHEAD);
            product_run_sliced(&product, job->processor);
        }
    }
}

static void collect_run(const Job *job, const Run *run, int64_t block, float *sums, Passes *passes) {
    const Winograd *self = job->state;
    if (run->patch.height == 0 || run->patch.width == 0) return;
    Outlet outlet;
    outlet_open(&outlet, &self->epilogue, job, run->patch, block, 1, passes->staged[0][0]);
    for (int k = 0; k < self->x->points; k++)
        self->y->collect_down(passes->between[0][k], sums + k * POINT_STRIDE, run->tiles, self->x->points);
    self->x->collect_across(&outlet, passes->between[0][0]);
    outlet_close(&outlet, &self->epilogue, job);
}

static void forecast_outputs(const Job *job, Span tiles, Span blocks, Forecast *forecast) {
    const Winograd *self = job->state;
    forecast->count = 0;
    bool stores_rows = !job->step->chained && self->spacing[0] * self->spacing[1] == 1;
    for (int64_t tile = tiles.begin; stores_rows && tile < tiles.end;) {
        Run run = run_at(job, tile, tiles.end, self->across);
        forecast_add(forecast, job, run.patch, blocks);
        tile += run.tiles;
    }
    int64_t panels = divide_up(blocks.end - blocks.begin, PANEL_BLOCKS);
    forecast_start(forecast, self->point_count * panels * divide_up(self->batch, PRODUCT_ROWS));
}

static void finish_group(const Job *job, int64_t batch, int64_t group, const float *inputs, Passes *passes) {
    const Winograd *self = job->state;
    Span tiles = batch_tiles(self, batch);
    Span panels = {group * self->group, smaller((group + 1) * self->group, self->panels)};
    float *sums = (float *)(passes + 1);
    Span blocks = {panels.begin * PANEL_BLOCKS,
                   smaller(panels.end * PANEL_BLOCKS, divide_up(job->step->output.shape.dims[1], BLOCK))};
    forecast_outputs(job, tiles, blocks, &passes->forecast);
    multiply_group(job, panels, tiles.end - tiles.begin, inputs, sums, &passes->forecast);

    for (int64_t block = blocks.begin; block < blocks.end; block++, sums += self->block_floats) {
        for (int64_t tile = tiles.begin; tile < tiles.end;) {
            Run run = run_at(job, tile, tiles.end, RUN_PIXELS / self->x->points);
            collect_run(job, &run, block, sums + (tile - tiles.begin) * BLOCK, passes);
            tile += run.tiles;
        }
    }
}

static void winograd_task(const Job *job, int64_t index, Worker *worker) {
    const Winograd *self = job->state;
    int64_t batch = index / self->parts, part = index % self->parts;
    Passes *passes = worker->scratch;
    float *inputs = (float *)(passes + 1) + self->group * PANEL_BLOCKS * self->block_floats;
    if (worker->holds != batch) spread_batch(job, batch, inputs, passes);
    worker->holds = batch;
    for (int64_t group = self->groups * part / self->parts; group < self->groups * (part + 1) / self->parts; group++)
        finish_group(job, batch, group, inputs, passes);
}

void winograd_run(const Job *job) {
    const Winograd *self = job->state;
    int64_t cycles =
        self->batch * (self->terms + self->point_count * BLOCK) * self->panels * PANEL / PRODUCTS_PER_CYCLE;
    packing_run(job);
    job_run(job, self->batches * self->parts, cycles / self->parts, winograd_task);
}
