// Digests wide enough to stand for the bytes that they were made from.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Digest {
    uint64_t low, high;
} Digest;

Digest digest_of(const void *data, size_t size);
// The digest of `digest` followed by the data. Hash structs only if they have no padding, or it is zeroed.
Digest digest_extend(Digest digest, const void *data, size_t size);

static inline bool digest_equal(Digest a, Digest b) {
    return a.low == b.low && a.high == b.high;
}
