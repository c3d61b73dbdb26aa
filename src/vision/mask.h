// An object's mask: a weighted sum of the model's prototypes, enlarged to the picture's pixels and cut to its box.
#pragma once

#include "vision/canvas.h"
#include "vision/selection.h"

typedef struct Masker Masker;

// The masker is to be destroyed even if this fails.
anl_status masker_create(anl_context *context, Masker **masker);
void masker_destroy(Masker *masker);

// Fills in the masks of detections whose boxes are set, with pixels allocated in `region`. An empty mask has none.
anl_status masker_run(Masker *masker, anl_tensor *prototypes, const Placement *letterbox, const Choice *choices,
                      anl_detection *detections, size_t count, Region *region);
