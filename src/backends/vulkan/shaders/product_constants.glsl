// The specialization and push constants of product.comp and attend.comp, in the order of kernels/product_dispatch.c.
#if defined(MATRIX) || defined(PACKED)
#define HALF_ARITHMETIC
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#endif
#extension GL_KHR_shader_subgroup_basic : require
#ifdef TRIPLE
#extension GL_EXT_bfloat16 : require
#endif
#if defined(MATRIX) || defined(TRIPLE)
#define USES_MATRICES
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_shuffle : require
#endif

layout(local_size_x_id = 0) in;

// Lanes.
layout(constant_id = 1) const int TEAM = 32;
layout(constant_id = 2) const int FRAGMENT_PIXELS = 16;
layout(constant_id = 3) const int FRAGMENT_DEPTH = 16;
layout(constant_id = 4) const int FRAGMENT_OUTPUTS = 16;
layout(constant_id = 5) const int SLOTS = 1;
layout(constant_id = 6) const int DEPTH_RUN = 8;
layout(constant_id = 7) const int OUTPUT_RUN = 4;
layout(constant_id = 8) const int PIXEL_STEP = 1;
layout(constant_id = 9) const int RUN_STEP = 1;
layout(constant_id = 10) const int INPUT_SLOT_STEP = 1;
layout(constant_id = 11) const int SUM_SLOT_STEP = 1;
layout(constant_id = 12) const bool INPUT_FIRST = false;
layout(constant_id = 13) const bool IS_RELAYED = false;
layout(constant_id = 14) const int WEIGHT_LANES = 4;
layout(constant_id = 15) const int WEIGHT_WORDS = 16; // of a lane

// Tile and Tiling. tile_from_constants reads the first nine back.
layout(constant_id = 16) const int ROWS = 1;
layout(constant_id = 17) const int COLUMNS = 1;
layout(constant_id = 18) const int OUTPUTS = 1;
layout(constant_id = 19) const int PIXEL_TEAMS = 1;
layout(constant_id = 20) const int OUTPUT_TEAMS = 1;
layout(constant_id = 21) const int SPLIT = 1;
layout(constant_id = 22) const int STAGES = 1;
layout(constant_id = 23) const bool LOADS_TOGETHER = false;
layout(constant_id = 24) const bool LOADS_APART = false;
layout(constant_id = 25) const int TAP_ROWS = 1;
layout(constant_id = 26) const int WEIGHT_ROWS = 1; // one more in Winograd's form
layout(constant_id = 27) const int SHARED_PIECES = 1;

// What lets code be left out.
layout(constant_id = 28) const uint SHORTCUTS = 0;
const bool IS_ONE_ROUND = (SHORTCUTS & 1) != 0;
const bool FILLS_ROUNDS = (SHORTCUTS & 2) != 0;     // the steps are a multiple of STAGES * SPLIT
const bool FILLS_BANDS = (SHORTCUTS & 4) != 0;      // the rows are a multiple of ROWS
const bool FILLS_FRAGMENTS = (SHORTCUTS & 8) != 0;  // those of outputs are a multiple of OUTPUTS * OUTPUT_TEAMS
const bool IS_ONE_LINE = (SHORTCUTS & 16) != 0;     // a single image of a single band
const bool IS_ONE_IMAGE = (SHORTCUTS & 32) != 0;
const bool IS_ONE_SHEET = (SHORTCUTS & 64) != 0;    // of workgroups
const bool DIVIDES_EXACTLY = (SHORTCUTS & 128) != 0; // by reciprocals that are rounded up
const bool IS_ALIGNED = (SHORTCUTS & 256) != 0;     // each band starts a new team
const bool FILLS_TEAMS = (SHORTCUTS & 512) != 0;    // and ends with a whole one

