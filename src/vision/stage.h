// A built graph that is ready to run: its model, its session, and host memory for its inputs and outputs.
#pragma once

#include "vision/builder.h"

#include <anylane/vision.h>

enum { STAGE_OUTPUT_LIMIT = 3, STAGE_IMAGE_LIMIT = 3 };

typedef struct HostOutput {
    anl_shape shape;
    void *data;
    size_t capacity; // in bytes
    bool is_bound;
} HostOutput;

// A zeroed Stage is an empty one.
typedef struct Stage {
    anl_model *model;
    anl_session *session;
    void *packed[STAGE_IMAGE_LIMIT]; // images without the gaps between their rows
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
anl_status stage_bind_output_memory(Stage *stage, size_t output, anl_dtype dtype, anl_shape shape, void *data);
// For the next run. Every image that an input is given must have one size.
anl_status stage_bind_image(Stage *stage, size_t input, const anl_image *image);
// Runs, and leaves the first `count` results in `outputs`. The others stay on the device.
anl_status stage_run_to_host(Stage *stage, size_t count);
