// Convolve and matmul as products. A task multiplies one patch of pixels by one panel of weights. A matmul is the 1x1
// convolution of an image [A, K, B, M], whose weights may change from image to image and from row to row.
#include "backends/cpu/vector/kernels.h"
#include "backends/cpu/vector/product.h"
#include "backends/cpu/vector/weights.h"

enum { FEWEST_PIXELS = 48, MOST_PIXELS = 196, TASKS_PER_THREAD = 4, FILTER_ROWS = 256 };

// A patch's input is copied into planes in which every tap finds neighbouring outputs' inputs side by side. Along an
// axis either each tap has a plane, or the taps of one phase of the stride share a plane that is longer by a halo.
typedef struct Axis {
    int64_t size, stride, dilation, pad;
    bool shared;
    int64_t planes, halo;
    int64_t extent, patches; // outputs in a patch, and patches in an image
} Axis;

// The steps of the sum that a panel takes, which are all of them unless there are groups.
typedef struct Panel {
    int64_t first_step, steps, weights_offset;
} Panel;

typedef struct Convolution {
    Packing packing;
    Epilogue epilogue;
    View input;
    Axis y, x;
    bool planar;   // the planes hold single channels, not blocks
    bool in_place; // the input is already what the planes would be
    int64_t plane_floats, staging_offset;
    ptrdiff_t *offsets;
    Panel *panels;
    int64_t panel_count;
    int64_t matrix_strides[2]; // in the packed weights, from image to image and from row to row
} Convolution;

static int64_t taps_of(const Convolution *self) {
    return self->y.size * self->x.size;
}

static int64_t step_depth(const Convolution *self) {
    return self->planar ? 1 : QUAD;
}

static void pack_filters(const Job *job, int64_t index, const float *from, float *to, float *scratch) {
    const Convolution *self = job->state;
    const Panel *panel = &self->panels[index];
    int blocks = panel_blocks(self->epilogue.output.shape.dims[1], index);
    int64_t taps = taps_of(self), depth = step_depth(self), stride = blocks * BLOCK;
    int64_t first = panel->first_step / taps * depth, channels = panel->steps / taps * depth;
    to += panel->weights_offset;
    for (int64_t c = 0, chunk = round_up(divide_up(FILTER_ROWS, taps), QUAD); c < channels; c += chunk) {
        int64_t count = smaller(chunk, channels - c);
        float *loaded = taps > 1 && depth > 1 ? scratch : to + c * taps * stride;
        for (int i = 0; i < blocks; i++)
            filters_load(loaded + i * BLOCK, stride, job->step, from, index * PANEL_BLOCKS + i, first + c, count);
        // Each tap's quad of channels comes together.
        for (int64_t k = 0; loaded == scratch && k < count; k++)
            for (int64_t tap = 0; tap < taps; tap++)
                for (int64_t i = 0; i < stride; i += BLOCK)
                    block_copy(to + ((c + k - k % QUAD) * taps + tap * QUAD + k % QUAD) * stride + i,
                               loaded + (k * taps + tap) * stride + i);
    }
}

static void pack_matrix(const Job *job, int64_t index, const float *from, float *to, float *scratch) {
    const Convolution *self = job->state;
    (void)scratch;
    const View *view = &job->step->inputs[1];
    int64_t panel = index % self->panel_count, matrix = index / self->panel_count;
    int64_t across = self->matrix_strides[1] ? view->shape.dims[1] : 1, a = matrix / across, b = matrix % across;
    to += a * self->matrix_strides[0] + b * self->matrix_strides[1] + self->panels[panel].weights_offset;
    Tile tile = {(float *)from + a * view->strides[0] + b * view->strides[1], view->strides[2], view->strides[3]};
    panel_pack(to, tile, view->shape.dims[2], view->shape.dims[3], panel);
}

static void load_planar(float *to, const Convolution *self, const float *channel, int64_t y, int64_t x, int64_t count) {
    const View *input = &self->input;
    bool row_inside = y >= 0 && y < input->shape.dims[2];
    Span inside = range_inside(x, self->x.stride, count, row_inside ? input->shape.dims[3] : 0);
    int64_t i = 0, step = self->x.stride * input->strides[3], start = y * input->strides[2] + x * input->strides[3];
    for (; i < inside.begin; i++) to[i] = 0;
    for (; step == 1 && i + LANES <= inside.end; i += LANES) vector_store(to + i, vector_load(channel + start + i));
    for (; step == 2 && i + LANES < inside.end; i += LANES)
        vector_store(to + i, vector_load_even(channel + start + 2 * i));
    for (; i < inside.end; i++) to[i] = channel[start + i * step];
    for (; i < count; i++) to[i] = 0;
}

