// Seeded random numbers, the same on every machine.
#pragma once

#include "base/arithmetic.h"

#include <math.h>

typedef struct Random {
    uint64_t state;
} Random;

// SplitMix64.
static inline uint64_t random_bits(Random *random) {
    uint64_t bits = random->state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

// Both ends included.
static inline int64_t random_between(Random *random, int64_t low, int64_t high) {
    return low + (int64_t)(random_bits(random) % (uint64_t)(high - low + 1));
}

static inline double random_real(Random *random, double low, double high) {
    return low + (high - low) * (double)(random_bits(random) >> 11) * 0x1p-53;
}

static inline bool random_chance(Random *random, int percent) {
    return random_between(random, 0, 99) < percent;
}

#define RANDOM_ITEM(random, array) ((array)[random_bits(random) % COUNT_OF(array)])

// Every order of magnitude is as likely, and half of the sizes lie on or beside a tile's edge.
static inline int64_t random_size(Random *random, int64_t low, int64_t high) {
    int64_t size = (int64_t)exp(random_real(random, log((double)low), log((double)high + 1)));
    int64_t tile = (int64_t)4 << random_between(random, 0, 4);
    if (size >= tile && random_chance(random, 50)) size = size / tile * tile + random_between(random, -2, 3) / 2;
    return larger(low, smaller(size, high));
}
