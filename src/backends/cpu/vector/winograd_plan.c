// Decides how Winograd's method takes a convolution, says what that would cost, and transforms the weights.
#include "backends/cpu/vector/kernels.h"
#include "backends/cpu/vector/winograd.h"

// Both axes together may amplify rounding errors no more than eight points on each do.
enum { POINT_LIMIT = 64 };
enum { USUAL_BATCH = 24, TASKS_PER_THREAD = 4 };

static int point_number(const Transform *transform, double value) {
    for (int i = 0; i < transform->points; i++)
        if (transform_point(transform, i) == value) return i;
    return -1;
}

static void add_source(Winograd *self, Source source) {
    source.first_block = self->blocks;
    self->blocks += divide_up(source.channels, BLOCK);
    self->terms += source_terms(self, &source) * (self->y->points - (source.idle[0] >= 0)) *
                   (self->x->points - (source.idle[1] >= 0));
    self->sources[self->source_count++] = source;
}

// Doubled pixels, entered at an odd position, cancel at -1. A phase that lacks the last tap gives nothing at infinity.
static void find_sources(Winograd *self, const Step *step) {
    const Window *window = &step->parameters.window;
    const Transform *axes[] = {self->y, self->x};
    Source source = {.coarse = step->parameters.upsampled, .channels = step->inputs[0].shape.dims[1]};
    for (source.phase[0] = 0; source.phase[0] < smaller(window->stride[0], window->size[0]); source.phase[0]++) {
        for (source.phase[1] = 0; source.phase[1] < smaller(window->stride[1], window->size[1]); source.phase[1]++) {
            for (int axis = 0; axis < 2; axis++) {
                bool is_short =
                    source.phase[axis] + (axes[axis]->taps - 1) * window->stride[axis] >= window->size[axis];
                bool cancels = source.coarse;
                source.idle[axis] = is_short  ? point_number(axes[axis], INFINITY)
                                    : cancels ? point_number(axes[axis], -1)
                                              : -1;
            }
            add_source(self, source);
        }
    }
    if (step->input_count > 2)
        add_source(self, (Source){.input = 2,
                                  .idle = {-1, -1},
                                  .first_channel = source.channels,
                                  .channels = step->inputs[2].shape.dims[1]});
}

static int64_t spacing_along(const Window *window, int axis) {
    return window->size[axis] > 1 ? window->dilation[axis] : 1;
}

static const Transform *transform_for(const Job *job, int axis) {
    const Window *window = &job->step->parameters.window;
    int64_t spacing = spacing_along(window, axis);
    bool may_space = window->stride[axis] == 1 && !job->step->chained && !job->step->parameters.upsampled;
    if (window->stride[axis] > 2 || spacing > (may_space ? job->step->output.shape.dims[2 + axis] : 1)) return NULL;
    const Transform *transform =
        transform_find(job->kernel->variant, (int)divide_up(window->size[axis], window->stride[axis]));
    bool keeps_parity = transform && window->stride[axis] == 1 && window->size[axis] == 3 && window->pad[axis] % 2 != 0;
    if (transform && job->step->chained && transform->outputs % 2 != 0) return NULL; // pooled in pairs
    return keeps_parity || !job->step->parameters.upsampled ? transform : NULL;
}

// Every batch reads all the weights, and is spread by every thread that has a part in it.
static double batch_cycles(const Winograd *self, const Job *job, int64_t batch) {
    const double cycles_per_point = 6.0 + 2.5 * BLOCK_VECTORS; // to spread or collect one block
    int64_t threads = job->processor->threads, batches = divide_up(self->tiles, batch), tasks = batches * self->panels;
    int64_t output_blocks = divide_up(job->step->output.shape.dims[1], BLOCK);
    int64_t spreads = batches + (threads % batches && batches % threads ? threads - 1 : larger(0, threads - batches));
    double blocks = (double)(batch * (smaller(spreads, tasks) * self->blocks + batches * output_blocks));
    double products = product_cycles(job->processor, (double)(self->terms * output_blocks * BLOCK), batches, batch);
    return (products + blocks * (double)self->point_count * cycles_per_point) * (double)round_up(tasks, threads) /
           (double)tasks;
}

