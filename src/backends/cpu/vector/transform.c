// The transforms follow from the points, and the compiler folds their factors into constants.
#include "backends/cpu/vector/transform.h"

enum { MOST_PAIRS = MOST_POINTS / 2 - 1 };

INLINE int pair_count(int points) {
    return points / 2 - 1;
}

// Chosen to amplify rounding errors least: about 1.3, 2.2, 4.5 and 23 times along each axis.
INLINE float pair_point(int points, int pair) {
    static const float table[MOST_POINTS + 1][MOST_PAIRS] = {
        [4] = {1},
        [6] = {0.625F, 1.5F},
        [8] = {1, 2, 0.5F},
        [12] = {1, 0.6875F, 1.5F, 0.375F, 2.75F},
    };
    return table[points][pair];
}

// Takes values[0], values[2] and so on as the powers of y, and gives the product of y - p * p over all pairs but one.
INLINE Vector apply_factors(int points, int skipped, const Vector *values) {
    double coefficients[MOST_PAIRS + 1] = {1}; // the highest first
    int degree = 0;
    UNROLLED (pair, pair_count(points)) {
        if (pair == skipped) continue;
        double square = (double)pair_point(points, pair) * pair_point(points, pair);
        UNROLLED (k, MOST_PAIRS) coefficients[MOST_PAIRS - k] -= square * coefficients[MOST_PAIRS - 1 - k];
        degree++;
    }
    Vector sum = values[2 * degree];
    UNROLLED (k, MOST_PAIRS)
        if (k < degree) sum += (float)coefficients[k + 1] * values[2 * (degree - 1 - k)];
    return sum;
}

INLINE void spread_vectors(int points, Vector *spread, const Vector *inputs) {
    spread[0] = apply_factors(points, -1, inputs);
    UNROLLED (pair, pair_count(points)) {
        Vector even = apply_factors(points, pair, inputs + 2), odd = apply_factors(points, pair, inputs + 1);
        spread[2 * pair + 1] = even + pair_point(points, pair) * odd;
        spread[2 * pair + 2] = even - pair_point(points, pair) * odd;
    }
    if (points > 1) spread[points - 1] = apply_factors(points, -1, inputs + 1);
}

INLINE void collect_vectors(int points, int count, Vector *outputs, const Vector *values) {
    outputs[0] = values[0];
    if (points > 1) outputs[count - 1] = values[points - 1];
    UNROLLED (pair, pair_count(points)) {
        Vector plus = values[2 * pair + 1], minus = values[2 * pair + 2], sum = plus + minus, difference = plus - minus;
        double power = 1;
        UNROLLED (i, count) {
            Vector term = (float)power * (i % 2 ? difference : sum);
            outputs[i] = pair == 0 && i > 0 && i < count - 1 ? term : outputs[i] + term;
            power *= pair_point(points, pair);
        }
    }
}

INLINE void spread_down(int points, float *to, const float *const *rows, ptrdiff_t step, int64_t columns) {
    const float *from[MOST_POINTS];
    UNROLLED (k, points) from[k] = rows[k];
    for (ptrdiff_t offset = 0; columns > 0; columns--, offset += step, to += BLOCK) {
        OPAQUE(offset);

        UNROLLED (v, BLOCK_VECTORS) {
            Vector inputs[MOST_POINTS], values[MOST_POINTS];
            UNROLLED (k, points) inputs[k] = vector_load(from[k] + offset + v * LANES);
            spread_vectors(points, values, inputs);
            UNROLLED (k, points) vector_store(to + k * PASS_STRIDE + v * LANES, values[k]);
        }
    }
}

INLINE void spread_across(int points, int count, float *to, const float *from, int64_t tiles, int coarse,
                          ptrdiff_t ahead) {
    for (; tiles > 0; tiles--, to += BLOCK, from += (count >> coarse) * BLOCK) {
        UNROLLED (k, points) __builtin_prefetch(to + ahead + k * POINT_STRIDE);
        UNROLLED (v, BLOCK_VECTORS) {
            Vector inputs[MOST_POINTS], values[MOST_POINTS];
            UNROLLED (k, points) inputs[k] = vector_load(from + ((k + coarse) >> coarse) * BLOCK + v * LANES);
            spread_vectors(points, values, inputs);
            UNROLLED (k, points) vector_store(to + k * POINT_STRIDE + v * LANES, values[k]);
        }
    }
}

