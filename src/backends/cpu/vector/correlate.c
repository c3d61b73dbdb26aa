// Correlate. A task sums one tile of the weights' gradient over one segment of the images' patches, and a second round
// adds up the segments in a fixed order.
//
// Both inputs of a patch are first staged as [block][y][x][16], zeros included. The lanes of a vector are outputs, and
// a column is one tap of one channel, or in a depthwise step one tap of each lane's own channel.
#include "plan/correlate.h"
#include "backends/cpu/vector/kernels.h"
#include "backends/cpu/vector/tile.h"

#include <string.h>

// A pass keeps a panel of outputs by a few pairs of columns in registers. A pair's channels are neighbours, which
// halves the pointers.
enum { PASS_BLOCKS = BLOCK_VECTORS > 1 ? 1 : 2, PAIRS = REGISTERS * 3 / 8 / (PASS_BLOCKS * BLOCK_VECTORS) };
enum { TILE_BLOCKS = 4, PATCH_PIXELS = 160, PATCH_WIDTH = 80, STAGED_PIXEL_LIMIT = 4096 };

typedef struct Correlation {
    bool depthwise;
    int64_t taps, tile_outputs, tile_channels; // the last two in whole blocks
    int64_t bundle_channels, output_tiles, channel_tiles;
    int64_t patch[2], reach[2], patch_counts[2]; // `reach` is what a patch reads of the image
    int64_t patches, segments;
    int64_t columns, *offsets; // of a tile, and where each pair of them lies in the staged image
    int64_t tile_floats;       // its sums, as [block of outputs][column][16]
} Correlation;

// What a pass walks over, in floats.
typedef struct Walk {
    const float *image, *gradient;
    int64_t height, width;
    ptrdiff_t row_step, pixel_step, gradient_block, sums_block;
} Walk;

INLINE void add_pass(const Walk *walk, const int64_t *offsets, float *sums, int blocks, bool depthwise) {
    enum { MOST_VECTORS = PASS_BLOCKS * BLOCK_VECTORS };
    const int vectors = blocks * BLOCK_VECTORS, sides = depthwise ? 1 : 2;
    Vector totals[PAIRS][2][MOST_VECTORS] = {0}, gradients[MOST_VECTORS];
    const float *columns[PAIRS], *gradient = walk->gradient;
    UNROLLED (pair, PAIRS) {
        columns[pair] = walk->image + offsets[pair];
        OPAQUE(columns[pair]);
    }
    for (int64_t y = 0; y < walk->height; y++) {
        const float *end = gradient + walk->width * BLOCK;
        for (ptrdiff_t at = y * walk->row_step; gradient < end; gradient += BLOCK, at += walk->pixel_step) {
            UNROLLED (v, vectors)
                gradients[v] =
                    vector_load(gradient + v / BLOCK_VECTORS * walk->gradient_block + v % BLOCK_VECTORS * LANES);
            UNROLLED (pair, PAIRS)
                UNROLLED (side, sides)
                    UNROLLED (v, vectors) {
                        const float *from = columns[pair] + at;
                        Vector input = depthwise ? vector_load(from + v * LANES) : vector_splat(from[side]);
                        totals[pair][side][v] = vector_accumulate(totals[pair][side][v], input, gradients[v]);
                    }
        }
    }
    UNROLLED (pair, PAIRS)
        UNROLLED (side, sides)
            UNROLLED (v, vectors) {
                float *to =
                    sums + v / BLOCK_VECTORS * walk->sums_block + (2 * pair + side) * BLOCK + v % BLOCK_VECTORS * LANES;
                vector_store(to, vector_load(to) + totals[pair][side][v]);
            }
}

static void add_patch(const Correlation *self, Walk walk, float *sums, int64_t blocks, int64_t columns) {
    for (int64_t block = 0; block < blocks; block += PASS_BLOCKS) {
        for (int64_t column = 0; column < columns; column += 2 * PAIRS) {
            const int64_t *offsets = self->offsets + column / 2;
            float *to = sums + block * walk.sums_block + column * BLOCK;
            if (self->depthwise)
                add_pass(&walk, offsets, to, 1, true);
            else if (block + PASS_BLOCKS <= blocks)
                add_pass(&walk, offsets, to, PASS_BLOCKS, false);
            else
                add_pass(&walk, offsets, to, 1, false);
        }
        walk.gradient += PASS_BLOCKS * walk.gradient_block;
    }
}

static void stage(float *to, const Job *job, int input, Span blocks, Patch patch, int64_t row_pixels,
                  int64_t block_pixels) {
    for (int64_t block = blocks.begin; block < blocks.end; block++, to += block_pixels * BLOCK)
        for (int64_t y = 0; y < patch.height; y++)
            image_row_load(to + y * row_pixels * BLOCK,
                           image_row(&job->step->inputs[input], job->reads[input], patch.image, block, patch.y + y),
                           patch.x, 1, patch.width);
}

