// The fuzz targets. Each takes any bytes, and must neither crash, hang, leak nor give a wrong result.
#pragma once

#include <anylane/anylane.h>
#include <protobuf-c/protobuf-c.h>

typedef void FuzzTarget(const uint8_t *data, size_t size);

FuzzTarget fuzz_model, fuzz_metadata, fuzz_npy, fuzz_pfm, fuzz_caches, fuzz_allocations;

// Changes one field of a message, at any depth, and mends the lengths around it. Gives the new size, which may be 0.
size_t mutate_message(const ProtobufCMessageDescriptor *schema, uint8_t *data, size_t size, size_t capacity,
                      unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

// The CPU, but refusing what is valid and would only take long. Each call starts the allowance of runs anew.
anl_context *frugal_context(void);
// Compiles as for a GPU with every ability, and then refuses.
anl_context *pretended_gpu_context(void);
