// Convolve and matmul as one kind of problem, and how shaders/product.comp divides it among lanes.
//
// A team of lanes multiplies fragments: pixels x depth of the input by depth x outputs of the weights. Each lane loads
// its share of both straight into registers, so the main loop has no shared memory and no barrier.
#pragma once

#include "backends/vulkan/launch.h"

enum { QUAD = 4, FRAGMENT_CAPACITY = 1024 };

// Each is a build of the shader.
typedef enum Arithmetic {
    ARITHMETIC_MATRIX, // of half
    ARITHMETIC_PAIRED, // matrices again, with each float as two bfloat16
    ARITHMETIC_PACKED, // half, two at a time
    ARITHMETIC_FLOAT,
    ARITHMETIC_INTEGER,
    ARITHMETIC_DEPTHWISE,
    ARITHMETIC_COUNT,
} Arithmetic;

// A step seen as a convolution. A matmul is a 1x1 one over [A, K, B, M], whose weights may differ along A and B.
typedef struct Product {
    Step step;
    Arithmetic arithmetic;
    int64_t grid[2];              // the pixels that are computed, which a shuffled or pooled store does not keep as they are
    int pool;                     // 2 where the largest of each 2x2 pixels is stored, else 1
    int64_t image_sets, row_sets; // of weights: 1 where they are shared
    int64_t image_set_stride, row_set_stride;
} Product;

// What each lane of a team holds of a fragment: `slots` pixels, with a run of depth and a run of outputs for each.
//     pixel = lane / pixel_step % (pixels / slots) + slot * (pixels / slots)
//     run   = lane / run_step % (the number of runs)
typedef struct Lanes {
    int team;
    int pixels, depth, outputs; // of a fragment
    int slots, depth_run, output_run;
    int pixel_step, run_step;
    int input_slot_step, sum_slot_step; // matrix elements between one slot and the next
    bool input_first;                   // the input is the left matrix of the product
    bool relayed;                       // the driver's lanes are others, so fragments pass through shared memory
    int weight_lanes, weight_count;     // lanes that hold different weights, and how many each holds
    uint8_t weight_output[FRAGMENT_CAPACITY], weight_depth[FRAGMENT_CAPACITY]; // by lane, then by element
} Lanes;

// How the sum is cut into steps of one fragment's depth. A bundle of outputs reads a range of channels: all of them, one
// group's, or those of several narrow groups, with zeros in the weights where an output and a channel do not meet.
typedef struct Reduction {
    bool gathered;          // element by element, where runs of channels cannot be loaded whole
    int64_t bundle_outputs; // 0 where there is one bundle
    int64_t channels, last_first_channel; // of a bundle
    int64_t steps, fragments;
} Reduction;

typedef struct Tile {
    int rows, columns, outputs;    // a team's fragments: down the picture, along it, and of outputs
    int pixel_teams, output_teams; // in a workgroup
    int split;                     // teams that share the reduction for the same fragments
    int stages;                    // steps whose loads are in flight
    int looks_ahead;
    int pixel_lanes;               // without matrices: the pixels of a fragment
} Tile;

bool product_takes_pool(const Launch *launch, const Step *pool);
Product product_of(const Launch *launch);
Reduction product_reduction(const Product *product, const Lanes *lanes);
int64_t bundle_first_channel(const Product *product, const Lanes *lanes, const Reduction *reduction, int64_t output);

// Fails where the device has no square matrices that a subgroup holds a quad of in each lane.
bool lanes_for_matrices(const GpuTraits *traits, Lanes *lanes);
void lanes_for(const GpuTraits *traits, Arithmetic arithmetic, int pixel_lanes, Lanes *lanes);

// Constants are packed on the host. Others take a dispatch, and then `phase` is the one that may read them.
anl_status product_pack(Launch *launch, const Product *product, const Lanes *lanes, Location *location, int *phase);

// The tiles worth trying, the one that should be fastest first.
int product_tiles(const GpuTraits *traits, const Product *product, Tile tiles[KERNEL_CANDIDATE_CAPACITY]);

static inline bool window_shares_rows(const Window *window) {
    return window->size[0] > 1 && window->size[0] <= 7 && window->stride[0] <= 4 && window->dilation[0] <= 4;
}

// Rows of the window that one step covers. Where it is all of them, a row of input is loaded once for every tap.
static inline int tile_tap_rows(const Tile *tile, const Product *product, const Reduction *reduction) {
    bool by_taps = !reduction->gathered || product->arithmetic == ARITHMETIC_DEPTHWISE;
    const Window *window = &product->step.parameters.window;
    return tile->columns == 1 && by_taps && window_shares_rows(window) ? window->size[0] : 1;
}

static inline int64_t tile_steps(const Tile *tile, const Product *product, const Reduction *reduction) {
    return reduction->steps / tile_tap_rows(tile, product, reduction);
}

static inline bool arithmetic_uses_matrices(Arithmetic arithmetic) {
    return arithmetic == ARITHMETIC_MATRIX || arithmetic == ARITHMETIC_PAIRED;
}

static inline bool arithmetic_is_half(Arithmetic arithmetic) {
    return arithmetic == ARITHMETIC_MATRIX || arithmetic == ARITHMETIC_PACKED;
}

// The length of the line of pixels that teams divide among them, and that of one band of it.
typedef struct Line {
    int64_t positions, band_width, bands;
} Line;
Line tile_line(const Tile *tile, const Product *product, const Lanes *lanes);

// The quads of outputs that a lane finishes at a time, which shared memory limits where teams split the sum. 0 if even
// one is too many.
int tile_batch(const Tile *tile, const Product *product, const Lanes *lanes, const GpuTraits *traits);
