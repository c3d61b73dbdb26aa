// Map, reduce and normalize: the primitives that cover their output with tiles and run their program on each.
#include "backends/cpu/vector/code.h"
#include "backends/cpu/vector/functions.h"
#include "backends/cpu/vector/kernels.h"
#include "backends/cpu/vector/narrow.h"

enum { MAP_ROWS = 128, REDUCE_ROWS = 32, REDUCE_TILE_CYCLES = 4096, PARTIAL_LENGTH = 64, SHORT_LINE = 16 * BLOCK };

typedef struct Tiled {
    Tiling tiling;
    Code code;
} Tiled;

static Tiling *prepare_tiled(Job *job) {
    Tiled *self = job->state;
    code_compile(&self->code, &job->step->program);
    tiling_choose_axes(&self->tiling, job);
    return &self->tiling;
}

static void finish(const Tiled *self, const float *result, const TileSet *set) {
    code_run(&self->code, tile_of_rows(result, BLOCK), set->tiles + 1, set->tiles[0], set->rows, set->lanes);
}

static double map_cost(const Job *job) {
    const Step *step = job->step;
    int blocked = step->output.blocked_axis;
    for (int i = 0; i < step->operand_count; i++) {
        int axis = step->operands[i].blocked_axis;
        if (blocked != NOT_BLOCKED && axis != NOT_BLOCKED && axis != blocked) return CANNOT_RUN;
        blocked = (int)larger(blocked, axis);
    }
    for (int i = 0; i <= step->operand_count; i++)
        if (!float_holds(job_type(job, i < step->operand_count ? &step->operands[i] : &step->output)))
            return CANNOT_RUN;
    return code_can_compile(&step->program) ? 0 : CANNOT_RUN;
}

static anl_status map_prepare(Job *job) {
    tiling_divide(prepare_tiled(job), MAP_ROWS);
    job->scratch_bytes = job_is_float32(job) ? 0 : (job->step->operand_count + 1) * MAP_ROWS * BLOCK_BYTES;
    return ANL_OK;
}

// Narrow types pass through floats in the scratch.
static void map_set(const Job *job, TileSet set, float *scratch) {
    const Tiled *self = job->state;
    Tile output = set.tiles[0];
    for (int i = 0; job->scratch_bytes && i < self->tiling.view_count; i++) {
        anl_dtype dtype = job_type(job, self->tiling.views[i]);
        if (dtype == ANL_FLOAT32) continue;
        if (i > 0) narrow_load(scratch + i * MAP_ROWS * BLOCK, set.tiles[i], dtype, set.rows, set.lanes);
        set.tiles[i] = tile_of_rows(scratch + i * MAP_ROWS * BLOCK, BLOCK);
    }
    finish(self, scratch, &set);
    if (set.tiles[0].data != output.data)
        narrow_store(output, job_type(job, &job->step->output), scratch, set.rows, set.lanes);
}

static void map_tile(const Job *job, int64_t index, Worker *worker) {
    const Tiled *self = job->state;
    TileSet set;
    tiling_locate(&self->tiling, job, index, &set);
    do map_set(job, set, worker->scratch);
    while (tile_set_next(&self->tiling, &set));
}

// Runs a task that spends `cycles` on each row besides the program.
static void run_tiled(const Job *job, int64_t cycles, JobTask *task) {
    const Tiled *self = job->state;
    int64_t rows = divide_up(shape_count(&job->step->output.shape), self->tiling.count * BLOCK);
    job_run(job, self->tiling.count, rows * (cycles + self->code.cycles) + 100, task);
}

static void map_run(const Job *job) {
    run_tiled(job, 4, map_tile);
}

INLINE Vector combined(Combine combine, Vector a, Vector b) {
    if (combine == COMBINE_SUM || combine == COMBINE_PRODUCT) return combine == COMBINE_SUM ? a + b : a * b;
    return vector_select(b != b, b, combine == COMBINE_MIN ? vector_min(a, b) : vector_max(a, b)); // NOLINT: finds NaNs
}

static float identity_of(Combine combine) {
    return combine == COMBINE_SUM ? 0 : combine == COMBINE_PRODUCT ? 1 : combine == COMBINE_MIN ? INFINITY : -INFINITY;
}

// Combines rows lane by lane into `total`. Partial totals keep long sums accurate.
INLINE void combine_rows(Combine combine, Vector total[BLOCK_VECTORS], Tile from, int64_t rows, int lanes) {
    alignas(BLOCK_BYTES) float staged[PARTIAL_LENGTH][BLOCK];
    for (int64_t first = 0; first < rows; first += PARTIAL_LENGTH) {
        int64_t count = smaller(PARTIAL_LENGTH, rows - first);
        Tile part = tile_skip_rows(from, first);
        if (!tile_has_whole_rows(part, lanes)) {
            tile_load(staged[0], BLOCK, part, count, lanes);
            part = tile_of_rows(staged[0], BLOCK);
        }
        Vector partial[BLOCK_VECTORS];
        UNROLLED (v, BLOCK_VECTORS) partial[v] = vector_load(part.data + v * LANES);
        for (int64_t row = 1; row < count; row++)
            UNROLLED (v, BLOCK_VECTORS)
                partial[v] = combined(combine, partial[v], vector_load(part.data + row * part.row_stride + v * LANES));
        UNROLLED (v, BLOCK_VECTORS) total[v] = combined(combine, total[v], partial[v]);
    }
}

