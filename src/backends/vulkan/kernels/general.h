// Kernels that other kernels build on.
#pragma once

#include "backends/vulkan/kernels/geometry.h"

// Copies a view to another of the same shape, in phase 0.
anl_status launch_copy(Launch *launch, const View *from, const View *to);

// Sorts the lines of view 1 of a geometry, and writes their first `kept` positions to view 0, as INT64.
typedef struct Sorting {
    Geometry geometry;
    Location target, source;
    int64_t length, kept;
    bool descends;
    int64_t extent; // if not 0, the elements are indices into so many, and sort by the position that they stand for
} Sorting;

// It starts in phase 0, and gives the phase in which its result may be read.
anl_status launch_sorting(Launch *launch, const Sorting *sorting, int *next_phase);
