// The table of scalar kernels, and the element access that they share.
#include "backends/cpu/scalar/scalar.h"

#include <string.h>

const Kernel *const scalar_kernels[] = {
    &scalar_map,       &scalar_gather, &scalar_scatter,  &scalar_reduce,   &scalar_scan,
    &scalar_normalize, &scalar_sort,   &scalar_suppress, &scalar_compact,  &scalar_convolve,
    &scalar_matmul,    &scalar_attend, &scalar_pool,     &scalar_resample, NULL,
};

double cost_last_resort(const Job *job) {
    (void)job;
    return LAST_RESORT;
}

double cost_unless_float32(const Job *job) {
    return job_type(job, &job->step->output) == ANL_FLOAT32 ? CANNOT_RUN : LAST_RESORT;
}

int64_t view_locate(const View *view, int rank, int64_t number, int64_t indices[ANL_MAX_RANK]) {
    int64_t offset = 0;
    for (int axis = rank - 1; axis >= 0; axis--) {
        indices[axis] = number % view->shape.dims[axis];
        number /= view->shape.dims[axis];
        offset += view_axis_offset(view, axis, indices[axis]);
    }
    return offset;
}

void view_offsets(const View *view, int rank, int64_t first, int count, int64_t *offsets) {
    int64_t indices[ANL_MAX_RANK];
    int last = rank - 1;
    offsets[0] = view_locate(view, rank, first, indices);
    for (int64_t *end = offsets + count; rank > 0 && offsets < end;) {
        int64_t start = 0, length = smaller(view->shape.dims[last] - indices[last], end - offsets);
        for (int axis = 0; axis < last; axis++) start += view_axis_offset(view, axis, indices[axis]);
        if (last == view->blocked_axis)
            for (int64_t i = 0; i < length; i++) offsets[i] = start + view_axis_offset(view, last, indices[last] + i);
        else
            for (int64_t i = 0, stride = view->strides[last], at = start + indices[last] * stride; i < length;
                 i++, at += stride)
                offsets[i] = at;
        offsets += length;
        indices[last] = 0;
        for (int axis = last - 1; axis >= 0 && ++indices[axis] == view->shape.dims[axis]; axis--) indices[axis] = 0;
    }
}

Line line_at(const Job *job, const View *view, const void *data, int rank, int64_t number) {
    int64_t indices[ANL_MAX_RANK];
    anl_dtype dtype = job_type(job, view);
    char *start = (char *)data + view_locate(view, rank, number, indices) * (int64_t)anl_dtype_size(dtype);
    if (rank == view->shape.rank) return (Line){start, dtype, 0, 1};
    return (Line){start, dtype, view->strides[rank], view->shape.dims[rank]};
}

Line output_line(const Job *job, int64_t index) {
    return line_at(job, &job->step->output, job->output, job->step->output.shape.rank - 1, index);
}

Line input_line(const Job *job, int input, int64_t index) {
    const View *view = &job->step->inputs[input];
    return line_at(job, view, job->reads[input], view->shape.rank - 1, index);
}

Line output_element(const Job *job, int64_t index) {
    return line_at(job, &job->step->output, job->output, job->step->output.shape.rank, index);
}

void output_clear_padding(const Job *job) {
    View last = job->step->output;
    int axis = last.blocked_axis;
    if (axis == NOT_BLOCKED || last.shape.dims[axis] % CHANNEL_BLOCK == 0) return;
    int64_t size = (int64_t)anl_dtype_size(job_type(job, &last)), indices[ANL_MAX_RANK];
    int64_t used = last.shape.dims[axis] % CHANNEL_BLOCK, start = view_axis_offset(&last, axis, last.shape.dims[axis]);
    last.shape.dims[axis] = 1;
    for (int64_t i = 0, count = shape_count(&last.shape); i < count; i++) {
        int64_t offset = start + view_locate(&last, last.shape.rank, i, indices);
        memset((char *)job->output + offset * size, 0, (size_t)((CHANNEL_BLOCK - used) * size));
    }
}
