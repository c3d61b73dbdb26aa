// Detections as other tools read them.
#pragma once

#include "batch.h"

json_t *json_detections(const Item *item, const anl_detection *detections, size_t count);
// By their names, or without names by their number.
bool detector_has_coco_classes(const anl_detector *detector);
// Adds to a list in the form of COCO's results.
void coco_append(json_t *results, bool has_coco_classes, const Item *item, const anl_detection *detections,
                 size_t count);
// Writes FOLDER/<the picture's name>.txt.
bool yolo_write(const char *folder, const Item *item, const anl_detection *detections, size_t count);
