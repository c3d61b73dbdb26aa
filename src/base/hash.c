// Digests, by XXH3.
#include "base/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

Digest digest_of(const void *data, size_t size) {
    XXH128_hash_t hash = XXH3_128bits(data, size);
    return (Digest){hash.low64, hash.high64};
}

Digest digest_extend(Digest digest, const void *data, size_t size) {
    Digest pair[] = {digest, digest_of(data, size)};
    return digest_of(pair, sizeof pair);
}
