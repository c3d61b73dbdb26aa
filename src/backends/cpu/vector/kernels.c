#include "backends/cpu/job.h"
#include "backends/cpu/vector/vector.h"
extern const Kernel *const kernels[] PER_SET(kernels);
const Kernel *const kernels[] = {NULL};
