// Tiles of BOOL, FLOAT16 and 8- and 16-bit integers, such as pixels and masks. Floats hold them exactly.
#pragma once

#include "backends/cpu/vector/tile.h"

enum { NARROW_ROWS = 128 }; // the most in a tile

static inline bool float_holds(anl_dtype dtype) {
    return dtype == ANL_FLOAT32 || dtype == ANL_FLOAT16 || dtype == ANL_BOOL ||
           (dtype >= ANL_UINT8 && dtype <= ANL_INT16);
}

static inline int narrow_bytes(anl_dtype dtype) {
    return dtype == ANL_BOOL || dtype == ANL_UINT8 || dtype == ANL_INT8 ? 1 : 2;
}

// The floats are neighbouring whole rows. Those stored have zeros in unused lanes, and must be values of the type
// unless that is FLOAT16.
void narrow_load(float *to, Tile from, anl_dtype dtype, int64_t rows, int lanes) PER_SET(narrow_load);
void narrow_store(Tile to, anl_dtype dtype, const float *from, int64_t rows, int lanes) PER_SET(narrow_store);
