// Detections as other tools read them.
#pragma once

#include "batch.h"

json_t *json_detections(const Item *item, const anl_detection *detections, size_t count);

// A list in the form of COCO's results, and its file.
typedef struct Coco {
    Output output;
    json_t *results, *image_ids;
    bool has_coco_classes;
} Coco;

bool coco_open(Coco *coco, const char *path, const anl_detector *detector);
// Fails for an item whose id is another's.
bool coco_append(Coco *coco, const Item *item, const anl_detection *detections, size_t count);
// If no item was added, an earlier file stays.
bool coco_close(Coco *coco);

// Writes FOLDER/<the picture's name>.txt.
bool yolo_write(const char *folder, const Item *item, const anl_detection *detections, size_t count);
