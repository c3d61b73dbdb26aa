// A context: one open device, and what has been learned about it.
#pragma once

#include "runtime/tuning_table.h"

#include <anylane/anylane.h>

enum { REASON_CAPACITY = 320 };

struct anl_context {
    References references;
    Device *device;
    Device *evaluator; // the CPU, for folding; the device itself if that is the CPU
    bool automatic;    // the caller left the choice of device to us
    char reason[REASON_CAPACITY];
    atomic_size_t overflow_count;
    int threads;
    char *cache_directory; // NULL for none
    TuningTable tuning;
    struct OpenclQueue *opencl; // or NULL
};

// `borrowed` is NULL, or the application's own Vulkan device.
anl_status context_create(const anl_context_options *options, const struct anl_vulkan_device *borrowed,
                          anl_context **context);
anl_context *context_retain(anl_context *context);

// Opens the device that the options name, and fills in the context's `device`, `automatic` and `reason`.
anl_status context_open_device(anl_context *context, const anl_context_options *options,
                               const struct anl_vulkan_device *borrowed);
