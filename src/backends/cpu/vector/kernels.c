// The table of one instruction set's kernels. Of two that cost the same, the earlier is chosen.
#include "backends/cpu/vector/kernels.h"

extern const Kernel *const kernels[] PER_SET(kernels);
const Kernel *const kernels[] = {
    &vector_map,      &vector_reduce,      &vector_find,        &vector_normalize,   &vector_convolve,
    &vector_matmul,   &vector_winograd[0], &vector_winograd[1], &vector_winograd[2], &vector_winograd[3],
    &vector_thin,     &vector_depthwise,   &vector_planar[0],   &vector_planar[1],   &vector_pool,
    &vector_resample, &vector_attend,      &vector_correlate,   &vector_covary,      NULL,
};

double cost_if_float32(const Job *job) {
    return job_is_float32(job) ? 0 : CANNOT_RUN;
}