static Patch patch_at(const Correlation *self, const View *gradient, int64_t index) {
    int64_t x = index % self->patch_counts[1] * self->patch[1];
    index /= self->patch_counts[1];
    int64_t y = index % self->patch_counts[0] * self->patch[0];
    return (Patch){index / self->patch_counts[0], y, x, smaller(self->patch[0], gradient->shape.dims[2] - y),
                   smaller(self->patch[1], gradient->shape.dims[3] - x)};
}

static int64_t reach_of(const Window *window, int axis, int64_t outputs) {
    return (outputs - 1) * window->stride[axis] + (int64_t)(window->size[axis] - 1) * window->dilation[axis] + 1;
}

static int64_t bundle_start(const Correlation *self, const Step *step, int64_t output) {
    return correlate_first_channel(step, output / self->tile_outputs * self->tile_outputs) / BLOCK * BLOCK;
}

// Columns run through blocks of channels, taps, and the channels of the block, so that a block stays in the cache.
static int64_t column_of(const Correlation *self, int64_t channel, int64_t tap) {
    if (self->depthwise) return 2 * tap;
    int64_t width = smaller(round_up(self->bundle_channels, 2), BLOCK);
    return (channel / BLOCK * self->taps + tap) * width + channel % BLOCK;
}

// Tasks run through segments, tiles of outputs and tiles of channels.
static void sum_tile(const Job *job, int64_t index, Worker *worker) {
    const Correlation *self = job->state;
    const Step *step = job->step;
    const Window *window = &step->parameters.window;
    int64_t segment = index / (self->channel_tiles * self->output_tiles);
    int64_t output = index / self->channel_tiles % self->output_tiles * self->tile_outputs;
    int64_t start = bundle_start(self, step, output),
            channel = start + index % self->channel_tiles * self->tile_channels;
    int64_t end =
        smaller(smaller(channel + self->tile_channels, start + self->bundle_channels), step->inputs[0].shape.dims[1]);
    Span channels = {channel / BLOCK, divide_up(end, BLOCK)};
    Span outputs = {output / BLOCK, divide_up(smaller(output + self->tile_outputs, step->output.shape.dims[0]), BLOCK)};
    if (channels.begin >= channels.end) return;

    float *sums = (float *)job->workspace->shared + index * self->tile_floats;
    memset(sums, 0, (size_t)self->tile_floats * sizeof(float));
    int64_t patch_pixels = self->patch[0] * self->patch[1], reach_pixels = self->reach[0] * self->reach[1];
    float *gradient = worker->scratch, *image = gradient + self->tile_outputs * patch_pixels;
    for (int64_t i = self->patches * segment / self->segments; i < self->patches * (segment + 1) / self->segments;
         i++) {
        Patch patch = patch_at(self, &step->inputs[1], i);
        Patch read = {patch.image, patch.y * window->stride[0] - window->pad[0],
                      patch.x * window->stride[1] - window->pad[1], reach_of(window, 0, patch.height),
                      reach_of(window, 1, patch.width)};
        stage(gradient, job, 1, outputs, patch, patch.width, patch_pixels);
        stage(image, job, 0, channels, read, self->reach[1], reach_pixels);
        Walk walk = {image,
                     gradient,
                     patch.height,
                     patch.width,
                     window->stride[0] * self->reach[1] * BLOCK,
                     (ptrdiff_t)window->stride[1] * BLOCK,
                     patch_pixels * BLOCK,
                     self->columns * BLOCK};
        add_patch(self, walk, sums, outputs.end - outputs.begin,
                  column_of(self, end - channel - 1, self->taps - 1) + 1);
    }
}

// Adds the later segments to the first one's sums for one block of outputs, and picks the weights out of those.
static void store_block(const Job *job, int64_t block, Worker *worker) {
    (void)worker;
    const Correlation *self = job->state;
    const View *weights = &job->step->output;
    const int64_t *dims = weights->shape.dims, first = block * BLOCK;
    int64_t segment_floats = self->output_tiles * self->channel_tiles * self->tile_floats;
    float *sums = (float *)job->workspace->shared +
                  first / self->tile_outputs * self->channel_tiles * self->tile_floats +
                  first % self->tile_outputs * self->columns;
    for (int64_t segment = 1; segment < self->segments; segment++)
        for (float *tile = sums; tile < sums + self->channel_tiles * self->tile_floats; tile += self->tile_floats)
            for (float *to = tile; to < tile + self->columns * BLOCK; to += LANES)
                vector_store(to, vector_load(to) + vector_load(to + segment * segment_floats));

    int64_t tap_floats = (column_of(self, 0, 1) - column_of(self, 0, 0)) * BLOCK;
    for (int lane = 0; lane < block_lanes(dims[0], block); lane++) {
        int64_t place = correlate_first_channel(job->step, first + lane) - bundle_start(self, job->step, first);
        const float *tile = sums + place / self->tile_channels * self->tile_floats + lane;
        place %= self->tile_channels;
        for (int64_t channel = 0; channel < dims[1]; channel++) {
            const float *from = tile + column_of(self, place, 0) * BLOCK;
            float *to = (float *)job->output + (first + lane) * weights->strides[0] + channel * weights->strides[1];
            for (int64_t y = 0; y < dims[2]; y++)
                for (int64_t x = 0; x < dims[3]; x++, from += tap_floats)
                    to[y * weights->strides[2] + x * weights->strides[3]] = *from;
            if (++place < self->tile_channels) continue;
            place = 0;
            tile += self->tile_floats;
        }
    }
}