// Window.
layout(constant_id = 29) const int WINDOW_HEIGHT = 1;
layout(constant_id = 30) const int WINDOW_WIDTH = 1;
layout(constant_id = 31) const int STRIDE_Y = 1;
layout(constant_id = 32) const int STRIDE_X = 1;
layout(constant_id = 33) const int DILATION_Y = 1;
layout(constant_id = 34) const int DILATION_X = 1;
layout(constant_id = 35) const int PAD_Y = 0;
layout(constant_id = 36) const int PAD_X = 0;
layout(constant_id = 37) const int SAFE_ROWS = 0; // so many from any corner end within the input
layout(constant_id = 38) const int SAFE_COLUMNS = 0;

// Input.
layout(constant_id = 39) const bool INPUT_IS_HALF = false;
layout(constant_id = 40) const bool INPUT_IS_BLOCKED = false;
layout(constant_id = 41) const int COLUMN_STRIDE = 16;
layout(constant_id = 42) const int GATHERED_CHANNELS = 0; // 0 where runs of channels are loaded whole
layout(constant_id = 43) const int GATHERED_COLUMNS = 1; // neighbouring lanes take so many of the window's together

// Bundles: all 0 where there are no groups.
layout(constant_id = 44) const int BUNDLE_OUTPUTS = 0;
layout(constant_id = 45) const int GROUP_OUTPUTS = 0;
layout(constant_id = 46) const int GROUP_CHANNELS = 0;
layout(constant_id = 47) const int LAST_FIRST_CHANNEL = 0;

// The sets of weights between one image and the next, and one row and the next.
layout(constant_id = 48) const int IMAGE_SETS = 0;
layout(constant_id = 49) const int ROW_SETS = 0;

// The store.
layout(constant_id = 50) const bool IS_RAGGED = true; // the outputs end within a block
layout(constant_id = 51) const bool CHECKS_SUMS = false;
layout(constant_id = 52) const int POOL = 1;
layout(constant_id = 53) const int PHASE_OUTPUTS = 0; // 0 unless it is shuffled
layout(constant_id = 54) const int SHUFFLE_Y = 1;
layout(constant_id = 55) const int SHUFFLE_X = 1;
layout(constant_id = 56) const int CROP_Y = 0;
layout(constant_id = 57) const int CROP_X = 0;
layout(constant_id = 58) const int SPARE_Y = 0; // dropped at the far end
layout(constant_id = 59) const int SPARE_X = 0;

// Some of the push constants again, or 0.
layout(constant_id = 60) const int BLOCK_STRIDE = 0;
layout(constant_id = 61) const int ROW_STRIDE = 0;
layout(constant_id = 62) const int STEPS = 0;

#ifdef FILTERED
// The filter that follows, and the patch of its outputs that a workgroup makes.
layout(constant_id = 145) const int FILTER_HEIGHT = 3;
layout(constant_id = 146) const int FILTER_WIDTH = 3;
layout(constant_id = 147) const int FILTER_STRIDE_Y = 1;
layout(constant_id = 148) const int FILTER_STRIDE_X = 1;
layout(constant_id = 149) const int FILTER_PAD_Y = 0;
layout(constant_id = 150) const int FILTER_PAD_X = 0;
layout(constant_id = 151) const int FILTERED_HEIGHT = 1;
layout(constant_id = 152) const int FILTERED_WIDTH = 1;
layout(constant_id = 153) const int PATCH_HEIGHT = 1;
layout(constant_id = 154) const int PATCH_WIDTH = 1;
layout(constant_id = 155) const int FILTER_FIRST_SLOT = 0; // of the program
layout(constant_id = 156) const bool FILTER_HAS_WEIGHTS = true; // as the last operand
#endif

// The rows of input that a step reads for one column of fragments.
const int INPUT_ROWS = (ROWS - 1) * STRIDE_Y + (TAP_ROWS - 1) * DILATION_Y + 1;

layout(push_constant) uniform Push {
    PROGRAM_FIELDS, source, weights;
    ivec4 target_strides;
    int image_stride, block_stride, row_stride; // of the input
    int height, width, output_height, output_width;
    uint band_reciprocal, line_reciprocal;
    int positions, steps, outputs;
} push;
