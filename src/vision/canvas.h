// Brings pictures of any size and format to a network's size, and runs a job's graph on the result.
//
// While the pictures are all alike, as a video's are, the two are one graph and take one trip to the device. Once they
// differ, the painter becomes a small graph of its own, so that a new size does not recompile the network behind it.
// On the CPU, where a trip costs nothing, it is so from the start.
#pragma once

#include "vision/image.h"
#include "vision/stage.h"

typedef struct Placement {
    const anl_image *image;
    int width, height; // of the canvas
    Rectangle picture; // where the resized picture lies on it; what overhangs is cut off
} Placement;

// Takes the canvas as RGB planes in 0 to 1, and gives the number of outputs.
typedef size_t JobBuilder(Builder *builder, const void *job, Value rgb, Value outputs[STAGE_OUTPUT_LIMIT]);

typedef struct Canvas {
    Filter filter;
    uint8_t background;
    anl_precision precision;
    JobBuilder *build;
    const void *job;

    Stage network, painter;
    bool is_split;     // the painter is apart
    anl_image painted; // what they were built for
    anl_tensor *tensor;
} Canvas;

// The first group of fields is set and the rest are zero. The canvas must be destroyed whatever happens.
anl_status canvas_initialize(Canvas *canvas, anl_context *context);
void canvas_destroy(Canvas *canvas);
// To be called when the job would now build another graph.
anl_status canvas_rebuild(Canvas *canvas);
// Leaves `output_count` results on the host, in `network`. The placement must follow from the image's size alone.
anl_status canvas_run(Canvas *canvas, const Placement *placement, size_t output_count);
