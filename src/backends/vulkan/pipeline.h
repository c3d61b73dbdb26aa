// Compiled pipelines: shared by all of a device's executables, compiled in parallel, and kept on disk.
#pragma once

#include "backends/vulkan/heap.h"
#include "backends/vulkan/launch.h"

typedef struct Pipeline {
    const Shader *shader;
    uint32_t constants[DISPATCH_CONSTANT_CAPACITY];
    uint32_t subgroup_size;
    bool is_split; // its dispatches start at a base other than zero
    Digest key;
    VkPipeline handle; // null until compiled
    int users;
    struct Pipeline *next;
} Pipeline;

typedef struct PipelineSet {
    Lock lock;
    VkPipelineLayout layout;
    Pipeline *first; // the most recently wanted
} PipelineSet;

anl_status pipelines_create(Gpu *gpu);
void pipelines_destroy(Gpu *gpu);

// Makes the caller a user. The pipeline may be used after the caller's next pipelines_compile.
anl_status pipeline_acquire(Gpu *gpu, const Dispatch *dispatch, bool is_split, Pipeline **acquired);
void pipeline_release(Gpu *gpu, Pipeline *pipeline);
anl_status pipelines_compile(Gpu *gpu);
