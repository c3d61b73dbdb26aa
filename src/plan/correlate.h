// How backends deal with the groups of a correlate. A bundle of outputs is multiplied with all the channels that any of
// them meets, and the products of different groups are dropped afterwards.
#pragma once

#include "base/arithmetic.h"
#include "plan/plan.h"

// The first channel of the output's group.
static inline int64_t correlate_first_channel(const Step *step, int64_t output) {
    const int64_t *dims = step->output.shape.dims;
    return output / (dims[0] / step->parameters.groups) * dims[1];
}

// The most channels that a bundle meets, when it starts reading at a multiple of `alignment`.
static inline int64_t correlate_bundle_channels(const Step *step, int64_t bundle_outputs, int64_t alignment) {
    const int64_t *dims = step->output.shape.dims;
    int64_t widest = 1;
    for (int64_t first = 0; first < dims[0]; first += bundle_outputs) {
        int64_t end = correlate_first_channel(step, smaller(first + bundle_outputs, dims[0]) - 1) + dims[1];
        widest = larger(widest, end - correlate_first_channel(step, first) / alignment * alignment);
    }
    return widest;
}
