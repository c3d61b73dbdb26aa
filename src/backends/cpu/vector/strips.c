// Depthwise convolve, pool and resample, in which every channel keeps to itself. A task is a strip of rows of one block
// or, if it first computes its own input as the end of a chain, of one panel.
#include "backends/cpu/vector/convolve.h"
#include "backends/cpu/vector/kernels.h"
#include "backends/cpu/vector/slide.h"

enum { STRIP_PIXELS = 512, TASKS_PER_THREAD = 4 };
// The products, for each element of a chain's middle tensor, that are worth repeating to keep it in the cache.
enum { REPEATED_PRODUCTS = 6 };

typedef struct Strips {
    Packing packing; // [block][tap][16]
    Epilogue epilogue;
    Slide *slide;
    bool staged; // the input passes through the scratch
    int64_t height, per_image;
    int64_t task_blocks, columns; // of channels
    int64_t input_at;             // in the scratch, after the staging
} Strips;

static void open_strip(const Job *job, int64_t index, Outlet *outlet, float *staging) {
    const Strips *self = job->state;
    const int64_t *dims = job->step->output.shape.dims;
    int64_t block = index % self->columns * self->task_blocks, strip = index / self->columns,
            y = strip % self->per_image * self->height;
    Patch patch = {strip / self->per_image, y, 0, smaller(self->height, dims[2] - y), dims[3]};
    outlet_open(outlet, &self->epilogue, job, patch, block,
                (int)smaller(self->task_blocks, divide_up(dims[1], BLOCK) - block), staging);
}

static int64_t rows_read(const Window *window, int64_t outputs) {
    return (outputs - 1) * window->stride[0] + (int64_t)(window->size[0] - 1) * window->dilation[0] + 1;
}

// Finds the patch of the input in whole blocks, or brings it into the scratch.
static Rows fetch_rows(const Job *job, Patch patch, const Outlet *outlet, float *scratch) {
    const Strips *self = job->state;
    int64_t block = outlet->first_block;
    const View *input = &job->step->inputs[0];
    if (job_is_fed(job)) {
        Forecast forecast;
        forecast.count = 0;
        forecast_add(&forecast, job, outlet->patch, (Span){block, block + outlet->blocks});

        if (patch.height > 0) convolve_produce(job - 1, patch, block / PANEL_BLOCKS, scratch, &forecast);
    } else if (!self->staged) {
        const float *data = tile_of_pixels(input, job->reads[0], patch.image, block, patch.y, 0).data;
        return (Rows){data, NULL, input->strides[2], input->strides[3], patch.height, patch.width};
    } else {
        for (int64_t y = 0; y < patch.height; y++)
            image_row_load(scratch + y * patch.width * BLOCK,
                           image_row(input, job->reads[0], patch.image, block, patch.y + y), 0, 1, patch.width);
    }
    return (Rows){scratch, NULL, patch.width * BLOCK, BLOCK, patch.height, patch.width};
}

static void window_task(const Job *job, int64_t index, Worker *worker) {
    const Strips *self = job->state;
    const Window *window = &job->step->parameters.window;
    const int64_t *dims = job->step->inputs[0].shape.dims;
    Outlet outlet;
    open_strip(job, index, &outlet, worker->scratch);
    int64_t top = outlet.patch.y * window->stride[0] - window->pad[0], first = larger(top, 0);
    Patch read = {outlet.patch.image, first, 0, smaller(top + rows_read(window, outlet.patch.height), dims[2]) - first,
                  dims[3]};
    Rows all = fetch_rows(job, read, &outlet, (float *)worker->scratch + self->input_at), rows = all;
    rows.row_stride *= window->dilation[0];
    for (int block = 0; block < outlet.blocks; block++, all.data += all.count * all.row_stride) {
        for (int64_t row = 0, y = top; row < outlet.patch.height; row++, y += window->stride[0]) {
            Span taps = range_inside(y, window->dilation[0], window->size[0], dims[2]);
            rows.data = all.data + (y + taps.begin * window->dilation[0] - first) * all.row_stride;
            rows.count = taps.end - taps.begin;
            if (self->packing.to)
                rows.weights = self->packing.to +
                               ((outlet.first_block + block) * window->size[0] + taps.begin) * window->size[1] * BLOCK;
            self->slide(window, &rows, &outlet, block, row);
        }
    }
    outlet_close(&outlet, &self->epilogue, job);
}

