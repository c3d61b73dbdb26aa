// Converts narrow tiles to floats and back.
#include "backends/cpu/vector/narrow.h"

INLINE int32_t element_at(const void *data, anl_dtype dtype, ptrdiff_t index) {
    switch (dtype) {
    case ANL_BOOL: return ((const uint8_t *)data)[index] != 0;
    case ANL_UINT8: return ((const uint8_t *)data)[index];
    case ANL_INT8: return ((const int8_t *)data)[index];
    case ANL_UINT16: return ((const uint16_t *)data)[index];
    default: return ((const int16_t *)data)[index];
    }
}

INLINE void load_rows(float *to, Tile from, anl_dtype dtype, int64_t rows, int lanes) {
    for (int64_t row = 0; row < rows; row++, to += BLOCK) {
        block_fill(to, 0);
        for (int lane = 0; lane < lanes; lane++)
            to[lane] = (float)element_at(from.data, dtype, row * from.row_stride + lane * from.lane_stride);
    }
}

void narrow_load(float *to, Tile from, anl_dtype dtype, int64_t rows, int lanes) {
    if (dtype == ANL_UINT8)
        load_rows(to, from, ANL_UINT8, rows, lanes);
    else if (dtype == ANL_BOOL)
        load_rows(to, from, ANL_BOOL, rows, lanes);
    else
        load_rows(to, from, dtype, rows, lanes);
}

void narrow_store(Tile to, anl_dtype dtype, const float *from, int64_t rows, int lanes) {
    void *data = to.data;
    int count = to.padded ? BLOCK : lanes;
    bool bytes = anl_dtype_size(dtype) == 1;
    for (ptrdiff_t start = 0; rows > 0; rows--, start += to.row_stride, from += BLOCK) {
        for (int lane = 0; bytes && lane < count; lane++)
            ((uint8_t *)data)[start + lane * to.lane_stride] = (uint8_t)(int32_t)from[lane];
        for (int lane = 0; !bytes && lane < count; lane++)
            ((uint16_t *)data)[start + lane * to.lane_stride] = (uint16_t)(int32_t)from[lane];
    }
}