static int64_t plane_origin(const Axis *axis, int64_t output, int64_t plane) {
    return output * axis->stride - axis->pad + plane * (axis->shared ? 1 : axis->dilation);
}

static void fill_planes(const Job *job, const Patch *patch, float *planes) {
    const Convolution *self = job->state;
    const View *input = &self->input;
    int64_t lanes = self->planar ? 1 : BLOCK, width = patch->width + self->x.halo,
            pitch = (self->x.extent + self->x.halo) * lanes;
    for (int64_t unit = 0; unit < divide_up(input->shape.dims[1], lanes); unit++) {
        const float *channel = (const float *)job->reads[0] + patch->image * input->strides[0];
        if (self->planar) channel += view_axis_offset(input, 1, unit);
        for (int64_t row = 0; row < patch->height + self->y.halo; row++) {
            float *to = planes + unit * self->y.planes * self->x.planes * self->plane_floats + row * pitch;
            for (int64_t i = 0; i < self->y.planes; i++) {
                int64_t y = plane_origin(&self->y, patch->y + row, i);
                for (int64_t j = 0; j < self->x.planes; j++, to += self->plane_floats) {
                    int64_t x = plane_origin(&self->x, patch->x, j);
                    if (self->planar)
                        load_planar(to, self, channel, y, x, width);
                    else
                        image_row_load(to, image_row(input, job->reads[0], patch->image, unit, y), x, self->x.stride,
                                       width);
                }
            }
        }
    }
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
    int64_t patch_number = index / self->panel_count, panel_number = index % self->panel_count;
    Patch patch = patch_at(self, patch_number);
    const float *input = worker->scratch;
    int64_t lanes = self->planar ? 1 : BLOCK, pitch = (self->x.extent + self->x.halo) * lanes;
    if (self->in_place) {
        input = tile_of_pixels(&self->input, job->reads[0], patch.image, 0, patch.y, patch.x).data;
        pitch = self->input.strides[2];
    } else if (worker->holds != patch_number) {
        fill_planes(job, &patch, worker->scratch);
        worker->holds = patch_number;
    }

    Outlet outlet;
    int blocks = panel_blocks(self->epilogue.output.shape.dims[1], panel_number);
    outlet_open(&outlet, &self->epilogue, job, patch, panel_number * PANEL_BLOCKS, blocks,
                (float *)worker->scratch + self->staging_offset);
    const Panel *panel = &self->panels[panel_number],
                *next = panel_number + 1 < self->panel_count ? panel + 1 : self->panels;
    const float *matrix = self->packing.to + patch.image * self->matrix_strides[0] + patch.y * self->matrix_strides[1];
    bool flat = pitch == patch.width * lanes && outlet.row_stride == patch.width * outlet.pixel_stride;
    int64_t rows_at_once = flat ? patch.height : 1;
    for (int64_t row = 0; row < patch.height; row += rows_at_once) {
        Product product = {
            .input = input + row * pitch,
            .offsets = self->offsets + panel->first_step,
            .rows = rows_at_once * patch.width,
            .steps = panel->steps,
            .planar = self->planar,
            .input_ahead = PRODUCT_ROWS * BLOCK,
            .weights = matrix + panel->weights_offset,
            .blocks = blocks,
            .upcoming = matrix + next->weights_offset,
            .output = outlet.data + row * outlet.row_stride,
            .bias = outlet.bias,
            .addend = outlet.residual ? outlet.residual + row * outlet.row_stride : NULL,
            .row_stride = outlet.pixel_stride,
            .block_stride = outlet.block_stride,
            .addend_block_stride = outlet.residual_block_stride,
            .activation = outlet.activation,
        };
        product_run_sliced(&product, job->processor);
    }
    outlet_close(&outlet, &self->epilogue, job);
}

static void convolve_run(const Job *job) {
    const Convolution *self = job->state;
    int64_t patches = self->input.shape.dims[0] * self->y.patches * self->x.patches;
    int64_t terms = self->panels[0].steps * step_depth(self) + BLOCK;
    packing_run(job);
    job_run(job, patches * self->panel_count,
            (self->y.extent * self->x.extent + QUAD) * terms * PANEL / PRODUCTS_PER_CYCLE, convolve_task);
}

static void axis_share(Axis *axis, bool shared) {
    int64_t reach = (axis->size - 1) * axis->dilation;
    axis->shared = shared;
    axis->planes = shared ? smaller(axis->stride, reach + 1) : axis->size;
    axis->halo = shared ? reach / axis->stride : 0;
}

