// Gather and scatter.
#include "backends/cpu/scalar/scalar.h"

#include <string.h>

// Gives -1 for an index that is out of range.
static int64_t resolve_index(const Job *job, int64_t index, int64_t extent) {
    if (index >= -extent && index < extent) return index < 0 ? index + extent : index;
    job->workspace->faults |= FAULT_INDEX;
    return -1;
}

static void gather_chunk(const Job *job, int64_t chunk, Worker *worker) {
    (void)worker;
    const View *data = &job->step->inputs[0], *output = &job->step->output;
    int64_t first = chunk * CHUNK, to[CHUNK], from[CHUNK], index_offsets[CHUNK];
    int64_t size = (int64_t)anl_dtype_size(job_type(job, output));
    int count = (int)smaller(CHUNK, shape_count(&output->shape) - first), rank = output->shape.rank, valid = 0;
    view_offsets(output, rank, first, count, to);
    view_offsets(data, rank, first, count, from);
    view_offsets(&job->step->inputs[1], rank, first, count, index_offsets);
    for (int i = 0; i < count; i++) {
        int64_t index = resolve_index(job, ((const int64_t *)job->reads[1])[index_offsets[i]], data->shape.dims[rank]);
        if (index < 0) {
            memset((char *)job->output + to[i] * size, 0, (size_t)size);
            continue;
        }
        to[valid] = to[i];
        from[valid++] = from[i] + index * data->strides[rank];
    }
    elements_copy(job->output, to, job->reads[0], from, valid, (size_t)size);
}

static void gather_run(const Job *job) {
    job_run(job, divide_up(shape_count(&job->step->output.shape), CHUNK), CHUNK * ELEMENT_CYCLES, gather_chunk);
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
