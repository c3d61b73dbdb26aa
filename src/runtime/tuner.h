// Tuning: timing each step's candidate kernels where it will run, among the steps around it.
#pragma once

#include "runtime/plan_cache.h"

// Compiles the request again, runs it on the bindings many times, and records the winners in the engine's table.
anl_status tune_segment(Engine *engine, const SegmentRequest *request, const Binding *bindings, size_t *improved);