// Combines the rows of the input that one row of the output reads. `staged` has room for one of them.
static void resample_down(const Job *job, const Outlet *outlet, int64_t y, float *mixed, float *staged) {
    const int32_t *rows = job->reads[1];
    const float *weights = job->reads[2];
    int64_t taps = job->step->inputs[1].shape.dims[1];
    for (int64_t tap = 0, i = y * taps; tap < taps; tap++, i++) {
        ImageRow row =
            image_row(&job->step->inputs[0], job->reads[0], outlet->patch.image, outlet->first_block, rows[i]);
        if (!tile_has_whole_rows(row.tile, row.lanes)) {
            image_row_load(staged, row, 0, 1, row.width);
            row.tile = tile_of_rows(staged, BLOCK);
        }
        Vector weight = vector_splat(weights[i]);
        for (int64_t x = 0; x < row.width; x++)
            UNROLLED (v, BLOCK_VECTORS) {
                float *sum = mixed + x * BLOCK + v * LANES;
                Vector term = weight * vector_load(row.tile.data + x * row.tile.row_stride + v * LANES);
                vector_store(sum, tap ? vector_load(sum) + term : term);
            }
    }
}

static void resample_across(const Job *job, const float *mixed, OutletRow to) {
    const int32_t *columns = job->reads[3];
    const float *weights = job->reads[4];
    int64_t width = job->step->inputs[3].shape.dims[0], taps = job->step->inputs[3].shape.dims[1];
    for (int64_t x = 0; x < width; x++, columns += taps, weights += taps) {
        Vector sums[BLOCK_VECTORS] = {0};
        for (int64_t tap = 0; tap < taps; tap++)
            UNROLLED (v, BLOCK_VECTORS)
                sums[v] += weights[tap] * vector_load(mixed + (int64_t)columns[tap] * BLOCK + v * LANES);
        UNROLLED (v, BLOCK_VECTORS) outlet_row_store(&to, x, v, &sums[v], 1, 1);
    }
}

static void resample_task(const Job *job, int64_t index, Worker *worker) {
    const Strips *self = job->state;
    Outlet outlet;
    open_strip(job, index, &outlet, worker->scratch);
    float *mixed = (float *)worker->scratch + self->input_at;
    for (int64_t row = 0; row < outlet.patch.height; row++) {
        resample_down(job, &outlet, outlet.patch.y + row, mixed, mixed + job->step->inputs[0].shape.dims[3] * BLOCK);
        resample_across(job, mixed, outlet_row(&outlet, 0, row));
    }
    outlet_close(&outlet, &self->epilogue, job);
}

static void pack_taps(const Job *job, int64_t block, const float *from, float *to, float *scratch) {
    (void)scratch;
    const int64_t *dims = job->step->inputs[1].shape.dims, *strides = job->step->inputs[1].strides;
    for (int64_t y = 0; y < dims[2]; y++) {
        Tile row = {(float *)from + block * BLOCK * strides[0] + y * strides[2], strides[3], strides[0]};
        tile_load(to + (block * dims[2] + y) * dims[3] * BLOCK, BLOCK, row, dims[3], block_lanes(dims[0], block));
    }
}

// The most rows of output whose chained input, and whose producer's input, stay in the second cache.
static int64_t chained_height(const Job *job) {
    const Window *window = &job->step->parameters.window;
    const int64_t *dims = job->step[-1].inputs[0].shape.dims;
    int64_t rows = job->processor->level2_bytes / 2 / (dims[3] * (dims[1] + 2 * PANEL) * (int64_t)sizeof(float));
    return rows >= dims[2] ? job->step->output.shape.dims[2]
                           : larger(1, (rows - rows_read(window, 1)) / window->stride[0] + 1);
}

static void divide_into_strips(Strips *self, const Job *job) {
    const int64_t *dims = job->step->output.shape.dims;
    bool produces = job_is_fed(job) && job->step->primitive == PRIMITIVE_CONVOLVE;
    self->task_blocks = produces ? PANEL_BLOCKS : 1;
    self->columns = divide_up(dims[1], self->task_blocks * BLOCK);
    int64_t for_threads =
        divide_up(job->processor->threads * (produces ? 2 : TASKS_PER_THREAD), dims[0] * self->columns);

    int64_t for_cache = produces ? divide_up(dims[2], chained_height(job)) : divide_up(dims[2] * dims[3], STRIP_PIXELS);
    self->height = divide_up(dims[2], larger(for_threads, for_cache));
    self->per_image = divide_up(dims[2], self->height);
    self->input_at = self->task_blocks * self->height * dims[3] * BLOCK;
}

static int64_t strip_count(const Job *job) {
    const Strips *self = job->state;
    return job->step->output.shape.dims[0] * self->per_image * self->columns;
}

