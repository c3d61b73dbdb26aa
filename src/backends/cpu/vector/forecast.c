// Turns patches of views into a forecast's entries.
#include "backends/cpu/vector/forecast.h"

void forecast_add(Forecast *forecast, const View *view, const void *data, Patch patch, Span blocks) {
    const int64_t *dims = view->shape.dims, *strides = view->strides;
    bool blocked = view->blocked_axis == 1;
    if (strides[3] != (blocked ? BLOCK : 1) || patch.image >= dims[0]) return;

    int64_t x = larger(patch.x, 0), y = larger(patch.y, 0), rows = smaller(patch.y + patch.height, dims[2]) - y;
    int64_t floats = (smaller(patch.x + patch.width, dims[3]) - x) * strides[3];
    if (floats == strides[2] && rows > 0) {
        floats *= rows;
        rows = 1;
    }
    Span planes = blocked ? blocks : (Span){blocks.begin * BLOCK, smaller(blocks.end * BLOCK, dims[1])};
    const float *corner = (const float *)data + patch.image * strides[0] + y * strides[2] + x * strides[3];
    int count = forecast->count;
    for (int64_t plane = planes.begin; plane < planes.end; plane++)
        for (int64_t row = 0; row < rows; row++)
            for (int64_t i = 0; i < floats && count < FORECAST_CAPACITY; i += FORECAST_BLOCKS * BLOCK)
                forecast->entries[count++] = corner + plane * strides[1] + row * strides[2] + i;
    forecast->count = count;
}
