// Divides a convolution or a matmul into patches and panels, and packs its weights.
#include "backends/cpu/vector/convolve.h"
#include "backends/cpu/vector/kernels.h"

enum { FEWEST_PIXELS = 112, MOST_PIXELS = 196, TASKS_PER_THREAD = 4, FILTER_ROWS = 256, PIECE_PANELS = 128 / PANEL };

static int64_t taps_of(const Convolution *self) {
    return self->y.size * self->x.size;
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

// A piece is a few panels. They take turns at short bands of the terms, so that long rows are read in order.
static void pack_matrix(const Job *job, int64_t index, const float *from, float *to, float *scratch) {
    const Convolution *self = job->state;
    (void)scratch;
    const View *view = &job->step->inputs[1];
    int64_t pieces = divide_up(self->panel_count, PIECE_PANELS), matrix = index / pieces;
    int64_t first = index % pieces * PIECE_PANELS, end = smaller(first + PIECE_PANELS, self->panel_count);
    int64_t across = self->matrix_strides[1] ? view->shape.dims[1] : 1, a = matrix / across, b = matrix % across;
    int64_t terms = view->shape.dims[2], columns = view->shape.dims[3], band = view->strides[3] == 1 ? QUAD * 2 : terms;
    to += a * self->matrix_strides[0] + b * self->matrix_strides[1];
    Tile tile = {(float *)from + a * view->strides[0] + b * view->strides[1], view->strides[2], view->strides[3]};
    for (int64_t term = 0; term < terms; term += band)
        for (int64_t panel = first; panel < end; panel++)
            panel_pack(to + self->panels[panel].weights_offset + term * panel_blocks(columns, panel) * BLOCK,
                       tile_skip_rows(tile, term), smaller(band, terms - term), columns, panel);
}

static void axis_share(Axis *axis, bool shared) {
    int64_t reach = (axis->size - 1) * axis->dilation;
    axis->shared = shared;
    axis->planes = shared ? smaller(axis->stride, reach + 1) : axis->size;
    axis->halo = shared ? reach / axis->stride : 0;
}

// Patches of equal extent, near the limit and in whole tiles.
static void axis_divide(Axis *axis, int64_t length, int64_t limit, int64_t tile, bool may_share) {
    int64_t patches = larger(1, (length + limit / 2) / larger(limit, 1));
    axis->extent = smaller(length, round_up(divide_up(length, patches), tile));
    axis->patches = divide_up(length, axis->extent);
    axis_share(axis, true);
    axis_share(axis, may_share && axis->planes * (axis->extent + axis->halo) < axis->size * axis->extent);
}

// A patch's planes should stay in the second cache, while the weights stream past as few times as may be.
static void choose_patches(Convolution *self, const Processor *processor) {
    const int64_t *dims = self->epilogue.output.shape.dims;
    int64_t pixel_bytes = round_up(self->input.shape.dims[1] + self->coarse_steps, step_depth(self)) * taps_of(self) *
                          (int64_t)sizeof(float);
    int64_t pixels = smaller(MOST_PIXELS, larger(FEWEST_PIXELS, processor->level2_bytes / 2 / pixel_bytes));
    int64_t share = dims[0] * dims[2] * dims[3] * self->panel_count / (processor->threads * TASKS_PER_THREAD);
    pixels = smaller(pixels, larger(share, 2 * PRODUCT_ROWS));
    if (self->planar) pixels *= 2;

    bool wide = dims[3] >= 3 * PRODUCT_ROWS;
    int64_t width =
        (self->y.size > 1 || self->coarse_steps) && !self->planar ? larger(pixels / 4, 6 * PRODUCT_ROWS) : pixels;
    axis_divide(&self->x, dims[3], wide ? width : dims[3], PRODUCT_ROWS, wide);
    int64_t rows = self->matrix_strides[1] ? 1 : (pixels + self->x.extent / 2) / self->x.extent;
    axis_divide(&self->y, dims[2], rows, self->coarse_steps ? 2 : 1, true);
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
    self->staging_at = self->in_place ? 0 : divide_up(channels, lanes) * unit_floats;
    int64_t pixels = self->y.extent * self->x.extent;
    self->coarse_sums_at = self->staging_at + pixels * PANEL;
    self->coarse_at = self->coarse_sums_at + pixels / 4 * PANEL;
    job->scratch_bytes =
        (self->coarse_at + pixels / 4 * round_up(self->coarse_steps * QUAD, BLOCK)) * (int64_t)sizeof(float);
    self->coarse_offsets = product_offsets(job, self->coarse_steps * QUAD, pixels / 4);

    size_t steps = (size_t)(divide_up(channels, step_depth(self)) * taps_of(self));
    ptrdiff_t *offset = self->offsets = region_allocate(&job->workspace->region, steps, sizeof *offset);
    if (!offset || !self->coarse_offsets) return FAIL_OUT_OF_MEMORY();
    for (int64_t c = 0; c < channels; c += step_depth(self))
        for (int64_t i = 0; i < self->y.size; i++)
            for (int64_t j = 0; j < self->x.size; j++)
                *offset++ = c / lanes * unit_floats + c % lanes +
                            (tap_plane(&self->y, i) * self->x.planes + tap_plane(&self->x, j)) * self->plane_floats +
                            (tap_shift(&self->y, i) * width + tap_shift(&self->x, j)) * lanes;
    return ANL_OK;
}

// Leaves the size of one packed matrix in the packing.
static anl_status lay_out_panels(Job *job, int64_t groups, int64_t group_inputs) {
    Convolution *self = job->state;
    int64_t outputs = self->epilogue.output.shape.dims[1], depth = step_depth(self);
    int64_t group_outputs = outputs / groups;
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

static anl_status finish_preparing(Job *job) {
    Convolution *self = job->state;
    bool pointwise = job->step->primitive == PRIMITIVE_MATMUL || step_is_pointwise(job->step);
    if (pointwise && !self->coarse_steps && !job->step->chained) join_rows(self, job->step->operand_count);
    self->in_place = pointwise && !self->planar && self->input.blocked_axis == 1 && self->input.strides[3] == BLOCK;
    epilogue_compile(&self->epilogue, job->step);
    choose_patches(self, job->processor);
    TRY(lay_out_planes(job));
    job->most_tasks = convolve_task_count(self);
    return packing_prepare(job, (Digest){self->planar});
}

static void take_coarse_input(Convolution *self, const Step *step) {
    self->coarse_steps = divide_up(step->inputs[0].shape.dims[1], QUAD);
    self->planar = false;
    self->input_read = step->input_count > 2 ? 2 : 0;
    self->input = step->inputs[self->input_read];
    if (self->input_read == 0) self->input.shape.dims[1] = 0;
}

bool convolve_is_in_place(const Step *step) {
    const View *input = &step->inputs[0];
    return step_is_pointwise(step) && !step->parameters.upsampled && input->blocked_axis == 1 &&
           input->strides[3] == BLOCK && input->shape.dims[1] >= QUAD;
}

static anl_status convolve_prepare(Job *job) {
    Convolution *self = job->state;
    const Window *window = &job->step->parameters.window;
    self->input = job->step->inputs[0];
    epilogue_take_views(&self->epilogue, job->step);
    self->y = (Axis){window->size[0], window->stride[0], window->dilation[0], window->pad[0]};
    self->x = (Axis){window->size[1], window->stride[1], window->dilation[1], window->pad[1]};
    self->planar = self->input.shape.dims[1] < (self->input.blocked_axis == 1 ? QUAD : BLOCK);
    if (job->step->parameters.upsampled) take_coarse_input(self, job->step);
    self->packing.packer = pack_filters;
    self->packing.scratch_floats = (FILTER_ROWS + QUAD * taps_of(self)) * PANEL;
    TRY(lay_out_panels(job, job->step->parameters.groups, job->step->inputs[1].shape.dims[1]));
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
    TRY(lay_out_panels(job, 1, weights->shape.dims[2]));
    self->packing.pieces = divide_up(self->panel_count, PIECE_PANELS);
    for (int axis = 1; axis >= 0; axis--) {
        if (weights->shape.dims[axis] == 1 || weights->strides[axis] == 0) continue;
        self->matrix_strides[axis] = self->packing.floats;
        self->packing.floats *= weights->shape.dims[axis];
        self->packing.pieces *= weights->shape.dims[axis];
    }
    return finish_preparing(job);
}

static double convolve_cost(const Job *job) {
    bool needs_pointwise = job->step->parameters.upsampled || job->step->chained;
    if (!job_is_float32(job) || job_is_fed(job) || (needs_pointwise && !step_is_pointwise(job->step)))
        return CANNOT_RUN;
    const int64_t *filters = job->step->inputs[1].shape.dims, *output = job->step->output.shape.dims;
    int64_t groups_in_panel =
        smaller(job->step->parameters.groups, divide_up(PANEL * job->step->parameters.groups, filters[0]));
    double weights = (double)(round_up(filters[0], BLOCK) * groups_in_panel * filters[1] * filters[2] * filters[3]);
    int64_t pixels = output[0] * output[2] * output[3], patches = divide_up(pixels, FEWEST_PIXELS);
    return product_cycles(job->processor, weights, patches, divide_up(pixels, patches));
}

const Kernel vector_convolve = {"convolve",    PRIMITIVE_CONVOLVE, 0,           true, sizeof(Convolution),
                                convolve_cost, convolve_prepare,   convolve_run};
const Kernel vector_matmul = {"matmul",        PRIMITIVE_MATMUL, 0,           true, sizeof(Convolution),
                              cost_if_float32, matmul_prepare,   convolve_run};
