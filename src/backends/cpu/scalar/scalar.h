// Kernels that take any element type and are the same for every instruction set, and how they reach elements.
#pragma once

#include "backends/cpu/job.h"
#include "base/dtype.h"

#include <math.h>

extern const Kernel scalar_map, scalar_gather, scalar_scatter;
extern const Kernel scalar_reduce, scalar_scan, scalar_normalize, scalar_sort, scalar_suppress, scalar_compact;
extern const Kernel scalar_convolve, scalar_matmul, scalar_attend, scalar_pool, scalar_resample;

enum { CHUNK = 256, ELEMENT_CYCLES = 10 };

// A float of any width, or an integer, with a UINT64 as its bits.
typedef union Value {
    double real;
    int64_t integer;
} Value;

// Elements at equal distances.
typedef struct Line {
    char *data;
    anl_dtype dtype;
    int64_t stride, length;
} Line;

// The line along axis `rank` at element `number` of the axes before it. Past the last axis it has one element.
Line line_at(const Job *job, const View *view, const void *data, int rank, int64_t number);
// Line number `index` along the last axis of the step's output or of one of its inputs.
Line output_line(const Job *job, int64_t index);
Line input_line(const Job *job, int input, int64_t index);
// The line of one element that is element number `index` of the output.
Line output_element(const Job *job, int64_t index);

static inline int64_t line_count(const View *view) {
    return shape_count(&view->shape) / view->shape.dims[view->shape.rank - 1];
}

static inline int64_t line_length(const View *view) {
    return view->shape.dims[view->shape.rank - 1];
}

static inline Value line_get(Line line, int64_t index) {
    index *= line.stride;
    if (line.dtype == ANL_FLOAT32) return (Value){.real = ((const float *)line.data)[index]};
    if (line.dtype == ANL_INT64) return (Value){.integer = ((const int64_t *)line.data)[index]};
    if (dtype_is_float(line.dtype)) return (Value){.real = element_get_real(line.data, line.dtype, index)};
    return (Value){.integer = element_get_integer(line.data, line.dtype, index)};
}

static inline void line_set(Line line, int64_t index, Value value) {
    index *= line.stride;
    if (line.dtype == ANL_FLOAT32)
        ((float *)line.data)[index] = (float)value.real;
    else if (line.dtype == ANL_INT64)
        ((int64_t *)line.data)[index] = value.integer;
    else if (dtype_is_float(line.dtype))
        element_set_real(line.data, line.dtype, index, value.real);
    else
        element_set_integer(line.data, line.dtype, index, value.integer);
}

// The type is a float or INT64.
static inline Value value_combine(Combine combine, anl_dtype dtype, Value a, Value b) {
    bool real = dtype != ANL_INT64;
    uint64_t x = (uint64_t)a.integer, y = (uint64_t)b.integer;
    switch (combine) {
    case COMBINE_SUM: return real ? (Value){.real = a.real + b.real} : (Value){.integer = (int64_t)(x + y)};
    case COMBINE_PRODUCT: return real ? (Value){.real = a.real * b.real} : (Value){.integer = (int64_t)(x * y)};
    case COMBINE_MIN: return (real ? b.real < a.real || isnan(b.real) : b.integer < a.integer) ? b : a;
    case COMBINE_MAX: return (real ? b.real > a.real || isnan(b.real) : b.integer > a.integer) ? b : a;
    default: return b;
    }
}

// Splits a row-major element number over the first `rank` axes, and gives its offset from element 0.
int64_t view_locate(const View *view, int rank, int64_t number, int64_t indices[ANL_MAX_RANK]);
// The same offsets for `count` consecutive numbers.
void view_offsets(const View *view, int rank, int64_t first, int count, int64_t *offsets);
// Zeroes the lanes that round up a blocked output.
void output_clear_padding(const Job *job);

double cost_last_resort(const Job *job);
// For kernels with no epilogue, which leave FLOAT32 to the vector kernels.
double cost_unless_float32(const Job *job);
