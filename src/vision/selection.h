// Choosing among a detector's candidates: a threshold, a ranking, and the suppression of duplicates.
#pragma once

#include "vision/yolo_head.h"

// In the canvas's pixels.
typedef struct Choice {
    float score;
    int class;
    float x, y, width, height, angle; // about the centre
    const float *extras;              // the head's extra fields
} Choice;

// Gives [1, rows, fields], the best first. Rows that were not chosen have a score of 0. `passing` gets the number of
// anchors over the threshold; if that is more than `capacity`, some were left out. `options` has its defaults filled
// in.
Value build_selection(Builder *builder, const YoloHead *head, const anl_detector_options *options, int64_t capacity,
                      Value output, Value *passing);

// Reads what that graph gave, into `region`.
anl_status selection_read(const YoloHead *head, const anl_detector_options *options, const HostOutput *rows,
                          Region *region, Choice **choices, size_t *count);
