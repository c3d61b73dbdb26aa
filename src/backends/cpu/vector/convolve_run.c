// Copies a patch's input into planes, and multiplies them.
#include "backends/cpu/vector/convolve.h"

static void load_planar(float *to, const Convolution *self, const float *channel, int64_t y, int64_t x, int64_t count) {
    const View *input = &self->input;
    bool row_inside = y >= 0 && y < input->shape.dims[2];
    Span inside = range_inside(x, self->x.stride, count, row_inside ? input->shape.dims[3] : 0);
    int64_t step = self->x.stride * input->strides[3], start = y * input->strides[2] + x * input->strides[3];
    int64_t i = 0, last = inside.end - LANES - (step == 2);
    for (; i < inside.begin; i++) to[i] = 0;
    // The last vector overlaps the one before it.
    for (int64_t at; (step == 1 || step == 2) && last >= inside.begin && i < last + LANES; i = at + LANES) {
        at = smaller(i, last);
        vector_store(to + at,
                     step == 1 ? vector_load(channel + start + at) : vector_load_even(channel + start + 2 * at));
    }
    for (; i < inside.end; i++) to[i] = channel[start + i * step];
    for (; i < count; i++) to[i] = 0;
}

static int64_t plane_origin(const Axis *axis, int64_t output, int64_t plane) {
    return output * axis->stride - axis->pad + plane * (axis->shared ? 1 : axis->dilation);
}

// From row to row of the planes.
static ptrdiff_t plane_pitch(const Convolution *self) {
    return self->in_place ? self->input.strides[2] : (self->x.extent + self->x.halo) * (self->planar ? 1 : BLOCK);
}

static void fill_planes(const Job *job, const Patch *patch, float *planes) {
    const Convolution *self = job->state;
    const View *input = &self->input;
    const float *data = job->reads[self->input_read];
    int64_t width = patch->width + self->x.halo;
    for (int64_t unit = 0; unit < divide_up(input->shape.dims[1], self->planar ? 1 : BLOCK); unit++) {
        const float *channel =
            data + patch->image * input->strides[0] + (self->planar ? view_axis_offset(input, 1, unit) : 0);
        for (int64_t row = 0; row < patch->height + self->y.halo; row++) {
            float *to = planes + unit * self->y.planes * self->x.planes * self->plane_floats + row * plane_pitch(self);
            for (int64_t i = 0; i < self->y.planes; i++) {
                int64_t y = plane_origin(&self->y, patch->y + row, i);
                for (int64_t j = 0; j < self->x.planes; j++, to += self->plane_floats) {
                    int64_t x = plane_origin(&self->x, patch->x, j);
                    if (self->planar)
                        load_planar(to, self, channel, y, x, width);
                    else
                        image_row_load(to, image_row(input, data, patch->image, unit, y), x, self->x.stride, width);
                }
            }
        }
    }
}

static void fill_coarse_planes(const Job *job, const Patch *patch, float *to) {
    const Convolution *self = job->state;
    int64_t width = patch->width / 2;
    for (int64_t block = 0; block * BLOCK < self->coarse_steps * QUAD;
         block++, to += self->y.extent * self->x.extent / 4 * BLOCK)
        for (int64_t row = 0; row < patch->height / 2; row++)
            image_row_load(to + row * width * BLOCK,
                           image_row(&job->step->inputs[0], job->reads[0], patch->image, block, patch->y / 2 + row),
                           patch->x / 2, 1, width);
}

// Leaves the coarse input's share in the outlet, with any residual, and makes that the residual.
static void multiply_coarse(const Job *job, Outlet *outlet, const Panel *panel, float *scratch) {
    const Convolution *self = job->state;
    const Patch *patch = &outlet->patch;
    Product product = {
        .input = scratch + self->coarse_at,
        .offsets = self->coarse_offsets,
        .rows = patch->height * patch->width / 4,
        .steps = self->coarse_steps,
        .weights = self->packing.to + panel->weights_offset,
        .blocks = outlet->blocks,
        .output = scratch + self->coarse_sums_at,
        .row_stride = PANEL,
        .block_stride = BLOCK,
    };
    product.upcoming = product.weights + product.steps * QUAD * product.blocks * BLOCK;
    product_run_sliced(&product, job->processor);
    for (int block = 0; block < outlet->blocks; block++) {
        for (int64_t y = 0; y < patch->height; y++) {
            OutletRow row = outlet_row(outlet, block, y);
            const float *sums = product.output + y / 2 * (patch->width / 2) * PANEL + block * BLOCK;
            for (int64_t x = 0; x < patch->width; x++)
                UNROLLED (v, BLOCK_VECTORS) {
                    Vector sum = vector_load(sums + (x >> 1) * PANEL + v * LANES);
                    if (row.residual) sum += vector_load(row.residual + x * row.stride + v * LANES);
                    vector_store(row.data + x * row.stride + v * LANES, sum);
                }
        }
    }
    outlet->residual = outlet->data;
    outlet->residual_block_stride = outlet->block_stride;
}

