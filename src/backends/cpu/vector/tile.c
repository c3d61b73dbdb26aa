// Moves tiles between any strides and whole rows, and covers views with them.
#include "backends/cpu/vector/tile.h"

#include <string.h>

enum { WORTHWHILE_LENGTH = 8, WORTHWHILE_ROWS = 32, LONG_LINE = 16 * BLOCK };

// The last square overlaps the one before it, so that rows need not be a multiple of LANES.
static void load_transposed(float *to, ptrdiff_t to_stride, Tile from, int64_t rows, int lanes) {
    for (int first = 0; first < BLOCK; first += LANES) {
        for (int64_t start = 0; start < rows; start += LANES) {
            int64_t row = smaller(start, rows - LANES);
            const float *source = from.data + first * from.lane_stride + row;
            Vector square[LANES];
            UNROLLED (i, LANES)
                square[i] = first + i < lanes ? vector_load(source + i * from.lane_stride) : (Vector){0};
            vector_transpose(square);
            UNROLLED (i, LANES) vector_store(to + (row + i) * to_stride + first, square[i]);
        }
    }
}

static void store_transposed(Tile to, const float *from, ptrdiff_t from_stride, int64_t rows, int lanes) {
    for (int first = 0; first < lanes; first += LANES) {
        for (int64_t start = 0; start < rows; start += LANES) {
            int64_t row = smaller(start, rows - LANES);
            Vector square[LANES];
            UNROLLED (i, LANES) square[i] = vector_load(from + (row + i) * from_stride + first);
            vector_transpose(square);
            UNROLLED (i, LANES)
                if (first + i < lanes) vector_store(to.data + (first + i) * to.lane_stride + row, square[i]);
        }
    }
}

// From 4 to 15 floats, in two pieces that may overlap.
INLINE void copy_few(float *to, const float *from, int count) {
    if (count >= 8) {
        memcpy(to, from, 8 * sizeof *to);
        memcpy(to + count - 8, from + count - 8, 8 * sizeof *to);
    } else {
        memcpy(to, from, 4 * sizeof *to);
        memcpy(to + count - 4, from + count - 4, 4 * sizeof *to);
    }
}

void tile_load(float *to, ptrdiff_t to_stride, Tile from, int64_t rows, int lanes) {
    if (tile_has_whole_rows(from, lanes)) {
        for (int64_t row = 0; row < rows; row++) block_copy(to + row * to_stride, from.data + row * from.row_stride);
    } else if (from.lane_stride == 0 && lanes == BLOCK) {
        for (int64_t row = 0; row < rows; row++) block_fill(to + row * to_stride, from.data[row * from.row_stride]);
    } else if (from.row_stride == 1 && rows >= LANES) {
        load_transposed(to, to_stride, from, rows, lanes);
    } else {
        for (int64_t row = 0; row < rows; row++, to += to_stride, from.data += from.row_stride) {
            block_fill(to, 0);
            if (from.lane_stride == 1 && lanes >= 4)
                copy_few(to, from.data, lanes);
            else
                for (int lane = 0; lane < lanes; lane++) to[lane] = from.data[lane * from.lane_stride];
        }
    }
}

void tile_store(Tile to, const float *from, ptrdiff_t from_stride, int64_t rows, int lanes) {
    if (tile_has_whole_rows(to, lanes)) {
        for (int64_t row = 0; row < rows; row++, to.data += to.row_stride, from += from_stride)
            UNROLLED (v, BLOCK_VECTORS) {
                Integers bits = (Integers)vector_load(from + v * LANES) & vector_first_lanes(lanes - v * LANES);
                vector_store(to.data + v * LANES, (Vector)bits);
            }
    } else if (to.row_stride == 1 && rows >= LANES) {
        store_transposed(to, from, from_stride, rows, lanes);
    } else if (to.lane_stride == 1 && lanes >= 4) {
        for (int64_t row = 0; row < rows; row++)
            copy_few(to.data + row * to.row_stride, from + row * from_stride, lanes);
    } else {
        for (int64_t row = 0; row < rows; row++, to.data += to.row_stride, from += from_stride)
            for (int lane = 0; lane < lanes; lane++) to.data[lane * to.lane_stride] = from[lane];
    }
}

void image_row_load(float *to, ImageRow row, int64_t x, int64_t step, int64_t count) {
    Span inside = range_inside(x, step, count, row.width);
    for (int64_t i = 0; i < inside.begin; i++) block_fill(to + i * BLOCK, 0);
    for (int64_t i = inside.end; i < count; i++) block_fill(to + i * BLOCK, 0);
    if (inside.begin == inside.end) return;
    Tile from = tile_skip_rows(row.tile, x + inside.begin * step);
    from.row_stride *= step;
    tile_load(to + inside.begin * BLOCK, BLOCK, from, inside.end - inside.begin, row.lanes);
}

static bool is_broadcast(const View *view) {
    for (int axis = 0; axis < view->shape.rank; axis++)
        if (view->strides[axis] == 0 && view->shape.dims[axis] > 1) return true;
    return false;
}

