// Tiles: rows of up to 16 lanes, the shape in which the vector kernels see any view.
#pragma once

#include "backends/cpu/job.h"
#include "backends/cpu/vector/vector.h"

typedef struct Tile {
    float *data;
    ptrdiff_t row_stride, lane_stride;
    bool padded; // it is part of a blocked view, and owns all 16 lanes
} Tile;

// Rows whose 16 lanes lie together.
INLINE Tile tile_of_rows(const float *data, ptrdiff_t row_stride) {
    return (Tile){(float *)data, row_stride, 1, true};
}

INLINE bool tile_has_whole_rows(Tile tile, int lanes) {
    return tile.padded || (tile.lane_stride == 1 && lanes == BLOCK);
}

INLINE Tile tile_skip_rows(Tile tile, int64_t rows) {
    tile.data += rows * tile.row_stride;
    return tile;
}

// In a view of [N, C, H, W], the pixels from (y, x) rightwards, with one block of channels as lanes.
INLINE Tile tile_of_pixels(const View *view, const void *data, int64_t image, int64_t block, int64_t y, int64_t x) {
    bool blocked = view->blocked_axis == 1;
    const int64_t *strides = view->strides;
    int64_t offset = image * strides[0] + block * (blocked ? 1 : BLOCK) * strides[1] + y * strides[2] + x * strides[3];
    return (Tile){(float *)data + offset, strides[3], blocked ? 1 : strides[1], blocked};
}

INLINE int block_lanes(int64_t channels, int64_t block) {
    return (int)smaller(BLOCK, channels - block * BLOCK);
}

INLINE void block_copy(float *to, const float *from) {
    UNROLLED (v, BLOCK_VECTORS) vector_store(to + v * LANES, vector_load(from + v * LANES));
}

INLINE void block_fill(float *to, float value) {
    UNROLLED (v, BLOCK_VECTORS) vector_store(to + v * LANES, vector_splat(value));
}

// Both write zeros to the unused lanes, where the destination has them.
void tile_load(float *to, ptrdiff_t to_stride, Tile from, int64_t rows, int lanes) PER_SET(tile_load);
void tile_store(Tile to, const float *from, ptrdiff_t from_stride, int64_t rows, int lanes) PER_SET(tile_store);

// A rectangle of one image's pixels.
typedef struct Patch {
    int64_t image, y, x, height, width;
} Patch;

// One row of an image, which has zeros all around it.
typedef struct ImageRow {
    Tile tile; // at x = 0
    int64_t width;
    int lanes;
} ImageRow;

INLINE ImageRow image_row(const View *view, const void *data, int64_t image, int64_t block, int64_t y) {
    bool inside = y >= 0 && y < view->shape.dims[2];
    Tile tile = tile_of_pixels(view, data, image, block, inside ? y : 0, 0);
    return (ImageRow){tile, inside ? view->shape.dims[3] : 0, block_lanes(view->shape.dims[1], block)};
}

// Of the positions first + i * step for i below `count`, the range of i that falls in [0, length).
INLINE Span range_inside(int64_t first, int64_t step, int64_t count, int64_t length) {
    int64_t begin = first >= 0 ? 0 : smaller(count, divide_up(-first, step));
    if (first + (count - 1) * step < length) return (Span){begin, count};
    return (Span){begin, first >= length ? begin : larger(begin, divide_up(length - first, step))};
}

// Loads the pixels x, x + step and so on as neighbouring rows.
void image_row_load(float *to, ImageRow row, int64_t x, int64_t step, int64_t count) PER_SET(image_row_load);

enum { ALONG_LANES = -1, TILING_VIEW_CAPACITY = 2 + PROGRAM_OPERAND_CAPACITY };

// A cover of a step's output by tiles. Its views are the output, the operands and then any input.
typedef struct Tiling {
    const View *views[TILING_VIEW_CAPACITY];
    int view_count;
    int64_t element_bytes[TILING_VIEW_CAPACITY]; // tiles of other types than FLOAT32 are only for narrow.h
    int lane_axis, row_axis;                     // with ALONG_LANES each row goes on where the last one ended
    int64_t extents[ANL_MAX_RANK], counts[ANL_MAX_RANK], count;
} Tiling;

// Rows and lanes at one place in all the views of a tiling.
typedef struct TileSet {
    Tile tiles[TILING_VIEW_CAPACITY];
    int64_t rows;
    int lanes;
    int rest; // with ALONG_LANES, the lanes of one more row
} TileSet;

// Chooses the axes that keep the most accesses contiguous.
void tiling_choose_axes(Tiling *tiling, const Job *job) PER_SET(tiling_choose_axes);
void tiling_divide(Tiling *tiling, int64_t rows) PER_SET(tiling_divide);
void tiling_locate(const Tiling *tiling, const Job *job, int64_t index, TileSet *set) PER_SET(tiling_locate);
// Moves on to the row of `rest`, if there is one.
bool tile_set_next(const Tiling *tiling, TileSet *set) PER_SET(tile_set_next);
