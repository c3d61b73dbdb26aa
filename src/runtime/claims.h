// Finds the tensors of a run that share bytes.
#pragma once

#include "runtime/tensor.h"

typedef struct Claim {
    enum { ON_HOST, ON_DEVICE, ALONE } space;
    uint64_t begin, end;
    bool is_firm;        // one that is not gives way, so it disturbs no other
    bool *is_overlapped; // or NULL
} Claim;

Claim claim_of(const anl_tensor *tensor, bool is_firm, bool *is_overlapped);
// Sets the flag of each claim that overlaps a firm one other than itself. The claims change their order.
void claims_mark_overlapped(Claim *claims, size_t count);
