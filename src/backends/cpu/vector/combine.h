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
