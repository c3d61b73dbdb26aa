// One form for any window, and one for common windows that loads each input only once for all its taps.
#include "backends/cpu/vector/slide.h"

enum { GROUP = 8 / BLOCK_VECTORS, LONG_GROUP = 7, SHORT_GROUP = 4, MOST_TAPS = 7 };

INLINE float identity_of(Reduction reduction) {
    return reduction == REDUCTION_MAX ? -INFINITY : 0;
}

INLINE Vector reduced(Reduction reduction, Vector total, Vector input, Vector weight) {
    if (reduction == REDUCTION_WEIGHTED) return vector_accumulate(total, input, weight);
    return reduction == REDUCTION_MAX ? vector_max(total, input) : total + input;
}

// `count` outputs from x on, over the given range of each row's taps.
INLINE void reduce_any(Reduction reduction, const Window *window, const Rows *rows, const OutletRow *to, int64_t x,
                       int count, Span taps) {
    Vector totals[BLOCK_VECTORS][GROUP];
    UNROLLED (v, BLOCK_VECTORS)
        UNROLLED (i, count) totals[v][i] = vector_splat(identity_of(reduction));
    ptrdiff_t step = window->stride[1] * rows->pixel_stride, tap_step = window->dilation[1] * rows->pixel_stride;
    for (int64_t row = 0; row < rows->count; row++) {
        ptrdiff_t offset = row * rows->row_stride + x * step - window->pad[1] * rows->pixel_stride;
        Vector partial[BLOCK_VECTORS][GROUP] = {0}; // keeps long sums accurate
        for (int64_t tap = taps.begin; tap < taps.end; tap++)
            UNROLLED (v, BLOCK_VECTORS)
                UNROLLED (i, count) {
                    Vector input = vector_load(rows->data + offset + tap * tap_step + i * step + v * LANES),
                           weight = input;
                    if (reduction == REDUCTION_WEIGHTED)
                        weight = vector_load(rows->weights + (row * window->size[1] + tap) * BLOCK + v * LANES);
                    if (reduction == REDUCTION_SUM)
                        partial[v][i] += input;
                    else
                        totals[v][i] = reduced(reduction, totals[v][i], input, weight);
                }
        if (reduction == REDUCTION_SUM)
            UNROLLED (v, BLOCK_VECTORS)
                UNROLLED (i, count) totals[v][i] += partial[v][i];
    }
    UNROLLED (v, BLOCK_VECTORS) outlet_row_store(to, x, v, totals[v], count, count);
}

INLINE void slide_any(Reduction reduction, const Window *window, Rows rows, OutletRow to, int64_t width) {
    int64_t reach = (int64_t)(window->size[1] - 1) * window->dilation[1];
    Span interior = range_inside(-window->pad[1], window->stride[1], width, rows.width - reach);
    if (interior.end - interior.begin < GROUP) interior.begin = interior.end = width;
    // The last group overlaps the one before it.
    for (int64_t x = interior.begin; x < interior.end; x += GROUP)
        reduce_any(reduction, window, &rows, &to, smaller(x, interior.end - GROUP), GROUP, (Span){0, window->size[1]});
    for (int64_t x = 0; (x = x == interior.begin ? interior.end : x) < width; x++) {
        Span taps =
            range_inside(x * window->stride[1] - window->pad[1], window->dilation[1], window->size[1], rows.width);
        reduce_any(reduction, window, &rows, &to, x, 1, taps);
    }
}

// Only the first and last size / 2 inputs may lie outside the row.
INLINE void reduce_common(Reduction reduction, int size, int stride, int pad, const Rows *rows, const OutletRow *to,
                          int64_t x, int count) {
    const int inputs = (count - 1) * stride + size;
    const int64_t first = x * stride - pad;
    for (int v = 0; v < BLOCK_VECTORS; v++) {
        Vector totals[LONG_GROUP], weights[MOST_TAPS] = {0};
        UNROLLED (i, count) totals[i] = vector_splat(identity_of(reduction));
        for (int64_t row = 0; row < rows->count; row++) {
            const float *from = rows->data + row * rows->row_stride + first * BLOCK + v * LANES;
            OPAQUE(from);
            if (reduction == REDUCTION_WEIGHTED)
                UNROLLED (tap, size) weights[tap] = vector_load(rows->weights + (row * size + tap) * BLOCK + v * LANES);
            UNROLLED (j, inputs) {
                if ((j < size / 2 && first + j < 0) || (j >= inputs - size / 2 && first + j >= rows->width)) continue;
                Vector input = vector_load(from + j * BLOCK);
                UNROLLED (tap, size) {
                    int i = (j - tap) / stride;
                    if (j >= tap && (j - tap) % stride == 0 && i < count)
                        totals[i] = reduced(reduction, totals[i], input, weights[tap]);
                }
            }
        }
        outlet_row_store(to, x, v, totals, count, count);
    }
}

// Last groups overlap those before them.
INLINE void slide_common(Reduction reduction, int size, int stride, int pad, Rows rows, OutletRow to, int64_t width) {
    int64_t x = 0;
    for (; width >= LONG_GROUP && width - x > SHORT_GROUP && width - x != 2 * SHORT_GROUP; x += LONG_GROUP)
        reduce_common(reduction, size, stride, pad, &rows, &to, smaller(x, width - LONG_GROUP), LONG_GROUP);
    for (; x < width; x += SHORT_GROUP)
        reduce_common(reduction, size, stride, pad, &rows, &to, smaller(x, width - SHORT_GROUP), SHORT_GROUP);
}

// A size of 0 stands for any window.
#define EACH_SLIDE(f)                                                                                           \
    f(WEIGHTED, 3, 1) f(WEIGHTED, 3, 2) f(WEIGHTED, 5, 1) f(WEIGHTED, 5, 2) f(WEIGHTED, 7, 1) f(WEIGHTED, 0, 0) \
        f(MAX, 3, 1) f(MAX, 3, 2) f(MAX, 5, 1) f(MAX, 0, 0) f(SUM, 3, 1) f(SUM, 0, 0)
#define DEFINE_SLIDE(reduction, size, stride)                                                                       \
    static void slide_##reduction##_##size##_##stride(const Window *window, const Rows *rows, const Outlet *outlet, \
                                                      int block, int64_t row) {                                     \
        OutletRow to = outlet_row(outlet, block, row);                                                              \
        if (size)                                                                                                   \
            slide_common(REDUCTION_##reduction, size, (stride) ? (stride) : 1, window->pad[1], *rows, to,           \
                         outlet->patch.width);                                                                      \
        else                                                                                                        \
            slide_any(REDUCTION_##reduction, window, *rows, to, outlet->patch.width);                               \
    }
#define TABLE_ROW(reduction, size, stride) {REDUCTION_##reduction, size, stride, slide_##reduction##_##size##_##stride},
EACH_SLIDE(DEFINE_SLIDE)

Slide *slide_choose(Reduction reduction, const Window *window, int64_t input_width, int64_t output_width,
                    bool compact) {
    static const struct {
        Reduction reduction;
        int size, stride;
        Slide *slide;
    } table[] = {EACH_SLIDE(TABLE_ROW)};
    int size = window->size[1];
    int64_t overhang = (output_width - 1) * window->stride[1] + size - window->pad[1] - input_width;
    bool common = compact && window->dilation[1] == 1 && output_width >= SHORT_GROUP && window->pad[1] <= size / 2 &&
                  overhang <= size / 2;
    size_t i = 0;
    while (table[i].reduction != reduction ||
           (table[i].size && !(common && table[i].size == size && table[i].stride == window->stride[1])))
        i++;
    return table[i].slide;
}
