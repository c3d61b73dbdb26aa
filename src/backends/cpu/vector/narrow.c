// Converts narrow tiles to floats and back, in the longest runs of neighbouring elements that a tile has.
#include "backends/cpu/vector/narrow.h"

INLINE void widen_spaced(float *restrict to, const void *restrict from, ptrdiff_t stride, anl_dtype dtype,
                         int64_t count) {
#define EACH(Type) \
    for (; i < count; i++) to[i] = (float)((const Type *)from)[i * stride]
    int64_t i = 0;
    switch (dtype) {
    case ANL_UINT8: EACH(uint8_t); break;
    case ANL_INT8: EACH(int8_t); break;
    case ANL_UINT16: EACH(uint16_t); break;
    case ANL_INT16: EACH(int16_t); break;
    case ANL_BOOL:
        for (; i < count; i++) to[i] = ((const uint8_t *)from)[i * stride] != 0;
        break;
    default:
        for (; stride == 1 && i + LANES <= count; i += LANES)
            vector_store(to + i, vector_load_halves((const uint16_t *)from + i));
        for (; i < count; i++) to[i] = half_to_float(((const uint16_t *)from)[i * stride]);
    }
#undef EACH
}

static void widen(float *to, const void *data, ptrdiff_t start, ptrdiff_t stride, anl_dtype dtype, int64_t count) {
    const char *from = (const char *)data + start * narrow_bytes(dtype);
    if (stride == 1)
        widen_spaced(to, from, 1, dtype, count);
    else
        widen_spaced(to, from, stride, dtype, count);
}

INLINE void narrow_spaced(void *restrict to, ptrdiff_t stride, anl_dtype dtype, const float *restrict from,
                          int64_t count) {
    uint8_t *bytes = to;
    uint16_t *words = to;
    int64_t i = 0;
    if (dtype == ANL_FLOAT16) {
        for (; stride == 1 && i + LANES <= count; i += LANES) vector_store_halves(words + i, vector_load(from + i));
        for (; i < count; i++) words[i * stride] = half_from_float(from[i]);
    } else if (narrow_bytes(dtype) == 1) {
        for (; i < count; i++) bytes[i * stride] = (uint8_t)(int32_t)from[i];
    } else {
        for (; i < count; i++) words[i * stride] = (uint16_t)(int32_t)from[i];
    }
}

static void narrow(void *data, ptrdiff_t start, ptrdiff_t stride, anl_dtype dtype, const float *from, int64_t count) {
    char *to = (char *)data + start * narrow_bytes(dtype);
    if (stride == 1)
        narrow_spaced(to, 1, dtype, from, count);
    else
        narrow_spaced(to, stride, dtype, from, count);
}

static bool is_one_line(Tile tile, int lanes) {
    return (tile.padded || lanes == BLOCK) && tile.row_stride == BLOCK * tile.lane_stride;
}

static bool lies_in_columns(Tile tile, int64_t rows) {
    return tile.row_stride == 1 && rows >= BLOCK;
}

void narrow_load(float *to, Tile from, anl_dtype dtype, int64_t rows, int lanes) {
    alignas(BLOCK_BYTES) float columns[BLOCK][NARROW_ROWS];
    if (is_one_line(from, lanes)) {
        widen(to, from.data, 0, from.lane_stride, dtype, rows * BLOCK);
    } else if (lies_in_columns(from, rows)) {
        for (int lane = 0; lane < lanes; lane++)
            widen(columns[lane], from.data, lane * from.lane_stride, 1, dtype, rows);
        tile_load(to, BLOCK, (Tile){columns[0], 1, NARROW_ROWS}, rows, lanes);
    } else {
        for (int64_t row = 0; row < rows; row++, to += BLOCK) {
            block_fill(to, 0);
            widen(to, from.data, row * from.row_stride, from.lane_stride, dtype, lanes);
        }
    }
}

void narrow_store(Tile to, anl_dtype dtype, const float *from, int64_t rows, int lanes) {
    alignas(BLOCK_BYTES) float columns[BLOCK][NARROW_ROWS];
    if (is_one_line(to, lanes)) {
        narrow(to.data, 0, to.lane_stride, dtype, from, rows * BLOCK);
    } else if (lies_in_columns(to, rows)) {
        tile_store((Tile){columns[0], 1, NARROW_ROWS}, from, BLOCK, rows, lanes);
        for (int lane = 0; lane < lanes; lane++) narrow(to.data, lane * to.lane_stride, 1, dtype, columns[lane], rows);
    } else {
        for (int64_t row = 0; row < rows; row++, from += BLOCK)
            narrow(to.data, row * to.row_stride, to.lane_stride, dtype, from, to.padded ? BLOCK : lanes);
    }
}
