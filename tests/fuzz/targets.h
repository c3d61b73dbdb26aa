// The fuzz targets. Each takes any bytes, and must neither crash, hang, leak nor give a wrong result.
#pragma once

#include <anylane/anylane.h>

typedef void FuzzTarget(const uint8_t *data, size_t size);

FuzzTarget fuzz_model, fuzz_metadata, fuzz_npy, fuzz_pfm, fuzz_caches, fuzz_allocations;

// The CPU, but refusing what is valid and would only take long. Each call starts the allowance of runs anew.
anl_context *frugal_context(void);
// Compiles as for a GPU with every ability, and then refuses.
anl_context *pretended_gpu_context(void);