INLINE Vector combine_lanes(Combine combine, const Vector block[BLOCK_VECTORS]) {
    Vector total = block[0];
    UNROLLED (v, BLOCK_VECTORS - 1) total = combined(combine, total, block[v + 1]);
#define COMBINED(a, b) combined(combine, a, b)
    VECTOR_FOLD(total, COMBINED);
#undef COMBINED
    return total;
}

// One row of results. Contiguous lines are reduced one by one, and others side by side.
INLINE void reduce_row(Combine combine, float *results, Tile from, int lanes, int64_t length, ptrdiff_t stride) {
    bool contiguous = stride == 1 && length >= BLOCK;
    Vector total[BLOCK_VECTORS];
    block_fill(results, 0);
    for (int lane = 0; lane < (contiguous ? lanes : 1); lane++) {
        float *line = from.data + lane * from.lane_stride;
        UNROLLED (v, BLOCK_VECTORS) total[v] = vector_splat(identity_of(combine));
        if (!contiguous) {
            combine_rows(combine, total, (Tile){line, stride, from.lane_stride}, length, lanes);
            UNROLLED (v, BLOCK_VECTORS) vector_store(results + v * LANES, total[v]);
            return;
        }
        // The last 16 elements start the total, less those that whole rows cover.
        UNROLLED (v, BLOCK_VECTORS)
            total[v] = vector_select(vector_first_lanes((int)(BLOCK - length % BLOCK) - v * LANES), total[v],
                                     vector_load(line + length - BLOCK + v * LANES));
        combine_rows(combine, total, tile_of_rows(line, BLOCK), length / BLOCK, BLOCK);
        results[lane] = combine_lanes(combine, total)[0];
    }
}

static void reduce_tile(const Job *job, int64_t index, Worker *worker) {
    const Tiled *self = job->state;
    const View *input = &job->step->inputs[0];
    int64_t length = input->shape.dims[input->shape.rank - 1], stride = input->strides[input->shape.rank - 1];
    Combine combine = job->step->parameters.combine;
    TileSet set;
    tiling_locate(&self->tiling, job, index, &set);
    do {
        for (int64_t row = 0; row < set.rows; row++) {
            Tile from = tile_skip_rows(set.tiles[self->tiling.view_count - 1], row);
            float *results = (float *)worker->scratch + row * BLOCK;
            if (combine == COMBINE_SUM)
                reduce_row(COMBINE_SUM, results, from, set.lanes, length, stride);
            else if (combine == COMBINE_MAX)
                reduce_row(COMBINE_MAX, results, from, set.lanes, length, stride);
            else
                reduce_row(combine, results, from, set.lanes, length, stride);
        }
        finish(self, worker->scratch, &set);
    } while (tile_set_next(&self->tiling, &set));
}

static int64_t reduce_row_cycles(const Job *job) {
    const anl_shape *shape = &job->step->inputs[0].shape;
    return 4 * shape->dims[shape->rank - 1];
}

static anl_status reduce_prepare(Job *job) {
    tiling_divide(prepare_tiled(job), smaller(REDUCE_ROWS, divide_up(REDUCE_TILE_CYCLES, reduce_row_cycles(job))));
    job->scratch_bytes = REDUCE_ROWS * BLOCK_BYTES;
    return ANL_OK;
}

static void reduce_run(const Job *job) {
    run_tiled(job, reduce_row_cycles(job), reduce_tile);
}

// Whole rows that hold either 16 lines side by side, or one line end to end with `rest` elements in its last row.
typedef struct Lines {
    float *data;
    int64_t rows, length;
    bool single;
    int rest;
} Lines;

#define EACH_VECTOR(lines, x, value)                                        \
    for (int64_t row = 0; row < (lines).rows; row++)                        \
        UNROLLED (v, BLOCK_VECTORS) {                                       \
            Vector x = vector_load((lines).data + row * BLOCK + v * LANES); \
            vector_store((lines).data + row * BLOCK + v * LANES, value);    \
        }

