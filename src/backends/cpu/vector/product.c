// The micro-kernel, instantiated for every count of rows and blocks that fits in the registers.
#include "backends/cpu/vector/product.h"

// How far a run has come.
typedef struct Cursor {
    int64_t row;
    const char *upcoming;
    ptrdiff_t upcoming_step;
} Cursor;

INLINE ptrdiff_t vector_offset(int v, ptrdiff_t block_stride) {
    return v / BLOCK_VECTORS * block_stride + v % BLOCK_VECTORS * LANES;
}

INLINE void finish_tile(const Product *product, int64_t first_row, Vector *sums, int rows, int width) {
    ptrdiff_t row_stride = product->row_stride, block_stride = product->addend_block_stride;
    if (product->addend) {
        const float *addend = product->addend + first_row * row_stride;
        UNROLLED (r, rows) {
            UNROLLED (v, width) sums[r * width + v] += vector_load(addend + vector_offset(v, block_stride));
            addend += row_stride;
            OPAQUE(addend);
        }
    }
    activation_apply(&product->activation, sums, rows * width);
    float *output = product->output + first_row * row_stride;
    block_stride = product->block_stride;
    UNROLLED (r, rows) {
        UNROLLED (v, width) vector_store(output + vector_offset(v, block_stride), sums[r * width + v]);
        output += row_stride;
        OPAQUE(output);
    }
}

INLINE void multiply_tiles(const Product *product, Cursor *cursor, int64_t tiles, int rows, int width, bool planar) {
    const int blocks = (width + BLOCK_VECTORS - 1) / BLOCK_VECTORS, depth = planar ? 1 : QUAD,
              pitch = planar ? 1 : BLOCK;
    // Too few sums to hide their latency are each kept in parts, which take turns at the terms.
    const int count = rows * width, room = PRODUCT_ROWS * PANEL_VECTORS / count;
    const int parts = planar || count >= 6 || room < 2 ? 1 : room < QUAD ? 2 : QUAD;
    const ptrdiff_t upcoming_step = cursor->upcoming_step;
    const char *upcoming = cursor->upcoming;
    const ptrdiff_t input_ahead = product->input_ahead;
    for (; tiles > 0; tiles--, cursor->row += rows) {
        if (product->forecast) forecast_advance(product->forecast);
        Vector sums[PRODUCT_ROWS * PANEL_VECTORS];
        UNROLLED (v, width) sums[v] = product->bias ? vector_load(product->bias + v * LANES) : (Vector){0};
        UNROLLED (i, parts * count) sums[i] = i < count ? sums[i % width] : (Vector){0};

        const float *first = product->input + cursor->row * pitch, *weights = product->weights;
        const ptrdiff_t *offset = product->offsets, *end = offset + product->steps;
        while (offset < end) {
            const float *input = first + *offset;
            OPAQUE(input);
            // The four steps through a block each fetch a quarter of its rows.
            const float *next = input + input_ahead + (*offset & (BLOCK - 1)) * (rows - 1);

            UNROLLED (i, planar ? 0 : (rows + QUAD - 1) / QUAD) __builtin_prefetch(next + i * BLOCK);

            UNROLLED (i, planar ? 0 : 2 * blocks) __builtin_prefetch(upcoming + i * BLOCK_BYTES, 0, 2);
            upcoming += upcoming_step;
            UNROLLED (term, depth) {
                Vector row[PANEL_VECTORS], *part = sums + term % parts * count;
                UNROLLED (v, width) row[v] = vector_load(weights + v * LANES);
                UNROLLED (r, rows)
                    UNROLLED (v, width)
                        part[r * width + v] =
                            vector_accumulate(part[r * width + v], vector_splat(input[r * pitch + term]), row[v]);
                weights += blocks * BLOCK;
            }
            offset++;
        }
        UNROLLED (i, (parts - 1) * count) sums[i % count] += sums[count + i];
        finish_tile(product, cursor->row, sums, rows, width);
    }
    cursor->upcoming = upcoming;
}

enum { HALF_VECTORS = BLOCK_VECTORS / 2 };

// Half a block leaves the registers for twice the rows.
INLINE bool is_halved(const Product *product) {
    return HALF_VECTORS > 0 && product->halved && !product->planar;
}

typedef void Multiply(const Product *product, Cursor *cursor, int64_t tiles);