static void multiply_patch(const Job *job, Patch patch, int64_t number, float *scratch, float *staging,
                           Forecast *forecast) {
    const Convolution *self = job->state;
    const Panel *panel = &self->panels[number], *next = number + 1 < self->panel_count ? panel + 1 : self->panels;
    const float *input =
        self->in_place
            ? tile_of_pixels(&self->input, job->reads[self->input_read], patch.image, 0, patch.y, patch.x).data
            : scratch;
    const float *matrix = self->packing.to + patch.image * self->matrix_strides[0] + patch.y * self->matrix_strides[1];
    int blocks = panel_blocks(self->epilogue.output.shape.dims[1], number);
    Outlet outlet;
    outlet_open(&outlet, &self->epilogue, job, patch, number * PANEL_BLOCKS, blocks, staging);
    if (self->coarse_steps) multiply_coarse(job, &outlet, panel, scratch);

    ptrdiff_t pitch = plane_pitch(self);
    bool flat =
        pitch == patch.width * (self->planar ? 1 : BLOCK) && outlet.row_stride == patch.width * outlet.pixel_stride;
    int64_t rows_at_once = flat ? patch.height : 1;
    for (int64_t row = 0; row < patch.height; row += rows_at_once) {
        Product product = {
            .input = input + row * pitch,
            .offsets = self->offsets + panel->first_step,
            .rows = rows_at_once * patch.width,
            .steps = panel->steps - self->coarse_steps,
            .planar = self->planar,
            .input_ahead = PRODUCT_ROWS * BLOCK,
            .weights = matrix + panel->weights_offset + self->coarse_steps * QUAD * blocks * BLOCK,
            .blocks = blocks,
            .halved = self->epilogue.output.shape.dims[1] - number * PANEL <= BLOCK / 2,
            .upcoming = matrix + next->weights_offset,
            .output = outlet.data + row * outlet.row_stride,
            .bias = outlet.bias,
            .addend = outlet.residual ? outlet.residual + row * outlet.row_stride : NULL,
            .row_stride = outlet.pixel_stride,
            .block_stride = outlet.block_stride,
            .addend_block_stride = outlet.residual_block_stride,
            .activation = outlet.activation,
            .forecast = forecast,
        };
        product_run_sliced(&product, job->processor);
    }
    outlet_close(&outlet, &self->epilogue, job);
}

void convolve_produce(const Job *job, Patch patch, int64_t panel, float *to, Forecast *forecast) {
    forecast_start(forecast, divide_up(patch.height * patch.width, PRODUCT_ROWS));
    multiply_patch(job, patch, panel, to, to, forecast);
}

static Patch patch_at(const Convolution *self, int64_t number) {
    const int64_t *dims = self->epilogue.output.shape.dims;
    int64_t x = number % self->x.patches * self->x.extent,
            y = number / self->x.patches % self->y.patches * self->y.extent;
    return (Patch){number / self->x.patches / self->y.patches, y, x, smaller(self->y.extent, dims[2] - y),
                   smaller(self->x.extent, dims[3] - x)};
}

static void convolve_task(const Job *job, int64_t index, Worker *worker) {
    const Convolution *self = job->state;
    int64_t number = index / self->panel_count;
    Patch patch = patch_at(self, number);
    float *scratch = worker->scratch;
    if (worker->holds != number && !self->in_place) fill_planes(job, &patch, scratch);
    if (worker->holds != number) fill_coarse_planes(job, &patch, scratch + self->coarse_at);
    worker->holds = number;
    multiply_patch(job, patch, index % self->panel_count, scratch, scratch + self->staging_at, NULL);
}

void convolve_run(const Job *job) {
    const Convolution *self = job->state;
    if (job->step->chained) return;
    int64_t terms = self->panels[0].steps * step_depth(self) + BLOCK;
    packing_run(job);
    job_run(job, convolve_task_count(self),
            (self->y.extent * self->x.extent + QUAD) * terms * PANEL / PRODUCTS_PER_CYCLE, convolve_task);
}
