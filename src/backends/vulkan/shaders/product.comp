// Convolve and matmul: see kernels/product.h. One Arithmetic is defined, as MATRIX or FLOAT, and perhaps FILTERED.
//
// Pixels are numbered along a line that runs through images, bands of ROWS rows, and columns. A team takes COLUMNS
// fragments of that line, each ROWS deep, so that no picture's width leaves lanes idle.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"
#include "product_constants.glsl"
#include "epilogue.glsl"
#include "product_tile.glsl"
#include "product_arithmetic.glsl"
#include "product_fetch.glsl"
#include "product_finish.glsl"
#ifdef FILTERED
#include "product_filter.glsl"
#endif

void main() {
    take_tile();
#ifdef FILTERED
    if (!patch_corner().is_inside) return;
    filter_load();
#else
    // Some drivers lose track of subgroup barriers once a subgroup has left.
    bool has_barriers = SPLIT > 1 || IS_RELAYED || LOADS_TOGETHER || LOADS_APART;
    if (!has_barriers && (first_position >= push.positions || !fragment_exists(first_fragment))) return;
#endif
    if (LOADS_EARLY) load_operands(0);
    aim();
    sums_clear();
    reduce();
    finish();
#ifdef FILTERED
    filter_run();
#endif
    overflow_report();
}
