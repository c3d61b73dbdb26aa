// Brings pictures of any size and format to a network's size, on the device.
// This is a small graph of its own, so a new picture size never recompiles the network behind it.
#pragma once

#include "vision/image.h"
#include "vision/stage.h"

typedef struct Placement {
    const anl_image *image;
    int width, height; // of the canvas
    Rectangle picture; // where the resized picture lies on it; what overhangs is cut off
} Placement;

// Zeroed but for `filter` and `background`, a Canvas is an empty one.
typedef struct Canvas {
    Filter filter;
    uint8_t background;

    Stage painter;
    anl_image painted; // what the painter was built for
    anl_tensor *tensor;
} Canvas;

// Adds the input through which a network's graph receives the canvas, and gives it as RGB planes in 0 to 1.
Value build_canvas_input(Builder *builder);
// Paints the image, then runs the network on it. The placement must follow from the image's size alone.
anl_status canvas_run(Canvas *canvas, const Placement *placement, Stage *network);
void canvas_destroy(Canvas *canvas);
