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

INLINE Vector vector_tanh(Vector x) {
    Reduced reduced = reduce_by_log2(vector_min(2 * vector_abs(x), vector_splat(20)));
    Vector r = reduced.rest, scale = power_of_two(reduced.exponent);
    Vector rest = r + r * r * POLYNOMIAL(r, 0.00139464365F, 0.00836657743F, 0.0416662822F, 0.16666543F, 0.5F);
    Vector exp_minus_one = scale * rest + (scale - 1);
    return vector_with_sign(exp_minus_one / (exp_minus_one + 2), x);
}

// From 3.92 on, erf rounds to 1.
INLINE Vector vector_erf(Vector x) {
    Vector size = vector_abs(x), square = x * x, one = vector_splat(1);
    Vector above =
        POLYNOMIAL(square, 1.98679271e-06F, 0.00028456466F, 0.00388328822F, 0.0531015747F, 0.19354376F, 1.12837914F);
    Vector below = POLYNOMIAL(square, 3.74202169e-05F, 0.00118555762F, 0.0152071398F, 0.115349462F, 0.504856247F, 1);
    return vector_with_sign(vector_select(size >= 3.92F, one, vector_min(size * above / below, one)), x);
}
