// Sums, products and extremes of rows and of lanes. A NaN comes through all of them.
#pragma once

#include "backends/cpu/vector/tile.h"

enum { PARTIAL_LENGTH = 64 };

INLINE Vector combined(Combine combine, Vector a, Vector b) {
    if (combine == COMBINE_SUM || combine == COMBINE_PRODUCT) return combine == COMBINE_SUM ? a + b : a * b;
    return vector_select(b != b, b, combine == COMBINE_MIN ? vector_min(a, b) : vector_max(a, b)); // NOLINT: finds NaNs
}

static inline float identity_of(Combine combine) {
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
        UNROLLED (v, BLOCK_VECTORS) partial[v] = vector_splat(identity_of(combine));
        // Four rows meet each other first, so that only one step in four waits for the last.
        for (; count >= 4; count -= 4, part = tile_skip_rows(part, 4))
            UNROLLED (v, BLOCK_VECTORS) {
                Vector x[4];
                UNROLLED (i, 4) x[i] = vector_load(part.data + i * part.row_stride + v * LANES);
                Vector four = combined(combine, combined(combine, x[0], x[1]), combined(combine, x[2], x[3]));
                partial[v] = combined(combine, partial[v], four);
            }
        for (; count > 0; count--, part = tile_skip_rows(part, 1))
            UNROLLED (v, BLOCK_VECTORS) partial[v] = combined(combine, partial[v], vector_load(part.data + v * LANES));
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