// Patches of equal extent, in whole tiles of the product if `tile` says so.
static void axis_divide(Axis *axis, int64_t length, int64_t limit, int64_t tile, bool may_share) {
    axis->extent = smaller(length, round_up(divide_up(length, divide_up(length, larger(limit, 1))), tile));
    axis->patches = divide_up(length, axis->extent);
    axis_share(axis, true);
    axis_share(axis, may_share && axis->planes * (axis->extent + axis->halo) < axis->size * axis->extent);
}

// A patch's planes should stay in the second cache, while the weights stream past as few times as may be.
static void choose_patches(Convolution *self, const Processor *processor) {
    const int64_t *dims = self->epilogue.output.shape.dims;
    int64_t pixel_bytes =
        round_up(self->input.shape.dims[1], step_depth(self)) * taps_of(self) * (int64_t)sizeof(float);
    int64_t pixels = smaller(MOST_PIXELS, larger(FEWEST_PIXELS, processor->level2_bytes / 2 / pixel_bytes));
    int64_t share = dims[0] * dims[2] * dims[3] * self->panel_count / (processor->threads * TASKS_PER_THREAD);
    pixels = smaller(pixels, larger(share, 2 * PRODUCT_ROWS));
    if (self->planar) pixels *= 4;

    bool wide = dims[3] >= 3 * PRODUCT_ROWS;
    int64_t width = self->y.size > 1 ? larger(pixels / 4, 6 * PRODUCT_ROWS) : pixels;
    axis_divide(&self->x, dims[3], wide ? width : dims[3], PRODUCT_ROWS, wide);
    axis_divide(&self->y, dims[2], self->matrix_strides[1] ? 1 : (pixels + self->x.extent / 2) / self->x.extent, 1,
                true);
}

static int64_t tap_plane(const Axis *axis, int64_t tap) {
    return axis->shared ? tap * axis->dilation % axis->stride : tap;
}

static int64_t tap_shift(const Axis *axis, int64_t tap) {
    return axis->shared ? tap * axis->dilation / axis->stride : 0;
}

// The steps go through the channels, and for each quad or single one through the taps.
static anl_status lay_out_planes(Job *job) {
    Convolution *self = job->state;
    int64_t channels = self->input.shape.dims[1], lanes = self->planar ? 1 : BLOCK,
            width = self->x.extent + self->x.halo;
    self->plane_floats =
        round_up((self->y.extent + self->y.halo) * width * lanes, BLOCK) | BLOCK; // odd, to spread over a cache's sets
    int64_t unit_floats =
        self->in_place ? self->input.strides[1] : self->y.planes * self->x.planes * self->plane_floats;
    self->staging_offset = self->in_place ? 0 : divide_up(channels, lanes) * unit_floats;
    job->scratch_bytes = (self->staging_offset + self->y.extent * self->x.extent * PANEL) * (int64_t)sizeof(float);

    size_t steps = (size_t)(divide_up(channels, step_depth(self)) * taps_of(self));
    ptrdiff_t *offset = self->offsets = region_allocate(&job->workspace->region, steps, sizeof *offset);
    if (!offset) return FAIL_OUT_OF_MEMORY();
    for (int64_t c = 0; c < channels; c += step_depth(self))
        for (int64_t i = 0; i < self->y.size; i++)
            for (int64_t j = 0; j < self->x.size; j++)
                *offset++ = c / lanes * unit_floats + c % lanes +
                            (tap_plane(&self->y, i) * self->x.planes + tap_plane(&self->x, j)) * self->plane_floats +
                            (tap_shift(&self->y, i) * width + tap_shift(&self->x, j)) * lanes;
    return ANL_OK;
}

// Leaves the size of one packed matrix in the packing.
static anl_status lay_out_panels(Job *job, int64_t groups) {
    Convolution *self = job->state;
    int64_t outputs = self->epilogue.output.shape.dims[1], depth = step_depth(self);
    int64_t group_outputs = outputs / groups, group_inputs = self->input.shape.dims[1] / groups;
    self->packing.pieces = self->panel_count = divide_up(outputs, PANEL);
    self->panels = region_allocate(&job->workspace->region, (size_t)self->panel_count, sizeof(Panel));
    if (!self->panels) return FAIL_OUT_OF_MEMORY();
    for (int64_t i = 0; i < self->panel_count; i++) {
        int64_t begin = i * PANEL / group_outputs * group_inputs / depth;
        int64_t end = divide_up(divide_up(smaller(outputs, (i + 1) * PANEL), group_outputs) * group_inputs, depth);
        self->panels[i] = (Panel){begin * taps_of(self), (end - begin) * taps_of(self), self->packing.floats};
        self->packing.floats += self->panels[i].steps * depth * panel_blocks(outputs, i) * BLOCK;
    }
    return ANL_OK;
}

