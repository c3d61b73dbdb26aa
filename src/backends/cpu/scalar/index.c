// Gather and scatter.
#include "backends/cpu/scalar/scalar.h"

#include <string.h>

// Gives -1 for an index that is out of range.
static int64_t resolve_index(const Job *job, int64_t index, int64_t extent) {
    if (index >= -extent && index < extent) return index < 0 ? index + extent : index;
    job->workspace->faults |= FAULT_INDEX;
    return -1;
}

enum { GATHER_PIECE = 1024 };

// The last axis of the output, or one element if it has no axes.
static int64_t gathered_length(const Job *job) {
    return job->step->output.shape.rank ? line_length(&job->step->output) : 1;
}

static inline __attribute__((always_inline)) void gather_elements(const Job *job, Line to, Line from, Line indices,
                                                                  int64_t size) {
    const View *data = &job->step->inputs[0];
    const int64_t extent = line_length(data), stride = data->strides[data->shape.rank - 1];
    bool in_one_piece = indices.stride == 0 && to.stride == 1 && from.stride == 1;
    size_t bytes = (size_t)(size * (in_one_piece ? to.length : 1));
    for (int64_t i = 0; i < (in_one_piece ? 1 : to.length); i++) {
        int64_t index = resolve_index(job, ((const int64_t *)indices.data)[i * indices.stride], extent);
        char *target = to.data + i * to.stride * size;
        if (index < 0)
            memset(target, 0, bytes);
        else if (in_one_piece)
            memcpy(target, from.data + index * stride * size, bytes);
        else
            memcpy(target, from.data + (i * from.stride + index * stride) * size, (size_t)size);
    }
}

static void gather_piece(const Job *job, int64_t number, Worker *worker) {
    (void)worker;
    const View *views[] = {&job->step->output, &job->step->inputs[0], &job->step->inputs[1]};
    const void *data[] = {job->output, job->reads[0], job->reads[1]};
    int rank = views[0]->shape.rank;
    int64_t length = gathered_length(job), pieces = divide_up(length, GATHER_PIECE),
            first = number % pieces * GATHER_PIECE;
    Line lines[COUNT_OF(views)];
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        lines[i] = line_at(job, views[i], data[i], rank, number / pieces * length + first);
        lines[i].stride = rank ? views[i]->strides[rank - 1] : 0;
        lines[i].length = smaller(GATHER_PIECE, length - first);
    }
    int64_t size = (int64_t)anl_dtype_size(lines[0].dtype);
    if (size == 1)
        gather_elements(job, lines[0], lines[1], lines[2], 1);
    else if (size == 4)
        gather_elements(job, lines[0], lines[1], lines[2], 4);
    else
        gather_elements(job, lines[0], lines[1], lines[2], size);
}

static void gather_run(const Job *job) {
    int64_t length = gathered_length(job), lines = shape_count(&job->step->output.shape) / length;
    job_run(job, lines * divide_up(length, GATHER_PIECE), 100 + 2 * smaller(length, GATHER_PIECE), gather_piece);
}

static void copy_element(Line to, int64_t to_index, Line from, int64_t from_index, size_t size) {
    elements_copy(to.data, &(int64_t){to_index * to.stride}, from.data, &(int64_t){from_index * from.stride}, 1, size);
}

static void scatter_line(const Job *job, int64_t number, Worker *worker) {
    (void)worker;
    Line data = input_line(job, 0, number), indices = input_line(job, 1, number), updates = input_line(job, 2, number);
    Line output = output_line(job, number);
    Combine combine = job->step->parameters.combine;
    size_t size = anl_dtype_size(output.dtype);
    for (int64_t i = 0; i < data.length; i++) copy_element(output, i, data, i, size);
    for (int64_t i = 0; i < indices.length; i++) {
        int64_t index = resolve_index(job, line_get(indices, i).integer, data.length);
        if (index < 0) continue;
        if (combine == COMBINE_REPLACE)
            copy_element(output, index, updates, i, size);
        else
            line_set(output, index,
                     value_combine(combine, output.dtype, line_get(output, index), line_get(updates, i)));
    }
}

static void scatter_run(const Job *job) {
    const View *inputs = job->step->inputs;
    job_run(job, line_count(&inputs[0]), (line_length(&inputs[0]) + line_length(&inputs[1])) * ELEMENT_CYCLES,
            scatter_line);
}

const Kernel scalar_gather = {"gather", PRIMITIVE_GATHER, .cost = cost_last_resort, .run = gather_run};
const Kernel scalar_scatter = {"scatter", PRIMITIVE_SCATTER, .cost = cost_last_resort, .run = scatter_run};
