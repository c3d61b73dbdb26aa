// What a YOLO export's outputs mean, and the graph that brings every family's to one form.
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

anl_status yolo_head_recognise(const PictureNetwork *network, const anl_detector_options *options, YoloHead *head);

// Keeps each anchor's best class alone, so that a tenth of the output or less has to come down.
Value build_candidates(Builder *builder, const YoloHead *head, Value output);

// The fields of a candidate. The box is its corners in an upright end-to-end head, and else its centre and size.
enum { FIELD_BOX = 0, FIELD_SCORE = 4, FIELD_CLASS, FIELD_EXTRA };

typedef struct Candidates {
    const float *data;
    int64_t count, row_step, field_step;
} Candidates;

anl_status candidates_view(const YoloHead *head, const HostOutput *output, Candidates *candidates);

static inline float candidate_field(const Candidates *candidates, int64_t row, int field) {
    return candidates->data[row * candidates->row_step + field * candidates->field_step];
}