static anl_status strips_prepare(Job *job) {
    Strips *self = job->state;
    const Step *step = job->step;
    const Window *window = &step->parameters.window;
    const View *input = &step->inputs[0];
    epilogue_take_views(&self->epilogue, step);
    epilogue_compile(&self->epilogue, step);
    divide_into_strips(self, job);

    // Pixels that lie far apart are worth bringing together if windows overlap.
    bool scattered =
        input->strides[3] != BLOCK && window->size[1] > window->stride[1] && step->output.shape.dims[3] > 1;
    self->staged = input->blocked_axis != 1 || scattered || job_is_fed(job);
    bool weighted = step->primitive == PRIMITIVE_CONVOLVE;
    int64_t pixels =
        self->staged ? smaller(rows_read(window, self->height), input->shape.dims[2]) * input->shape.dims[3] : 0;
    if (step->primitive == PRIMITIVE_RESAMPLE) pixels = 2 * input->shape.dims[3];
    job->scratch_bytes = (self->input_at + self->task_blocks * pixels * BLOCK) * (int64_t)sizeof(float);
    job->most_tasks = strip_count(job);
    Reduction reduction = weighted                                  ? REDUCTION_WEIGHTED
                          : step->parameters.combine == COMBINE_MAX ? REDUCTION_MAX
                                                                    : REDUCTION_SUM;
    self->slide = slide_choose(reduction, window, input->shape.dims[3], step->output.shape.dims[3],
                               self->staged || input->strides[3] == BLOCK);
    if (!weighted) return ANL_OK;
    int64_t blocks = divide_up(input->shape.dims[1], BLOCK);
    self->packing = (Packing){pack_taps, blocks, blocks * window->size[0] * window->size[1] * BLOCK};
    return packing_prepare(job, (Digest){0});
}

static void strips_run(const Job *job) {
    const Strips *self = job->state;
    const Step *step = job->step;
    if (step->primitive == PRIMITIVE_POOL && job_is_fed(job)) return;
    int64_t count = strip_count(job);
    uint64_t operations = step_operations(step) + (job_is_fed(job) ? step_operations(step - 1) / 2 : 0);
    if (step->primitive == PRIMITIVE_CONVOLVE) packing_run(job);
    job_run(job, count, (int64_t)operations / 2 / LANES / count + self->input_at / 4,
            step->primitive == PRIMITIVE_RESAMPLE ? resample_task : window_task);
}

static double depthwise_cost(const Job *job) {
    const Step *step = job->step;
    const int64_t *filters = step->inputs[1].shape.dims;
    bool depthwise = filters[0] == step->parameters.groups && filters[1] == 1;
    return depthwise && !step->chained && !step->parameters.upsampled ? cost_if_float32(job) : CANNOT_RUN;
}

static double resample_cost(const Job *job) {
    return job_type(job, &job->step->output) == ANL_FLOAT32 ? 0 : CANNOT_RUN;
}

// Neighbouring strips both compute the rows of input that they share.
static bool depthwise_wants_chain(const Job *job) {
    const Step *producer = job->step - 1;
    const Window *window = &job->step->parameters.window;
    if (!convolve_is_in_place(producer) || producer->parameters.groups != 1 ||
        plan_buffer(job->plan, &producer->inputs[1])->kind != BUFFER_CONSTANT)
        return false;
    int64_t height = chained_height(job), shared_rows = rows_read(window, 1) - window->stride[0];
    return height >= job->step->output.shape.dims[2] ||
           producer->inputs[0].shape.dims[1] * shared_rows <= REPEATED_PRODUCTS * height * window->stride[0];
}

// A plain 2x2 maximum is taken as the tiles of a Winograd convolution leave it.
static bool pool_wants_chain(const Job *job) {
    const Step *step = job->step;
    const Window *window = &step->parameters.window;
    for (int axis = 0; axis < 2; axis++) {
        bool halves = window->size[axis] == 2 && window->stride[axis] == 2 && window->dilation[axis] == 1 &&
                      window->pad[axis] == 0;
        if (!halves || step->output.shape.dims[2 + axis] != step->inputs[0].shape.dims[2 + axis] / 2) return false;
    }
    return step->parameters.combine == COMBINE_MAX && step->program.count == 0 && step->output.blocked_axis == 1 &&
           step_suits_winograd(step - 1) && step[-1].inputs[0].shape.dims[1] >= BLOCK;
}

#define STRIPS(name, primitive, flush, cost, chain) \
    {name, primitive, 0, flush, sizeof(Strips), cost, strips_prepare, strips_run, chain}
const Kernel vector_depthwise = STRIPS("depthwise", PRIMITIVE_CONVOLVE, true, depthwise_cost, depthwise_wants_chain);
const Kernel vector_pool = STRIPS("pool", PRIMITIVE_POOL, false, cost_if_float32, pool_wants_chain);
const Kernel vector_resample = STRIPS("resample", PRIMITIVE_RESAMPLE, false, resample_cost, NULL);
