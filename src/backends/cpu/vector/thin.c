// Convolve to so few outputs, such as a picture's colours, that a panel would be mostly empty. The lanes instead run
// over the input channels, and are summed at the end.
#include "backends/cpu/vector/kernels.h"
#include "backends/cpu/vector/product.h"
#include "backends/cpu/vector/weights.h"

enum { MOST_OUTPUTS = 4, STRIP_WIDTH = 48, STRIP_HEIGHT = 8 };

typedef struct Thin {
    Packing packing; // [block][row][output][column][16]
    Epilogue epilogue;
    int64_t down, across; // patches in an image
    int64_t staged_at;    // in the scratch, after the outlet's staging
} Thin;

// The input of one row of a patch, with no edges to mind.
typedef struct Inputs {
    const float *data;
    ptrdiff_t block_stride, row_stride;
} Inputs;

// Neighbouring pixels share each vector of weights.
INLINE int pixels_at_once(int outputs) {
    int most = (REGISTERS - 1 - outputs) / outputs;
    return most >= 8 ? 8 : most >= 4 ? 4 : 2;
}

INLINE void sum_pixels(const Job *job, int outputs, Inputs inputs, Vector sums[][LANES], int first) {
    const Thin *self = job->state;
    const Window *window = &job->step->parameters.window;
    const int count = pixels_at_once(outputs) < LANES ? pixels_at_once(outputs) : LANES;
    const float *weights = self->packing.to;
    const ptrdiff_t row_floats = (ptrdiff_t)window->size[1] * BLOCK;
    Vector totals[MOST_OUTPUTS][8] = {0};
    for (int64_t block = 0; block < self->packing.pieces; block++) {
        for (int64_t y = 0; y < window->size[0]; y++) {
            const float *from = inputs.data + block * inputs.block_stride + y * inputs.row_stride + first * BLOCK;
            for (const float *end = from + row_floats; from < end; from += LANES, weights += LANES) {
                OPAQUE(from);
                Vector tap[MOST_OUTPUTS];
                UNROLLED (o, outputs) tap[o] = vector_load(weights + o * row_floats);
                UNROLLED (i, count)
                    UNROLLED (o, outputs)
                        totals[o][i] = vector_accumulate(totals[o][i], vector_load(from + i * BLOCK), tap[o]);
            }
            weights += (outputs - 1) * row_floats;
        }
    }
    UNROLLED (o, outputs)
        UNROLLED (i, count) sums[o][first + i] = totals[o][i];
}

// One vector of pixels for each output.
INLINE void sum_vector(const Job *job, int outputs, Inputs inputs, float totals[][STRIP_WIDTH], int64_t x) {
    Vector sums[MOST_OUTPUTS][LANES];
    inputs.data += x * BLOCK;
    for (int first = 0; first < LANES; first += pixels_at_once(outputs)) sum_pixels(job, outputs, inputs, sums, first);
    for (int o = 0; o < outputs; o++) vector_store(totals[o] + x, vector_sum_each(sums[o]));
}

static void finish_row(const Job *job, Inputs inputs, const Outlet *outlet, int64_t row) {
    int outputs = (int)job->step->output.shape.dims[1];
    alignas(BLOCK_BYTES) float totals[MOST_OUTPUTS][STRIP_WIDTH], pixels[STRIP_WIDTH][BLOCK];
    for (int64_t x = 0; x < outlet->patch.width; x += LANES) {
        switch (outputs) {
        case 1: sum_vector(job, 1, inputs, totals, x); break;
        case 2: sum_vector(job, 2, inputs, totals, x); break;
        case 3: sum_vector(job, 3, inputs, totals, x); break;
        default: sum_vector(job, 4, inputs, totals, x); break;
        }
    }
    tile_load(pixels[0], BLOCK, (Tile){totals[0], 1, STRIP_WIDTH}, outlet->patch.width, outputs);
    OutletRow to = outlet_row(outlet, 0, row);
    for (int64_t x = 0; x < outlet->patch.width; x++)
        UNROLLED (v, BLOCK_VECTORS) outlet_row_store(&to, x, v, (Vector[]){vector_load(pixels[x] + v * LANES)}, 1, 1);
}

