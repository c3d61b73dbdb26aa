// How far across a picture a network sees, which decides how the picture may be cut into tiles.
#pragma once

#include "vision/picture_network.h"

// In input pixels.
typedef struct Reach {
    int alignment; // tiles must start and end on multiples of this
    int overlap;   // the result differs from that for the whole picture only this near a tile's edge
    // The first node that may use the whole picture, or NULL. If there is one, no overlap is enough.
    const anl_node *global;
} Reach;

// Follows the first output. `width` and `height` are a size that the network accepts.
anl_status reach_measure(const PictureNetwork *network, int width, int height, Reach *reach);
