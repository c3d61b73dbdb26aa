// Convolve and matmul: see kernels/product.h. One Arithmetic is defined, as MATRIX or FLOAT, and perhaps FILTERED.
//
// Pixels are numbered along a line that runs through images, bands of ROWS rows, and columns. A team takes COLUMNS
// fragments of that line, each ROWS deep, so that no picture's width leaves lanes idle.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"
#include "product_constants.glsl"

layout(push_constant) uniform Push {
    PROGRAM_FIELDS, source, weights;
    ivec4 target_strides;
    int image_stride, block_stride, row_stride; // of the input
    int height, width, output_height, output_width;
    uint band_reciprocal, line_reciprocal;
    int positions, steps, outputs;
} push;

#include "epilogue.glsl"
#include "product_tile.glsl"
#include "product_arithmetic.glsl"
#include "product_fetch.glsl"
#include "product_finish.glsl"
#ifdef FILTERED
#include "product_filter.glsl"
#endif

// In each round a team takes a turn of STAGES steps, whose loads are all in flight together. Nothing here is
// conditional, or drivers would keep the stages in memory.
void reduce() {
    int turn = share, last = (push.steps - 1) / (STAGES * SPLIT) * SPLIT + share;
    [[dont_unroll]] do {
        EACH(stage, STAGES) fetch(stage, turn);
        if (IS_FENCED) subgroupBarrier(); // or drivers put loads off, to save registers
        EACH(stage, STAGES) multiply(stage);
        turn += SPLIT;
    } while (!IS_ONE_ROUND && turn <= last);
}

void main() {
    take_tile();
#ifdef FILTERED
    if (!patch_corner().is_inside) return;
    filter_load();
#else
    if (SPLIT == 1 && (first_position >= push.positions || first_fragment >= fragment_count())) return;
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
