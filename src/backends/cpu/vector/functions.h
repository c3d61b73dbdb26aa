// Transcendental functions of vectors, to a few units in the last place. The polynomials are minimax fits.
#pragma once

#include "backends/cpu/vector/vector.h"
#include "base/arithmetic.h"

// The highest power comes first.
#define POLYNOMIAL(x, ...) vector_polynomial(x, (const float[]){__VA_ARGS__}, COUNT_OF(((const float[]){__VA_ARGS__})))

INLINE Vector vector_polynomial(Vector x, const float *coefficients, int count) {
    Vector sum = vector_splat(coefficients[0]);
    UNROLLED (i, count - 1) sum = sum * x + coefficients[i + 1];
    return sum;
}

INLINE Vector vector_abs(Vector x) {
    return (Vector)((Integers)x & INT32_MAX);
}

INLINE Vector vector_with_sign(Vector magnitude, Vector sign) {
    return (Vector)((Integers)magnitude | ((Integers)sign & INT32_MIN));
}

INLINE Vector vector_floor(Vector x) {
    Vector nearest = vector_round(x);
    return vector_select(nearest > x, nearest - 1, nearest);
}

// x = n * log(2) + rest. The low bits of `exponent` hold n + 127, as a float's exponent field would.
typedef struct Reduced {
    Vector rest;
    Bits exponent;
} Reduced;

INLINE Reduced reduce_by_log2(Vector x) {
    const float shifter = 0x1.8p23F + 127;
    Vector shifted = x * 1.44269504F + shifter, n = shifted - shifter;
    // A product that is rounded on its own needs log(2) in two parts.
    Vector rest = HAS_FUSED_PRODUCTS ? vector_accumulate(x, n, vector_splat(-0.693147181F))
                                     : x - n * 0.693359375F + n * 2.12194440e-4F;
    return (Reduced){rest, (Bits)shifted};
}

INLINE Vector power_of_two(Bits exponent) {
    return (Vector)(exponent << 23);
}

INLINE Vector exp_near_zero(Vector x) {
    return POLYNOMIAL(x, 0.00829031265F, 0.0418979303F, 0.166676362F, 0.499991495F, 0.999999707F, 1);
}

// Scaling in two halves reaches both the denormals and the largest floats.
INLINE Vector vector_exp(Vector x) {
    Reduced reduced = reduce_by_log2(vector_clamp(x, -105, 89));
    Bits both = reduced.exponent + 127, half = both >> 1;
    return exp_near_zero(reduced.rest) * power_of_two(half) * power_of_two(both - half);
}

// For x <= 0. Denormal results become zero.
INLINE Vector vector_exp_of_negative(Vector x) {
    Reduced reduced = reduce_by_log2(vector_max(x, vector_splat(-88)));
    return exp_near_zero(reduced.rest) * power_of_two(reduced.exponent);
}

// For x in [-88, 88.7], whose ends give scales of zero and infinity.
INLINE Vector one_plus_exp(Vector x) {
    Reduced reduced = reduce_by_log2(x);
    return exp_near_zero(reduced.rest) * power_of_two(reduced.exponent) + 1;
}

INLINE Vector vector_sigmoid(Vector x) {
    return 1 / one_plus_exp(vector_clamp(-x, -88, 88.7F));
}

INLINE Vector vector_silu(Vector x) {
    return x / one_plus_exp(vector_clamp_numbers(-x, -88, 88.7F));
}

INLINE Vector expm1_near_zero(Vector x) {
    return x + x * x * POLYNOMIAL(x, 0.00139464365F, 0.00836657743F, 0.0416662822F, 0.16666543F, 0.5F);
}

// Half the scale still fits where the whole would not.
INLINE Vector vector_expm1(Vector x) {
    Reduced reduced = reduce_by_log2(vector_clamp(x, -20, 89));
    Vector half_scale = power_of_two(reduced.exponent - 1);
    Vector result = 2 * (half_scale * expm1_near_zero(reduced.rest) + (half_scale - 0.5F));
    return vector_select(vector_abs(x) < 0x1p-30F, x, result);
}

INLINE Vector vector_tanh(Vector x) {
    Reduced reduced = reduce_by_log2(vector_min(2 * vector_abs(x), vector_splat(20)));
    Vector scale = power_of_two(reduced.exponent), exp_minus_one = scale * expm1_near_zero(reduced.rest) + (scale - 1);
    return vector_with_sign(exp_minus_one / (exp_minus_one + 2), x);
}

// With x = 2^n * m, and m within a factor of sqrt(2) of 1, log(m) is the series for 2 * atanh((m - 1) / (m + 1)).
INLINE Vector vector_log(Vector x) {
    const uint32_t root_of_half = 0x3f3504f3;
    Integers denormal = x < 0x1p-126F;
    Bits shifted = (Bits)vector_select(denormal, x * 0x1p24F, x) - root_of_half;
    Vector n = __builtin_convertvector(((Integers)shifted >> 23) - (denormal & 24), Vector);
    Vector m = (Vector)((shifted & 0x7fffff) + root_of_half), s = (m - 1) / (m + 1);
    Vector result = n * 0.693147181F + s * POLYNOMIAL(s * s, 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2);
    result = vector_select(x < INFINITY, result, x);
    return vector_select(x > 0, result, vector_select(x == 0, vector_splat(-INFINITY), vector_splat(NAN)));
}

// The second term gives back what rounding took from the sum.
INLINE Vector vector_log1p(Vector x) {
    Vector sum = 1 + x, lost = vector_select((sum > 0) & (sum < INFINITY), (x - (sum - 1)) / sum, (Vector){0});
    return vector_select(x == 0, x, vector_log(sum) + lost);
}

// Up to here, the multiples of pi's first three parts are exact.
#define SINE_LIMIT 6000.0F

// sin(x + phase * pi), for a phase of 0 or one half.
INLINE Vector vector_sine(Vector x, float phase) {
    const float shifter = 0x1.8p23F;
    Vector shifted = (x * 0.318309886F + phase) + shifter, n = shifted - shifter - phase;
    Vector r = x - n * 0x1.92p1F - n * 0x1.fb4p-11F - n * 0x1.444p-23F - n * 0x1.68c234p-38F;
    Vector sine = r * POLYNOMIAL(r * r, 1 / 6227020800.0F, -1 / 39916800.0F, 1 / 362880.0F, -1 / 5040.0F, 1 / 120.0F,
                                 -1 / 6.0F, 1);
    return (Vector)((Bits)sine ^ (Bits)shifted << 31);
}

// At the limit erf rounds to 1, and the ratio is just past that.
#define ERF_LIMIT 4.25F

INLINE Vector erf_ratio(Vector x) {
    Vector square = x * x;
    Vector above =
        POLYNOMIAL(square, 1.98679271e-06F, 0.00028456466F, 0.00388328822F, 0.0531015747F, 0.19354376F, 1.12837914F);
    Vector below = POLYNOMIAL(square, 3.74202169e-05F, 0.00118555762F, 0.0152071398F, 0.115349462F, 0.504856247F, 1);
    return x * above / below;
}

INLINE Vector vector_erf(Vector x) {
    return vector_clamp(erf_ratio(vector_clamp(x, -ERF_LIMIT, ERF_LIMIT)), -1, 1);
}

// scale * x * (1 + erf(slope * x))
INLINE Vector vector_gelu(Vector x, float slope, float scale) {
    Vector error = vector_clamp_numbers(erf_ratio(vector_clamp_numbers(x * slope, -ERF_LIMIT, ERF_LIMIT)), -1, 1);
    return x * scale * (1 + error);
}
