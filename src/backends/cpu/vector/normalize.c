// Softmax and the other normalisations, on whole lines in the scratch.
#include "backends/cpu/vector/combine.h"
#include "backends/cpu/vector/functions.h"
#include "backends/cpu/vector/kernels.h"
#include "backends/cpu/vector/tiled.h"

enum { SHORT_LINE = 16 * BLOCK };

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
    finish_line(self, lines.data, &set);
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
    job->most_tasks = tiling->count;
    return ANL_OK;
}

static void normalize_run(const Job *job) {
    run_tiled(job, 12 * BLOCK_VECTORS, normalize_tile);
}

const Kernel vector_normalize = {"normalize",       PRIMITIVE_NORMALIZE, 0, false, sizeof(Tiled), cost_if_float32,
                                 normalize_prepare, normalize_run};
