// An object's mask: a weighted sum of the model's prototypes, enlarged to the picture's pixels and cut to its box.
#pragma once

#include "vision/canvas.h"
#include "vision/yolo_head.h"

// Fills in the mask of a detection whose box is set, with pixels allocated in `region`. They stay NULL if none is set.
anl_status mask_compute(const HostOutput *prototypes, const Candidates *candidates, int64_t row,
                        const Placement *letterbox, Region *region, anl_detection *detection);