static void choose_batches(Winograd *self, const Job *job) {
    int64_t threads = job->processor->threads, fewest = divide_up(self->tiles, BATCH_CAPACITY);
    bool plenty = fewest > TASKS_PER_THREAD * threads;
    self->batch = plenty ? round_up(USUAL_BATCH, PRODUCT_ROWS) : divide_up(self->tiles, fewest);
    for (int64_t batches = fewest + 1; !plenty && batches <= round_up(fewest, threads); batches++) {
        int64_t batch = divide_up(self->tiles, batches);
        if (batch_cycles(self, job, batch) < batch_cycles(self, job, self->batch)) self->batch = batch;
    }
    self->batches = divide_up(self->tiles, self->batch);
    self->block_floats = (self->point_count | 1) * POINT_STRIDE;

    // The more panels in a group, the fewer times the spread inputs are read.
    bool in_parts = !plenty && self->batches % threads != 0;
    int64_t panel_bytes = self->point_count * self->batch * PANEL_BLOCKS * BLOCK_BYTES;
    int64_t group = larger(2 / PANEL_BLOCKS, job->processor->level2_bytes / 2 / panel_bytes);
    if (in_parts) group = smaller(group, larger(1, self->panels * self->batches / (TASKS_PER_THREAD * threads)));
    self->groups = divide_up(self->panels, smaller(group, MOST_GROUPED));
    self->group = divide_up(self->panels, self->groups);
    self->parts = in_parts ? self->groups : 1;
}

static bool outline(Winograd *self, const Job *job) {
    const int64_t *dims = job->step->output.shape.dims;
    self->y = transform_for(job, 0);
    self->x = transform_for(job, 1);
    if (!self->y || !self->x || job->step->parameters.exact || !job_is_float32(job) || job_is_fed(job)) return false;
    self->point_count = self->y->points * self->x->points;
    if (self->point_count == 1 || self->point_count > POINT_LIMIT) return false;
    for (int axis = 0; axis < 2; axis++) self->spacing[axis] = spacing_along(&job->step->parameters.window, axis);
    self->down = divide_up(dims[2], self->y->outputs * self->spacing[0]);
    self->across = divide_up(dims[3], self->x->outputs * self->spacing[1]);
    self->tiles = dims[0] * self->spacing[0] * self->spacing[1] * self->down * self->across;
    self->panels = divide_up(dims[1], PANEL);
    for (int64_t panel = 0; job->step->parameters.groups > 1 && panel < self->panels; panel++) {
        Span inputs = panel_inputs(job->step, panel);
        self->window = larger(self->window, inputs.end - inputs.begin);
    }
    find_sources(self, job->step);
    choose_batches(self, job);
    return true;
}

static double winograd_cost(const Job *job) {
    Winograd self = {0};
    return outline(&self, job) ? batch_cycles(&self, job, self.batch) : CANNOT_RUN;
}

// What each tap of a source's filters gives to each point, along one axis.
typedef struct Mix {
    int points, taps;
    float factors[MOST_POINTS][MOST_POINTS];
} Mix;

static Mix mix_for(const Transform *transform, const Window *window, const Source *source, int axis) {
    Mix mix = {transform->points, (int)divide_up(window->size[axis] - source->phase[axis], window->stride[axis])};
    for (int point = 0; point < mix.points; point++)
        for (int tap = 0; tap < mix.taps; tap++)
            mix.factors[point][tap] = transform_filter_factor(transform, point, tap);
    return mix;
}

INLINE void mix_taps(const Mix *mix, int point, float *to, const float *from, ptrdiff_t stride) {
    Vector sums[BLOCK_VECTORS] = {0};
    for (int tap = 0; tap < mix->taps; tap++, from += stride)
        UNROLLED (v, BLOCK_VECTORS) sums[v] += mix->factors[point][tap] * vector_load(from + v * LANES);
    UNROLLED (v, BLOCK_VECTORS) vector_store(to + v * LANES, sums[v]);
}

