// What a YOLO export's outputs mean.
#pragma once

#include "vision/picture_network.h"
#include "vision/stage.h"

#include <anylane/vision.h>

typedef struct YoloHead {
    anl_detect_head layout;
    anl_detect_task task;
    int width, height; // of the canvas
    int stride;        // a model that takes any size is padded only to a multiple of this; 0 for a fixed one
    int class_count;   // 0 for an end-to-end head, which does not tell
    int extra_count;   // mask coefficients, keypoint fields, or an angle
    int keypoint_fields;
} YoloHead;

// `source` is the graph as it was given, with its metadata.
anl_status yolo_head_recognise(const PictureNetwork *network, const anl_graph *source,
                               const anl_detector_options *options, YoloHead *head);

// The fields of a detection. The box is its corners in an upright end-to-end head, and else its centre and size.
enum { FIELD_BOX = 0, FIELD_SCORE = 4, FIELD_CLASS, FIELD_EXTRA };

static inline int yolo_field_axis(const YoloHead *head) {
    return head->layout == ANL_HEAD_V8 ? 1 : 2;
}

static inline int yolo_first_class_field(const YoloHead *head) {
    return head->layout == ANL_HEAD_V5 ? 5 : 4;
}
