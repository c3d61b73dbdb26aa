// Sorts the ranges, so that many thousands of outputs cost no more than their share.
#include "runtime/claims.h"

#include <stdlib.h>

Claim claim_of(const anl_tensor *tensor, bool is_firm, bool *is_overlapped) {
    uint64_t host = (uintptr_t)tensor->binding.host, bytes = anl_tensor_bytes(tensor);
    uint64_t device = tensor->binding.memory ? tensor->binding.memory->address : 0;
    if (device) return (Claim){ON_DEVICE, device, device + bytes, is_firm, is_overlapped};
    if (host) return (Claim){ON_HOST, host, host + bytes, is_firm, is_overlapped};
    return (Claim){ALONE, (uintptr_t)tensor, (uintptr_t)tensor + 1, is_firm, is_overlapped};
}

static int compare_claims(const void *first, const void *second) {
    const Claim *a = first, *b = second;
    if (a->space != b->space) return a->space > b->space ? 1 : -1;
    return (a->begin > b->begin) - (a->begin < b->begin);
}

static void mark_if_overlapping(const Claim *claim, const Claim *other) {
    if (other && claim->is_overlapped && claim->space == other->space && claim->begin < other->end &&
        other->begin < claim->end)
        *claim->is_overlapped = true;
}

void claims_mark_overlapped(Claim *claims, size_t count) {
    qsort(claims, count, sizeof *claims, compare_claims);
    const Claim *furthest = NULL, *nearest = NULL; // of the firm claims before one, and after it
    for (const Claim *claim = claims; claim < claims + count; claim++) {
        mark_if_overlapping(claim, furthest);
        if (claim->is_firm && (!furthest || furthest->space != claim->space || furthest->end < claim->end))
            furthest = claim;
    }
    for (size_t i = count; i-- > 0;) {
        mark_if_overlapping(&claims[i], nearest);
        if (claims[i].is_firm) nearest = &claims[i];
    }
}
