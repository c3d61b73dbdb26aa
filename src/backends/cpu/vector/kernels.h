// The FLOAT32 kernels of one instruction set.
#pragma once

#include "backends/cpu/job.h"
#include "backends/cpu/vector/vector.h"

extern const Kernel vector_map PER_SET(map);
extern const Kernel vector_reduce PER_SET(reduce);
extern const Kernel vector_find PER_SET(find);
extern const Kernel vector_normalize PER_SET(normalize);
extern const Kernel vector_convolve PER_SET(convolve);
extern const Kernel vector_matmul PER_SET(matmul);
extern const Kernel vector_winograd[4] PER_SET(winograd);
extern const Kernel vector_thin PER_SET(thin);
extern const Kernel vector_depthwise PER_SET(depthwise);
extern const Kernel vector_planar[2] PER_SET(planar);
extern const Kernel vector_pool PER_SET(pool);
extern const Kernel vector_resample PER_SET(resample);
extern const Kernel vector_attend PER_SET(attend);
extern const Kernel vector_correlate PER_SET(correlate);
extern const Kernel vector_covary PER_SET(covary);

// For a kernel that takes every FLOAT32 step of its primitive, and has no rival.
double cost_if_float32(const Job *job) PER_SET(cost_if_float32);
