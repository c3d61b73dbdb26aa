// Correlate, first pass: one tile of the weights' gradient, summed over one segment of the pixels.
//
// It is a matrix product whose depth is the pixels. Rows are outputs, and columns run through the taps and, within a
// tap, the channels that the tile's outputs meet. A worker holds cells of the tile: it is a subgroup with cooperative
// matrices if MATRIX is defined, and otherwise one invocation with cells of 4x4.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "access.glsl"
#include "lanes.glsl"
#ifdef MATRIX
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#endif

const int GROUP_SIZE = 128;
layout(local_size_x = GROUP_SIZE) in;
#include "pixels.glsl"

layout(constant_id = 0) const int CELL_ROWS = 4;
layout(constant_id = 1) const int CELL_COLUMNS = 4;
layout(constant_id = 2) const int CELL_DEPTH = 1;
layout(constant_id = 3) const int STEP_PIXELS = 16; // staged at a time; 16 or 32
layout(constant_id = 4) const int ROW_PADDING = 0;  // in quads; it spreads pixels over the banks of shared memory
layout(constant_id = 5) const int ROW_WORKERS = 1;
layout(constant_id = 6) const int COLUMN_WORKERS = 1;
layout(constant_id = 7) const int ROW_CELLS = 1; // of each worker
layout(constant_id = 8) const int COLUMN_CELLS = 1;
layout(constant_id = 9) const uint IMAGE_FORMAT = 0;
layout(constant_id = 10) const uint GRADIENT_FORMAT = 0;
layout(constant_id = 11) const int WINDOW_HEIGHT = 1;
layout(constant_id = 12) const int WINDOW_WIDTH = 1;
layout(constant_id = 13) const int STRIDE_Y = 1;
layout(constant_id = 14) const int STRIDE_X = 1;
layout(constant_id = 15) const int DILATION_Y = 1;
layout(constant_id = 16) const int DILATION_X = 1;
layout(constant_id = 17) const int PAD_Y = 0;
layout(constant_id = 18) const int PAD_X = 0;
layout(constant_id = 19) const int UNROLLED_PIXELS = 16;

layout(push_constant, std430) uniform Push {
    Address image, gradient, partials; // [segment][row][column]
    ivec2 image_size;
    ivec4 image_strides, gradient_strides;
    ivec2 gradient_size;
    int channels, outputs, group_channels, group_outputs, tap_quads, pixel_count, segment_pixels;
    int padded_rows, padded_columns;
} push;

#define EACH(index, count) [[unroll]] for (int index = 0; index < count; index++)

const int TILE_ROWS = ROW_WORKERS * ROW_CELLS * CELL_ROWS, TILE_COLUMNS = COLUMN_WORKERS * COLUMN_CELLS * CELL_COLUMNS;
const int ROW_QUADS = TILE_ROWS / 4, COLUMN_QUADS = TILE_COLUMNS / 4;
const int GRADIENT_PITCH = ROW_QUADS + ROW_PADDING, IMAGE_PITCH = COLUMN_QUADS + ROW_PADDING;

// ---- Staging. An invocation keeps to one pixel of the step, and four neighbours take one block of its channels. ----

#ifdef MATRIX
#define Quad f16vec4
#else
#define Quad vec4
#endif

shared Quad staged_gradient[STEP_PIXELS * GRADIENT_PITCH], staged_image[STEP_PIXELS * IMAGE_PITCH];

const int ROUND_QUADS = GROUP_SIZE / STEP_PIXELS;
const int GRADIENT_ROUNDS = (ROW_QUADS + ROUND_QUADS - 1) / ROUND_QUADS, IMAGE_ROUNDS = (COLUMN_QUADS + ROUND_QUADS - 1) / ROUND_QUADS;

// Kept as the words that were loaded, so that the next step's loads are in flight during this one's products.
uvec4 fetched_gradient[GRADIENT_ROUNDS], fetched_image[IMAGE_ROUNDS];
ivec2 taps[IMAGE_ROUNDS];
int channels[IMAGE_ROUNDS];

int own_pixel() {
    return int(gl_LocalInvocationID.x / 4 % STEP_PIXELS);
}

int own_quad(int round) {
    return int(gl_LocalInvocationID.x % 4 + gl_LocalInvocationID.x / (4 * STEP_PIXELS) * 4) + round * ROUND_QUADS;
}

bool stays_packed(uint format) {
    return format_has(format, FORMAT_HALF) && format_has(format, FORMAT_VECTOR) && !WALKS_BACKWARDS;
}

uvec4 fetch_quad(Address address, uint format, ivec4 strides, ivec4 at, int channel_count) {
    if (stays_packed(format)) return uvec4(Word2s(address).at[pixel_index(format, strides, at) >> 2], 0, 0);
    return floatBitsToUint(pixel_load(address, format, strides, at, channel_count));
}

Quad fetched_quad(uint format, uvec4 words) {
    if (!stays_packed(format)) return Quad(uintBitsToFloat(words));
#ifdef MATRIX
    return Quad(unpackFloat2x16(words.x), unpackFloat2x16(words.y));
#else
    return unpack_halves(words.xy);
#endif
}

// Columns past the last get a channel that does not exist.
void aim() {
    int first_channel = int(gl_WorkGroupID.y) * TILE_ROWS / push.group_outputs * push.group_channels & ~3;
    EACH(round, IMAGE_ROUNDS) {
        uint tap = gl_WorkGroupID.x * COLUMN_QUADS + own_quad(round);
        int channel = first_channel + 4 * take_digit(tap, push.tap_quads);
        channels[round] = tap < WINDOW_HEIGHT * WINDOW_WIDTH && own_quad(round) < COLUMN_QUADS ? channel : push.channels;
        taps[round] = ivec2(tap / WINDOW_WIDTH * DILATION_Y, tap % WINDOW_WIDTH * DILATION_X) - ivec2(PAD_Y, PAD_X);
    }
}