// Appends a source's terms for one block of outputs at each point's cursor, whose rows are `width` apart.
static void pack_source(const Job *job, const Source *source, int64_t block, const float *filters, float **cursors,
                        int64_t width, float *scratch) {
    const Winograd *self = job->state;
    const Window *window = &job->step->parameters.window;
    const Mix down = mix_for(self->y, window, source, 0), across = mix_for(self->x, window, source, 1);
    int64_t row_floats = window->size[1] * BLOCK, terms = source_terms(self, source);
    int64_t first = source->first_channel + window_start(self, job->step, block / PANEL_BLOCKS) * BLOCK;
    for (int64_t c = 0; c < terms; c++) {
        if (c % BLOCK == 0) filters_load(scratch, BLOCK, job->step, filters, block, first + c, BLOCK);
        const float *filter =
            scratch + (c % BLOCK * window->size[0] + source->phase[0]) * row_floats + source->phase[1] * BLOCK;
        for (int y = 0; y < down.points; y++) {
            alignas(BLOCK_BYTES) float between[MOST_POINTS][BLOCK];
            for (int tap = 0; tap < across.taps; tap++)
                mix_taps(&down, y, between[tap], filter + tap * window->stride[1] * BLOCK,
                         window->stride[0] * row_floats);
            for (int x = 0; y != source->idle[0] && x < across.points; x++) {
                if (x == source->idle[1]) continue;
                mix_taps(&across, x, cursors[y * across.points + x], between[0], BLOCK);
                cursors[y * across.points + x] += width;
            }
        }
    }
}

static void pack_block(const Job *job, int64_t block, const float *from, float *to, float *scratch) {
    const Winograd *self = job->state;
    int64_t panel = block / PANEL_BLOCKS, width = panel_blocks(job->step->output.shape.dims[1], panel) * BLOCK;
    float *cursors[POINT_LIMIT] = {0};
    for (int64_t i = 0; i < self->point_count; i++)
        cursors[i] =
            to + panel * self->terms * PANEL + self->points[i].earlier_terms * width + block % PANEL_BLOCKS * BLOCK;
    for (int i = 0; i < self->source_count; i++)
        pack_source(job, &self->sources[i], block, from, cursors, width, scratch);
}

// Points with the same idle sources share one table of offsets.
static anl_status lay_out_points(Job *job) {
    Winograd *self = job->state;
    Point kinds[1 << SOURCE_CAPACITY] = {0};
    self->points = region_allocate(&job->workspace->region, (size_t)self->point_count, sizeof(Point));
    if (!self->points) return FAIL_OUT_OF_MEMORY();
    for (int64_t i = 0, terms = 0; i < self->point_count; terms += self->points[i++].terms) {
        unsigned idle = 0;
        for (int s = 0; s < self->source_count; s++) idle |= (unsigned)source_is_idle(self, &self->sources[s], i) << s;
        Point *kind = &kinds[idle];
        if (!kind->offsets) {
            ptrdiff_t *offsets =
                region_allocate(&job->workspace->region, (size_t)self->blocks * BLOCK / QUAD, sizeof *offsets);
            if (!(kind->offsets = offsets)) return FAIL_OUT_OF_MEMORY();
            for (int s = 0; s < self->source_count; s++)
                for (int64_t c = 0; !(idle >> s & 1) && c < source_terms(self, &self->sources[s]);
                     c += QUAD, kind->terms += QUAD)
                    *offsets++ = (self->sources[s].first_block + c / BLOCK) * self->block_floats + c % BLOCK;
        }
        self->points[i] = (Point){kind->offsets, kind->terms, terms};
    }
    return ANL_OK;
}

static anl_status winograd_prepare(Job *job) {
    Winograd *self = job->state;
    const int64_t *filters = job->step->inputs[1].shape.dims;
    if (!outline(self, job)) return FAIL(ANL_ERROR_UNSUPPORTED, "Winograd's method does not apply");
    epilogue_take_views(&self->epilogue, job->step);
    for (int axis = 0; axis < 2; axis++) self->epilogue.spacing[axis] = self->spacing[axis];
    epilogue_compile(&self->epilogue, job->step);
    TRY(lay_out_points(job));
    int64_t block_bytes = self->block_floats * (int64_t)sizeof(float), blocks = divide_up(filters[0], BLOCK);
    job->scratch_bytes = (int64_t)sizeof(Passes) + (self->group * PANEL_BLOCKS + self->blocks) * block_bytes;

    self->packing =
        (Packing){pack_block, blocks, self->terms * blocks * BLOCK, BLOCK * filters[2] * filters[3] * BLOCK};
    return packing_prepare(job, digest_of(self->sources, sizeof self->sources));
}

#define WINOGRAD(points)                                              \
    {"winograd " #points, PRIMITIVE_CONVOLVE, points,           true, \
     sizeof(Winograd),    winograd_cost,      winograd_prepare, winograd_run}
const Kernel vector_winograd[] = {WINOGRAD(4), WINOGRAD(6), WINOGRAD(8), WINOGRAD(12)};
