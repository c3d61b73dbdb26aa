// Gather and scatter.
#include "backends/cpu/scalar/scalar.h"

#include <string.h>

// Gives -1 for an index that is out of range.
static int64_t resolve_index(const Job *job, int64_t index, int64_t extent) {
    if (__builtin_expect((uint64_t)index < (uint64_t)extent, true)) return index;
    if (index < 0 && index >= -extent) return index + extent;
    job->workspace->faults |= FAULT_INDEX;
    return -1;
}

enum { GATHER_PIECE = 1024, COPIED_BYTES = 64 << 10 };

// The last axis of the output, or one element if it has no axes.
static int64_t gathered_length(const Job *job) {
    return job->step->output.shape.rank ? line_length(&job->step->output) : 1;
}

static inline __attribute__((always_inline)) void gather_elements(const Job *job, Line to, Line from, Line indices,
                                                                  int64_t size) {
    const View *data = &job->step->inputs[0];
    const int64_t extent = line_length(data), stride = data->strides[data->shape.rank - 1];
    if (indices.stride == 0 && to.stride == 1 && from.stride == 1) {
        int64_t index = resolve_index(job, *(const int64_t *)indices.data, extent);
        if (index < 0)
            memset(to.data, 0, (size_t)(to.length * size));
        else
            memcpy(to.data, from.data + index * stride * size, (size_t)(to.length * size));
        return;
    }
    for (int64_t i = 0; i < to.length; i++) {
        static const char zeros[sizeof(int64_t)];
        int64_t index = resolve_index(job, ((const int64_t *)indices.data)[i * indices.stride], extent);
        memcpy(to.data + i * to.stride * size,
               index < 0 ? zeros : from.data + (i * from.stride + index * stride) * size, (size_t)size);
    }
}

// A task is a piece of one long line, or this many short ones.
static int64_t lines_at_once(int64_t length) {
    return larger(1, smaller(CHUNK, GATHER_PIECE / length));
}

static void gather_piece(const Job *job, int64_t number, Worker *worker) {
    (void)worker;
    const View *views[] = {&job->step->output, &job->step->inputs[0], &job->step->inputs[1]};
    const char *data[] = {job->output, job->reads[0], job->reads[1]};
    int rank = views[0]->shape.rank;
    int64_t length = gathered_length(job), pieces = divide_up(length, GATHER_PIECE);
    int64_t first = number % pieces * GATHER_PIECE, first_line = number / pieces * lines_at_once(length);
    int count = (int)smaller(lines_at_once(length), shape_count(&views[0]->shape) / length - first_line);
    int64_t size = (int64_t)anl_dtype_size(job_type(job, views[0])), offsets[COUNT_OF(views)][CHUNK];
    const int64_t sizes[] = {size, size, sizeof(int64_t)};
    Line lines[COUNT_OF(views)];
    for (size_t i = 0; i < COUNT_OF(views); i++) {
        view_offsets(views[i], rank ? rank - 1 : 0, first_line, count, offsets[i]);
        lines[i] =
            (Line){.stride = rank ? views[i]->strides[rank - 1] : 0, .length = smaller(GATHER_PIECE, length - first)};
    }
    for (int line = 0; line < count; line++) {
        for (size_t i = 0; i < COUNT_OF(views); i++)
            lines[i].data = (char *)data[i] + (offsets[i][line] + first * lines[i].stride) * sizes[i];
        if (size == 1)
            gather_elements(job, lines[0], lines[1], lines[2], 1);
        else if (size == 4)
            gather_elements(job, lines[0], lines[1], lines[2], 4);
        else
            gather_elements(job, lines[0], lines[1], lines[2], size);
    }
}

static void gather_run(const Job *job) {
    int64_t length = gathered_length(job), lines = shape_count(&job->step->output.shape) / length;
    int64_t at_once = smaller(lines_at_once(length), lines);
    job_run(job, divide_up(lines, at_once) * divide_up(length, GATHER_PIECE),
            100 + at_once * (ELEMENT_CYCLES + 2 * smaller(length, GATHER_PIECE)), gather_piece);
}

static inline void copy_element(Line to, int64_t to_index, Line from, int64_t from_index, int64_t size) {
    char *target = to.data + to_index * to.stride * size;
    const char *source = from.data + from_index * from.stride * size;
    if (size == sizeof(float))
        memcpy(target, source, sizeof(float));
    else
        memcpy(target, source, (size_t)size);
}

// The data and the output are each one run of memory, in the same order.
static bool copies_whole(const Step *step) {
    const View *data = &step->inputs[0], *output = &step->output;
    Span span = view_span(output);
    bool alike = span.begin == output->offset && span.end - span.begin == shape_count(&output->shape);
    for (int axis = 0; axis < output->shape.rank; axis++)
        alike &= output->shape.dims[axis] == 1 || data->strides[axis] == output->strides[axis];
    return alike;
}

static int64_t output_bytes(const Job *job) {
    return shape_count(&job->step->output.shape) * (int64_t)anl_dtype_size(job_type(job, &job->step->output));
}

static void copy_piece(const Job *job, int64_t number, Worker *worker) {
    (void)worker;
    int64_t start = number * COPIED_BYTES;
    memcpy((char *)job->output + start, (const char *)job->reads[0] + start,
           (size_t)smaller(COPIED_BYTES, output_bytes(job) - start));
}

static void scatter_line(const Job *job, int64_t number, Worker *worker) {
    (void)worker;
    Line data = input_line(job, 0, number), indices = input_line(job, 1, number), updates = input_line(job, 2, number);
    Line output = output_line(job, number);
    Combine combine = job->step->parameters.combine;
    int64_t size = (int64_t)anl_dtype_size(output.dtype), uncopied = copies_whole(job->step) ? 0 : data.length;
    for (int64_t i = 0; i < uncopied; i++) copy_element(output, i, data, i, size);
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
    if (copies_whole(job->step))
        job_run(job, divide_up(output_bytes(job), COPIED_BYTES), COPIED_BYTES / 16, copy_piece);
    job_run(job, line_count(&inputs[0]), line_length(&inputs[0]) + line_length(&inputs[1]) * ELEMENT_CYCLES,
            scatter_line);
}

const Kernel scalar_gather = {"gather", PRIMITIVE_GATHER, .cost = cost_last_resort, .run = gather_run};
const Kernel scalar_scatter = {"scatter", PRIMITIVE_SCATTER, .cost = cost_last_resort, .run = scatter_run};