static void thin_task(const Job *job, int64_t index, Worker *worker) {
    const Thin *self = job->state;
    const Window *window = &job->step->parameters.window;
    const View *input = &job->step->inputs[0];
    const int64_t *dims = job->step->output.shape.dims;
    int64_t x = index % self->across * STRIP_WIDTH, y = index / self->across % self->down * STRIP_HEIGHT;
    Patch patch = {index / self->across / self->down, y, x, smaller(STRIP_HEIGHT, dims[2] - y),
                   smaller(STRIP_WIDTH, dims[3] - x)};
    Patch read = {patch.image, y - window->pad[0], x - window->pad[1], patch.height + window->size[0] - 1,
                  round_up(patch.width, LANES) + window->size[1] - 1};

    float *staged = (float *)worker->scratch + self->staged_at;
    Inputs inputs = {staged, read.height * read.width * BLOCK, read.width * BLOCK};
    bool inside = read.y >= 0 && read.x >= 0 && read.y + read.height <= input->shape.dims[2] &&
                  read.x + read.width <= input->shape.dims[3];
    if (inside && input->blocked_axis == 1 && input->strides[3] == BLOCK)
        inputs = (Inputs){tile_of_pixels(input, job->reads[0], read.image, 0, read.y, read.x).data, input->strides[1],
                          input->strides[2]};
    for (int64_t block = 0; inputs.data == staged && block < self->packing.pieces; block++)
        for (int64_t row = 0; row < read.height; row++)
            image_row_load(staged + block * inputs.block_stride + row * inputs.row_stride,
                           image_row(input, job->reads[0], read.image, block, read.y + row), read.x, 1, read.width);

    Outlet outlet;
    outlet_open(&outlet, &self->epilogue, job, patch, 0, 1, worker->scratch);
    for (int64_t row = 0; row < patch.height; row++, inputs.data += inputs.row_stride)
        finish_row(job, inputs, &outlet, row);
    outlet_close(&outlet, &self->epilogue, job);
}

static void pack_block(const Job *job, int64_t block, const float *from, float *to, float *scratch) {
    (void)scratch;
    const int64_t *dims = job->step->inputs[1].shape.dims, *strides = job->step->inputs[1].strides;
    for (int64_t tap = 0; tap < dims[2] * dims[3]; tap++) {
        Tile filters = {(float *)from + block * BLOCK * strides[1] + tap / dims[3] * strides[2] +
                            tap % dims[3] * strides[3],
                        strides[0], strides[1]};
        tile_load(to + ((block * dims[2] + tap / dims[3]) * dims[0] * dims[3] + tap % dims[3]) * BLOCK, dims[3] * BLOCK,
                  filters, dims[0], block_lanes(dims[1], block));
    }
}

static anl_status thin_prepare(Job *job) {
    Thin *self = job->state;
    const int64_t *dims = job->step->output.shape.dims, *filters = job->step->inputs[1].shape.dims;
    int64_t blocks = divide_up(filters[1], BLOCK);
    epilogue_take_views(&self->epilogue, job->step);
    epilogue_compile(&self->epilogue, job->step);
    self->down = divide_up(dims[2], STRIP_HEIGHT);
    self->across = divide_up(dims[3], STRIP_WIDTH);
    self->staged_at = STRIP_HEIGHT * STRIP_WIDTH * BLOCK;
    job->scratch_bytes =
        (STRIP_HEIGHT * STRIP_WIDTH + blocks * (STRIP_HEIGHT + filters[2] - 1) * (STRIP_WIDTH + filters[3] - 1)) *
        BLOCK_BYTES;
    job->most_tasks = dims[0] * self->down * self->across;
    self->packing = (Packing){pack_block, blocks, blocks * filters[2] * filters[3] * filters[0] * BLOCK};
    return packing_prepare(job, (Digest){0});
}

static void thin_run(const Job *job) {
    const Thin *self = job->state;
    const int64_t *dims = job->step->output.shape.dims;
    int64_t pixels = smaller(dims[2], STRIP_HEIGHT) * smaller(dims[3], STRIP_WIDTH);
    packing_run(job);
    job_run(job, dims[0] * self->down * self->across, pixels * (self->packing.floats / PRODUCTS_PER_CYCLE + BLOCK),
            thin_task);
}

static double thin_cost(const Job *job) {
    const Step *step = job->step;
    const int64_t *dims = step->output.shape.dims, *filters = step->inputs[1].shape.dims;
    bool plain_form = step->parameters.groups == 1 && !step->parameters.upsampled && !step->chained && !job_is_fed(job);
    if (filters[0] > MOST_OUTPUTS || !plain_form || !step_is_unstrided(step) || !job_is_float32(job)) return CANNOT_RUN;
    double products = (double)(round_up(filters[1], BLOCK) * filters[2] * filters[3] * larger(filters[0], 2));
    return (double)(dims[0] * dims[2] * round_up(dims[3], LANES)) * (products / PRODUCTS_PER_CYCLE + BLOCK);
}

const Kernel vector_thin = {"thin", PRIMITIVE_CONVOLVE, 0, true, sizeof(Thin), thin_cost, thin_prepare, thin_run};
