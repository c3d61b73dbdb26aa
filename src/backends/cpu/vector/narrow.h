// Tiles of BOOL and of 8- and 16-bit integers, such as pixels and masks. Floats hold them exactly.
#pragma once

#include "backends/cpu/vector/tile.h"

static inline bool float_holds(anl_dtype dtype) {
    return dtype == ANL_FLOAT32 || dtype == ANL_BOOL || (dtype >= ANL_UINT8 && dtype <= ANL_INT16);
}

// The floats are neighbouring whole rows. Those stored must be values of the type, with zeros in unused lanes.
void narrow_load(float *to, Tile from, anl_dtype dtype, int64_t rows, int lanes) PER_SET(narrow_load);
void narrow_store(Tile to, anl_dtype dtype, const float *from, int64_t rows, int lanes) PER_SET(narrow_store);