INLINE void collect_down(int points, int count, float *to, const float *from, int64_t tiles, int across) {
    for (; tiles > 0; tiles--, to += across * BLOCK, from += BLOCK) {

        UNROLLED (v, BLOCK_VECTORS) {
            Vector values[MOST_POINTS], outputs[MOST_POINTS];
            UNROLLED (k, points) values[k] = vector_load(from + k * across * POINT_STRIDE + v * LANES);
            collect_vectors(points, count, outputs, values);
            UNROLLED (k, count) vector_store(to + k * PASS_STRIDE + v * LANES, outputs[k]);
        }
    }
}

INLINE void collect_tile(int points, int count, const OutletRow *to, int64_t x, int64_t kept, const float *from) {
    UNROLLED (v, BLOCK_VECTORS) {
        Vector values[MOST_POINTS], outputs[MOST_POINTS];
        UNROLLED (k, points) values[k] = vector_load(from + k * BLOCK + v * LANES);
        collect_vectors(points, count, outputs, values);
        outlet_row_store(to, x, v, outputs, count, kept);
    }
}

INLINE void collect_across(int points, int count, const Outlet *outlet, const float *between) {
    const int64_t width = outlet->patch.width;
    for (int64_t row = 0; row < outlet->patch.height; row++) {
        OutletRow to = outlet_row(outlet, 0, row);
        const float *from = between + row * PASS_STRIDE;
        int64_t x = 0;
        // The usual stride is worth a loop in which it is a constant.
        for (; to.stride == BLOCK && x + count <= width; x += count, from += points * BLOCK)
            collect_tile(points, count, &to, x, count, from);
        for (; x < width; x += count, from += points * BLOCK) collect_tile(points, count, &to, x, width - x, from);
    }
}

#define EACH_POINT_COUNT(f) f(1) f(4) f(6) f(8) f(12)
#define EACH_TRANSFORM(f) f(1, 1) f(4, 2) f(4, 3) f(6, 2) f(6, 3) f(6, 5) f(8, 2) f(8, 3) f(8, 5) f(8, 7) f(12, 7)

#define DEFINE_SPREAD(n)                                                                                \
    static void spread_down_##n(float *to, const float *const *rows, ptrdiff_t step, int64_t columns) { \
        spread_down(n, to, rows, step, columns);                                                        \
    }
#define DEFINE_PASSES(n, taps)                                                                       \
    static void spread_across_##n##_##taps(float *to, const float *from, int64_t tiles, bool coarse, \
                                           ptrdiff_t ahead) {                                        \
        if (coarse && (taps) == 3)                                                                   \
            spread_across(n, (n) - (taps) + 1, to, from, tiles, 1, ahead);                           \
        else                                                                                         \
            spread_across(n, (n) - (taps) + 1, to, from, tiles, 0, ahead);                           \
    }                                                                                                \
    static void collect_down_##n##_##taps(float *to, const float *from, int64_t tiles, int across) { \
        if (across == (n))                                                                           \
            collect_down(n, (n) - (taps) + 1, to, from, tiles, n);                                   \
        else                                                                                         \
            collect_down(n, (n) - (taps) + 1, to, from, tiles, across);                              \
    }                                                                                                \
    static void collect_across_##n##_##taps(const Outlet *outlet, const float *from) {               \
        collect_across(n, (n) - (taps) + 1, outlet, from);                                           \
    }
#define TABLE_ROW(n, taps)       \
    {n,                          \
     taps,                       \
     (n) - (taps) + 1,           \
     spread_down_##n,            \
     spread_across_##n##_##taps, \
     collect_down_##n##_##taps,  \
     collect_across_##n##_##taps},
EACH_POINT_COUNT(DEFINE_SPREAD)
EACH_TRANSFORM(DEFINE_PASSES)

const Transform *transform_find(int points, int taps) {
    static const Transform table[] = {EACH_TRANSFORM(TABLE_ROW)};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (table[i].taps == taps && (taps == 1 || table[i].points == points)) return &table[i];
    return NULL;
}

double transform_point(const Transform *transform, int number) {
    if (number == transform->points - 1) return INFINITY;
    return number == 0 ? 0 : (number % 2 ? 1.0 : -1.0) * pair_point(transform->points, (number - 1) / 2);
}

// A filter is a polynomial, evaluated at each point and divided by that point's distances from the others.
float transform_filter_factor(const Transform *transform, int number, int tap) {
    double point = transform_point(transform, number), factor = 1;
    if (isinf(point)) return tap == transform->taps - 1;
    for (int i = 0; i < tap; i++) factor *= point;
    for (int other = 0; other < transform->points - 1; other++)
        if (other != number) factor /= point - transform_point(transform, other);
    return (float)factor;
}