// Where every output has an input pixel of its own, rows and then images join into one long row if all the views allow.
static void join_rows(Convolution *self, int operand_count) {
    View *views[TILING_VIEW_CAPACITY] = {&self->input, &self->epilogue.output};
    for (int i = 0; i < operand_count; i++) views[2 + i] = &self->epilogue.operands[i];
    for (int axis = 2; axis >= 0; axis -= 2) {
        int64_t width = self->input.shape.dims[3], count = self->input.shape.dims[axis];
        bool joins = !self->matrix_strides[axis / 2];
        for (int i = 0; i < 2 + operand_count; i++)
            joins &= width == 1 || views[i]->strides[axis] == width * views[i]->strides[3];
        for (int i = 0; joins && count > 1 && i < 2 + operand_count; i++) {
            if (width == 1) views[i]->strides[3] = views[i]->strides[axis];
            views[i]->shape.dims[3] *= count;
            views[i]->shape.dims[axis] = 1;
        }
    }
}

static bool axis_is_pointwise(const Convolution *self, const Axis *axis, int number) {
    return axis->size == 1 && axis->stride == 1 && axis->pad == 0 &&
           self->input.shape.dims[number] == self->epilogue.output.shape.dims[number];
}

static anl_status finish_preparing(Job *job) {
    Convolution *self = job->state;
    bool pointwise = axis_is_pointwise(self, &self->y, 2) && axis_is_pointwise(self, &self->x, 3);
    if (pointwise) join_rows(self, job->step->operand_count);
    self->in_place = pointwise && !self->planar && self->input.blocked_axis == 1 && self->input.strides[3] == BLOCK;
    epilogue_compile(&self->epilogue, job->step);
    choose_patches(self, job->processor);
    TRY(lay_out_planes(job));
    return packing_prepare(job, (Digest){self->planar});
}

static anl_status convolve_prepare(Job *job) {
    Convolution *self = job->state;
    const Window *window = &job->step->parameters.window;
    self->input = job->step->inputs[0];
    epilogue_take_views(&self->epilogue, job->step);
    self->y = (Axis){window->size[0], window->stride[0], window->dilation[0], window->pad[0]};
    self->x = (Axis){window->size[1], window->stride[1], window->dilation[1], window->pad[1]};
    self->planar = self->input.shape.dims[1] < (self->input.blocked_axis == 1 ? QUAD : BLOCK);
    self->packing.packer = pack_filters;
    self->packing.scratch_floats = (FILTER_ROWS + QUAD * taps_of(self)) * PANEL;
    TRY(lay_out_panels(job, job->step->parameters.groups));
    return finish_preparing(job);
}

// [A, B, M, N] becomes [A, N, B, M].
static void view_as_image(View *view) {
    View matrix = *view;
    for (int axis = 1; axis < 4; axis++) {
        view->shape.dims[axis % 3 + 1] = matrix.shape.dims[axis];
        view->strides[axis % 3 + 1] = matrix.strides[axis];
    }
}

static anl_status matmul_prepare(Job *job) {
    Convolution *self = job->state;
    const View *weights = &job->step->inputs[1];
    self->input = job->step->inputs[0];
    epilogue_take_views(&self->epilogue, job->step);
    view_as_image(&self->input);
    view_as_image(&self->epilogue.output);
    for (int i = 0; i < job->step->operand_count; i++) view_as_image(&self->epilogue.operands[i]);
    self->y = self->x = (Axis){.size = 1, .stride = 1, .dilation = 1};
    self->packing.packer = pack_matrix;
    TRY(lay_out_panels(job, 1));
    for (int axis = 1; axis >= 0; axis--) {
        if (weights->shape.dims[axis] == 1 || weights->strides[axis] == 0) continue;
        self->matrix_strides[axis] = self->packing.floats;
        self->packing.floats *= weights->shape.dims[axis];
        self->packing.pieces *= weights->shape.dims[axis];
    }
    return finish_preparing(job);
}

static double convolve_cost(const Job *job) {
    if (!job_is_float32(job) || job->step->parameters.upsampled) return CANNOT_RUN;
    const int64_t *filters = job->step->inputs[1].shape.dims, *output = job->step->output.shape.dims;
    double weights = (double)(round_up(filters[0], BLOCK) * filters[1] * filters[2] * filters[3]);
    return product_cycles(job->processor, weights, output[0] * output[2] * output[3], FEWEST_PIXELS);
}

const Kernel vector_convolve = {"convolve",    PRIMITIVE_CONVOLVE, 0,           true, sizeof(Convolution),
                                convolve_cost, convolve_prepare,   convolve_run};
const Kernel vector_matmul = {"matmul",        PRIMITIVE_MATMUL, 0,           true, sizeof(Convolution),
                              cost_if_float32, matmul_prepare,   convolve_run};
