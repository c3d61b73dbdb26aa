// Convolve and matmul as one kind of problem, and how shaders/product.comp divides it among lanes.
//
// A team of lanes multiplies fragments: pixels x depth of the input by depth x outputs of the weights. Each lane loads
// its share of both straight into registers, so the main loop has no shared memory and no barrier.
#pragma once

#include "backends/vulkan/kernels/encode.h"

enum { QUAD = 4, FRAGMENT_CAPACITY = 1024, PLAIN_PIXEL_LANES = 8, ASSUMED_UNITS = 32 };

// Each is a build of the shader.
typedef enum Arithmetic {
    ARITHMETIC_MATRIX, // of half
    ARITHMETIC_TRIPLE, // matrices again, with each float as three bfloat16
    ARITHMETIC_PACKED, // half, two at a time
    ARITHMETIC_FLOAT,
    ARITHMETIC_INTEGER,
    ARITHMETIC_DEPTHWISE,
    ARITHMETIC_COUNT,
} Arithmetic;

// A depthwise convolution or a sum pool that runs on the product's results before they leave the workgroup.
typedef struct Filter {
    Window window;  // all zeros where there is none
    int first_slot; // where its part of the program starts
    bool has_weights;
    View weights;
} Filter;

// A step, or a chain of two, seen as one convolution with the last step's output and the operands and programs of both.
// A matmul is a 1x1 one over [A, K, B, M], whose weights may differ along A and B.
typedef struct Product {
    Step step;
    Arithmetic arithmetic;
    int64_t grid[2]; // the pixels that are computed, which a shuffle, pool or filter does not store as they are
    int pool;        // 2 where the largest of each 2x2 pixels is stored, else 1
    Filter filter;
    bool is_streamed; // its tensors are about as large as a big cache, or larger
    bool input_is_half, weights_are_constant;
    bool is_short;                // it takes about as long as starting it does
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

// How the sum is cut into steps of one fragment's depth. A bundle of outputs reads a range of channels: all of them,
// one group's, or those of several narrow groups, with zeros in the weights where an output and a channel do not meet.
typedef struct Reduction {
    bool gathered;                        // element by element, where runs of channels cannot be loaded whole
    bool winograd;                        // three rows of weights are packed as four, which serve two rows of outputs
    int gathered_columns;                 // of the window, that neighbouring lanes take together
    int64_t bundle_outputs;               // 0 where there is one bundle
    int64_t channels, last_first_channel; // of a bundle
    int64_t steps, fragments;
} Reduction;

// Of the loads in a turn.
typedef enum Pacing {
    PACING_FREE,     // as the driver likes
    PACING_TOGETHER, // all come before the first product
    PACING_APART,    // each step's come after the products of the one before; for two or three steps
} Pacing;

typedef struct Tile {
    int rows, columns, outputs;    // a team's fragments: down the picture, along it, and of outputs
    int pixel_teams, output_teams; // in a workgroup
    int split;                     // teams that share the reduction for the same fragments
    int stages;                    // steps in one turn of the loop
    Pacing pacing;
    int pixel_lanes; // without matrices: the pixels of a fragment
    int patch[2];    // of a filter's outputs, for each workgroup
} Tile;

// What follows from a tile.
typedef struct Tiling {
    int size;                             // of a workgroup
    int tap_rows;                         // rows of the window that one step covers: all of them, or one
    int64_t steps;                        // of that many rows
    int pieces;                           // quads of outputs that a lane stores
    int shared_pieces;                    // how many of them are added up at a time in a split sum; 0 if none fits
    int64_t band_width, bands, positions; // the line of pixels; with a filter, positions are patches
    int64_t pixel_groups, output_groups;
    bool is_general;      // sizes are left to the push constants
    bool is_aligned;      // each band starts a new team
    bool fills_fragments; // no team has any past the last output
} Tiling;

// For the step `last`, and the one before it if `head` is that.
Product product_of(const Launch *launch, const Step *head, const Step *last);
// For a matmul that is part of a step, with its rows left as they are.
Product product_of_matmul(const Launch *launch, const Step *matmul);
// Whether a product can take in the step after the launch's.
bool product_can_chain(const Launch *launch);
Reduction product_reduction(const Product *product, const Lanes *lanes);
int64_t bundle_first_channel(const Product *product, const Lanes *lanes, const Reduction *reduction, int64_t output);

// Fails where the device has no square matrices that a subgroup holds a quad of in each lane.
bool lanes_for_matrices(const GpuTraits *traits, Lanes *lanes);
void lanes_for(const GpuTraits *traits, Arithmetic arithmetic, int pixel_lanes, Lanes *lanes);

// Constants are packed on the host. Others take a dispatch, and then `phase` is the one that may read them.
anl_status product_pack(Launch *launch, const Product *product, const Lanes *lanes, Location *location, int *phase);
anl_status product_pack_filter(Launch *launch, const Product *product, Location *location);

// A product on one device, with one kind of fragment.
typedef struct Setting {
    const GpuTraits *traits;
    const Product *product;
    Lanes lanes;
    Reduction reduction;
} Setting;

void setting_initialize(Setting *setting, const GpuTraits *traits, const Product *product, int pixel_lanes);
Tiling tiling_of(const Setting *setting, const Tile *tile);
// An estimate, and infinite for a tile that would spill registers.
double tile_cycles(const Setting *setting, const Tile *tile, const Tiling *tiling);
// Likewise, and infinite too for a tile that does not suit the product.
double tile_cycles_if_valid(const Setting *setting, const Tile *tile);

// All that product_constants.glsl declares, after the epilogue. Ids from this one on are left to the caller.
enum { FIRST_EXTRA_CONSTANT = 145 };
anl_status dispatch_set_product(Dispatch *dispatch, Launch *launch, const Setting *setting, const Tile *tile,
                                const Tiling *tiling);
// Only the specialization constants, and the tile that such constants hold, less its patch.
void describe_product(Dispatch *dispatch, const Setting *setting, const Tile *tile, const Tiling *tiling);
Tile tile_from_constants(const uint32_t *constants);

// An operand that no instruction reads keeps a place for an address of another kind.
static inline Location *last_operand(Dispatch *dispatch, const Step *step) {
    return dispatch_operand(dispatch, step->operand_count - 1);
}

enum { TILE_CAPACITY = 16, BARRIER_CYCLES = 6000 };

// The tiles worth trying, the one that should be fastest first.
typedef struct Tiles {
    int count;
    Tile tiles[TILE_CAPACITY];
    double cycles[TILE_CAPACITY];
} Tiles;

Tiles product_tiles(const GpuTraits *traits, const Product *product);

static inline int64_t unit_count(const GpuTraits *traits) {
    return traits->compute_units ? traits->compute_units : ASSUMED_UNITS;
}

// Whether a lane gains from loading each row of input once for all the window's rows.
static inline bool window_shares_rows(const Window *window) {
    return window->size[0] > 1 && window->size[0] <= 7 && window->stride[0] <= 4 && window->dilation[0] <= 4;
}

static inline int64_t steps_for_window(const Product *product, const Tiling *tiling) {
    const int32_t *size = product->step.parameters.window.size;
    return (int64_t)size[0] / tiling->tap_rows * size[1];
}

// What a patch of a filter's outputs reads along an axis.
static inline int64_t filter_reach(const Filter *filter, int axis, int64_t patch) {
    return (patch - 1) * filter->window.stride[axis] + filter->window.size[axis];
}

static inline bool product_is_filtered(const Product *product) {
    return product->filter.window.size[0] != 0;
}

static inline const char *arithmetic_name(Arithmetic arithmetic) {
    static const char *const names[ARITHMETIC_COUNT] = {"matrix", "triple", "packed", "float", "integer", "depthwise"};
    return names[arithmetic];
}

static inline bool arithmetic_uses_matrices(Arithmetic arithmetic) {
    return arithmetic == ARITHMETIC_MATRIX || arithmetic == ARITHMETIC_TRIPLE;
}

static inline bool arithmetic_is_half(Arithmetic arithmetic) {
    return arithmetic == ARITHMETIC_MATRIX || arithmetic == ARITHMETIC_PACKED;
}

static inline int64_t group_size_limit(const Setting *setting) {
    const GpuTraits *traits = setting->traits;
    return arithmetic_uses_matrices(setting->product->arithmetic) ? traits->full_subgroups_limit
                                                                  : traits->invocation_limit;
}
