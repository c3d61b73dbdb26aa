// A mask as one polygon along the edges of its pixels.
#pragma once

#include <anylane/vision.h>

typedef struct Point {
    int x, y;
} Point;

// In the picture's pixels. Separate parts and holes are joined by bridges of no width. The caller frees the result.
Point *outline_trace(const anl_mask *mask, size_t *count);
