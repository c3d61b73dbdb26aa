// Pool and resample on plain planes, such as a picture's colours, with the lanes along a row. A task is one row of the
// output: the input's rows are combined into one, and then its columns.
#include "backends/cpu/vector/combine.h"
#include "backends/cpu/vector/kernels.h"
#include "backends/cpu/vector/tiled.h"

// The positions of a row that a pool's windows cover, from the first tap of the first.
static int64_t pool_reach(const Step *step) {
    const Window *window = &step->parameters.window;
    return (step->output.shape.dims[3] - 1) * window->stride[1] + (int64_t)(window->size[1] - 1) * window->dilation[1] +
           1;
}

// The scratch holds two rows of this length.
static int64_t row_floats(const Step *step) {
    int64_t length = step->primitive == PRIMITIVE_POOL ? pool_reach(step) : step->inputs[0].shape.dims[3];
    return round_up(larger(length, step->output.shape.dims[3]), BLOCK) + BLOCK;
}

static void pool_into(Combine combine, float *restrict totals, const float *restrict from, int64_t count) {
    if (combine == COMBINE_MAX)
        for (int64_t x = 0; x < count; x++) totals[x] = from[x] > totals[x] ? from[x] : totals[x];
    else
        for (int64_t x = 0; x < count; x++) totals[x] += from[x];
}

static void pool_row(const Job *job, const float *plane, int64_t y, float *mixed, float *results) {
    const Step *step = job->step;
    const View *input = &step->inputs[0];
    const Window *window = &step->parameters.window;
    Combine combine = step->parameters.combine;
    int64_t top = y * window->stride[0] - window->pad[0], width = step->output.shape.dims[3];
    Span taps = range_inside(top, window->dilation[0], window->size[0], input->shape.dims[2]);
    Span inside = range_inside(-window->pad[1], 1, pool_reach(step), input->shape.dims[3]);
    for (int64_t x = 0, end = row_floats(step); x < end; x++) mixed[x] = results[x] = identity_of(combine);
    for (int64_t tap = taps.begin; tap < taps.end; tap++) {
        const float *row = plane + (top + tap * window->dilation[0]) * input->strides[2];
        pool_into(combine, mixed + inside.begin, row + inside.begin - window->pad[1], inside.end - inside.begin);
    }
    int64_t stride = window->stride[1];
    for (int64_t tap = 0; tap < window->size[1]; tap++)
        pool_into(combine, results, mixed + tap * window->dilation[1], (width - 1) * stride + 1);
    for (int64_t x = 1; stride > 1 && x < width; x++) results[x] = results[x * stride];
}

INLINE void resample_columns(const Job *job, const float *restrict mixed, float *restrict results, int64_t taps) {
    const int32_t *columns = job->reads[3];
    const float *weights = job->reads[4];
    for (int64_t x = 0, width = job->step->output.shape.dims[3]; x < width; x++, columns += taps, weights += taps) {
        float sum = weights[0] * mixed[columns[0]];
        for (int64_t tap = 1; tap < taps; tap++) sum += weights[tap] * mixed[columns[tap]];
        results[x] = sum;
    }
}

static void resample_row(const Job *job, const float *plane, int64_t y, float *restrict mixed, float *results) {
    const View *inputs = job->step->inputs;
    int64_t down = inputs[1].shape.dims[1], across = inputs[3].shape.dims[1], width = inputs[0].shape.dims[3];
    for (int64_t tap = 0; tap < down; tap++) {
        const float *row = plane + ((const int32_t *)job->reads[1])[y * down + tap] * inputs[0].strides[2];
        float weight = ((const float *)job->reads[2])[y * down + tap];
        for (int64_t x = 0; x < width; x++) mixed[x] = (tap ? mixed[x] : 0) + weight * row[x];
    }
    if (across == 1)
        resample_columns(job, mixed, results, 1);
    else if (across == 2)
        resample_columns(job, mixed, results, 2);
    else
        resample_columns(job, mixed, results, across);
}

static void planar_task(const Job *job, int64_t index, Worker *worker) {
    const Tiled *self = job->state;
    const Step *step = job->step;
    const int64_t *dims = step->output.shape.dims, *strides = step->inputs[0].strides, number = index / dims[2];
    const float *plane = (const float *)job->reads[0] + number / dims[1] * strides[0] + number % dims[1] * strides[1];
    float *mixed = worker->scratch, *results = mixed + row_floats(step);
    (step->primitive == PRIMITIVE_POOL ? pool_row : resample_row)(job, plane, index % dims[2], mixed, results);
    TileSet set;
    tiling_locate(&self->tiling, job, index, &set);
    finish_line(self, results, &set);
}

static anl_status planar_prepare(Job *job) {
    Tiling *tiling = prepare_tiled(job);
    tiling->view_count--; // the input has another shape
    tiling->lane_axis = 3;
    tiling->row_axis = ALONG_LANES;
    tiling_divide(tiling, divide_up(job->step->output.shape.dims[3], BLOCK));
    job->scratch_bytes = 2 * row_floats(job->step) * (int64_t)sizeof(float);
    job->most_tasks = tiling->count;
    return ANL_OK;
}

static void planar_run(const Job *job) {
    run_tiled(job, 2 * BLOCK, planar_task);
}

// First choice where rows are long, unless a pool has the channels to fill its lanes.
static double planar_cost(const Job *job) {
    const Step *step = job->step;
    const View *input = &step->inputs[0];
    bool pools = step->primitive == PRIMITIVE_POOL;
    bool runs = pools ? job_is_float32(job) && pool_reach(step) <= 2 * input->shape.dims[3] + BLOCK
                      : job_type(job, &step->output) == ANL_FLOAT32;
    for (int i = 0; i < step_read_count(step); i++) runs &= step_read(step, i)->blocked_axis == NOT_BLOCKED;
    if (!runs || step->output.blocked_axis != NOT_BLOCKED || input->strides[3] != 1 || job_is_fed(job))
        return CANNOT_RUN;
    bool few_channels = input->shape.dims[1] < BLOCK / 2;
    return step->output.shape.dims[3] >= BLOCK && (few_channels || (!pools && step->output.strides[3] == 1)) ? 0 : 1;
}

#define PLANAR(name, primitive) {name, primitive, 0, false, sizeof(Tiled), planar_cost, planar_prepare, planar_run}
const Kernel vector_planar[] = {PLANAR("pool planar", PRIMITIVE_POOL), PLANAR("resample planar", PRIMITIVE_RESAMPLE)};
