// Depthwise convolve, pool and resample, in which every channel keeps to itself. A task is a strip of one block's rows.
#include "backends/cpu/vector/epilogue.h"
#include "backends/cpu/vector/kernels.h"
#include "backends/cpu/vector/weights.h"

enum { STRIP_PIXELS = 256, GROUP = 8 / BLOCK_VECTORS, TASKS_PER_THREAD = 4 };

typedef enum Reduction { REDUCTION_WEIGHTED, REDUCTION_SUM, REDUCTION_MAX } Reduction;

typedef struct Strips {
    Packing packing; // [block][tap][16]
    Epilogue epilogue;
    int64_t height, per_image, blocks;
} Strips;

// The input rows that one output row reads, and the weights of the first of them.
typedef struct Source {
    const float *data, *weights;
    ptrdiff_t row_stride, pixel_stride;
    int64_t rows, width;
} Source;

// `count` outputs from x on, over the given range of each row's taps.
INLINE void reduce_pixels(Reduction reduction, const Window *window, const Source *source, const OutletRow *to,
                          int64_t x, int count, Span taps) {
    Vector totals[BLOCK_VECTORS][GROUP];
    UNROLLED(v, BLOCK_VECTORS)
    UNROLLED(i, count) totals[v][i] = vector_splat(reduction == REDUCTION_MAX ? -INFINITY : 0);
    ptrdiff_t step = window->stride[1] * source->pixel_stride, tap_step = window->dilation[1] * source->pixel_stride;
    for (int64_t row = 0; row < source->rows; row++) {
        ptrdiff_t offset = row * source->row_stride + x * step - window->pad[1] * source->pixel_stride;
        Vector partial[BLOCK_VECTORS][GROUP] = {0}; // keeps long sums accurate
        for (int64_t tap = taps.begin; tap < taps.end; tap++) UNROLLED(v, BLOCK_VECTORS) UNROLLED(i, count) {
                Vector input = vector_load(source->data + offset + tap * tap_step + i * step + v * LANES);
                if (reduction == REDUCTION_MAX)
                    totals[v][i] = vector_max(totals[v][i], input);
                else if (reduction == REDUCTION_SUM)
                    partial[v][i] += input;
                else
                    totals[v][i] +=
                        input * vector_load(source->weights + (row * window->size[1] + tap) * BLOCK + v * LANES);
            }
        if (reduction == REDUCTION_SUM) UNROLLED(v, BLOCK_VECTORS) UNROLLED(i, count) totals[v][i] += partial[v][i];
    }
    UNROLLED(v, BLOCK_VECTORS) outlet_row_store(to, x, v, totals[v], count, count);
}

INLINE void reduce_row(Reduction reduction, const Window *window, Source source, OutletRow to, int64_t width) {
    int64_t reach = (int64_t)(window->size[1] - 1) * window->dilation[1];
    Span interior = range_inside(-window->pad[1], window->stride[1], width, source.width - reach);
    if (interior.end - interior.begin < GROUP) interior.begin = interior.end = width;
    // The last group overlaps the one before it.
    for (int64_t x = interior.begin; x < interior.end; x += GROUP)
        reduce_pixels(reduction, window, &source, &to, smaller(x, interior.end - GROUP), GROUP,
                      (Span){0, window->size[1]});
    for (int64_t x = 0; (x = x == interior.begin ? interior.end : x) < width; x++) {
        Span taps =
            range_inside(x * window->stride[1] - window->pad[1], window->dilation[1], window->size[1], source.width);
        reduce_pixels(reduction, window, &source, &to, x, 1, taps);
    }
}

static void open_strip(const Job *job, int64_t index, Outlet *outlet, float *staging) {
    const Strips *self = job->state;
    const int64_t *dims = job->step->output.shape.dims;
    int64_t block = index % self->blocks, strip = index / self->blocks, y = strip % self->per_image * self->height;
    Patch patch = {strip / self->per_image, y, 0, smaller(self->height, dims[2] - y), dims[3]};
    outlet_open(outlet, &self->epilogue, job, patch, block, 1, staging);
}

static int64_t rows_read(const Window *window, int64_t outputs) {
    return (outputs - 1) * window->stride[0] + (int64_t)(window->size[0] - 1) * window->dilation[0] + 1;
}

static void window_task(const Job *job, int64_t index, Worker *worker) {
    const Strips *self = job->state;
    const Step *step = job->step;
    const Window *window = &step->parameters.window;
    const View *input = &step->inputs[0];
    Outlet outlet;
    open_strip(job, index, &outlet, worker->scratch);
    const Patch *patch = &outlet.patch;
    int64_t top = patch->y * window->stride[0] - window->pad[0], first = larger(top, 0), width = input->shape.dims[3];

    Tile tile = tile_of_pixels(input, job->reads[0], patch->image, outlet.first_block, first, 0);
    ptrdiff_t row_stride = input->strides[2];
    if (!tile_has_whole_rows(tile, block_lanes(input->shape.dims[1], outlet.first_block))) {
        tile = tile_of_rows((float *)worker->scratch + self->height * patch->width * BLOCK, BLOCK);
        row_stride = width * BLOCK;
        for (int64_t y = first; y < smaller(top + rows_read(window, patch->height), input->shape.dims[2]); y++)
            image_row_load(tile.data + (y - first) * row_stride,
                           image_row(input, job->reads[0], patch->image, outlet.first_block, y), 0, 1, width);
    }
    for (int64_t row = 0; row < patch->height; row++, top += window->stride[0]) {
        Span taps = range_inside(top, window->dilation[0], window->size[0], input->shape.dims[2]);
        Source source = {tile.data + (top + taps.begin * window->dilation[0] - first) * row_stride,
                         NULL,
                         row_stride * window->dilation[0],
                         tile.row_stride,
                         taps.end - taps.begin,
                         width};
        OutletRow to = outlet_row(&outlet, 0, row);
        if (step->primitive == PRIMITIVE_CONVOLVE) {
            source.weights =
                self->packing.to + (outlet.first_block * window->size[0] + taps.begin) * window->size[1] * BLOCK;
            reduce_row(REDUCTION_WEIGHTED, window, source, to, patch->width);
        } else if (step->parameters.combine == COMBINE_MAX) {
            reduce_row(REDUCTION_MAX, window, source, to, patch->width);
        } else {
            reduce_row(REDUCTION_SUM, window, source, to, patch->width);
        }
    }
    outlet_close(&outlet, &self->epilogue, job);
}