#define EACH_ROW_COUNT(f) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14)
#define DEFINE_MULTIPLY(rows)                                                            \
    static void multiply_##rows(const Product *product, Cursor *cursor, int64_t tiles) { \
        if ((rows) <= 2 * PRODUCT_ROWS && is_halved(product))                            \
            multiply_tiles(product, cursor, tiles, rows, HALF_VECTORS, false);           \
        if ((rows) > PRODUCT_ROWS || is_halved(product)) return;                         \
        bool whole = PANEL_BLOCKS == 1 || product->blocks == PANEL_BLOCKS;               \
        if (product->planar && whole)                                                    \
            multiply_tiles(product, cursor, tiles, rows, PANEL_VECTORS, true);           \
        else if (product->planar)                                                        \
            multiply_tiles(product, cursor, tiles, rows, BLOCK_VECTORS, true);           \
        else if (whole)                                                                  \
            multiply_tiles(product, cursor, tiles, rows, PANEL_VECTORS, false);          \
        else                                                                             \
            multiply_tiles(product, cursor, tiles, rows, BLOCK_VECTORS, false);          \
    }
#define NAME_MULTIPLY(rows) multiply_##rows,
EACH_ROW_COUNT(DEFINE_MULTIPLY)

// Tiles of nearly equal height, since a short last one could not hide the latency of its sums.
void product_run(const Product *product) {
    static Multiply *const multiplies[] = {NULL, EACH_ROW_COUNT(NAME_MULTIPLY)};
    uint32_t rows = (uint32_t)product->rows;
    uint32_t tiles = is_halved(product) ? (rows - 1) / (2 * PRODUCT_ROWS) + 1 : (rows - 1) / PRODUCT_ROWS + 1;
    uint32_t height = rows / tiles, taller = rows % tiles;
    Cursor cursor = {0, (const char *)product->upcoming,
                     QUAD * BLOCK_BYTES * product->blocks / (tiles > 2 ? tiles : 2)};
    if (taller) multiplies[height + 1](product, &cursor, taller);
    multiplies[height](product, &cursor, tiles - taller);
}

void product_run_sliced(const Product *product, const Processor *processor) {
    enum { MOST_TERMS = 4096 };
    int64_t depth = product->planar ? 1 : QUAD, terms = product->steps * depth;
    int64_t step_floats = depth * product->blocks * BLOCK;
    // A single tile reads each weight once, so only accuracy asks for slices: a long sum rounds its later terms away.
    int64_t slices = product->rows <= PRODUCT_ROWS
                         ? divide_up(terms, MOST_TERMS)
                         : divide_up(terms * product->blocks * BLOCK_BYTES, processor->level1_bytes * 3 / 8);
    if (slices <= 1) {
        product_run(product);
        return;
    }
    Product slice = *product;
    int64_t steps = round_up(divide_up(product->steps, slices), BLOCK / QUAD);
    for (int64_t done = 0; done < product->steps; done += steps) {
        bool last = done + steps >= product->steps;
        slice.offsets = product->offsets + done;
        slice.steps = smaller(steps, product->steps - done);
        slice.weights = product->weights + done * step_floats;
        slice.upcoming = last ? product->upcoming : slice.weights + steps * step_floats;
        slice.activation = last ? product->activation : (Activation){ACTIVATION_NONE};
        product_run(&slice);
        slice.bias = NULL;
        slice.addend = slice.output;
        slice.addend_block_stride = slice.block_stride;
    }
}

// Weights come from memory, which the threads share, while the sums go on. They also count for the room they take.
double product_cycles(const Processor *processor, double weights, int64_t batches, int64_t rows) {
    const double weights_per_cycle = fmin(1.6, 2.3 / sqrt(processor->threads)), cached_per_cycle = 3, room = 0.4;
    const double fewest_rows = 8.0 / PANEL_VECTORS; // that hide the latency of their sums
    double arithmetic = weights * (double)batches * fmax((double)rows, fewest_rows) / PRODUCTS_PER_CYCLE;
    double traffic = weights / weights_per_cycle + weights * (double)(batches - 1) / cached_per_cycle;
    return fmax(arithmetic, traffic) + 0.2 * fmin(arithmetic, traffic) + room * weights;
}

const ptrdiff_t *product_offsets(Job *job, int64_t channels, int64_t rows) {
    ptrdiff_t *offsets = region_allocate(&job->workspace->region, (size_t)divide_up(channels, QUAD), sizeof *offsets);
    for (int64_t c = 0; offsets && c < channels; c += QUAD) offsets[c / QUAD] = c / BLOCK * rows * BLOCK + c % BLOCK;
    return offsets;
}

void panel_pack(float *to, Tile matrix, int64_t terms, int64_t columns, int64_t panel) {
    int blocks = panel_blocks(columns, panel);
    matrix.data += panel * PANEL * matrix.lane_stride;
    for (int i = 0; i < blocks; i++, to += BLOCK, matrix.data += BLOCK * matrix.lane_stride) {
        tile_load(to, blocks * BLOCK, matrix, terms, block_lanes(columns, panel * PANEL_BLOCKS + i));
        for (int64_t term = terms; term % QUAD; term++) block_fill(to + term * blocks * BLOCK, 0);
    }
}
