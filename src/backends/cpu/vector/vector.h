// Vectors of floats. Every file of this folder is compiled once for each instruction set, and only this one asks which.
#pragma once

#include "base/dtype.h"
#include "plan/view.h"

#include <math.h>
#include <stddef.h>

#if defined(VECTOR_AVX512)
#include <immintrin.h>
#define SET_NAME "avx512"
#define INTRINSIC(name) _mm512_##name##_ps
#define LANES 16
enum { REGISTERS = 32 };
#elif defined(VECTOR_AVX2)
#include <immintrin.h>
#define SET_NAME "avx2"
#define INTRINSIC(name) _mm256_##name##_ps
#define LANES 8
enum { REGISTERS = 16 };
#elif defined(VECTOR_NEON)
#include <arm_neon.h>
#define SET_NAME "neon"
#define LANES 4
enum { REGISTERS = 32 };
#else
#define SET_NAME "plain"
#define LANES 4
enum { REGISTERS = 16 };
#endif

#ifdef INTRINSIC
#define HAS_FUSED_PRODUCTS true
#else
#define HAS_FUSED_PRODUCTS false
#endif

// Follows the declaration of anything that the files share, and keeps the sets' symbols apart.
#define QUOTE(text) #text
#define QUOTE_VALUE(macro) QUOTE(macro)
#define PER_SET(name) __asm__(QUOTE_VALUE(__USER_LABEL_PREFIX__) SET_NAME "_" #name)

// Kernels are written over arrays of vectors with constant bounds, which these turn into registers.
#define INLINE static inline __attribute__((always_inline))
#define FULLY_UNROLLED _Pragma("GCC unroll 32")
// NOLINTBEGIN(bugprone-macro-parentheses): `index` is declared
#define UNROLLED(index, count) FULLY_UNROLLED for (int index = 0, index##_end = (count); index < index##_end; index++)
// NOLINTEND(bugprone-macro-parentheses)

// Hides how a pointer came about, so that the compiler keeps it as one register rather than a sum for each use.
#define OPAQUE(pointer) __asm__("" : "+r"(pointer))

// A block is the 16 channels that lie together.
enum { BLOCK = CHANNEL_BLOCK, BLOCK_VECTORS = BLOCK / LANES, BLOCK_BYTES = BLOCK * sizeof(float) };

typedef float Vector __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t Integers __attribute__((vector_size(LANES * sizeof(float))));
typedef uint32_t Bits __attribute__((vector_size(LANES * sizeof(float))));
typedef float UnalignedVector __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float))));

INLINE Vector vector_load(const float *from) {
    return *(const UnalignedVector *)from;
}

INLINE void vector_store(float *to, Vector value) {
    *(UnalignedVector *)to = value;
}

INLINE Vector vector_load_halves(const uint16_t *from) {
#if defined(VECTOR_AVX512)
    return _mm512_cvtph_ps(_mm256_loadu_si256((const void *)from));
#elif defined(VECTOR_AVX2)
    return _mm256_cvtph_ps(_mm_loadu_si128((const void *)from));
#elif defined(VECTOR_NEON)
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
#else
    return (Vector){half_to_float(from[0]), half_to_float(from[1]), half_to_float(from[2]), half_to_float(from[3])};
#endif
}

INLINE void vector_store_halves(uint16_t *to, Vector value) {
#if defined(VECTOR_AVX512)
    _mm256_storeu_si256((void *)to, _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
#elif defined(VECTOR_AVX2)
    _mm_storeu_si128((void *)to, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
#elif defined(VECTOR_NEON)
    vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32(value)));
#else
    UNROLLED (i, LANES) to[i] = half_from_float(value[i]);
#endif
}

INLINE Vector vector_splat(float value) {
    return value - (Vector){0};
}

// sum + a * b, in the register that held the sum: left to itself the compiler moves sums about, and runs out of room.
INLINE Vector vector_accumulate(Vector sum, Vector a, Vector b) {
#ifdef INTRINSIC
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return sum + a * b;
#endif
}

// The mask is a comparison's result.
INLINE Vector vector_select(Integers mask, Vector yes, Vector no) {
#ifdef VECTOR_AVX2
    return _mm256_blendv_ps(no, yes, (Vector)mask);
#else
    return (Vector)((mask & (Integers)yes) | (~mask & (Integers)no));
#endif
}

// In these two a NaN in `a` comes through.
INLINE Vector vector_min(Vector a, Vector b) {
#ifdef INTRINSIC
    return INTRINSIC(min)(b, a);
#else
    return vector_select(b < a, b, a);
#endif
}

INLINE Vector vector_max(Vector a, Vector b) {
#ifdef INTRINSIC
    return INTRINSIC(max)(b, a);
#else
    return vector_select(b > a, b, a);
#endif
}

INLINE Vector vector_clamp(Vector x, float low, float high) {
    return vector_min(vector_max(x, vector_splat(low)), vector_splat(high));
}

// The same for low < 0 < high, but it may lose a NaN. Comparing bits leaves the multipliers' ports free.
INLINE Vector vector_clamp_numbers(Vector x, float low, float high) {
#ifdef VECTOR_AVX2
    return (Vector)_mm256_min_epu32(_mm256_min_epi32((__m256i)x, (__m256i)vector_splat(high)),
                                    (__m256i)vector_splat(low));
#else
    return vector_clamp(x, low, high);
#endif
}

INLINE Vector vector_sqrt(Vector x) {
#if defined(INTRINSIC)
    return INTRINSIC(sqrt)(x);
#elif defined(VECTOR_NEON)
    return vsqrtq_f32(x);
#else
    return (Vector){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])};
