// What a picture job is made from: the device, the model's graph, and the names in --labels.
#pragma once

#include "files.h"
#include "options.h"

#include <anylane/vision.h>

typedef struct JobParts {
    anl_context *context;
    anl_graph *graph;
    TextList labels;
} JobParts;

static inline anl_tiling tiling_of(const Options *options) {
    return (anl_tiling){(uint64_t)options->memory * 1000000, options->tile, options->overlap};
}

// Opens the parts, calls `work`, and closes them again.
typedef bool JobWork(const Options *options, const JobParts *parts);
bool job_use(const Options *options, JobWork *work);