// Into equal parts of at most `limit`.
static int64_t even_part(int64_t length, int64_t limit) {
    return divide_up(length, divide_up(length, larger(limit, 1)));
}

static void choose_patch(Correlation *self, const Step *step) {
    const Window *window = &step->parameters.window;
    const int64_t *size = &step->inputs[1].shape.dims[2];
    int64_t pixels = smaller(PATCH_PIXELS, STAGED_PIXEL_LIMIT / ((int64_t)window->stride[0] * window->stride[1]));
    self->patch[1] = even_part(size[1], smaller(PATCH_WIDTH, pixels));
    self->patch[0] = even_part(size[0], pixels / self->patch[1]);
    for (int axis = 0; axis < 2; axis++) {
        self->reach[axis] = reach_of(window, axis, self->patch[axis]);
        self->patch_counts[axis] = divide_up(size[axis], self->patch[axis]);
    }
    self->patches = step->inputs[1].shape.dims[0] * self->patch_counts[0] * self->patch_counts[1];
}

static void choose_tiles(Correlation *self, const Step *step) {
    const int64_t *dims = step->output.shape.dims, group_outputs = dims[0] / step->parameters.groups;
    self->depthwise = dims[1] == 1 && group_outputs == 1;
    self->taps = dims[2] * dims[3];
    self->tile_outputs = even_part(divide_up(group_outputs, BLOCK), TILE_BLOCKS) * BLOCK;
    self->bundle_channels = correlate_bundle_channels(step, self->tile_outputs, BLOCK);
    self->tile_channels = even_part(divide_up(self->bundle_channels, BLOCK), TILE_BLOCKS) * BLOCK;
    self->output_tiles = divide_up(dims[0], self->tile_outputs);
    self->channel_tiles = divide_up(self->bundle_channels, self->tile_channels);
    self->columns = round_up(column_of(self, self->tile_channels - 1, self->taps - 1) + 1, 2 * PAIRS);
    self->tile_floats = self->tile_outputs * self->columns;
}

static anl_status correlate_prepare(Job *job) {
    enum { TASKS_PER_THREAD = 4, LONGEST_SEGMENT = 2048, STAGING_LIMIT = 1 << 22 };
    Correlation *self = job->state;
    const Window *window = &job->step->parameters.window;
    choose_patch(self, job->step);
    choose_tiles(self, job->step);
    if (self->reach[0] * self->reach[1] > STAGING_LIMIT) return FAIL(ANL_ERROR_UNSUPPORTED, "the window is too large");
    int64_t tiles = self->output_tiles * self->channel_tiles;
    int64_t wanted = divide_up((int64_t)TASKS_PER_THREAD * job->processor->threads, tiles);
    self->segments = smaller(larger(wanted, self->patches / LONGEST_SEGMENT), self->patches);

    self->offsets = region_allocate(&job->workspace->region, (size_t)self->columns / 2, sizeof(int64_t));
    if (!self->offsets) return FAIL_OUT_OF_MEMORY();
    for (int64_t channel = 0; channel < (self->depthwise ? 1 : smaller(self->tile_channels, self->bundle_channels));
         channel += 2) {
        for (int64_t tap = 0; tap < self->taps; tap++) {
            int64_t y = channel / BLOCK * self->reach[0] + tap / window->size[1] * window->dilation[0];
            int64_t x = tap % window->size[1] * window->dilation[1];
            self->offsets[column_of(self, channel, tap) / 2] = (y * self->reach[1] + x) * BLOCK + channel % BLOCK;
        }
    }
    job->scratch_bytes =
        (self->tile_outputs * self->patch[0] * self->patch[1] + self->tile_channels * self->reach[0] * self->reach[1]) *
        (int64_t)sizeof(float);
    job->shared_bytes = self->segments * tiles * self->tile_floats * (int64_t)sizeof(float);
    return ANL_OK;
}

static void correlate_run(const Job *job) {
    const Correlation *self = job->state;
    int64_t tasks = self->segments * self->output_tiles * self->channel_tiles;
    job_run(job, tasks, (int64_t)step_operations(job->step) / (4 * LANES * tasks) + self->tile_floats / LANES,
            sum_tile);
    job_run(job, divide_up(job->step->output.shape.dims[0], BLOCK),
            self->channel_tiles * self->columns * (BLOCK + self->segments), store_block);
}

const Kernel vector_correlate = {"correlate",       PRIMITIVE_CORRELATE, 0, true, sizeof(Correlation), cost_if_float32,
                                 correlate_prepare, correlate_run};