#endif
}

// To the nearest whole number, with ties to even.
INLINE Vector vector_round(Vector x) {
#if defined(VECTOR_AVX512)
    return _mm512_roundscale_ps(x, _MM_FROUND_NO_EXC);
#elif defined(VECTOR_AVX2)
    return _mm256_round_ps(x, _MM_FROUND_NO_EXC);
#elif defined(VECTOR_NEON)
    return vrndnq_f32(x);
#else
    // From 2^23 on every float is whole, so adding it rounds.
    Integers sign = (Integers)x & INT32_MIN;
    Vector size = (Vector)((Integers)x ^ sign);
    return vector_select(size < 0x1p23F, (Vector)((Integers)(size + 0x1p23F - 0x1p23F) | sign), x);
#endif
}

#if LANES == 16
#define EACH_LANE(f, x) EIGHT_LANES(f, x, 0), EIGHT_LANES(f, x, 8)
#elif LANES == 8
#define EACH_LANE(f, x) EIGHT_LANES(f, x, 0)
#else
#define EACH_LANE(f, x) FOUR_LANES(f, x, 0)
#endif
#define EIGHT_LANES(f, x, first) FOUR_LANES(f, x, first), FOUR_LANES(f, x, (first) + 4)
#define FOUR_LANES(f, x, first) f(x, first), f(x, (first) + 1), f(x, (first) + 2), f(x, (first) + 3)

// Lane i of the result is lane source(x, i) of a and b laid end to end.
#define VECTOR_SHUFFLE(a, b, source, x) __builtin_shufflevector(a, b, EACH_LANE(source, x))

#define LANE_NUMBER(step, lane) ((step) * (lane))
#define LANE_PARTNER(distance, lane) (((lane) ^ (distance)) % LANES)
#define LANE_ZIPPED(half, lane) (((lane) & ~3) + 2 * (half) + (lane) % 4 / 2 + (lane) % 2 * LANES)
#define LANE_FROM_LOW(size, lane) ((lane) & (size) ? (lane) - (size) + LANES : (lane))
#define LANE_FROM_HIGH(size, lane) ((lane) & (size) ? (lane) + LANES : ((lane) + (size)) % LANES)

// True in the lanes below `count`.
INLINE Integers vector_first_lanes(int count) {
    return (Integers){EACH_LANE(LANE_NUMBER, 1)} < count;
}

// from[0], from[2] and so on, which reads one float past the last of them.
INLINE Vector vector_load_even(const float *from) {
    return VECTOR_SHUFFLE(vector_load(from), vector_load(from + LANES), LANE_NUMBER, 2);
}

// Leaves every lane of x with the combination of all of them.
#define VECTOR_FOLD(x, combine)                                                 \
    do {                                                                        \
        if (LANES > 8) (x) = combine(x, VECTOR_SHUFFLE(x, x, LANE_PARTNER, 8)); \
        if (LANES > 4) (x) = combine(x, VECTOR_SHUFFLE(x, x, LANE_PARTNER, 4)); \
        (x) = combine(x, VECTOR_SHUFFLE(x, x, LANE_PARTNER, 2));                \
        (x) = combine(x, VECTOR_SHUFFLE(x, x, LANE_PARTNER, 1));                \
    } while (0)

#define SWAP_SQUARES(rows, size)                                                   \
    UNROLLED (i, LANES) {                                                          \
        if (i & (size)) continue;                                                  \
        Vector a = (rows)[i], b = (rows)[(i + (size)) % LANES];                    \
        (rows)[i] = VECTOR_SHUFFLE(a, b, LANE_FROM_LOW, size);                     \
        (rows)[(i + (size)) % LANES] = VECTOR_SHUFFLE(a, b, LANE_FROM_HIGH, size); \
    }

// Two rounds of zipping transpose each 4x4 square, and then the squares change places.
INLINE void vector_transpose(Vector rows[LANES]) {
    UNROLLED (round, 2)
        UNROLLED (square, LANES / 4) {
            Vector *r = rows + 4 * square, a = r[0], b = r[1], c = r[2], d = r[3];
            r[0] = VECTOR_SHUFFLE(a, c, LANE_ZIPPED, 0);
            r[1] = VECTOR_SHUFFLE(a, c, LANE_ZIPPED, 1);
            r[2] = VECTOR_SHUFFLE(b, d, LANE_ZIPPED, 0);
            r[3] = VECTOR_SHUFFLE(b, d, LANE_ZIPPED, 1);
        }
#if LANES > 4
    SWAP_SQUARES(rows, 4);
#endif
#if LANES > 8
    SWAP_SQUARES(rows, 8);
#endif
}

#define ADD_HALVES(rows, size)                                                           \
    UNROLLED (i, size) {                                                                 \
        (rows)[i] = VECTOR_SHUFFLE((rows)[i], (rows)[i + (size)], LANE_FROM_LOW, size) + \
                    VECTOR_SHUFFLE((rows)[i], (rows)[i + (size)], LANE_FROM_HIGH, size); \
    }

// Lane i of the result is the sum of the lanes of rows[i]. The rows are spoilt.
INLINE Vector vector_sum_each(Vector rows[LANES]) {
#if LANES > 8
    ADD_HALVES(rows, 8);
#endif
#if LANES > 4
    ADD_HALVES(rows, 4);
#endif
    ADD_HALVES(rows, 2);
    ADD_HALVES(rows, 1);
    return rows[0];
}