// Gives every lane the total of its own line.
INLINE void line_totals(Combine combine, Lines lines, Vector total[BLOCK_VECTORS]) {
    for (int lane = lines.rest; lane > 0 && lane < BLOCK; lane++)
        lines.data[(lines.rows - 1) * BLOCK + lane] = identity_of(combine);
    UNROLLED (v, BLOCK_VECTORS) total[v] = vector_splat(identity_of(combine));
    combine_rows(combine, total, tile_of_rows(lines.data, BLOCK), lines.rows, BLOCK);
    if (!lines.single) return;
    Vector all = combine_lanes(combine, total);
    UNROLLED (v, BLOCK_VECTORS) total[v] = all;
}

// `terms` has room for as many rows as `lines`.
static void normalize_lines(const Parameters *parameters, Lines lines, float *terms_data) {
    Normalization kind = parameters->normalization;
    bool soft = kind == NORMALIZE_SOFTMAX || kind == NORMALIZE_LOG_SOFTMAX;
    Vector centre[BLOCK_VECTORS] = {0}, sum[BLOCK_VECTORS];
    if (soft) line_totals(COMBINE_MAX, lines, centre);
    if (kind == NORMALIZE_STANDARD) line_totals(COMBINE_SUM, lines, centre);
    UNROLLED (v, BLOCK_VECTORS) centre[v] /= soft ? 1 : (float)lines.length;

    Lines terms = lines;
    terms.data = terms_data;
    for (int64_t i = 0; i < lines.rows * BLOCK; i += BLOCK)
        UNROLLED (v, BLOCK_VECTORS) {
            Vector x = vector_load(lines.data + i + v * LANES) - centre[v];
            Vector term = soft ? vector_exp_of_negative(x) : x * x;
            vector_store(lines.data + i + v * LANES, kind == NORMALIZE_SOFTMAX ? term : x);
            vector_store(terms.data + i + v * LANES, term);
        }
    line_totals(COMBINE_SUM, terms, sum);
    if (kind == NORMALIZE_LOG_SOFTMAX) {
        for (int lane = 0; lane < BLOCK; lane++)
            sum[lane / LANES][lane % LANES] = logf(sum[lane / LANES][lane % LANES]);
        EACH_VECTOR(lines, x, x - sum[v])
        return;
    }
    UNROLLED (v, BLOCK_VECTORS)
        sum[v] = 1 / (soft ? sum[v] : vector_sqrt(sum[v] / (float)lines.length + parameters->epsilon));
    EACH_VECTOR(lines, x, x * sum[v])
}

static void normalize_tile(const Job *job, int64_t index, Worker *worker) {
    const Tiled *self = job->state;
    const anl_shape *shape = &job->step->output.shape;
    TileSet set;
    tiling_locate(&self->tiling, job, index, &set);
    Tile input = set.tiles[self->tiling.view_count - 1];
    Lines lines = {worker->scratch, set.rows + (set.rest > 0), shape->dims[shape->rank - 1],
                   self->tiling.row_axis == ALONG_LANES};
    lines.rest = lines.single ? (int)(lines.length % BLOCK) : 0;
    tile_load(lines.data, BLOCK, input, set.rows, set.lanes);
    if (set.rest) tile_load(lines.data + set.rows * BLOCK, BLOCK, tile_skip_rows(input, set.rows), 1, set.rest);
    normalize_lines(&job->step->parameters, lines, lines.data + lines.rows * BLOCK);
    finish(self, lines.data, &set);
    if (tile_set_next(&self->tiling, &set)) finish(self, lines.data + (lines.rows - 1) * BLOCK, &set);
}

// A tile holds whole lines: 16 side by side if they are short or strided and there are that many, or else one.
static anl_status normalize_prepare(Job *job) {
    Tiling *tiling = prepare_tiled(job);
    const View *input = &job->step->inputs[0];
    int last = input->shape.rank - 1, across = -1;
    int64_t length = input->shape.dims[last];
    for (int axis = 0; axis < last && (input->strides[last] != 1 || length < SHORT_LINE); axis++)
        if (input->shape.dims[axis] >= LANES && (across < 0 || input->strides[across] != 1)) across = axis;
    tiling->lane_axis = across < 0 ? last : across;
    tiling->row_axis = across < 0 ? ALONG_LANES : last;
    int64_t rows = across < 0 ? divide_up(length, BLOCK) : length;
    tiling_divide(tiling, rows);
    job->scratch_bytes = 2 * rows * BLOCK_BYTES;
    return ANL_OK;
}

static void normalize_run(const Job *job) {
    run_tiled(job, 12 * BLOCK_VECTORS, normalize_tile);
}

#define TILED(name, primitive, cost, stem) {name, primitive, 0, false, sizeof(Tiled), cost, stem##_prepare, stem##_run}
const Kernel vector_map = TILED("map", PRIMITIVE_MAP, map_cost, map);
const Kernel vector_reduce = TILED("reduce", PRIMITIVE_REDUCE, cost_if_float32, reduce);
const Kernel vector_normalize = TILED("normalize", PRIMITIVE_NORMALIZE, cost_if_float32, normalize);
