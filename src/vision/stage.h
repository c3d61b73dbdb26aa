// A built graph that is ready to run: its model, its session, and host memory for its outputs.
#pragma once

#include "vision/builder.h"

#include <anylane/anylane.h>

enum { STAGE_OUTPUT_LIMIT = 2 };

typedef struct HostOutput {
    anl_shape shape;
    float *data;
    bool is_bound;
} HostOutput;

// A zeroed Stage is an empty one.
typedef struct Stage {
    anl_model *model;
    anl_session *session;
    HostOutput outputs[STAGE_OUTPUT_LIMIT];
} Stage;

// Consumes the builder. On success the stage's earlier content is replaced, and on failure it is kept.
anl_status stage_build(Stage *stage, anl_context *context, anl_precision precision, Builder *builder,
                       const Value *outputs, size_t output_count);
void stage_destroy(Stage *stage);

// Ends a job's `create`: hands over the job if it was initialised, and destroys it if not.
#define FINISH_CREATING(kind, created, status, result) \
    ((status) == ANL_OK ? (*(result) = (created), ANL_OK) : (anl_##kind##_destroy(created), *(result) = NULL, (status)))

// The memory must outlive the runs that use it.
anl_status stage_bind_memory(Stage *stage, size_t input, anl_dtype dtype, anl_shape shape, void *data);
// Runs, and leaves the results, which must be floats, in `outputs`.
anl_status stage_run_to_host(Stage *stage);
