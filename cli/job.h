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

// Opens the parts, calls `work`, and closes them again.
typedef bool JobWork(const Options *options, const JobParts *parts);
bool job_use(const Options *options, JobWork *work);