void fetch(int pixel, int end) {
    ivec4 at = pixel_place(pixel, push.gradient_size, 0);
    EACH(round, GRADIENT_ROUNDS) {
        at.y = int(gl_WorkGroupID.y) * TILE_ROWS + 4 * own_quad(round);
        fetched_gradient[round] = uvec4(0);
        if (pixel < end && at.y < push.outputs && own_quad(round) < ROW_QUADS)
            fetched_gradient[round] = fetch_quad(push.gradient, GRADIENT_FORMAT, push.gradient_strides, at, push.outputs);
    }
    EACH(round, IMAGE_ROUNDS) {
        ivec4 read = ivec4(at.x, channels[round], at.zw * ivec2(STRIDE_Y, STRIDE_X) + taps[round]);
        fetched_image[round] = uvec4(0);
        if (pixel < end && read.y < push.channels && all(lessThan(uvec2(read.zw), uvec2(push.image_size))))
            fetched_image[round] = fetch_quad(push.image, IMAGE_FORMAT, push.image_strides, read, push.channels);
    }
}

void stage() {
    barrier();
    EACH(round, GRADIENT_ROUNDS) if (own_quad(round) < ROW_QUADS)
        staged_gradient[own_pixel() * GRADIENT_PITCH + own_quad(round)] = fetched_quad(GRADIENT_FORMAT, fetched_gradient[round]);
    EACH(round, IMAGE_ROUNDS) if (own_quad(round) < COLUMN_QUADS)
        staged_image[own_pixel() * IMAGE_PITCH + own_quad(round)] = fetched_quad(IMAGE_FORMAT, fetched_image[round]);
    barrier();
}

// ---- Cells. Offsets and pitches count quads. ----

#ifdef MATRIX
#define WORKER int(gl_SubgroupID)
#define Left coopmat<float16_t, gl_ScopeSubgroup, CELL_ROWS, CELL_DEPTH, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, CELL_DEPTH, CELL_COLUMNS, gl_MatrixUseB>
#define Cell coopmat<float, gl_ScopeSubgroup, CELL_ROWS, CELL_COLUMNS, gl_MatrixUseAccumulator>
#define LOAD_LEFT(left, offset) coopMatLoad(left, staged_gradient, offset, GRADIENT_PITCH, gl_CooperativeMatrixLayoutColumnMajor)
#define LOAD_RIGHT(right, offset) coopMatLoad(right, staged_image, offset, IMAGE_PITCH, gl_CooperativeMatrixLayoutRowMajor)
#define ADD_PRODUCT(cell, left, right) cell = coopMatMulAdd(left, right, cell)
#define STORE(cell, offset, pitch) coopMatStore(cell, Floats(push.partials).at, 4 * (offset), 4 * (pitch), gl_CooperativeMatrixLayoutRowMajor)
#else
#define WORKER int(gl_LocalInvocationID.x)
#define Left vec4
#define Right vec4
#define Cell mat4
#define LOAD_LEFT(left, offset) left = staged_gradient[offset]
#define LOAD_RIGHT(right, offset) right = staged_image[offset]
#define ADD_PRODUCT(cell, left, right) EACH(i, 4) cell[i] = fma(vec4(left[i]), right, cell[i])
#define STORE(cell, offset, pitch) EACH(i, 4) Float4s(push.partials).at[offset + i * (pitch)] = cell[i]
#endif

Cell sums[ROW_CELLS][COLUMN_CELLS];

int first_row(int cell) {
    return (cell * ROW_WORKERS + WORKER / COLUMN_WORKERS) * CELL_ROWS;
}

int first_column(int cell) {
    return (cell * COLUMN_WORKERS + WORKER % COLUMN_WORKERS) * CELL_COLUMNS;
}

void multiply(int first_pixel) {
    EACH(turn, UNROLLED_PIXELS / CELL_DEPTH) {
        int pixel = first_pixel + turn * CELL_DEPTH;
        Left lefts[ROW_CELLS];
        EACH(row, ROW_CELLS) LOAD_LEFT(lefts[row], pixel * GRADIENT_PITCH + (first_row(row) >> 2));
        EACH(column, COLUMN_CELLS) {
            Right right;
            LOAD_RIGHT(right, pixel * IMAGE_PITCH + (first_column(column) >> 2));
            EACH(row, ROW_CELLS) ADD_PRODUCT(sums[row][column], lefts[row], right);
        }
    }
}

void main() {
    int first = int(gl_WorkGroupID.z) * push.segment_pixels, end = min(first + push.segment_pixels, push.pixel_count);
    EACH(row, ROW_CELLS) EACH(column, COLUMN_CELLS) sums[row][column] = Cell(0);
    aim();
    fetch(first + own_pixel(), end);
    for (int start = first; start < end; start += STEP_PIXELS) {
        stage();
        fetch(start + STEP_PIXELS + own_pixel(), end);
        [[dont_unroll]] for (int pixel = 0; pixel < STEP_PIXELS; pixel += UNROLLED_PIXELS) multiply(pixel);
    }
    int top = int(gl_WorkGroupID.z) * push.padded_rows + int(gl_WorkGroupID.y) * TILE_ROWS, pitch = push.padded_columns >> 2;
    EACH(row, ROW_CELLS) EACH(column, COLUMN_CELLS) {
        int offset = (top + first_row(row)) * pitch + int(gl_WorkGroupID.x) * COLUMN_QUADS + (first_column(column) >> 2);
        STORE(sums[row][column], offset, pitch);
    }
}