// Adds one input row's share to an output row.
static void resample_row(const Job *job, ImageRow from, float weight, float *sums, bool first) {
    const int32_t *columns = job->reads[3];
    const float *weights = job->reads[4];
    int64_t width = job->step->inputs[3].shape.dims[0], taps = job->step->inputs[3].shape.dims[1];
    bool whole = tile_has_whole_rows(from.tile, from.lanes);
    for (int64_t x = 0; x < width; x++, sums += BLOCK) {
        if (first) block_fill(sums, 0);
        for (int64_t i = x * taps; i < (x + 1) * taps; i++) {
            const float *pixel = from.tile.data + columns[i] * from.tile.row_stride, factor = weight * weights[i];
            if (whole) UNROLLED(v, BLOCK_VECTORS)
            vector_store(sums + v * LANES, vector_load(sums + v * LANES) + factor * vector_load(pixel + v * LANES));
            else for (int lane = 0; lane < from.lanes; lane++) sums[lane] +=
                factor * pixel[lane * from.tile.lane_stride];
        }
    }
}

static void resample_task(const Job *job, int64_t index, Worker *worker) {
    const Strips *self = job->state;
    const int32_t *rows = job->reads[1];
    const float *weights = job->reads[2];
    Outlet outlet;
    open_strip(job, index, &outlet, worker->scratch);
    const Patch *patch = &outlet.patch;
    int64_t taps = job->step->inputs[1].shape.dims[1];
    float *sums = (float *)worker->scratch + self->height * patch->width * BLOCK;
    for (int64_t row = 0; row < patch->height; row++) {
        for (int64_t i = (patch->y + row) * taps, tap = 0; tap < taps; i++, tap++)
            resample_row(job,
                         image_row(&job->step->inputs[0], job->reads[0], patch->image, outlet.first_block, rows[i]),
                         weights[i], sums, tap == 0);
        OutletRow to = outlet_row(&outlet, 0, row);
        for (int64_t x = 0; x < patch->width; x++) UNROLLED(v, BLOCK_VECTORS) {
                Vector sum = vector_load(sums + x * BLOCK + v * LANES);
                outlet_row_store(&to, x, v, &sum, 1, 1);
            }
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

static anl_status strips_prepare(Job *job) {
    Strips *self = job->state;
    const Step *step = job->step;
    const Window *window = &step->parameters.window;
    const int64_t *dims = step->output.shape.dims, *input = step->inputs[0].shape.dims;
    epilogue_take_views(&self->epilogue, step);
    epilogue_compile(&self->epilogue, step);
    self->blocks = divide_up(dims[1], BLOCK);
    int64_t for_threads = divide_up(job->processor->threads * TASKS_PER_THREAD, dims[0] * self->blocks);
    self->height = divide_up(dims[2], larger(for_threads, divide_up(dims[2] * dims[3], STRIP_PIXELS)));
    self->per_image = divide_up(dims[2], self->height);

    int64_t staged =
        step->inputs[0].blocked_axis == 1 ? 0 : smaller(rows_read(window, self->height), input[2]) * input[3];
    job->scratch_bytes =
        (self->height * dims[3] + (step->primitive == PRIMITIVE_RESAMPLE ? dims[3] : staged)) * BLOCK_BYTES;
    if (step->primitive != PRIMITIVE_CONVOLVE) return ANL_OK;
    self->packing = (Packing){pack_taps, self->blocks, self->blocks * window->size[0] * window->size[1] * BLOCK};
    return packing_prepare(job, (Digest){0});
}

static void strips_run(const Job *job) {
    const Strips *self = job->state;
    const Step *step = job->step;
    int64_t count = step->output.shape.dims[0] * self->per_image * self->blocks;
    int64_t cycles = (int64_t)step_operations(step) / LANES / count + self->height * step->output.shape.dims[3] * 4;
    if (step->primitive == PRIMITIVE_CONVOLVE) packing_run(job);
    job_run(job, count, cycles, step->primitive == PRIMITIVE_RESAMPLE ? resample_task : window_task);
}

static double depthwise_cost(const Job *job) {
    const int64_t *filters = job->step->inputs[1].shape.dims;
    return filters[0] == job->step->parameters.groups && filters[1] == 1 ? cost_if_float32(job) : CANNOT_RUN;
}

static double resample_cost(const Job *job) {
    return job_type(job, &job->step->output) == ANL_FLOAT32 ? 0 : CANNOT_RUN;
}

#define STRIPS(name, primitive, flush, cost) \
    {name, primitive, 0, flush, sizeof(Strips), cost, strips_prepare, strips_run}
const Kernel vector_depthwise = STRIPS("depthwise", PRIMITIVE_CONVOLVE, true, depthwise_cost);
const Kernel vector_pool = STRIPS("pool", PRIMITIVE_POOL, false, cost_if_float32);
const Kernel vector_resample = STRIPS("resample", PRIMITIVE_RESAMPLE, false, resample_cost);
