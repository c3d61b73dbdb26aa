// An object's mask: a weighted sum of the model's prototypes, enlarged to the picture's pixels and cut to its box.
#pragma once

#include "vision/canvas.h"
#include "vision/selection.h"

anl_status mask_stage_build(Stage *stage, anl_context *context);

// Fills in the masks of detections whose boxes are set, with pixels allocated in `region`. An empty mask has none.
anl_status masks_compute(Stage *stage, anl_tensor *prototypes, const Placement *letterbox, const Choice *choices,
                         anl_detection *detections, size_t count, Region *region);
