// Convolve, matmul, attend, pool and resample in FLOAT64 and INT32, as their definitions read.
#include "backends/cpu/scalar/scalar.h"

#include <math.h>

// The offset of an element of a view of rank 4.
static int64_t offset_of(const View *view, int64_t a, int64_t b, int64_t c, int64_t d) {
    return a * view->strides[0] + view_axis_offset(view, 1, b) + c * view->strides[2] + d * view->strides[3];
}

static double real_input(const Job *job, int input, int64_t a, int64_t b, int64_t c, int64_t d) {
    return ((const double *)job->reads[input])[offset_of(&job->step->inputs[input], a, b, c, d)];
}

// Integer sums wrap.
static inline void add_product(const Job *job, bool real, Value *sum, int64_t left, int64_t right) {
    if (real)
        sum->real += ((const double *)job->reads[0])[left] * ((const double *)job->reads[1])[right];
    else
        sum->integer =
            (uint32_t)sum->integer + ((const uint32_t *)job->reads[0])[left] * ((const uint32_t *)job->reads[1])[right];
}

static bool is_real(const Job *job) {
    return job_type(job, &job->step->output) == ANL_FLOAT64;
}

// Gives -1 outside the input.
static int64_t tap_position(const Step *step, int axis, int64_t output, int64_t tap) {
    const Window *window = &step->parameters.window;
    int64_t position = output * window->stride[axis] + tap * window->dilation[axis] - window->pad[axis];
    return position >= 0 && position < step->inputs[0].shape.dims[2 + axis] ? position : -1;
}

static Value convolve_element(const Job *job, const int64_t *at) {
    const Step *step = job->step;
    const View *weights = &step->inputs[1];
    const int64_t *dims = weights->shape.dims, first = at[1] / (dims[0] / step->parameters.groups) * dims[1];
    bool real = is_real(job);
    Value sum = {0};
    for (int64_t i = 0; i < dims[2]; i++) {
        for (int64_t j = 0; j < dims[3]; j++) {
            int64_t y = tap_position(step, 0, at[2], i), x = tap_position(step, 1, at[3], j);
            for (int64_t c = 0; y >= 0 && x >= 0 && c < dims[1]; c++)
                add_product(job, real, &sum, offset_of(&step->inputs[0], at[0], first + c, y, x),
                            offset_of(weights, at[1], c, i, j));
        }
    }
    return sum;
}

static Value matmul_element(const Job *job, const int64_t *at) {
    const View *left = &job->step->inputs[0], *right = &job->step->inputs[1];
    int64_t row = offset_of(left, at[0], at[1], at[2], 0), column = offset_of(right, at[0], at[1], 0, at[3]);
    bool real = is_real(job);
    Value sum = {0};
    for (int64_t k = 0; k < left->shape.dims[3]; k++)
        add_product(job, real, &sum, row + k * left->strides[3], column + k * right->strides[2]);
    return sum;
}

static Value pool_element(const Job *job, const int64_t *at) {
    const Parameters *parameters = &job->step->parameters;
    Value total = {parameters->combine == COMBINE_MAX ? -INFINITY : 0};
    for (int64_t i = 0; i < parameters->window.size[0]; i++) {
        for (int64_t j = 0; j < parameters->window.size[1]; j++) {
            int64_t y = tap_position(job->step, 0, at[2], i), x = tap_position(job->step, 1, at[3], j);
            if (y < 0 || x < 0) continue;
            total =
                value_combine(parameters->combine, ANL_FLOAT64, total, (Value){real_input(job, 0, at[0], at[1], y, x)});
        }
    }
    return total;
}

static Value resample_element(const Job *job, const int64_t *at) {
    Line rows = input_line(job, 1, at[2]), row_weights = input_line(job, 2, at[2]);
    Line columns = input_line(job, 3, at[3]), column_weights = input_line(job, 4, at[3]);
    Value sum = {0};
    for (int64_t i = 0; i < rows.length; i++)
        for (int64_t j = 0; j < columns.length; j++)
            sum.real += line_get(row_weights, i).real * line_get(column_weights, j).real *
                        real_input(job, 0, at[0], at[1], line_get(rows, i).integer, line_get(columns, j).integer);
    return sum;
}

static void compute_line(const Job *job, int64_t number, Worker *worker) {
    static Value (*const elements[PRIMITIVE_COUNT])(const Job *, const int64_t *) = {
        [PRIMITIVE_CONVOLVE] = convolve_element,
        [PRIMITIVE_MATMUL] = matmul_element,
        [PRIMITIVE_POOL] = pool_element,
        [PRIMITIVE_RESAMPLE] = resample_element,
    };
    (void)worker;
    Line output = output_line(job, number);
    int64_t at[ANL_MAX_RANK];
    view_locate(&job->step->output, 3, number, at);
    for (at[3] = 0; at[3] < output.length; at[3]++) line_set(output, at[3], elements[job->step->primitive](job, at));
}

static void attend_line(const Job *job, int64_t number, Worker *worker) {
    const Step *step = job->step;
    Line output = output_line(job, number);
    int64_t at[ANL_MAX_RANK], keys = step->inputs[1].shape.dims[2];
    view_locate(&step->output, 3, number, at);
    double *scores = worker->scratch, largest = -INFINITY, sum = 0;
    for (int64_t n = 0; n < keys; n++) {
        double score = 0;
        for (int64_t d = 0; d < line_length(&step->inputs[0]); d++)
            score += real_input(job, 0, at[0], at[1], at[2], d) * real_input(job, 1, at[0], at[1], n, d);
        scores[n] =
            score * step->parameters.scale + (step->input_count > 3 ? real_input(job, 3, at[0], at[1], at[2], n) : 0);
        largest = fmax(largest, scores[n]);
    }
    for (int64_t n = 0; n < keys; n++) sum += scores[n] = exp(scores[n] - largest);
    for (int64_t e = 0; e < output.length; e++) {
        double total = 0;
        for (int64_t n = 0; n < keys; n++) total += scores[n] * real_input(job, 2, at[0], at[1], n, e);
        line_set(output, e, (Value){total / sum});
    }
}

static anl_status attend_prepare(Job *job) {
    job->scratch_bytes = job->step->inputs[1].shape.dims[2] * (int64_t)sizeof(double);
    job->most_tasks = line_count(&job->step->output);
    return ANL_OK;
}

static void sums_run(const Job *job) {
    int64_t lines = line_count(&job->step->output);
    int64_t cycles = ((int64_t)(step_operations(job->step) / (uint64_t)lines) + 1) * ELEMENT_CYCLES;
    job_run(job, lines, cycles, job->step->primitive == PRIMITIVE_ATTEND ? attend_line : compute_line);
    output_clear_padding(job);
}

const Kernel scalar_convolve = {"convolve scalar", PRIMITIVE_CONVOLVE, .cost = cost_unless_float32, .run = sums_run};
const Kernel scalar_matmul = {"matmul scalar", PRIMITIVE_MATMUL, .cost = cost_unless_float32, .run = sums_run};
const Kernel scalar_attend = {"attend scalar", PRIMITIVE_ATTEND, .cost = cost_unless_float32, .prepare = attend_prepare,
                              .run = sums_run};
const Kernel scalar_pool = {"pool scalar", PRIMITIVE_POOL, .cost = cost_unless_float32, .run = sums_run};
const Kernel scalar_resample = {"resample scalar", PRIMITIVE_RESAMPLE, .cost = cost_unless_float32, .run = sums_run};
