// Choosing among a detector's candidates: a threshold, a ranking, and the suppression of duplicates.
#pragma once

#include "vision/yolo_head.h"

// In the canvas's pixels.
typedef struct Choice {
    int64_t row;
    float score;
    int class;
    float x, y, width, height, angle; // about the centre
} Choice;

// The best first, allocated in `region`. `options` has its defaults filled in.
anl_status select_candidates(const YoloHead *head, const Candidates *candidates, const anl_detector_options *options,
                             Region *region, Choice **choices, size_t *count);