// An axis other than `taken` along which some view is contiguous, or -1. Broadcasts are too small to count.
static int contiguous_axis(const Tiling *tiling, int taken) {
    const anl_shape *shape = &tiling->views[0]->shape;
    for (int i = tiling->view_count - 1; i >= 0; i--)
        for (int axis = 0; axis < shape->rank && !is_broadcast(tiling->views[i]); axis++)
            if (axis != taken && tiling->views[i]->strides[axis] == 1 && shape->dims[axis] >= WORTHWHILE_LENGTH)
                return axis;
    return -1;
}

// The innermost axis other than `taken` that is long enough, or else the longest, or -1.
static int inner_axis(const anl_shape *shape, int taken) {
    int best = -1;
    for (int axis = shape->rank - 1; axis >= 0 && (best < 0 || shape->dims[best] < WORTHWHILE_ROWS); axis--)
        if (axis != taken && (best < 0 || shape->dims[axis] > shape->dims[best])) best = axis;
    return best;
}

void tiling_choose_axes(Tiling *tiling, const Job *job) {
    const Step *step = job->step;
    tiling->views[tiling->view_count++] = &step->output;
    for (int i = 0; i < step->operand_count; i++) tiling->views[tiling->view_count++] = &step->operands[i];
    if (step->input_count > 0) tiling->views[tiling->view_count++] = &step->inputs[0];

    const anl_shape *shape = &step->output.shape;
    int blocked = NOT_BLOCKED;
    for (int i = 0; i < tiling->view_count; i++) blocked = (int)larger(blocked, tiling->views[i]->blocked_axis);
    for (int i = 0; i < tiling->view_count; i++)
        tiling->element_bytes[i] = (int64_t)anl_dtype_size(job_type(job, tiling->views[i]));
    int lanes = blocked != NOT_BLOCKED ? blocked : contiguous_axis(tiling, -1);
    if (lanes < 0) lanes = inner_axis(shape, -1);
    int rows = contiguous_axis(tiling, lanes);
    bool along = rows < 0 && blocked == NOT_BLOCKED && lanes >= 0 && shape->dims[lanes] >= LONG_LINE;
    tiling->lane_axis = lanes;
    tiling->row_axis = along ? ALONG_LANES : rows >= 0 ? rows : inner_axis(shape, lanes);
}

void tiling_divide(Tiling *tiling, int64_t rows) {
    const anl_shape *shape = &tiling->views[0]->shape;
    tiling->count = 1;
    // Blocks along a blocked axis need not follow each other.
    for (int i = 0; i < tiling->view_count; i++)
        if (tiling->views[i]->blocked_axis != NOT_BLOCKED && tiling->row_axis == ALONG_LANES) rows = 1;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t extent = axis == tiling->row_axis ? rows : 1;
        if (axis == tiling->lane_axis) extent = tiling->row_axis == ALONG_LANES ? rows * BLOCK : BLOCK;
        tiling->extents[axis] = extent;
        tiling->counts[axis] = divide_up(shape->dims[axis], extent);
        tiling->count *= tiling->counts[axis];
    }
}

void tiling_locate(const Tiling *tiling, const Job *job, int64_t index, TileSet *set) {
    const Step *step = job->step;
    const anl_shape *shape = &step->output.shape;
    int lane_axis = tiling->lane_axis, row_axis = tiling->row_axis;
    int64_t starts[ANL_MAX_RANK], lanes = 1, rows = 1;
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        starts[axis] = index % tiling->counts[axis] * tiling->extents[axis];
        index /= tiling->counts[axis];
        int64_t length = smaller(tiling->extents[axis], shape->dims[axis] - starts[axis]);
        if (axis == lane_axis) lanes = length;
        if (axis == row_axis) rows = length;
    }
    for (int i = 0; i < tiling->view_count; i++) {
        const View *view = tiling->views[i];
        char *data = i == 0 ? job->output : (char *)job->reads[i > step->operand_count ? 0 : step->input_count + i - 1];
        for (int axis = 0; axis < shape->rank; axis++)
            data += view_axis_offset(view, axis, starts[axis]) * tiling->element_bytes[i];
        bool blocked = view->blocked_axis != NOT_BLOCKED;
        ptrdiff_t lane_stride = blocked || lane_axis < 0 ? 1 : view->strides[lane_axis];
        set->tiles[i] = (Tile){(void *)data, row_axis == ALONG_LANES ? BLOCK * lane_stride : view->strides[row_axis],
                               lane_stride, blocked};
    }
    bool several = lanes > BLOCK;
    set->rows = several ? lanes / BLOCK : rows;
    set->lanes = several ? BLOCK : (int)lanes;
    set->rest = several ? (int)(lanes % BLOCK) : 0;
}

bool tile_set_next(const Tiling *tiling, TileSet *set) {
    if (set->rest == 0) return false;
    for (int i = 0; i < tiling->view_count; i++)
        set->tiles[i].data =
            (void *)((char *)set->tiles[i].data + set->rows * set->tiles[i].row_stride * tiling->element_bytes[i]);
    set->rows = 1;
    set->lanes = set->rest;
    set->rest = 0;
    return true;
}
