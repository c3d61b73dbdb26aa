// The transforms follow from the points, and the compiler folds their factors into constants.
#include "backends/cpu/vector/transform.h"

INLINE int pair_count(int points) {
    return points / 2 - 1;
}

// Points near 1 and each other's reciprocals lose the least precision.
INLINE float pair_point(int points, int pair) {
    if (points == 6) return pair == 0 ? 0.625F : 1.5F;
    return pair == 0 ? 1 : pair == 1 ? 2 : 0.5F;
}

// Takes values[0], values[2] and so on as the powers of y, and gives the product of y - p * p over all pairs but one.
INLINE Vector apply_factors(int points, int skipped, const Vector *values) {
    float coefficients[MOST_POINTS / 2] = {1}; // the highest first
    int degree = 0;
    UNROLLED(pair, pair_count(points)) {
        if (pair == skipped) continue;
        float square = pair_point(points, pair) * pair_point(points, pair);
        UNROLLED(k, MOST_POINTS / 2 - 1)
        coefficients[MOST_POINTS / 2 - 1 - k] -= square * coefficients[MOST_POINTS / 2 - 2 - k];
        degree++;
    }
    Vector sum = values[2 * degree];
    UNROLLED(k, MOST_POINTS / 2 - 1) if (k < degree) sum += coefficients[k + 1] * values[2 * (degree - 1 - k)];
    return sum;
}

INLINE void spread_vectors(int points, float *to, ptrdiff_t stride, const Vector *inputs) {
    vector_store(to, apply_factors(points, -1, inputs));
    UNROLLED(pair, pair_count(points)) {
        Vector even = apply_factors(points, pair, inputs + 2), odd = apply_factors(points, pair, inputs + 1);
        vector_store(to + (2 * pair + 1) * stride, even + pair_point(points, pair) * odd);
        vector_store(to + (2 * pair + 2) * stride, even - pair_point(points, pair) * odd);
    }
    if (points > 1) vector_store(to + (points - 1) * stride, apply_factors(points, -1, inputs + 1));
}

INLINE void collect_vectors(int points, int count, Vector *outputs, const float *from, ptrdiff_t stride) {
    outputs[0] = vector_load(from);
    if (points > 1) outputs[count - 1] = vector_load(from + (points - 1) * stride);
    UNROLLED(pair, pair_count(points)) {
        Vector plus = vector_load(from + (2 * pair + 1) * stride), minus = vector_load(from + (2 * pair + 2) * stride);
        Vector sum = plus + minus, difference = plus - minus;
        float power = 1;
        UNROLLED(i, count) {
            Vector term = power * (i % 2 ? difference : sum);
            outputs[i] = pair == 0 && i > 0 && i < count - 1 ? term : outputs[i] + term;
            power *= pair_point(points, pair);
        }
    }
}

INLINE void spread_rows(int points, Comb to, const float *const *rows, int64_t count) {
    const float *from[MOST_POINTS];
    UNROLLED(k, points) from[k] = rows[k];
    for (int64_t i = 0; i < count * BLOCK; i += BLOCK, to.data += to.step) UNROLLED(v, BLOCK_VECTORS) {
            Vector inputs[MOST_POINTS];
            UNROLLED(k, points) inputs[k] = vector_load(from[k] + i + v * LANES);
            spread_vectors(points, to.data + v * LANES, to.stride, inputs);
        }
}

// The points of `from` are neighbouring blocks.
INLINE void spread(int points, Comb to, Comb from, int64_t count) {
    for (; count > 0; count--, to.data += to.step, from.data += from.step) UNROLLED(v, BLOCK_VECTORS) {
            Vector inputs[MOST_POINTS];
            UNROLLED(k, points) inputs[k] = vector_load(from.data + k * BLOCK + v * LANES);
            spread_vectors(points, to.data + v * LANES, to.stride, inputs);
        }
}

INLINE void collect(int points, int outputs, Comb to, Comb from, int64_t count) {
    for (; count > 0; count--, to.data += to.step, from.data += from.step) UNROLLED(v, BLOCK_VECTORS) {
            Vector values[MOST_POINTS];
            collect_vectors(points, outputs, values, from.data + v * LANES, from.stride);
            UNROLLED(i, outputs) vector_store(to.data + i * to.stride + v * LANES, values[i]);
        }
}

// The points of `from` are neighbouring blocks.
INLINE void collect_row(int points, int outputs, const Outlet *outlet, int block, int64_t row, Comb from,
                        int64_t width) {
    OutletRow to = outlet_row(outlet, block, row);
    for (int64_t x = 0; x < width; x += outputs, from.data += from.step) UNROLLED(v, BLOCK_VECTORS) {
            Vector values[MOST_POINTS];
            collect_vectors(points, outputs, values, from.data + v * LANES, BLOCK);
            if (x + outputs <= width)
                outlet_row_store(&to, x, v, values, outputs, outputs);
            else
                outlet_row_store(&to, x, v, values, outputs, width - x);
        }
}

#define EACH_POINT_COUNT(f) f(1) f(4) f(6) f(8)
#define EACH_TRANSFORM(f) f(1, 1) f(4, 2) f(4, 3) f(6, 2) f(6, 3) f(6, 5) f(8, 2) f(8, 3) f(8, 5) f(8, 7)

#define DEFINE_SPREADS(n)                                                           \
    static void spread_rows_##n(Comb to, const float *const *rows, int64_t count) { \
        spread_rows(n, to, rows, count);                                            \
    }                                                                               \
    static void spread_##n(Comb to, Comb from, int64_t count) {                     \
        spread(n, to, from, count);                                                 \
    }
#define DEFINE_COLLECTS(n, taps)                                                                                   \
    static void collect_##n##_##taps(Comb to, Comb from, int64_t count) {                                          \
        collect(n, (n) - (taps) + 1, to, from, count);                                                             \
    }                                                                                                              \
    static void collect_row_##n##_##taps(const Outlet *outlet, int block, int64_t row, Comb from, int64_t width) { \
        collect_row(n, (n) - (taps) + 1, outlet, block, row, from, width);                                         \
    }
#define TABLE_ROW(n, taps) \
    {n, taps, (n) - (taps) + 1, spread_rows_##n, spread_##n, collect_##n##_##taps, collect_row_##n##_##taps},
EACH_POINT_COUNT(DEFINE_SPREADS)
EACH_TRANSFORM(DEFINE_COLLECTS)

const Transform *transform_find(int points, int taps) {
    static const Transform table[] = {EACH_TRANSFORM(TABLE_ROW)};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (table[i].taps == taps && (taps == 1 || table[i].points == points)) return &table[i];
    return NULL;
}

static double point_value(int points, int number) {
    return number == 0 ? 0 : (number % 2 ? 1 : -1) * pair_point(points, (number - 1) / 2);
}

// A filter is a polynomial, evaluated at each point and divided by that point's distances from the others.
void transform_filter_factors(const Transform *transform, float factors[MOST_POINTS][MOST_POINTS]) {
    int finite = transform->points - 1;
    for (int tap = 0; tap < transform->taps; tap++) factors[finite][tap] = tap == transform->taps - 1;
    for (int i = 0; i < finite; i++) {
        double point = point_value(transform->points, i), factor = 1;
        for (int other = 0; other < finite; other++)
            factor /= other == i ? 1 : point - point_value(transform->points, other);
        for (int tap = 0; tap < transform->taps; tap++, factor *= point) factors[i][tap] = (float)factor;
    }
}
