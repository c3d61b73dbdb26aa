// The processor that the library runs on: its best instruction set, its caches and its threads.
#pragma once

#include "base/thread_pool.h"
#include "plan/backend.h"

typedef struct Kernel Kernel;

typedef struct Processor {
    Device device;
    const Kernel *const *vector_kernels; // ends in NULL
    int64_t level1_bytes, level2_bytes;  // of one core's data caches
    ThreadPool *pool;
    int threads;
} Processor;

// Fills in everything but the backend and the threads.
void processor_describe(Processor *processor);

// Makes the calling thread take denormals as zero, and gives the mode to go back to.
uint64_t denormals_flush(void);
void denormals_restore(uint64_t mode);
